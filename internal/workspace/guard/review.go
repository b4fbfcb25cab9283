package guard

import (
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/linux"
	"cordon/internal/state"
	"cordon/internal/workspace/held"
)

// Scope returns what DuringApply needs to know of a run.
func (p *Plan) Scope() []state.Row {
	w := p.newSweeper(nil)
	w.writable = p.scope.writable
	w.known = nil
	return w.rows()
}

// JoinScopes is for a review of several runs. What was guarded against an earlier one stays so.
func JoinScopes(earlier, latest []state.Row) []state.Row {
	for _, row := range earlier {
		isNew := !slices.ContainsFunc(latest, func(other state.Row) bool { return slices.Equal(row, other) })
		if isNew && slices.Contains([]string{"extra", "hide", "protect"}, row[0]) {
			latest = append(latest, row)
		}
	}
	return latest
}

// Applying guards the applying of a review, as if a running jail were making the changes.
type Applying struct {
	record *held.Record
	roots  []string
}

// DuringApply takes the paths that a review changes. apply must hand Divert each of those that
// the Applying Holds, and not write it. A guarded file that it does make is taken out of the tree,
// at any depth. The result is what the user must be told, and the paths that have not come out as
// the review has them.
func DuringApply(s state.Store, root string, scope []state.Row, paths []string, apply func(*Applying) error,
) (notices, kept []string, err error) {
	w := sweeperFrom(scope)
	w.begin()
	w.open(s, root)
	touched := w.addPlaces(paths)
	before := w.newScan(w.lister, w.indexes, nil)
	before.run()
	w.places = append(w.places, before.nested...)
	private := w.noteExisting(before, touched)
	journal, err := w.writeJournal(journalDir(s, root))
	if err != nil {
		return nil, nil, err
	}
	defer journal.Close()
	if w.origins.begin(w.origins.layout) != nil {
		w.origins.distrust()
	}

	applyErr := w.store.Edit(func(r *held.Record) error {
		a := &Applying{record: r}
		for _, root := range private {
			if err := r.Share(root, held.Rules{}); err != nil {
				return err
			}
			a.roots = append(a.roots, root.Path)
		}
		return apply(a)
	})
	last, err := w.sweep(func(*scan) {})
	if err != nil {
		return nil, nil, errors.Join(applyErr, err)
	}
	notices, err = w.finish(journal.Name())
	if m, err := loadRecord(s, root); err == nil {
		w.ownEnvs(last, m)
		_ = m.save(root)
	}
	return notices, append(sortedKeys(w.shared), sortedKeys(w.suspects)...), errors.Join(applyErr, err)
}

// addPlaces has the sweeper look at each directory above the paths. It returns those and the paths.
func (w *sweeper) addPlaces(paths []string) (touched map[string]bool) {
	touched = map[string]bool{}
	places := map[string]bool{}
	for _, path := range paths {
		for ; w.writes(path) && !touched[path]; path = filepath.Dir(path) {
			if dir := filepath.Dir(path); linux.Within(dir, w.places[0]) && !strings.Contains(dir+"/", "/.git/") && len(dir) <= maxPath {
				places[dir] = true
			}
			touched[path] = true
		}
	}
	w.places = append(w.places, sortedKeys(places)...)
	return touched
}

// noteExisting returns the user's guarded files that the review changes, and that can have a private version.
func (w *sweeper) noteExisting(before *scan, touched map[string]bool) (private []held.Root) {
	for _, path := range before.envs {
		if touched[path] && !w.jailsEnvs[path] && isLoadedEnv(path) {
			before.add(path, plain, byAgent)
		}
	}
	for _, path := range sortedKeys(before.items) {
		root := w.rootOf(path, before.items[path])
		switch {
		case w.isProtected(path):
		case !touched[path]:
			w.known[path] = true
		case root.Kind != held.Aside:
			w.known[path] = true
			w.shared[path] = true
			private = append(private, root)
		}
	}
	return private
}

// Holds reports whether a change to a path must go to its private version.
func (a *Applying) Holds(path string) bool { return coveredBy(a.roots, path) }

// Divert writes such a change. Content is nil for a file that goes, and a link's is its target.
func (a *Applying) Divert(path string, mode fs.FileMode, content io.Reader) error {
	return a.record.Put(path, mode, content)
}

// OriginalPath returns the path that a file had before it was quarantined, if it was.
func OriginalPath(path string) (string, bool) {
	original, rest, ok := strings.Cut(path, quarantineSuffix)
	if _, below, inDir := strings.Cut(rest, "/"); inDir {
		original += "/" + below
	}
	return original, ok
}
