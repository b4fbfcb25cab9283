package pattern

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"cordon/internal/fault"
	"cordon/internal/linux"
)

// Rule is a glob pinned to a real directory.
type Rule struct {
	Base string
	// Glob is relative to Base. If it is empty, the rule names Base itself.
	Glob    string
	DirOnly bool
	// Floating makes Glob relative to the root instead, and still only under Base. So
	// "**/a/*" means the same whether a or its parent is granted.
	Floating bool
}

// Rules match what any of them does.
type Rules []Rule

const wildcards = `*?[{\`

// essential directories are never taken for the host's: "/bin" is far likelier to mean the project's.
var essential = []string{"/bin", "/sbin", "/lib", "/lib64", "/usr", "/etc", "/tmp", "/var", "/run", "/dev"}

// CheckGlob finds the mistakes in a gitignore-style pattern.
func CheckGlob(glob string) error {
	const maxBranches = 4 // Matching is exponential in these.
	switch {
	case strings.HasPrefix(glob, "!"):
		return fault.New(`narrow the other pattern, or write \! for a name that starts with !`, "%q: patterns cannot be negated", glob)
	case strings.Contains(glob, `\`) && !strings.ContainsAny(glob, "/*?[]{}!"):
		return fault.New("separate directories with /", "%q has a backslash that escapes nothing", glob)
	case strings.Count(glob, "**") > maxBranches || strings.Count(glob, "{")-strings.Count(glob, "${") > maxBranches:
		return fault.New("split it into several patterns", "%q is too intricate", glob)
	case !doublestar.ValidatePattern(glob):
		return fault.New(`close each [ and {, or escape it with \`, "%q is not a valid pattern", glob)
	}
	return CheckPath(glob)
}

var escaper = strings.NewReplacer(`*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`, `{`, `\{`, `}`, `\}`, `\`, `\\`)

// Escape returns the glob that matches only path.
func Escape(path string) string { return escaper.Replace(path) }

// Compile gives a pattern its meaning in gitignore, under the first of trees. One
// that matches at any depth applies under the other trees too. One that starts with
// a slash may also be an absolute path, and is taken both ways.
//
// The bases come back as they are spelled, for the caller to resolve.
func Compile(glob string, getenv func(string) string, trees []string) (Rules, error) {
	expanded, err := ExpandPath(glob, func(name string) string { return Escape(getenv(name)) })
	if err != nil {
		return nil, err
	}
	trimmed := strings.TrimRight(expanded, "/")
	dirOnly := trimmed != expanded
	// All in a directory is the directory: one mount, however many files it has.
	for _, all := range []string{"/**/*", "/**", "/*"} {
		if dir, ok := strings.CutSuffix(trimmed, all); ok && !dirOnly && strings.Trim(dir, "/*.") != "" {
			trimmed = dir
			dirOnly = true
			if dir[0] != '/' && !strings.HasPrefix(dir, "**/") {
				trimmed = "./" + dir
			}
		}
	}
	bases := trees[:1]
	switch {
	case strings.HasPrefix(expanded, "/") && glob[0] != '/':
		bases = []string{"/"}
	case slices.Contains(essential, trimmed):
	case strings.HasPrefix(expanded, "/"):
		bases = []string{trees[0], "/"}
	case trimmed == "." || trimmed == "..":
	case !strings.Contains(trimmed, "/"):
		bases = trees
		trimmed = "**/" + trimmed
	case strings.HasPrefix(trimmed, "**/"):
		bases = trees
	}
	fixed, rest := splitFixed(strings.TrimLeft(trimmed, "/"))
	var rules Rules
	for i, base := range bases {
		// "/*.pem" is not about the host's root.
		if base != "/" || fixed != "" {
			rules = append(rules, Rule{linux.Join(base, fixed), rest, dirOnly, i > 0 && base != "/"})
		}
	}
	return rules, nil
}

// splitFixed cuts a glob before its first element that has a wildcard.
func splitFixed(glob string) (fixed, rest string) {
	var plain []byte
	start := 0
	for i := 0; i < len(glob); i++ {
		switch c := glob[i]; {
		case c == '\\' && i+1 < len(glob):
			i++
		case c == '/':
			fixed = string(plain)
			start = i + 1
		case strings.IndexByte(wildcards, c) >= 0:
			return fixed, glob[start:]
		}
		plain = append(plain, glob[i])
	}
	return string(plain), ""
}

// Depth is how many levels below Base the rule can match, or -1 for any number.
func (r Rule) Depth() int {
	switch {
	case r.Glob == "":
		return 0
	case strings.Contains(r.Glob, "**"):
		return -1
	}
	return 1 + strings.Count(r.Glob, "/")
}

// Match reports whether the rule names a real path.
func (r Rule) Match(path string, dir bool) bool {
	if r.DirOnly && !dir || !linux.Within(path, r.Base) {
		return false
	}
	if r.Floating {
		return path != r.Base && doublestar.MatchUnvalidated(r.Glob, path[1:])
	}
	if path == r.Base || r.Glob == "" {
		return path == r.Base && r.Glob == ""
	}
	return doublestar.MatchUnvalidated(r.Glob, strings.TrimPrefix(path[len(r.Base):], "/"))
}

// Ending returns the text that every matching name starts and ends with. Checking
// those first keeps a walk as quick as find(1).
func (r Rule) Ending() (prefix, suffix string) {
	last := r.Glob[strings.LastIndexByte(r.Glob, '/')+1:]
	first := strings.IndexAny(last, wildcards)
	switch {
	case strings.ContainsAny(r.Glob, `[{\`):
		return "", r.Glob[strings.LastIndexAny(r.Glob, wildcards+"]}/")+1:]
	case first < 0:
		return last, last
	}
	return last[:first], last[strings.LastIndexAny(last, wildcards)+1:]
}

// Covers reports whether a rule names path, or a directory above it.
func (rules Rules) Covers(path string, dir bool) bool {
	for ; len(rules) > 0 && path != "/"; path = filepath.Dir(path) {
		if slices.ContainsFunc(rules, func(r Rule) bool { return r.Match(path, dir) }) {
			return true
		}
		dir = true
	}
	return false
}
