// Package export writes a plan for other sandboxes. What a target cannot express is left
// out, where that means less access, and is listed either way.
package export

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/linux"
	"cordon/profiles"
	"cordon/seccomp"
)

// Layout is a plan without cordon's own machinery.
type Layout struct {
	// Entries have every parent before its children.
	Entries []Entry
	// ProcHidden and ProcSealed are the parts of /proc that are hidden, and read-only.
	ProcHidden, ProcSealed []string
	// Pins are directories in writable trees that must not be renamed.
	Pins []string
	// Env is the command's environment. Passed names the variables that have the host's value.
	Env, Passed []string
	Dir         string
	Args        []string
	HostNetwork bool
	Syscalls    seccomp.Options
	Limits      profiles.Limits
	// Lost is what only cordon can do, and this plan uses.
	Lost []string
}

// Entry is one thing in the file system.
type Entry struct {
	Kind Kind
	Path string
	// Data is a link's target, or a file's content.
	Data string
	Mode uint32
	Dir  bool
	// BlanksEnv is true of a File that stands for a hidden .env, and may be Hidden instead.
	BlanksEnv bool
}

// Kind says what an entry is.
type Kind int

// The kinds of entry.
const (
	Directory Kind = iota
	Link
	File
	// Private is empty and writable. Kept is too, and outlasts a run if the target can do that.
	Private
	Kept
	Hidden
	// These are the host's, at the same path.
	Read
	Write
	Socket
	Device
	// ReadOnlyLink is a link in a writable tree that must not change.
	ReadOnlyLink
)

func (k Kind) isMount() bool { return k >= Private }

// around returns the mount that holds a path, or a Directory for the root.
func (l *Layout) around(path string) (found Entry) {
	for _, e := range l.Entries {
		if e.Kind.isMount() && e.Path != path && linux.Within(path, e.Path) {
			found = e
		}
	}
	return found
}

func (l *Layout) put(e Entry) {
	l.Entries = append(slices.DeleteFunc(l.Entries, func(old Entry) bool { return old.Path == e.Path }), e)
	slices.SortFunc(l.Entries, func(a, b Entry) int { return strings.Compare(a.Path, b.Path) })
}

func (l *Layout) lose(format string, args ...any) {
	l.Lost = append(l.Lost, fmt.Sprintf(format, args...))
}

// plain leaves only the kinds of mount that every target has.
func (l Layout) plain() *Layout {
	l.Entries, l.Lost = slices.Clone(l.Entries), slices.Clone(l.Lost)
	for _, e := range slices.Clone(l.Entries) {
		if dir := filepath.Dir(e.Path); e.Kind == ReadOnlyLink {
			l.Entries = slices.DeleteFunc(l.Entries, func(other Entry) bool { return other == e })
			l.put(Entry{Kind: Read, Path: dir, Dir: true})
			l.lose("a link cannot be made read-only, so all of %s is, because of %s", dir, filepath.Base(e.Path))
		}
	}
	pinned := false
	for _, dir := range l.Pins {
		taken := slices.ContainsFunc(l.Entries, func(e Entry) bool { return e.Path == dir })
		if !taken && l.around(dir).Kind == Write {
			l.put(Entry{Kind: Write, Path: dir, Dir: true})
			pinned = true
		}
	}
	if pinned {
		l.lose("directories above protected files, such as .git, are mounts of their own, so rename(2) into or out of them fails")
	}
	return &l
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func (l *Layout) has(kind Kind) bool {
	return slices.ContainsFunc(l.Entries, func(e Entry) bool { return e.Kind == kind })
}
