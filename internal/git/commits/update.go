package commits

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/git"
	"cordon/internal/linux"
)

// Update moves a ref that all checkouts share, or the main checkout's HEAD. An empty ID is no ref.
type Update struct {
	Name     string
	Old, New ID
}

// ErrMoved means that a ref does not have the value that an Update expects.
var ErrMoved = errors.New("it has moved in the meantime")

// UpdateRefs makes the updates in order, under git's own locks, and stops at the first that fails. It
// passes over a ref that has its new value already. Why goes into a branch's reflog, unless that is a reftable.
func UpdateRefs(l git.Layout, why string, updates ...Update) error {
	for _, u := range updates {
		target, isSymbolic := u.New.Target()
		isValue := u.New == "" || parseID(string(u.New)) == u.New || isSymbolic && IsRefName(target)
		if !isValue || u.Name != "HEAD" && !IsRefName(u.Name) {
			return fmt.Errorf("%q cannot be a ref with the value %q", u.Name, u.New)
		}
	}
	now := ReadTips(Alone(l.Common)).In(l.Common)
	for _, u := range updates {
		if u.New == "" {
			delete(now, u.Name)
		} else if other := InTheWay(now, u.Name); other != "" {
			return fmt.Errorf("%s cannot exist beside %s", u.Name, other)
		} else {
			now[u.Name] = u.New
		}
	}
	if unix.Access(l.Common+"/"+tablesList, unix.F_OK) == nil {
		return patiently(func() error { return addTable(l, updates) })
	}
	for _, u := range updates {
		if err := patiently(func() error { return updateLoose(l.Common, why, u) }); err != nil {
			return fmt.Errorf("%s: %w", u.Name, err)
		}
	}
	return nil
}

// InTheWay returns a ref above or below a new one, as a file and a directory would be.
func InTheWay(refs map[string]ID, name string) string {
	if refs[name] != "" {
		return ""
	}
	for other := range refs {
		if linux.Within(other, name) || linux.Within(name, other) {
			return other
		}
	}
	return ""
}

// patiently waits for a lock as git does, only longer.
func patiently(try func() error) error {
	const pause, patience = 10 * time.Millisecond, 2 * time.Second
	for deadline := time.Now().Add(patience); ; time.Sleep(pause) {
		if err := try(); !errors.Is(err, git.ErrLocked) || time.Now().After(deadline) {
			return err
		}
	}
}

func updateLoose(common, why string, u Update) error {
	path := common + "/" + u.Name
	if err := linux.MakeDir(filepath.Dir(path)); err != nil {
		return err
	}
	defer removeEmptyDirs(common, u.Name)
	var was ID
	err := git.Replace(path, func() (text []byte, err error) {
		if was, err = readLoose(common, u.Name); err != nil {
			return nil, err
		}
		switch {
		case was != u.Old && was != u.New:
			return nil, ErrMoved
		case u.New != "":
			return []byte(u.New + "\n"), nil
		}
		return nil, removePacked(common, u.Name)
	})
	if err == nil && was != u.New {
		writeReflog(common, why, u)
	}
	return err
}

// readLoose falls back on packed-refs, as git does.
func readLoose(common, name string) (ID, error) {
	text, err := linux.ReadFile(common + "/" + name)
	if value := parseLoose(string(text)); value.target != "" {
		return Symbolic(value.target), nil
	} else if value.id != "" || err != nil && !linux.Missing(err) && !errors.Is(err, linux.ErrNotRegular) {
		return value.id, err
	}
	packed, err := linux.ReadUpTo(common+"/packed-refs", maxRefBytes)
	if before, _, found := strings.Cut(string(packed), " "+name+"\n"); found {
		return parseID(before[strings.LastIndexByte(before, '\n')+1:]), nil
	} else if linux.Missing(err) {
		return "", nil
	}
	return "", err
}

func removePacked(common, name string) error {
	path := common + "/packed-refs"
	if linux.Missing(unix.Access(path, unix.F_OK)) {
		return nil
	}
	return git.Replace(path, func() ([]byte, error) {
		packed, err := linux.ReadUpTo(path, maxRefBytes)
		lines := slices.Collect(strings.Lines(string(packed)))
		if i := slices.IndexFunc(lines, func(line string) bool { return strings.HasSuffix(line, " "+name+"\n") }); i >= 0 {
			lines = slices.Delete(lines, i, i+1)
			// A tag's line is followed by that of its commit.
			if i < len(lines) && lines[i][0] == '^' {
				lines = slices.Delete(lines, i, i+1)
			}
		}
		return []byte(strings.Join(lines, "")), err
	})
}

// removeEmptyDirs spares the two levels that git spares, such as refs/heads.
func removeEmptyDirs(top, name string) {
	for dir := filepath.Dir(name); strings.Count(dir, "/") > 1; dir = filepath.Dir(dir) {
		if unlinkAt(top+"/"+dir, unix.AT_REMOVEDIR) != nil {
			return
		}
	}
}

func unlinkAt(path string, flags int) error {
	parent, err := linux.Open(filepath.Dir(path), unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	defer unix.Close(parent)
	return unix.Unlinkat(parent, filepath.Base(path), flags)
}

// writeReflog adds only to a branch's log that exists. The ref has moved whether or not it can.
func writeReflog(common, why string, u Update) {
	if u.New == "" {
		_ = unlinkAt(common+"/logs/"+u.Name, 0)
		removeEmptyDirs(common+"/logs", u.Name)
		return
	}
	if parseID(string(u.Old)) == "" || parseID(string(u.New)) == "" || !strings.HasPrefix(u.Name, "refs/heads/") {
		return
	}
	line := fmt.Sprintf("%s %s cordon <> %d +0000\t%s\n", u.Old, u.New, time.Now().Unix(), strings.ReplaceAll(why, "\n", " "))
	logs := []string{common + "/logs/" + u.Name}
	for gitDir, branch := range ReadTips(Alone(common)).Branches() {
		if branch == u.Name {
			logs = append(logs, gitDir+"/logs/HEAD")
		}
	}
	for _, path := range logs {
		if fd, err := linux.Open(path, unix.O_WRONLY|unix.O_APPEND|unix.O_NONBLOCK); err == nil {
			_, _ = unix.Write(fd, []byte(line))
			unix.Close(fd)
		}
	}
}
