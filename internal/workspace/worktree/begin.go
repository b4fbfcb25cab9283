package worktree

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/git"
	"cordon/internal/linux"
	"cordon/internal/state"
)

// maxNames is how many of NAME, NAME-2 and so on are tried.
const maxNames = 1000

// begin makes an empty worktree, as gitrepository-layout(5) describes it.
func (w *Worktree) begin(u linux.User, stale []git.Checkout) error {
	if err := w.makeRoot(w.parent(u), stale); err != nil {
		return err
	}
	// The stale records are still there, so that a checkout that was moved does not come to point at the new one.
	if err := w.makeRecord(); err != nil {
		return err
	}
	for _, c := range stale {
		if err := linux.RemoveAll(c.GitDir); err != nil {
			return err
		}
		w.Notices = append(w.Notices, fmt.Sprintf("the worktree %s is gone, so git's record of it was removed", c.Root))
	}
	w.IsEmpty = true
	return state.Write(w.unfinished(), unfinishedKind, []state.Row{{"checkout", w.GitDir, w.Root}})
}

// parent is that of the main checkout, so that a path such as ../lib means the same in both.
// In another work tree the new one would be untracked files, and within reach of that tree's jails.
func (w *Worktree) parent(u linux.User) string {
	files := new(linux.Resolver)
	beside := w.from
	beside.Root = cmp.Or(w.from.Main, w.from.Root)
	dir := filepath.Dir(beside.Root)
	if unix.Access(dir, unix.W_OK) == nil && len(beside.Enclosing(files, u.Homes(files))) == 0 {
		return dir
	}
	data, _ := files.Resolve(u.Dir("XDG_DATA_HOME", ".local/share"))
	return data.Path + "/cordon/worktrees"
}

func (w *Worktree) makeRoot(dir string, stale []git.Checkout) error {
	parent, err := linux.OpenOrMakeDir(dir)
	if err != nil {
		return fmt.Errorf("%s: %w", dir, err)
	}
	defer unix.Close(parent)
	recorded := slices.DeleteFunc(w.from.Git.Linked(), func(c git.Checkout) bool { return slices.Contains(stale, c) })
	name := filepath.Base(cmp.Or(w.from.Main, w.from.Root)) + "-" + strings.ReplaceAll(w.Branch, "/", "-")
	w.Root, err = claim(dir, name, func(name string) error {
		if slices.ContainsFunc(recorded, func(c git.Checkout) bool { return c.Root == filepath.Join(dir, name) }) {
			return unix.EEXIST
		}
		return unix.Mkdirat(parent, name, 0o777)
	})
	w.isNew = err == nil
	return err
}

// claim returns the path under the first name that take finds free.
func claim(dir, base string, take func(name string) error) (string, error) {
	name := base
	for n := 2; ; n++ {
		err := take(name)
		if err == nil {
			return filepath.Join(dir, name), nil
		}
		if !errors.Is(err, unix.EEXIST) || n > maxNames {
			return "", fmt.Errorf("%s: %w", filepath.Join(dir, name), err)
		}
		name = base + "-" + strconv.Itoa(n)
	}
}

// makeRecord moves it into place whole, since half a record makes other gits fail.
func (w *Worktree) makeRecord() error {
	common := w.from.Git.Common
	temp := common + "/.cordon-" + rand.Text()
	defer linux.RemoveAll(temp) //nolint:errcheck // It is gone, unless an error is being returned.
	for name, content := range w.recordFiles() {
		if err := create(temp+"/"+name, content); err != nil {
			return err
		}
	}
	from, err := linux.Open(common, unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	defer unix.Close(from)
	to, err := linux.OpenOrMakeDir(common + "/worktrees")
	if err != nil {
		return fmt.Errorf("%s/worktrees: %w", common, err)
	}
	defer unix.Close(to)
	w.GitDir, err = claim(common+"/worktrees", recordName(w.Branch), func(name string) error {
		if err := w.pointAt(common + "/worktrees/" + name); err != nil {
			return err
		}
		// Not every file system has RENAME_NOREPLACE. A record is never empty, so a plain rename cannot replace one.
		err := unix.Renameat(from, filepath.Base(temp), to, name)
		if errors.Is(err, unix.ENOTEMPTY) || errors.Is(err, unix.EBUSY) {
			return unix.EEXIST
		}
		return err
	})
	return err
}

// pointAt comes before the record, which git would otherwise take for stale.
func (w *Worktree) pointAt(gitDir string) error {
	if err := linux.RemoveAll(w.Root + "/.git"); err != nil {
		return err
	}
	return create(w.Root+"/.git", "gitdir: "+gitDir+"\n")
}

// recordName is a part of refs' names, such as worktrees/NAME/HEAD, as the branch's own is.
func recordName(branch string) string { return strings.ReplaceAll(branch, "/", "-") }

func (w *Worktree) recordFiles() map[string]string {
	l := w.from.Git
	files := map[string]string{"HEAD": "ref: " + w.ref() + "\n", "commondir": "../..\n", "gitdir": w.Root + "/.git\n"}
	config := l.Config()
	if config.Get("extensions.refstorage") == "reftable" {
		files["HEAD"] = "ref: refs/heads/.invalid\n"
		files["refs/heads"] = "this repository uses the reftable format\n"
		files["reftable/tables.list"] = ""
	}
	// Git gives a new worktree the current one's own settings, and its sparse checkout.
	own, _ := git.ReadConfig(l.Dir + "/config.worktree")
	own = slices.DeleteFunc(own, func(e git.Setting) bool { return e.Name() == "core.bare" || e.Name() == "core.worktree" })
	if len(own) > 0 && git.IsTrue(config.Get("extensions.worktreeconfig")) {
		files["config.worktree"] = own.String()
	}
	if patterns, err := linux.ReadFile(l.Dir + "/info/sparse-checkout"); err == nil {
		files["info/sparse-checkout"] = string(patterns)
	}
	return files
}

// create follows no link, since running jails can write the repository.
func create(path, content string) error {
	dir, err := linux.OpenOrMakeDir(filepath.Dir(path))
	if err != nil {
		return fmt.Errorf("%s: %w", filepath.Dir(path), err)
	}
	defer unix.Close(dir)
	fd, err := unix.Openat(dir, filepath.Base(path), unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o666)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	file := os.NewFile(uintptr(fd), path)
	_, err = file.WriteString(content)
	return errors.Join(err, file.Close())
}
