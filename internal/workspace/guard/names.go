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
type name struct{ spelled, by string }

func (n name) path() string { return strings.TrimSuffix(n.spelled, "/") }
func (n name) isDir() bool  { return n.spelled[len(n.spelled)-1] == '/' }

// nameIndex finds names by their first element.
type nameIndex struct {
	all []name
	// byStart has those whose first element has no "*", by a hash of its first two bytes. wild has the others.
	byStart [256][]uint16
	wild    []uint16
}

func startOf[T string | []byte](entry T) byte { return entry[0] + 31*entry[min(1, len(entry)-1)] }

// names is made at every start, so it takes few allocations.
var names = sync.OnceValue(func() *nameIndex {
	x := &nameIndex{all: make([]name, 0, 3*len(table))}
	for _, row := range table {
		x.add(row.paths, row.by)
	}
	return x
})

func (x *nameIndex) add(paths, by string) {
	if before, rest, found := strings.Cut(paths, "{"); found {
		choices, after, _ := strings.Cut(rest, "}")
		for choice := range strings.SplitSeq(choices, ",") {
			x.add(before+choice+after, by)
		}
		return
	}
	list := &x.byStart[startOf(paths)]
	if head, _, _ := strings.Cut(paths, "/"); strings.Contains(head, "*") {
		list = &x.wild
	}
	*list = append(*list, uint16(len(x.all)))
	x.all = append(x.all, name{paths, by})
}

// startingWith returns the names that an entry of a directory is the first element of.
func (x *nameIndex) startingWith(entry []byte) (found []name) {
	for _, i := range x.byStart[startOf(entry)] {
		if s, n := x.all[i].spelled, len(entry); len(s) >= n && s[:n] == string(entry) && (len(s) == n || s[n] == '/') {
			found = append(found, x.all[i])
		}
	}
	for _, i := range x.wild {
		// These are single files, so the last byte rules most entries out.
		if s := x.all[i].spelled; s[len(s)-1] == entry[len(entry)-1] && pattern.MatchName(s, string(entry)) {
			found = append(found, x.all[i])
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
		paths = append(paths, n.spelled)
	}
	return paths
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
			end := i + strings.Count(n.path(), "/") + 1
			if end <= len(parts) && pattern.MatchName(n.path(), strings.Join(parts[i:end], "/")) &&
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
