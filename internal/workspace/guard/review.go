package guard

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/linux"
	"cordon/internal/pattern"
	"cordon/internal/state"
	"cordon/internal/workspace/tree"
)

// Scope returns what DuringApply needs to know of a run.
func (p *Plan) Scope() []state.Row {
	return (&sweeper{scope: p.scope, firstRun: p.record.since}).rows()
}

// DuringApply guards the applying of a review, which changes the given paths. A guarded file
// that it makes or changes is quarantined, at any depth, as if a running jail had made it.
func DuringApply(s state.Store, root string, scope []state.Row, paths []string, apply func() error) ([]Quarantined, error) {
	w := sweeperFrom(scope)
	w.began = tree.Clock()
	w.ledger = ledgerOf(s, root)
	touched, places := map[string]bool{}, map[string]bool{}
	for _, path := range paths {
		for ; w.writes(path) && !touched[path]; path = filepath.Dir(path) {
			if dir := filepath.Dir(path); linux.Within(dir, root) && !strings.Contains(dir+"/", "/.git/") && len(dir) <= maxPath {
				places[dir] = true
			}
			touched[path] = true
		}
	}
	w.places = append(w.places, sortedKeys(places)...)
	before := w.newScan(w.lister, w.indexes, nil)
	before.run()
	w.places = append(w.places, before.nested...)
	for path := range before.items {
		if !touched[path] {
			w.known[path] = true
		}
	}
	journal, err := w.writeJournal(journalDir(s, root))
	if err != nil {
		return nil, err
	}
	defer journal.Close()
	applyErr := apply()
	if _, err = w.sweep(func(*scan) {}); err == nil {
		err = os.Remove(journal.Name())
	}
	return w.quarantined, errors.Join(applyErr, err)
}

// OriginalPath returns the path that a file had before it was quarantined, if it was.
func OriginalPath(path string) (string, bool) {
	original, rest, ok := strings.Cut(path, quarantineSuffix)
	if _, below, inDir := strings.Cut(rest, "/"); inDir {
		original += "/" + below
	}
	return original, ok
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
	for _, g := range guarded {
		length := strings.Count(g.path, "/") + 1
		for i := 0; i+length <= len(parts); i++ {
			if pattern.MatchName(g.path, strings.Join(parts[i:i+length], "/")) && !inDependency("/"+strings.Join(parts[:i], "/")) {
				return g.by
			}
		}
	}
	return ""
}
