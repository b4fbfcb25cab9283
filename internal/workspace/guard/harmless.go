package guard

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/git"
	"cordon/internal/linux"
	"cordon/internal/workspace/held"
)

// isHarmless reports whether a new item of git's can stay, as those of a plain git init, clone
// or worktree can.
func (s *scan) isHarmless(path string, it item) bool {
	if it.mode&fs.ModeSymlink != 0 || it.kind == plain || it.kind == conflicts {
		return false
	}
	// Git cannot read a directory as a file, and a hooks directory is judged hook by hook.
	if it.mode.IsDir() || it.kind == hooksDir {
		return true
	}
	dir := filepath.Dir(path)
	isRecord := filepath.Base(filepath.Dir(dir)) == "worktrees"
	data, err := linux.ReadFile(path)
	switch {
	case err != nil || hasOtherName(path):
		return false
	case len(data) == 0 && (it.kind != commonDir || isRecord):
		return true // Git has only just created it.
	case it.kind == gitConfig || it.kind == included:
		_, whole := held.HarmlessPart(path, data)
		return whole
	case it.kind == commonDir:
		return strings.TrimRight(string(data), "\n") == "../.." && isRecord
	case it.kind == alternates:
		return !slices.ContainsFunc(strings.Split(string(data), "\n"), func(store string) bool {
			return store != "" && (store[0] == '"' || s.leadsOut(path, linux.Join(filepath.Dir(dir), store)))
		})
	}
	target, err := git.ReadPointer(path, "gitdir: ", dir)
	return err != nil || !s.leadsOut(path, target)
}

// hasOtherName is true of a hard link. A later jail could write it through the name that is not guarded.
func hasOtherName(path string) bool {
	var stat unix.Stat_t
	return unix.Lstat(path, &stat) == nil && stat.Nlink > 1
}

// leadsOut is true of a path that later runs would mount, if a file of git's named it.
func (s *scan) leadsOut(from, path string) bool {
	file, _ := s.files.Resolve(path)
	return !linux.WithinAny(file.Path, s.places[0], s.common, s.grantOf(from))
}

// allFiles tests a file, or everything under a directory.
func (w *sweeper) allFiles(path string, test func(file string) bool) bool {
	var children []string
	err := w.lister.Each(path, func(name []byte, _ byte) { children = append(children, path+"/"+string(name)) })
	if err != nil {
		return (errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP)) && test(path)
	}
	return !slices.ContainsFunc(children, func(child string) bool { return held.Covers(path, child) && !w.allFiles(child, test) })
}
