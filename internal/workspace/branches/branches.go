// Package branches keeps a jail in a linked worktree from leaving another checkout's branch moved.
//
// All checkouts share the refs, so the jail can write them. But a checkout notes its own moves
// in the log of its HEAD, and in its index, which the jail cannot write. A branch that has
// moved without those is put back.
package branches

import (
	"errors"
	"fmt"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"cordon/internal/git"
	"cordon/internal/git/commits"
	"cordon/internal/linux"
	"cordon/internal/state"
	"cordon/internal/workspace"
)

// Watch is the repository's checkouts as they were when a run began.
type Watch struct {
	layout git.Layout
	// writable are the trees that the jail can write. A checkout in one is its own.
	writable []string
	// hasMounts is false if the jail can write the other checkouts' logs too.
	hasMounts bool
	// began is by git directory.
	began   map[string]checkout
	journal *os.File
}

// checkout is one at one moment.
type checkout struct {
	git.Checkout
	// head is Symbolic unless it is detached. tip is the value of the branch that it names.
	head, tip commits.ID
	// lastMove is the key of its log's newest entry, and index changes with its index.
	lastMove, index string
}

func (c checkout) branch() string {
	if name, ok := c.head.Target(); ok && commits.IsRefName(name) {
		return name
	}
	return ""
}

// A journal lets the next run in any of the project's checkouts finish for one that was killed. It is locked until then.
//
//	run       GITDIR COMMON MOUNTS
//	writable  PATH
//	checkout  GITDIR ROOT HEAD TIP MOVE INDEX
const journalKind = "branches"

func journalDir(s state.Store, project string) string { return s.Project(project) + "/branches" }

// Begin returns nil unless the jail is in a linked worktree, and can write the repository. Notices are for the user.
func Begin(s state.Store, ws workspace.Workspace, writable []string, hasMounts bool) (w *Watch, notices []string) {
	if ws.Git.Dir == ws.Git.Common || !linux.WithinAny(ws.Git.Common, writable...) {
		return nil, nil
	}
	w = &Watch{layout: ws.Git, writable: writable, hasMounts: hasMounts, began: map[string]checkout{}}
	refs, ok := commits.ReadCheckouts(ws.Git)
	if !ok {
		return nil, []string{"the repository's refs cannot all be read, so the jail could move another checkout's branch unnoticed"}
	}
	for _, c := range append(ws.Git.Linked(), ws.Git.Main()) {
		w.began[c.GitDir] = read(refs, c)
	}
	own := w.began[ws.Git.Dir].branch()
	for _, c := range w.began {
		if own != "" && c.branch() == own && w.isOther(c.Checkout) {
			notices = append(notices, short(own)+" is checked out in "+c.Root+" too; switch to a branch of this worktree's own")
		}
	}
	if err := w.writeJournal(journalDir(s, ws.Project())); err != nil {
		notices = append(notices, "if cordon is killed, it cannot put back other checkouts' branches: "+err.Error())
	}
	return w, notices
}

// read takes the log first. If the checkout commits meanwhile, the entry then counts as new, and explains the move.
func read(refs commits.Checkouts, at git.Checkout) checkout {
	c := checkout{Checkout: at, index: indexStamp(at.GitDir)}
	for m := range refs.HeadLog(at.GitDir) {
		c.lastMove = m.Key
		break
	}
	c.head = refs.Head(at.GitDir)
	c.tip = refs.Ref(c.branch())
	return c
}

func indexStamp(gitDir string) string {
	var stat unix.Stat_t
	_ = unix.Lstat(gitDir+"/index", &stat)
	return fmt.Sprint(stat.Ino, stat.Size, stat.Ctim.Nano())
}

func (w *Watch) isOther(c git.Checkout) bool {
	return c.GitDir != w.layout.Dir && c.Root != "" && !linux.WithinAny(c.Root, w.writable...)
}

func (w *Watch) writeJournal(dir string) error {
	rows := []state.Row{{"run", w.layout.Dir, w.layout.Common, strconv.FormatBool(w.hasMounts)}}
	rows = append(rows, state.Rows("writable", w.writable)...)
	for _, c := range w.began {
		rows = append(rows, state.Row{"checkout", c.GitDir, c.Root, string(c.head), string(c.tip), c.lastMove, c.index})
	}
	// Recover waits for this lock, so it never finds a journal that is not locked yet.
	lock, err := state.Lock(dir, unix.LOCK_SH)
	if err != nil {
		return err
	}
	defer lock.Close()
	f, err := os.CreateTemp(dir, "")
	if err != nil {
		return err
	}
	if _, err = f.Write(state.Encode(journalKind, rows)); err == nil {
		err = unix.Flock(int(f.Fd()), unix.LOCK_EX)
	}
	if err != nil {
		return errors.Join(err, os.Remove(f.Name()), f.Close())
	}
	w.journal = f
	return nil
}

func watchFrom(rows []state.Row) *Watch {
	w := &Watch{writable: state.Values(rows, "writable"), began: map[string]checkout{}}
	for _, row := range rows {
		switch {
		case row.Is("run", 3):
			w.layout = git.Layout{Dir: row[1], Common: row[2]}
			w.hasMounts = row[3] == "true"
		case row.Is("checkout", 6):
			w.began[row[1]] = checkout{git.Checkout{GitDir: row[1], Root: row[2]}, commits.ID(row[3]), commits.ID(row[4]), row[5], row[6]}
		}
	}
	return w
}

// End is for when nothing in the jail runs any more. It takes nil, and returns what the user must be told.
func (w *Watch) End() []string {
	if w == nil {
		return nil
	}
	notices := w.putBack()
	if w.journal != nil {
		_ = os.Remove(w.journal.Name()) // If it stays, the next run only checks again.
		w.journal.Close()
	}
	return notices
}

// Recover ends the watch of each run in a project whose supervisor was killed.
func Recover(s state.Store, project string) (notices []string) {
	dir := journalDir(s, project)
	if len(linux.List(dir)) == 0 {
		return nil
	}
	lock, err := state.Lock(dir, unix.LOCK_EX)
	if err != nil {
		return []string{"cannot check whether a run that was killed has moved a branch: " + err.Error()}
	}
	defer lock.Close()
	for _, entry := range linux.List(dir) {
		notices = append(notices, recoverRun(dir+"/"+entry.Name())...)
	}
	return notices
}

func recoverRun(path string) []string {
	f, err := os.Open(path)
	if err != nil {
		return nil // Its run has just ended.
	}
	defer f.Close()
	var stat unix.Stat_t
	if unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil || unix.Fstat(int(f.Fd()), &stat) != nil || stat.Nlink == 0 {
		return nil // Its run is going on, or has just ended.
	}
	defer os.Remove(path) //nolint:errcheck // If it stays, the next run only checks again.
	rows, err := state.Read(path, journalKind)
	switch {
	case stat.Size == 0:
		return nil // It was killed before its command could start.
	case err != nil:
		return []string{"a run in a worktree was killed, and its record is damaged; check with git reflog that it moved no other branch"}
	}
	return watchFrom(rows).putBack()
}
