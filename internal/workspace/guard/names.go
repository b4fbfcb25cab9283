package guard

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"cordon/internal/pattern"
	"cordon/internal/workspace/held"
)

// name is one of the table's paths, without braces. Any element may have a "*".
type name struct {
	path, by string
	dir      bool
}

func (n name) head() string {
	head, _, _ := strings.Cut(n.path, "/")
	return head
}

// nameIndex finds names by their first element.
type nameIndex struct {
	all   []name
	fixed map[string][]name
	// wild have a "*" in that element.
	wild []name
	// starts and ends are true for the bytes that a first element can start with, or if it starts with "*", end with.
	starts, ends [256]bool
}

var names = sync.OnceValue(func() *nameIndex {
	x := &nameIndex{fixed: make(map[string][]name, 256)}
	for _, row := range table {
		for _, path := range expand(row.paths) {
			path, dir := strings.CutSuffix(path, "/")
			x.add(name{path, row.by, dir})
		}
	}
	return x
})

func (x *nameIndex) add(n name) {
	x.all = append(x.all, n)
	head := n.head()
	if head[0] == '*' {
		x.ends[head[len(head)-1]] = true
	} else {
		x.starts[head[0]] = true
	}
	if strings.Contains(head, "*") {
		x.wild = append(x.wild, n)
	} else {
		x.fixed[head] = append(x.fixed[head], n)
	}
}

func expand(paths string) (all []string) {
	before, rest, found := strings.Cut(paths, "{")
	if !found {
		return []string{paths}
	}
	choices, after, _ := strings.Cut(rest, "}")
	for choice := range strings.SplitSeq(choices, ",") {
		all = append(all, expand(before+choice+after)...)
	}
	return all
}

// startingWith returns the names that an entry of a directory is the first element of.
func (x *nameIndex) startingWith(entry []byte) []name {
	if !x.starts[entry[0]] && !x.ends[entry[len(entry)-1]] {
		return nil
	}
	found := slices.Clip(x.fixed[string(entry)])
	for _, n := range x.wild {
		if prefix, suffix, _ := strings.Cut(n.head(), "*"); hasEnds(entry, prefix, suffix) && len(entry) >= len(prefix)+len(suffix) {
			found = append(found, n)
		}
	}
	return found
}

// notable reports whether a scan has anything to do with an entry. A walk asks this of every file.
func notable(entry []byte) bool {
	return entry[0] == '.' || string(entry) == "HEAD" || names().startingWith(entry) != nil
}

// Paths returns the table, for tests. A directory's path ends in a slash.
func Paths() (paths []string) {
	for _, n := range names().all {
		paths = append(paths, n.spelled())
	}
	return paths
}

func (n name) spelled() string {
	if n.dir {
		return n.path + "/"
	}
	return n.path
}

// RunBy says who on the host runs a file because of where it is, if anyone does. The path
// is relative to a workspace.
func RunBy(path string) string {
	parts := strings.Split(path, "/")
	if i := slices.Index(parts, ".git"); i >= 0 {
		last := parts[len(parts)-1]
		if last == "config" || last == "config.worktree" || last == "commondir" || last == "git-rebase-todo" ||
			slices.Contains(parts[i:], "hooks") && isHook(last) {
			return byGit
		}
		return ""
	}
	for i, part := range parts {
		if part == "" || slices.Contains(dependencies, part) {
			return ""
		}
		for _, n := range names().startingWith([]byte(part)) {
			end := i + strings.Count(n.path, "/") + 1
			if end <= len(parts) && pattern.MatchName(n.path, strings.Join(parts[i:end], "/")) &&
				held.Covers("/"+strings.Join(parts[:end], "/"), "/"+path) {
				return n.by
			}
		}
	}
	return ""
}

// inDependency goes by the path under the workspace, which may itself lie in such a directory.
func inDependency(root, dir string) bool {
	rest, _ := filepath.Rel(root, dir)
	return slices.ContainsFunc(strings.Split(rest, "/"), func(part string) bool { return slices.Contains(dependencies, part) })
}

func hasEnds(name []byte, prefix, suffix string) bool {
	return len(name) >= len(suffix) && string(name[len(name)-len(suffix):]) == suffix &&
		len(name) >= len(prefix) && string(name[:len(prefix)]) == prefix
}

func setOf[T comparable](items []T) map[T]bool {
	set := make(map[T]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
