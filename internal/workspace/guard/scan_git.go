package guard

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/git"
	"cordon/internal/linux"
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
		gitDir, ok = s.follow(gitDir.Path, "gitdir: ", dir)
	}
	if ok {
		s.repository(gitDir.Path, dir)
	}
}

// repository checks a git directory that git uses when it is run in dir.
func (s *scan) repository(gitDir, dir string) {
	config := s.gitDir(gitDir, dir)
	if common, ok := s.follow(gitDir+"/commondir", "", gitDir); ok {
		config = append(s.gitDir(common.Path, dir), config...)
		// A push to a linked worktree runs its hooks in that one's part of the repository.
		if hooks := (git.Setting{Value: config.Get("core.hookspath")}).Path(s.home); hooks != "" {
			s.addExtra(extra{hooks, hooksDir}, gitDir, "")
		}
	}
	s.linked(gitDir, dir, config)
	for _, path := range config.LocalRemotes(s.home) {
		s.remote(linux.Join(dir, path))
	}
	// Git works on that tree instead, wherever it is.
	if tree := config.Get("core.worktree"); tree != "" {
		if other, ok := s.reach(linux.Join(gitDir, tree), byGit); ok && other.Path != dir && s.first("other"+gitDir+"\x00", other.Path) {
			s.gitDir(gitDir, other.Path)
			s.linked(gitDir, other.Path, config)
		}
	}
}

// remote checks a repository in the workspace that a remote leads to, since a push runs its hooks.
func (s *scan) remote(path string) {
	// One that is elsewhere may be on a share that does not answer.
	if !s.writes(filepath.Clean(path)) || !s.first("remote", path) {
		return
	}
	wasLate := s.late
	defer func() { s.late = wasLate }()
	// Git tries both.
	for _, path := range []string{path, path + ".git"} {
		s.late = s.known != nil
		dir, ok := s.reach(path, byGit)
		if ok && dir.Mode.IsDir() && linux.WithinAny(dir.Path, s.places[0], s.common, s.grantOf(dir.Path)) {
			s.late = s.known != nil && !slices.Contains(s.places, dir.Path)
			s.place(dir.Path)
			s.nested = append(s.nested, dir.Path)
		}
	}
}

// linked checks what a repository finds by way of its work tree.
func (s *scan) linked(gitDir, dir string, config git.Config) {
	// The user's own settings may name a relative path.
	for _, e := range s.extra {
		if !filepath.IsAbs(e.path) {
			s.addExtra(e, gitDir, dir)
		}
	}
	s.conflicts(gitDir, func() string { return dir })
	index := s.indexes.read(gitDir, config.Get("extensions.objectformat"))
	if s.grantOf(dir) != "" {
		index = indexSummary{gitlinks: index.gitlinks}
	}
	if index.unreadable {
		s.unindexed = append(s.unindexed, dir)
	}
	for _, name := range index.guarded {
		s.trackedFiles = append(s.trackedFiles, dir+"/"+name)
	}
	s.packages[dir] = index.packages
	for name, id := range index.envs {
		s.tracked[dir+"/"+name] = id
	}
	for _, name := range index.gitlinks {
		nested, err := s.files.Resolve(dir + "/" + name)
		if !linux.Within(nested.Path, dir) && !s.writes(nested.Path) {
			continue
		}
		// Git looks into such a directory if it is there, and only its tree says what is nested in it.
		if isSparse := strings.HasSuffix(name, "/"); isSparse {
			if err == nil {
				s.unindexed = append(s.unindexed, dir)
			}
			continue
		}
		s.watchAbove(nested.Path)
		if err == nil {
			wasLate := s.late
			s.late = s.known != nil && !slices.Contains(s.places, nested.Path)
			s.place(nested.Path)
			s.nested = append(s.nested, nested.Path)
			s.late = wasLate
		}
	}
}

// follow reaches the directory that a file names.
func (s *scan) follow(file, prefix, base string) (linux.File, bool) {
	path, err := git.ReadPointer(file, prefix, base)
	if err != nil {
		return linux.File{}, false
	}
	target, ok := s.reach(path, byGit)
	return target, ok && target.Mode.IsDir()
}

// gitDir checks a git directory, and returns its settings.
func (s *scan) gitDir(dir, workTree string) (settings git.Config) {
	for _, f := range gitFiles {
		if file, ok := s.add(dir+"/"+f.name, f.kind, byGit); ok && f.kind == gitConfig {
			settings = append(settings, s.config(file.Path, dir, workTree)...)
		}
	}
	if !s.first("git", dir) || !s.writes(dir) {
		return settings
	}
	s.gitDirs = append(s.gitDirs, dir)
	s.add(dir+"/hooks", hooksDir, byGit)
	s.links("", dir)
	s.remoteFiles(dir + "/remotes")
	s.remoteFiles(dir + "/branches")
	if _, err := os.Lstat(dir + "/objects/info/alternates"); err == nil {
		s.add(dir+"/objects/info/alternates", alternates, byGit)
	}
	if modules, ok := s.reach(dir+"/modules", byGit); ok {
		s.modules(modules.Path)
	}
	if records, ok := s.reach(dir+"/worktrees", byGit); ok {
		for _, name := range s.list(records.Path, isDirOrLink) {
			s.record(records.Path + "/" + name)
		}
	}
	return settings
}

// record checks what a repository keeps for a linked worktree.
func (s *scan) record(dir string) {
	for _, f := range gitFiles {
		s.add(dir+"/"+f.name, f.kind, byGit)
	}
	if s.writes(dir) {
		s.conflicts(dir, func() string { return git.LinkedAt(dir).Root })
	}
	modules, ok := s.reach(dir+"/modules", byGit)
	if !ok {
		return
	}
	// That of a worktree which the jail cannot write is read-only as a whole.
	if c := git.LinkedAt(dir); s.writes(c.Root) || !c.PointsBack() || !linux.Within(dir, s.common) {
		s.modules(modules.Path)
	}
}

// mayBeDir is true of a link too, which may lead to one.
func mayBeDir(kind byte) bool              { return kind == unix.DT_DIR || kind == unix.DT_LNK }
func isDirOrLink(_ string, kind byte) bool { return mayBeDir(kind) }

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
// the settings that name them get it quarantined.
func (s *scan) config(path, gitDir, workTree string) git.Config {
	entries, _ := git.ReadConfig(path)
	if s.writes(path) && s.isNew(path) && !s.expose.Covers(path, false) || !s.first("config"+workTree+"\x00", path) {
		return entries
	}
	for _, e := range entries {
		if value := e.Path(s.home); e.IsInclude() && value != "" {
			if file, ok := s.add(linux.Join(filepath.Dir(path), value), included, byGit); ok {
				s.config(file.Path, gitDir, workTree)
			}
		}
		for _, target := range e.Runs(s.home) {
			s.addExtra(extraFor(target), gitDir, workTree)
		}
	}
	return entries
}

func extraFor(t git.Target) extra {
	if t.Dir {
		return extra{t.Path, hooksDir}
	}
	return extra{t.Path, plain}
}

// addExtra guards a path that git's settings name. A directory that is only a command's argument is no script.
func (s *scan) addExtra(e extra, gitDir, workTree string) {
	// The hooks that receive a push run in the git directory, even for "git push ." in a work tree.
	if e.kind == hooksDir && gitDir != "" && !filepath.IsAbs(e.path) {
		s.addExtra(e, "", gitDir)
	}
	if workTree == "" && !filepath.IsAbs(e.path) {
		return
	}
	path := linux.Join(workTree, e.path)
	if file, err := s.files.Resolve(path); err != nil || e.kind == hooksDir || !file.Mode.IsDir() {
		s.named = append(s.named, filepath.Clean(path))
		s.add(path, e.kind, byGit)
	}
}

// isHook goes by the form of the name, since git keeps adding hooks.
func isHook(name string) bool { return !strings.Contains(name, ".") }
