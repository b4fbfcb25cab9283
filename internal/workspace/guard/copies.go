package guard

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/git"
	"cordon/internal/linux"
)

// isCopy reports whether a new item only repeats a protected one at the same place in
// the workspace, as those in a clone or a worktree of it do.
func (w *sweeper) isCopy(path string) bool {
	root := w.places[0]
	for original := range w.known {
		if !linux.Within(original, root) || original == path || !strings.HasSuffix(path, original[len(root):]) {
			continue
		}
		if w.allFiles(path, func(file string) bool {
			theirs, theirErr := linux.ReadFile(file)
			ours, ourErr := linux.ReadFile(original + file[len(path):])
			return theirErr == nil && ourErr == nil && bytes.Equal(theirs, ours)
		}) {
			return true
		}
	}
	return false
}

// isAsTracked reports whether an item still has the content that the index listed when
// the run began, as after a chmod.
func (w *sweeper) isAsTracked(path string) bool {
	name, inside := strings.CutPrefix(path, w.places[0]+"/")
	if !inside || w.firstIndex.file == nil {
		return false
	}
	ids, err := w.firstIndex.ids(w.firstIndex.file, []string{name})
	return err == nil && w.allFiles(path, func(file string) bool { return git.HasContent(file, ids[file]) })
}

// allFiles tests a file, or everything under a directory.
func (w *sweeper) allFiles(path string, test func(file string) bool) bool {
	var children []string
	err := w.lister.Each(path, func(name []byte, _ byte) { children = append(children, path+"/"+string(name)) })
	if err != nil {
		return errors.Is(err, unix.ENOTDIR) && test(path)
	}
	return !slices.ContainsFunc(children, func(child string) bool { return !w.allFiles(child, test) })
}
