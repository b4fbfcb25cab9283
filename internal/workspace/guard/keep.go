package guard

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/linux"
	"cordon/internal/workspace/dotenv"
	"cordon/internal/workspace/held"
)

// settle syncs each root that this run can write, and carries to the host what is not the jail's doing.
func (w *sweeper) settle(r *held.Record, ended bool) (err error) {
	defer w.origins.closeRepositories()
	for _, root := range r.Roots() {
		if !w.writes(root.Path) || root.Kind == held.Aside && !root.Suspect || !w.has(root) {
			continue
		}
		if root.Suspect {
			w.suspect(root.Path)
		}
		err = errors.Join(err, r.Sync(root, w.rules(root.Path, ended)))
	}
	return err
}

func (w *sweeper) suspect(path string) {
	w.suspects[path] = true
	delete(w.known, path)
}

// has is false of a root from an earlier run that this one has not come across.
func (w *sweeper) has(root *held.Root) bool { return w.shared[root.Path] || root.Suspect }

func (w *sweeper) rules(root string, ended bool) held.Rules {
	hides := func(path string, dir bool) bool {
		return path != root && (w.hide.Covers(path, dir) || linux.WithinAny(path, w.inside...) && !linux.WithinAny(root, w.inside...))
	}
	return held.Rules{Hides: hides, Carries: w.carries, Began: w.began, BeganExactly: w.beganExactly, Ended: ended}
}

// carries reports whether the host may have a change without being asked.
func (w *sweeper) carries(c held.Change) bool {
	switch {
	case w.protect.Covers(c.Path, false):
		return false
	case w.expose.Covers(c.Path, false):
		return true
	case w.isEmpty && !w.running && !c.Host.Exists && w.isCheckedOut(c.Path, c.Private):
		return true
	case w.isLooseEnv(c.Path) && !c.Private.IsLink() && steersAlike(c.Private.Data, c.Host.Data):
		return true
	}
	return !c.Host.Exists && w.isCopy(c) || w.origins.vouchFor(c)
}

// isLooseEnv is false of a .env file that is guarded with the directory around it.
func (w *sweeper) isLooseEnv(path string) bool {
	rest, _ := filepath.Rel(w.places[0], path)
	return isEnv(filepath.Base(path)) && RunBy(rest) == ""
}

// steersAlike reports whether a .env file would make an agent do nothing that the old one did not.
func steersAlike(text, old []byte) bool {
	before := dotenv.Steering(old)
	return !slices.ContainsFunc(dotenv.Steering(text), func(a dotenv.Assignment) bool { return !slices.Contains(before, a) })
}

// isCopy reports whether a new file only repeats one of the user's at the same place in
// the workspace, as those in a clone or a worktree of it do.
func (w *sweeper) isCopy(c held.Change) bool {
	root := w.places[0]
	if !c.Private.Exists || c.Private.IsLink() || !linux.Within(c.Path, root) {
		return false
	}
	parts := strings.Split(c.Path[len(root)+1:], "/")
	for i := 1; i < len(parts); i++ {
		original := root + "/" + strings.Join(parts[i:], "/")
		if !w.isProtected(original) {
			continue
		}
		if data, err := linux.ReadFile(original); err == nil && bytes.Equal(data, c.Private.Data) {
			return true
		}
	}
	return false
}

// finish follows the last sweep of a run, removes its journal, and returns what the user must be
// told. The last run to end also takes away what was there only for running jails.
func (w *sweeper) finish(journal string) (notices []string, err error) {
	w.store.CatchUp()
	var items []held.Item
	var committed []string
	end := func() error {
		committed = w.origins.finish()
		if journal == "" {
			return nil
		}
		return os.Remove(journal)
	}
	if w.store.Exists() {
		err = w.store.Edit(func(r *held.Record) error {
			notices, items = w.finishStore(r, journal != "" && isLastRun(journal))
			// Under the lock, or of two runs that end at once neither might be the last.
			return end()
		})
	} else {
		err = end()
	}
	for _, d := range w.quarantined {
		notices = append(notices, d.Notice())
	}
	return slices.Concat(notices, describeHeld(items), committed), err
}

func (w *sweeper) finishStore(r *held.Record, isLast bool) (notices []string, items []held.Item) {
	if isLast {
		notices = w.moveCheckouts(r)
	}
	for _, problem := range unjoin(w.settle(r, true)) {
		notices = append(notices, "cannot compare a guarded file with the jail's version, so both stay as they are: "+problem.Error())
	}
	notices = append(notices, w.checkRemotes(r)...)
	items = slices.DeleteFunc(r.Held(), func(item held.Item) bool { return item.Since < w.beganExactly })
	if isLast {
		r.Retire()
		notices = append(notices, w.unmark(r)...)
	}
	return notices, items
}

// checkRemotes sweeps once more after a jail has added one, which may have reached the host only now.
func (w *sweeper) checkRemotes(r *held.Record) (notices []string) {
	for _, remote := range r.Remotes() {
		if remote.When >= w.beganExactly {
			notices = append(notices, fmt.Sprintf("the jail added the git remote %s to %s: %s", remote.Name, remote.Config, remote.URL))
		}
	}
	if len(notices) == 0 {
		return nil
	}
	if err := w.sweepLocked(r, func(*scan) {}); err != nil {
		notices = append(notices, "look at the hooks of a remote on this machine before you push to it: "+err.Error())
	}
	return notices
}

func (w *sweeper) sweepLocked(r *held.Record, more func(*scan)) error {
	w.record = r
	defer func() { w.record = nil }()
	_, err := w.sweep(more)
	return err
}

func unjoin(err error) []error {
	if joined, ok := err.(interface{ Unwrap() []error }); ok { //nolint:errorlint // Only the outermost counts.
		return joined.Unwrap()
	} else if err != nil {
		return []error{err}
	}
	return nil
}

// moveCheckouts then guards what it has moved, as any other new directory.
func (w *sweeper) moveCheckouts(r *held.Record) (notices []string) {
	for _, root := range r.Roots() {
		if root.Kind != held.Dir || !w.writes(root.Path) {
			continue
		}
		dir, err := r.MoveCheckouts(root)
		if dir != "" {
			err = errors.Join(err, w.sweepLocked(r, func(s *scan) {
				s.place(dir)
				w.descend(s, dir, func(string) bool { return true })
			}))
		}
		if err != nil {
			notices = append(notices, fmt.Sprintf("the worktrees that the jail made in %s are not all on the host: %v", root.Path, err))
		}
	}
	return notices
}
