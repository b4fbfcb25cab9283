package guard

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/fault"
	"cordon/internal/git"
	"cordon/internal/linux"
	"cordon/internal/state"
	"cordon/internal/text"
	"cordon/internal/workspace/held"
)

// These are stored, so they keep the first release's word for quarantined.
const (
	quarantineSuffix = ".cordon-disarmed"
	ledgerKind       = "disarmed"
	quarantinedTag   = "disarmed"
)

// Quarantined is a file that was renamed so that the host would not run it. The first release did that
// to every new one. Now it is the last resort, for when the state directory cannot take the file.
type Quarantined struct {
	Path, Now string
	by        string
	when      int64
}

// Notice tells the user.
func (d Quarantined) Notice() string {
	why := "it would be run by " + d.by + " on the host"
	if d.by == byProfile {
		why = "files.protect names it"
	}
	return fmt.Sprintf("quarantined %s, which appeared during a run, since %s; it is now %s. "+
		"Read it, and to keep it run: cordon restore %s", d.Path, why, filepath.Base(d.Now), text.ShellWord(d.Path))
}

// ledger is the path of the record of a workspace's quarantined and restored files.
type ledger string

func ledgerOf(s state.Store, root string) ledger { return ledger(s.Project(root) + "/" + ledgerKind) }

func (l ledger) add(row state.Row) error {
	const maxRows = 1000
	row = append(row, strconv.FormatInt(time.Now().UnixNano(), 10))
	return state.Update(string(l), ledgerKind, func(rows []state.Row) []state.Row {
		return append(rows[max(0, len(rows)-maxRows):], row)
	})
}

// read returns what was quarantined, and which paths were restored after since.
func (l ledger) read(since int64) (quarantined []Quarantined, restored map[string]string) {
	rows, _ := state.Read(string(l), ledgerKind)
	restored = map[string]string{}
	for _, row := range rows {
		if row.Is(quarantinedTag, 4) {
			quarantined = append(quarantined, Quarantined{row[1], row[2], row[3], row.Int(4)})
		} else if row.Is("restored", 3) && row.Int(3) >= since {
			restored[row[1]] = row[2]
		}
	}
	return quarantined, restored
}

func isQuarantined(name string) bool { return strings.Contains(name, quarantineSuffix) }

// inode tells a restored file from another at the same path.
func inode(path string) string {
	var stat unix.Stat_t
	if unix.Lstat(path, &stat) != nil {
		return "none"
	}
	return strconv.FormatUint(stat.Ino, 10)
}

// quarantine renames an item. A git configuration is replaced by its harmless part, so
// that the repository goes on working.
func (l ledger) quarantine(path string, it item) (Quarantined, error) {
	dir, err := linux.Open(filepath.Dir(path), unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return Quarantined{}, err
	}
	defer unix.Close(dir)
	name := filepath.Base(path)
	d := Quarantined{Path: path, by: it.by}
	rename := func(to string, flags uint) error {
		// Recorded first, so that a kill cannot leave it renamed and unreported. If that
		// fails it is quarantined all the same, and reported by this run.
		d.Now = filepath.Dir(path) + "/" + to
		_ = l.add(state.Row{quarantinedTag, d.Path, d.Now, d.by})
		return unix.Renameat2(dir, name, dir, to, flags)
	}
	to := name[:min(len(name), 200)] + quarantineSuffix
	err = unix.EEXIST
	if unix.Fstatat(dir, to, new(unix.Stat_t), unix.AT_SYMLINK_NOFOLLOW) != nil {
		err = rename(to, unix.RENAME_NOREPLACE)
	}
	if err != nil {
		// The jail may have made the directory read-only, to keep its file there. Some file
		// systems lack RENAME_NOREPLACE, and this name is nobody's.
		linux.Unlock(dir)
		err = rename(to+"-"+strconv.FormatInt(time.Now().UnixNano(), 36), 0)
	}
	if harmless := harmlessPart(d); err == nil && it.kind == gitConfig && len(harmless) > 0 {
		if fd, err := unix.Openat(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o644); err == nil {
			_, _ = unix.Write(fd, harmless)
			unix.Close(fd)
		}
	}
	return d, err
}

func harmlessPart(d Quarantined) []byte {
	text, _ := linux.ReadFile(d.Now)
	harmless, _ := held.HarmlessPart(d.Path, text)
	return harmless
}

// isLeftover reports whether a quarantined file's path has nothing, or only some of that file's settings.
func isLeftover(d Quarantined) bool {
	left, err := git.ReadConfig(d.Path)
	all, _ := git.ReadConfig(d.Now)
	isNew := func(e git.Setting) bool { return !slices.Contains(all, e) }
	return linux.Missing(err) || err == nil && len(left) > 0 && !slices.ContainsFunc(left, isNew)
}

// List returns the quarantined files of a workspace that are still there, oldest first.
func List(s state.Store, root string) []Quarantined { return ledgerOf(s, root).list() }

func (l ledger) list() []Quarantined {
	all, _ := l.read(0)
	newest := map[string]int64{}
	for _, d := range all {
		newest[d.Now] = d.when
	}
	return slices.DeleteFunc(all, func(d Quarantined) bool { return d.when != newest[d.Now] || inode(d.Now) == "none" })
}

// Restore gives a quarantined file its name back. A jail that is still running takes
// it for the user's from then on.
func Restore(s state.Store, root string, d Quarantined) error {
	dir, err := linux.Open(filepath.Dir(d.Path), unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return fault.New("rename it yourself", "restore %s: %w", d.Path, err)
	}
	defer unix.Close(dir)
	// Only what quarantining left in its place may be replaced.
	if !isLeftover(d) {
		return fault.New("compare it with "+d.Now+", and keep the one you want", "restore %s: there is another file by that name", d.Path)
	}
	if err := ledgerOf(s, root).add(state.Row{"restored", d.Path, inode(d.Now)}); err != nil {
		return err
	}
	if err := unix.Renameat(dir, filepath.Base(d.Now), dir, filepath.Base(d.Path)); err != nil {
		return fault.New("rename it yourself", "restore %s: %w", d.Path, err)
	}
	return nil
}
