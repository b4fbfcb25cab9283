package remote

import (
	"slices"
	"strings"

	"cordon/internal/fault"
	"cordon/internal/git/commits"
)

const branchPrefix = "refs/heads/"

// Branches are globs on branches' names. As in a refspec, * matches any text, slashes included.
type Branches []string

// CheckGlob refuses a glob that could match no branch, or that looks as if it meant something else.
func CheckGlob(glob string) error {
	const example = "write a branch's name or a glob, such as 'agent/*'"
	name, isFull := strings.CutPrefix(glob, branchPrefix)
	switch {
	case isFull && name != "":
		return fault.New("leave out refs/heads/", "%q is a ref, where a branch's name belongs", glob)
	case strings.HasPrefix(glob, "refs/"):
		return fault.New(example, "%q is no branch, and only branches can be pushed", glob)
	case glob == "HEAD" || glob == "@":
		return fault.New(example, "%q is no branch's name, and the jail chooses where it points", glob)
	case strings.HasPrefix(glob, "-"):
		return fault.New(example+"; --push needs one", "%q is no branch's name", glob)
	case strings.HasPrefix(glob, "+") || strings.Contains(glob, ":"):
		return fault.New(example, "%q is a refspec, where a branch's name belongs", glob)
	case strings.HasPrefix(glob, "!") || strings.HasPrefix(glob, "^"):
		return fault.New("list the branches that may be pushed", "%q cannot leave branches out", glob)
	case strings.ContainsAny(glob, ", {"):
		return fault.New("give each glob an entry or a flag of its own", "%q is more than one glob", glob)
	case strings.ContainsAny(glob, "?["):
		return fault.New("use *, which matches any text", "%q has a wildcard that git.push does not know", glob)
	case strings.HasSuffix(glob, "/"):
		return fault.New("for the branches under it, end it with /*", "%q can match no branch", glob)
	case !commits.IsRefName(branchPrefix + strings.ReplaceAll(glob, "*", "x")):
		return fault.New(example, "%q can match no branch", glob)
	}
	return nil
}

// Allows takes a ref's full name. It is false for all but a well-formed branch.
func (b Branches) Allows(ref string) bool {
	name, isBranch := strings.CutPrefix(ref, branchPrefix)
	// Git would take a branch named HEAD or refs/tags/v1 for that ref, in some commands.
	isPlain := isBranch && commits.IsRefName(ref) && name != "HEAD" && !strings.HasPrefix(name, "refs/")
	return isPlain && slices.ContainsFunc(b, func(glob string) bool { return Covers(glob, name) })
}

// Covers reports whether a glob matches a name, or all that another glob matches.
func Covers(glob, name string) bool {
	parts := strings.Split(glob, "*")
	rest, ok := strings.CutPrefix(name, parts[0])
	if !ok || len(parts) == 1 {
		return glob == name
	}
	for _, part := range parts[1 : len(parts)-1] {
		if _, rest, ok = strings.Cut(rest, part); !ok {
			return false
		}
	}
	return strings.HasSuffix(rest, parts[len(parts)-1])
}

func (b Branches) String() string { return strings.Join(b, ", ") }
