// Package worktree finds or makes the checkout that "cordon run --worktree" works in.
//
// It runs no git. It writes only the few files that tie a directory to a repository, and
// leaves the branch and the files to the user's git, in a jail.
package worktree

import (
	"errors"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/fault"
	"cordon/internal/git"
	"cordon/internal/git/commits"
	"cordon/internal/linux"
	"cordon/internal/state"
	"cordon/internal/text"
	"cordon/internal/workspace"
)

// Worktree is the checkout of one branch. No other run can open it until Close.
type Worktree struct {
	git.Checkout
	Branch string
	// IsEmpty is true if the files are yet to be checked out. Start is then where the
	// branch is to be made, unless it exists.
	IsEmpty bool
	Start   string
	// Notices are for the user.
	Notices []string

	from workspace.Workspace
	lock *os.File
	// isNew is true if this run has made the directory.
	isNew bool
}

// The record of a checkout that has been begun and not finished:
//
//	checkout GITDIR ROOT
const unfinishedKind = "worktree"

// Open returns the linked worktree that has a branch checked out, or else begins one.
func Open(s state.Store, u linux.User, from workspace.Workspace, branch string) (*Worktree, error) {
	if err := check(from, branch); err != nil {
		return nil, err
	}
	lock, err := state.Lock(s.Project(from.Project())+"/worktrees/"+state.Name(branch), unix.LOCK_EX)
	if err != nil {
		return nil, fault.New("set XDG_STATE_HOME to a directory of yours", "lock the worktree: %w", err)
	}
	w := &Worktree{Branch: branch, from: from, lock: lock}
	if err := w.open(u); err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

func check(from workspace.Workspace, branch string) error {
	// The name is also a part of a file's name, which has 255 bytes at most.
	const longest = 200
	isValid := commits.IsRefName("refs/heads/"+branch) && !strings.HasPrefix(branch, "-") && branch != "HEAD" && branch != "@"
	switch {
	case len(branch) > longest:
		return fault.New("choose a shorter one", "the name for --worktree is longer than %d bytes", longest)
	case !isValid:
		return fault.New("give --worktree a name such as fix-login", "%q is not a valid name for a branch", branch)
	case from.Git.Rejected != nil:
		return fault.New("run cordon in the repository's main checkout", "--worktree needs a git repository, and %w", from.Git.Rejected)
	case from.Git.Common == "":
		return fault.New("run git init and commit, or leave out --worktree",
			"--worktree needs a git repository, and %s has none", from.Root)
	}
	return nil
}

func (w *Worktree) ref() string { return "refs/heads/" + w.Branch }

func (w *Worktree) unfinished() string { return w.lock.Name() + "/unfinished" }

func (w *Worktree) open(u linux.User) (err error) {
	tips := commits.ReadBusyTips(w.from.Git)
	if w.resume(u) {
		w.Start, err = w.start(tips)
		return err
	}
	stale, err := w.find(u, tips)
	if err != nil || w.Root != "" {
		return err
	}
	if w.Start, err = w.start(tips); err != nil {
		return err
	}
	if err := w.begin(u, stale); err != nil {
		w.Abandon()
		return fault.New("check that path, or make the worktree with git worktree add, and run again",
			"make a worktree for %s: %w", w.Branch, err)
	}
	return nil
}

// resume takes up a checkout that a kill has cut short. Git writes the index last.
func (w *Worktree) resume(u linux.User) bool {
	rows, _ := state.Read(w.unfinished(), unfinishedKind)
	if len(rows) != 1 || !rows[0].Is("checkout", 2) {
		return false
	}
	c := git.Checkout{GitDir: rows[0][1], Root: rows[0][2]}
	if _, err := os.Lstat(c.GitDir + "/index"); !linux.Missing(err) || verify(u, c) != nil {
		w.Finish()
		return false
	}
	_ = linux.RemoveAll(c.GitDir + "/index.lock")
	w.Checkout = c
	w.IsEmpty = true
	return true
}

// find sets the checkout that has the branch. It returns the records that claim it, and whose files are gone.
func (w *Worktree) find(u linux.User, tips commits.Tips) (stale []git.Checkout, err error) {
	l, heads := w.from.Git, tips.Branches()
	has := func(gitDir string) bool {
		return heads[gitDir] == w.ref() || heads[gitDir] == "" && rebases(gitDir) == w.ref()
	}
	if has(l.Common) && !l.IsBare() {
		return nil, fault.New("choose another name, or run there without --worktree",
			"the branch %s is in use in the main checkout", w.Branch)
	}
	for _, c := range l.Linked() {
		if !has(c.GitDir) {
			continue
		}
		switch err := verify(u, c); {
		case err == nil:
			w.Checkout = c
			return nil, nil
		case !isStale(c):
			return nil, fault.New("choose another name, or look at git worktree list and git worktree repair",
				"git has the branch %s checked out in %s, which cannot be used: %w", w.Branch, c.Root, err)
		}
		stale = append(stale, c)
	}
	return stale, nil
}

// rebases returns the branch that a checkout goes back to when its rebase is done.
func rebases(gitDir string) string {
	for _, dir := range []string{"rebase-merge", "rebase-apply"} {
		if name, err := linux.ReadFile(gitDir + "/" + dir + "/head-name"); err == nil {
			return strings.TrimSpace(string(name))
		}
	}
	return ""
}

// verify is needed because a jail can write a record that names any directory. One that points back is the repository's.
func verify(u linux.User, c git.Checkout) error {
	found, err := workspace.Find(new(linux.Resolver), u, c.Root, c.Root)
	if err == nil && found.Git.Dir != c.GitDir {
		return errors.New("it does not point back to the repository")
	}
	return err
}

// isStale is true of a record that git would prune, unless that would lose the commits of a submodule.
func isStale(c git.Checkout) bool {
	for _, path := range []string{c.Root + "/.git", c.GitDir + "/locked", c.GitDir + "/modules"} {
		if _, err := os.Lstat(path); !linux.Missing(err) {
			return false
		}
	}
	return true
}

// start chooses as git worktree add does: a branch of that name on a single remote, or else the current commit.
func (w *Worktree) start(tips commits.Tips) (string, error) {
	refs := tips.Refs()
	if refs[w.ref()] != "" {
		return "", nil
	}
	var remote []string
	for name := range refs {
		if linux.Within(name, w.ref()) || linux.Within(w.ref(), name) {
			return "", fault.New("choose another name",
				"git cannot have a branch %s beside %s", w.Branch, strings.TrimPrefix(name, "refs/heads/"))
		}
		rest, isRemote := strings.CutPrefix(name, "refs/remotes/")
		if _, branch, _ := strings.Cut(rest, "/"); isRemote && branch == w.Branch {
			remote = append(remote, name)
		}
	}
	switch {
	case len(remote) == 1:
		return remote[0], nil
	case len(remote) > 1:
		return "", fault.New("choose one first: git branch "+text.ShellWord(w.Branch)+" REMOTE/"+text.ShellWord(w.Branch),
			"%d remotes have a branch %s", len(remote), w.Branch)
	case tips.Head() == "":
		return "", fault.New("make a first commit, or leave out --worktree",
			"%s has no commit to start the branch %s from", w.from.Root, w.Branch)
	}
	return string(tips.Head()), nil
}

// Finish is for when the files have been checked out.
func (w *Worktree) Finish() { _ = os.Remove(w.unfinished()) }

// Abandon takes away a checkout that this run has begun and could not finish. The branch stays.
func (w *Worktree) Abandon() {
	if !w.isNew {
		return
	}
	_ = linux.RemoveAll(w.Root)
	if w.GitDir != "" {
		_ = linux.RemoveAll(w.GitDir)
	}
	w.Finish()
}

// Close lets other runs open the worktree.
func (w *Worktree) Close() { w.lock.Close() }
