package guard

import (
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/gitconfig"
	"cordon/internal/host"
	"cordon/internal/workspace"
)

// workTree checks the repository whose .git is in dir, and those that its index
// links to, since git status enters them.
func (s *scan) workTree(dir string) {
	if !s.first("tree", dir) {
		return
	}
	gitDir, ok := s.reach(dir+"/.git", byGit)
	if ok && !gitDir.Mode.IsDir() {
		s.add(gitDir.Path, gitFile, byGit)
		if gitDir, ok = s.follow(gitDir.Path, "gitdir: ", dir); !ok {
			return
		}
	}
	if !ok {
		return
	}
	config := s.gitDir(gitDir.Path, dir)
	if common, ok := s.follow(gitDir.Path+"/commondir", "", gitDir.Path); ok {
		config = s.gitDir(common.Path, dir)
	}
	// The user's own core.hooksPath may be relative, too.
	for _, e := range s.extra {
		if !filepath.IsAbs(e.path) {
			s.add(host.Join(dir, e.path), e.kind, byGit)
		}
	}
	index := s.indexes.read(gitDir.Path, config.Get("extensions.objectformat"))
	if index.unreadable {
		s.unindexed = append(s.unindexed, dir)
	}
	for name, id := range index.envs {
		s.tracked[dir+"/"+name] = id
	}
	for _, name := range index.gitlinks {
		if nested, err := s.files.Resolve(dir + "/" + name); host.Within(nested.Path, dir) {
			if s.watchAbove(nested.Path); err == nil {
				s.place(nested.Path)
			}
		}
	}
}

// follow reaches the directory that a file names.
func (s *scan) follow(file, prefix, base string) (host.File, bool) {
	path, err := workspace.ReadPointer(file, prefix, base)
	if err != nil {
		return host.File{}, false
	}
	target, ok := s.reach(path, byGit)
	return target, ok && target.Mode.IsDir()
}

// gitDir checks a git directory, and returns its settings.
func (s *scan) gitDir(dir, workTree string) (settings gitconfig.Entries) {
	for _, f := range gitFiles {
		if file, ok := s.add(dir+"/"+f.name, f.kind, byGit); ok && f.kind == gitConfig {
			settings = append(settings, s.config(file.Path, workTree)...)
		}
	}
	if !s.first("git", dir) || !s.writes(dir) {
		return settings
	}
	s.gitDirs = append(s.gitDirs, dir)
	s.add(dir+"/hooks", hooksDir, byGit)
	if modules, ok := s.reach(dir+"/modules", byGit); ok {
		s.modules(modules.Path)
	}
	if records, ok := s.reach(dir+"/worktrees", byGit); ok {
		for _, name := range s.list(records.Path, isDirOrLink) {
			for _, f := range gitFiles {
				s.add(records.Path+"/"+name+"/"+f.name, f.kind, byGit)
			}
		}
	}
	return settings
}

func isDirOrLink(_ string, kind byte) bool { return kind == unix.DT_DIR || kind == unix.DT_LNK }

// modules finds submodules' git directories, whose names may hold slashes.
func (s *scan) modules(dir string) {
	if !s.first("modules", dir) || !s.writes(dir) {
		return
	}
	for _, name := range s.list(dir, isDirOrLink) {
		switch module, ok := s.reach(dir+"/"+name, byGit); {
		case !ok:
		case s.exists(module.Path+"/HEAD") || s.exists(module.Path+"/config"):
			s.gitDir(module.Path, "")
		default:
			s.modules(module.Path)
		}
	}
}

// config guards the files that a configuration names. A new one is not followed:
// the settings that name them get it disarmed.
func (s *scan) config(path, workTree string) gitconfig.Entries {
	data, _ := host.ReadFile(path)
	entries, _ := gitconfig.Parse(data)
	if s.writes(path) && s.isNew(path) && !s.expose.Covers(path, false) || !s.first("config"+workTree+"\x00", path) {
		return entries
	}
	for _, e := range entries {
		switch value := e.Path(s.home); {
		case value == "":
		case e.IsInclude():
			if file, ok := s.add(host.Join(filepath.Dir(path), value), gitConfig, byGit); ok {
				s.config(file.Path, workTree)
			}
		case workTree == "" && !filepath.IsAbs(value):
		case e.Name() == "core.hookspath":
			s.add(host.Join(workTree, value), hooksDir, byGit)
		case e.Name() == "core.fsmonitor" && strings.Contains(value, "/"):
			s.add(host.Join(workTree, value), plain, byGit)
		}
	}
	return entries
}

// hooks guards the links in a hooks directory that is covered. In a new one, each
// hook is an item of its own, so that git's samples can stay.
func (s *scan) hooks(dir string) {
	isNew := s.isNew(dir)
	for _, name := range s.list(dir, func(name string, kind byte) bool {
		return kind == unix.DT_LNK || isNew && isHook(name)
	}) {
		if !isDisarmed(name) {
			s.add(dir+"/"+name, plain, byGit)
		}
	}
}

// isHook goes by the form of the name, since git keeps adding hooks.
func isHook(name string) bool { return !strings.Contains(name, ".") }
