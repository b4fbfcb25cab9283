package guard

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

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
