package history

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/fault"
	"cordon/internal/linux"
	"cordon/internal/state"
	"cordon/internal/workspace"
	"cordon/internal/workspace/guard"
	"cordon/internal/workspace/tree"
)

const roundsKind = "review-rounds"

// rounds returns the ids of the runs that have gone on from a review.
func (r *Run) rounds() []string {
	rows, _ := state.Read(r.dir+"/rounds", roundsKind)
	return state.Values(rows, "run")
}

func (r *Run) lastRound() string { return slices.Max(append(r.rounds(), r.ID)) }

// withRound returns the only review that a run with a part of an id has gone on from, or nil.
func withRound(runs []*Run, id string) *Run {
	runs = slices.DeleteFunc(slices.Clone(runs), func(r *Run) bool {
		return !slices.ContainsFunc(append(r.rounds(), r.ID), func(round string) bool { return strings.Contains(round, id) })
	})
	if len(runs) != 1 {
		return nil
	}
	return runs[0]
}

// earlierChanges returns what waited for review when the latest run began.
func (r *Run) earlierChanges() (map[place]tree.Change, error) {
	if isContinued := unix.Access(r.dir+"/rounds", unix.F_OK) == nil; !isContinued {
		return nil, nil
	}
	changes, err := r.Changes()
	return byPlace(changes), err
}

func byPlace(changes []tree.Change) map[place]tree.Change {
	all := make(map[place]tree.Change, len(changes))
	for _, c := range changes {
		all[placeOf(c)] = c
	}
	return all
}

// Continue opens a pending review again, for the run with an id. The review keeps its own id.
// Until the last step it is pending as before, and after that a kill is like that of any review.
func (h *History) Continue(review, id string, w workspace.Workspace, scope []state.Row) (*Session, error) {
	s := h.newSession(id, Review, w, nil)
	err := h.locked("prepare the review", func(*tree.Meter) error {
		r, err := h.Pending(review)
		switch {
		case err != nil:
			return err
		case !slices.Equal(r.Trees, s.Trees):
			return fault.New("apply or discard it, and start a new review", "the repository has moved since run %s", r.ID)
		case slices.ContainsFunc(h.Runs(), r.isBeingApplied):
			return fault.New("finish that with: cordon apply --run "+r.ID, "an apply of run %s was cut short", r.ID)
		}
		if err := r.reopen(id, scope); err != nil {
			return err
		}
		if s.runLock, err = h.lockRun(r.ID); err != nil {
			return err
		}
		s.Run = r
		r.Began, r.Ended = tree.Clock(), 0
		if err = r.save(); err != nil {
			s.runLock.Close()
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	go s.beat()
	s.survey()
	return s, nil
}

func (r *Run) isBeingApplied(other *Run) bool {
	return other.Kind == Apply && other.Of == r.ID && other.Ended == 0 && other.Err == nil
}

func (r *Run) reopen(id string, scope []state.Row) error {
	changes, err := r.Changes()
	if err != nil {
		return err
	}
	earlierScope, err := state.Read(r.dir+"/guard", guardKind)
	if err != nil || earlierScope == nil {
		return r.explain(state.ErrDamaged)
	}
	// The next run would pass a damaged file off as its own work.
	if err := r.Verify(changes); err != nil {
		return r.explain(errors.New(err.Error()))
	}
	movesRefs := slices.ContainsFunc(changes, func(c tree.Change) bool { return r.partOf(c) == refFile })
	_, refs, _ := r.reviewedRefs()
	if err := r.trimLayers(changes); err != nil {
		return err
	}
	if movesRefs {
		err = r.pinRefs(refs)
	} else {
		err = r.saveRefs()
	}
	return errors.Join(err, linux.RemoveAll(r.surveyDir()),
		state.Write(r.dir+"/guard", guardKind, guard.JoinScopes(earlierScope, scope)),
		state.Write(r.dir+"/rounds", roundsKind, state.Rows("run", append(r.rounds(), id))))
}

// pinRefs puts in the layer the files that the jail's refs depend on, and that the user's git may
// have replaced: HEAD, and the tables that the layer's own list names.
func (r *Run) pinRefs(refs refState) error {
	layer := r.gitLayer()
	for path, content := range refs.Anchors() {
		dir, err := linux.Open(layer.Path(filepath.Dir(path)), unix.O_PATH|unix.O_DIRECTORY)
		if err != nil {
			continue
		}
		// By a rename, so that a kill leaves no half of it.
		temp := r.dir + "/pinned"
		if err = os.WriteFile(temp, []byte(content), 0o644); err == nil {
			err = unix.Renameat2(unix.AT_FDCWD, temp, dir, filepath.Base(path), unix.RENAME_NOREPLACE)
		}
		unix.Close(dir)
		if err != nil && !errors.Is(err, unix.EEXIST) {
			return err
		}
	}
	return nil
}

// trimmer leaves in a layer only the changes that still wait. Anything else there would hide
// what the user has made of the path since, and then pass for a change that takes it back.
type trimmer struct {
	lower   *tree.Root
	pending map[place]tree.Change
	// needed are those places, and the directories above them. deleted has the names to hide in each.
	needed  map[place]bool
	deleted map[place][]string
}

func (r *Run) trimLayers(changes []tree.Change) error {
	t := trimmer{pending: byPlace(changes), needed: map[place]bool{}, deleted: map[place][]string{}}
	for p, c := range t.pending {
		if _, name := tree.Split(c.Path); !c.To.Exists() {
			t.deleted[p.parent()] = append(t.deleted[p.parent()], name)
		}
		for ; !t.needed[p]; p = p.parent() {
			t.needed[p] = true
		}
	}
	return using(r.Trees, func(rs roots) error {
		for n, root := range rs {
			t.lower = root
			// Overlayfs refuses the one that a volatile mount has used.
			work := filepath.Dir(r.Upper(n)) + "/work"
			if err := errors.Join(linux.RemoveAll(work), os.Mkdir(work, 0o700)); err != nil {
				return err
			}
			if err := t.trimDir(unix.AT_FDCWD, r.Upper(n), place{n, tree.Top}); err != nil {
				return &os.PathError{Op: "reopen", Path: r.Upper(n), Err: err}
			}
		}
		return nil
	})
}

func (t trimmer) trimDir(parent int, name string, p place) error {
	fd, err := unix.Openat(parent, name, unix.O_PATH|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	dir := linux.FDPath(fd)
	if err := unix.Chmod(dir, 0o700); err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	for i := 0; i < len(entries) && err == nil; i++ {
		err = t.trim(fd, entries[i], place{p.tree, tree.Join(p.path, entries[i].Name())})
	}
	if err != nil {
		return err
	}
	// A directory that hid all below it now hides just what was deleted.
	for _, name := range t.deleted[p] {
		if err := unix.Mknodat(fd, name, unix.S_IFCHR, 0); err != nil && !errors.Is(err, unix.EEXIST) {
			return err
		}
	}
	if err := unix.Removexattr(dir, opaqueAttr); err != nil && !errors.Is(err, unix.ENODATA) {
		return err
	}
	e := t.pending[p].To
	if !e.IsDir() {
		e, _ = t.lower.Look(p.path)
	}
	if !e.IsDir() {
		e.Mode = 0o755
	}
	return unix.Chmod(dir, e.Permissions())
}

func (t trimmer) trim(dir int, entry os.DirEntry, p place) error {
	flags := 0
	if entry.IsDir() {
		if tree.TooDeep(p.path) {
			return nil
		} else if err := t.trimDir(dir, entry.Name(), p); err != nil {
			return err
		}
		flags = unix.AT_REMOVEDIR
	}
	if t.needed[p] {
		return nil
	}
	if err := unix.Unlinkat(dir, entry.Name(), flags); !errors.Is(err, unix.ENOTEMPTY) {
		return err
	}
	return nil
}
