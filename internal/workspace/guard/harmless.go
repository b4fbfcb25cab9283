package guard

import (
	"bytes"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/git"
	"cordon/internal/linux"
)

// harmlessSettings are what git init, clone and everyday use write, and that run
// nothing. A * stands for the subsection.
var harmlessSettings = []string{
	"core.repositoryformatversion", "core.filemode", "core.bare", "core.logallrefupdates", "core.worktree",
	"core.ignorecase", "core.precomposeunicode", "core.symlinks", "core.autocrlf", "core.eol",
	"core.sparsecheckout", "core.sparsecheckoutcone", "index.sparse",
	"extensions.objectformat", "extensions.refstorage", "extensions.worktreeconfig", "extensions.partialclone",
	"extensions.relativeworktrees",
	"remote.*.url", "remote.*.pushurl", "remote.*.fetch", "remote.*.push", "remote.*.tagopt", "remote.*.mirror",
	"remote.*.promisor", "remote.*.partialclonefilter",
	"branch.*.remote", "branch.*.pushremote", "branch.*.merge", "branch.*.rebase", "branch.*.description",
	"submodule.active", "submodule.*.active", "submodule.*.url", "submodule.*.branch",
	"user.name", "user.email", "init.defaultbranch", "commit.gpgsign", "tag.gpgsign", "gc.auto",
	"pull.rebase", "pull.ff", "push.default", "push.autosetupremote", "lfs.repositoryformatversion",
}

func isHarmlessSetting(e git.Setting) bool {
	if e.Subsection != "" {
		e.Subsection = "*"
	}
	// "ext::" and its kin name a program, and a leading dash becomes an option.
	address := strings.HasSuffix(e.Key, "url") || strings.HasSuffix(e.Key, "remote")
	return slices.Contains(harmlessSettings, e.Name()) &&
		(!address || !strings.Contains(e.Value, "::") && !strings.HasPrefix(e.Value, "-"))
}

// readSettings splits a configuration into the harmless part and the rest. One that
// cannot be read to its end is not harmless.
func readSettings(path string) (harmless, active git.Config, complete bool) {
	entries, err := git.ReadConfig(path)
	for _, e := range entries {
		if isHarmlessSetting(e) {
			harmless = append(harmless, e)
		} else {
			active = append(active, e)
		}
	}
	return harmless, active, err == nil
}

// isHarmless reports whether a new item can stay, as those of a plain git init, clone
// or worktree can.
func (s *scan) isHarmless(path string, it item) bool {
	if it.mode&fs.ModeSymlink != 0 {
		return false
	}
	if it.mode.IsDir() && it.kind == plain {
		empty := true
		return s.lister.Each(path, func([]byte, byte) { empty = false }) == nil && empty
	}
	// Git cannot read a directory as a file, and a hooks directory is judged hook by hook.
	if it.mode.IsDir() || it.kind == hooksDir {
		return true
	}
	dir := filepath.Dir(path)
	isRecord := filepath.Base(filepath.Dir(dir)) == "worktrees"
	switch data, err := linux.ReadFile(path); {
	case it.kind == plain || err != nil:
		return false
	case len(data) == 0 && (it.kind != commonDir || isRecord):
		return true // Git has only just created it.
	case it.kind == gitConfig:
		_, active, complete := readSettings(path)
		return complete && len(active) == 0
	case it.kind == commonDir:
		return strings.TrimRight(string(data), "\n") == "../.." && isRecord
	}
	// A .git file that leads out would have later runs mount what it names.
	target, err := git.ReadPointer(path, "gitdir: ", dir)
	file, _ := s.files.Resolve(target)
	return err != nil || linux.WithinAny(file.Path, s.places[0], s.common)
}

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
