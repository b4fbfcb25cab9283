package kept

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"cordon/internal/git"
	"cordon/internal/linux"
)

// AddWorktrees adds the worktrees that a repository has in the jail's memory, also under /tmp or
// a dot-directory, and git's records of them. Under review, records is the upper layer's.
func (f *Found) AddWorktrees(records Area) {
	const most = 1000
	children, _ := records.list(records.Path)
	var count int
	for _, child := range children {
		name := child.Name()
		record := records.Path + "/" + name
		dotGit, err := git.ReadPointer(records.OnHost+"/"+name+"/gitdir", "", record)
		if err != nil || !f.addCheckout(filepath.Dir(filepath.Clean(dotGit))) {
			continue
		}
		count++
		if count == most {
			f.miss(Item{Path: records.Path, Dir: true}, fmt.Sprintf("cordon looks for at most %d worktrees", most))
			return
		}
		// Under review the record is one of the changes, and arrives with them.
		if file, ok := f.look(records, record); ok && records.OnHost == records.Path {
			file.ofGit = true
			f.add(file)
		}
	}
}

// addCheckout reports whether there is one at path.
func (f *Found) addCheckout(path string) bool {
	for _, a := range f.areas {
		if linux.Within(path, a.OnHost) {
			path = a.Path + path[len(a.OnHost):]
		}
	}
	area, ok := f.areaOf(path)
	if !ok || path == area.Path {
		return false
	}
	if _, ok := f.look(area, path+"/.git"); !ok {
		return false
	}
	if slices.ContainsFunc(f.files, func(top found) bool { return linux.Within(path, top.path) }) {
		return true
	}
	file, ok := f.look(area, path)
	if ok {
		// What was found inside it is about to be found again.
		f.files = slices.DeleteFunc(f.files, func(top found) bool { return linux.Within(top.path, path) })
		f.add(file)
	}
	return ok
}

// recordOf returns the repository's record that a .git file names, if it names one.
func (r *Run) recordOf(e *entry, text []byte) (record string, ok bool) {
	record, ok = pointedAt(e.path, text)
	return record, ok && r.Common != "" && filepath.Dir(record) == r.Common+"/worktrees"
}

// connect has git find a worktree whose .git file has gone from inJail to dotGit. It returns a warning if git will not.
func (t *taker) connect(record, inJail, dotGit string) string {
	dir := filepath.Dir(dotGit)
	// A relative path would now lead elsewhere.
	if dotGit != inJail {
		if err := replaceFile(dotGit, "gitdir: "+record+"\n"); err != nil {
			t.fail(dotGit, err)
		}
	}
	if !exists(record) {
		t.restoreRecord(record)
	}
	known, err := git.ReadPointer(record+"/gitdir", "", record)
	known = filepath.Clean(known)
	switch {
	case err != nil:
		return fmt.Sprintf("git has no record of the worktree %s; if the run is under review, that arrives with: cordon apply --run %s",
			dir, t.ID)
	case known == dotGit:
		return ""
	}
	named, err := git.ReadPointer(known, "gitdir: ", filepath.Dir(known))
	inUse := err == nil && filepath.Clean(named) == record
	if isThisOne := known == inJail || t.kept[record] != nil; inUse || !isThisOne {
		return fmt.Sprintf("%s is only a copy of a worktree, so do not run git in it: git's own is %s", dir, filepath.Dir(known))
	}
	if err := replaceFile(record+"/gitdir", dotGit+"\n"); err != nil {
		return fmt.Sprintf("git does not know that its worktree is now %s (%v); run \"git worktree repair\" there", dir, err)
	}
	return ""
}

// restoreRecord undoes "git worktree prune". The record has the worktree's HEAD and index.
func (t *taker) restoreRecord(record string) {
	if !exists(t.Common) {
		return
	}
	for i := range t.entries {
		e := &t.entries[i]
		if !e.ofGit || !linux.Within(e.path, record) {
			continue
		}
		if why := t.runByGit(e, e.path[len(record):]); why != "" {
			t.warn(fmt.Sprintf("%s was not put back: %s", Item{Path: e.path}, why))
		} else if err := t.create(e, e.path); err != nil {
			t.fail(e.path, err)
		}
	}
}

// replaceFile does not write the old file, which may have another name.
func replaceFile(path, text string) error {
	dir, err := linux.Open(filepath.Dir(path), unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	name := filepath.Base(path)
	fd, err := unix.Openat(dir, name+".lock", unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o666)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), path)
	defer file.Close()
	if _, err := file.WriteString(text); err != nil {
		_ = unix.Unlinkat(dir, name+".lock", 0)
		return err
	}
	return unix.Renameat(dir, name+".lock", dir, name)
}
