package guard

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
	"cordon/internal/pattern"
	"cordon/internal/workspace/held"
)

// kind says how a new item is judged.
type kind int

const (
	plain kind = iota
	gitConfig
	included // A configuration that another includes.
	hooksDir
	gitFile // A .git file, which names the git directory.
	commonDir
	alternates // It names other stores of objects.
	conflicts  // It names the files that rerere is to copy.
)

// item is a guarded file that exists.
type item struct {
	kind kind
	by   string
	mode fs.FileMode
	// late is true in a nested repository that was added to an index during the run.
	late bool
}

// scope is what a scan looks at. A journal can restore it.
type scope struct {
	// writable are the trees that the jail can write.
	writable []string
	// places are the directories whose entries are checked, the workspace first.
	places []string
	// granted are the other repositories that the jail can write. They are places in which only git's files count.
	granted []string
	// extra are guarded by their path, as the user's git settings name them.
	extra                 []extra
	hide, protect, expose pattern.Rules
	home                  string
	// common is the repository, which may lie outside the workspace.
	common string
	// gitDir is the checkout's own part of it, and project names what its worktrees share.
	gitDir, project string
	// main is the main checkout, if this is another. isEmpty is true while git fills it for the first time.
	main    string
	isEmpty bool
}

type extra struct {
	path string
	kind kind
}

// scan is one look at the guarded files.
type scan struct {
	*scope
	files   *linux.Resolver
	lister  *linux.Lister
	indexes indexCache
	// known holds the items from before the run. It is nil when planning.
	known map[string]bool

	items map[string]item
	// envs are the .env files seen, and tracked are those that an index lists.
	envs    []string
	tracked map[string]string
	// packages are the directories with a manifest in an index, by work tree.
	packages map[string][]string
	// trackedFiles are the guarded files that an index lists.
	trackedFiles, gitDirs []string
	// named are the paths that git's settings would run.
	named []string
	// nested are the repositories that indexes link to.
	nested []string
	late   bool
	// watch holds the directories in which something guarded could appear.
	watch map[string]bool
	// blocked could not be looked into, and unindexed are work trees whose index
	// could not be read.
	blocked, unindexed []string
	done               map[string]bool
	listed             map[string][]string
}

func (sc *scope) newScan(lister *linux.Lister, indexes indexCache, known map[string]bool) *scan {
	return &scan{
		scope: sc, files: new(linux.Resolver), lister: lister, indexes: indexes, known: known,
		items: map[string]item{}, tracked: map[string]string{}, watch: map[string]bool{}, done: map[string]bool{},
		packages: map[string][]string{}, listed: map[string][]string{},
	}
}

func (sc *scope) writes(path string) bool { return linux.WithinAny(path, sc.writable...) }

// grantOf returns the granted repository that a path is in, if it is in one.
func (sc *scope) grantOf(path string) string {
	if i := slices.IndexFunc(sc.granted, func(top string) bool { return linux.Within(path, top) }); i >= 0 {
		return sc.granted[i]
	}
	return ""
}

func (s *scan) run() {
	for _, dir := range s.places {
		s.place(dir)
	}
	for _, e := range s.extra {
		s.addExtra(e, "", "")
	}
	for _, rule := range s.protect {
		if rule.Glob == "" {
			s.add(rule.Base, plain, byProfile)
		}
	}
}

// first reports whether a task is yet to be done for a path, and notes that it now is.
func (s *scan) first(task, path string) bool {
	seen := s.done[task+path]
	s.done[task+path] = true
	return !seen
}

// place checks the entries of one directory.
func (s *scan) place(dir string) {
	if !s.first("place", dir) {
		return
	}
	var entries, protected []string
	err := s.lister.Each(dir, func(name []byte, kind byte) {
		if notable(name) {
			entries = append(entries, string(name))
		}
		for _, rule := range s.protect {
			// A pattern may well match a quarantined file's new name too.
			prefix, suffix := rule.Ending()
			if hasEnds(name, prefix, suffix) && rule.Match(dir+"/"+string(name), mayBeDir(kind)) && !isQuarantined(string(name)) {
				protected = append(protected, dir+"/"+string(name))
			}
		}
	})
	if errors.Is(err, fs.ErrPermission) {
		s.block(dir)
	} else if err == nil {
		s.watch[dir] = true
	}
	for _, path := range protected {
		s.add(path, plain, byProfile)
	}
	for _, name := range entries {
		s.entry(dir, name)
	}
}

func (s *scan) entry(dir, name string) {
	switch {
	case name == ".git":
		s.workTree(dir)
	case name == "HEAD":
		// Git takes any directory with these for a repository, .git or not.
		if s.exists(dir+"/objects") && s.exists(dir+"/refs") || s.exists(dir+"/commondir") {
			s.repository(dir, dir)
		}
	case inDependency(s.places[0], dir), s.grantOf(dir) != "":
	case isEnv(name):
		s.envs = append(s.envs, dir+"/"+name)
	default:
		for _, n := range names().startingWith([]byte(name)) {
			s.addName(dir+"/"+name, n)
		}
	}
}

// addName takes the path of a name's first element.
func (s *scan) addName(head string, n name) {
	_, rest, isDeep := strings.Cut(n.path(), "/")
	if !isDeep {
		s.add(head, plain, n.by)
		return
	}
	// One listing serves all the names in a directory such as .config, most of which are missing.
	if s.first("head", head) {
		if dir, ok := s.reach(head, n.by); ok && dir.Mode.IsDir() {
			s.listed[head] = s.list(dir.Path, func(string, byte) bool { return true })
		}
	}
	for _, entry := range s.listed[head] {
		if pattern.MatchName(rest, entry) {
			s.add(head+"/"+entry, plain, n.by)
		}
	}
}

func (s *scan) exists(path string) bool {
	_, err := s.files.Resolve(path)
	return err == nil
}

// add guards what path leads to, and the links on the way.
func (s *scan) add(path string, kind kind, by string) (linux.File, bool) {
	file, ok := s.reach(path, by)
	if ok && s.writes(file.Path) && !s.exposes(file.Path, file.Mode.IsDir(), by) && !s.exposes(path, file.Mode.IsDir(), by) {
		if _, taken := s.items[file.Path]; !taken || by == byProfile {
			s.items[file.Path] = item{kind, by, file.Mode, s.late}
		}
		if file.Mode.IsDir() && by != byProfile && s.first("inside", file.Path) {
			s.inside(file.Path, kind, by)
		}
	}
	return file, ok
}

// inside guards what the links in a guarded directory lead to. Hooks and skills are often links
// to elsewhere in the tree. In a new hooks directory, each hook is an item of its own, so that
// git's samples can stay.
func (s *scan) inside(top string, kind kind, by string) {
	const maxDirs = 200
	if s.isNew(top) {
		for _, name := range s.list(top, func(name string, _ byte) bool { return kind == hooksDir && isHook(name) }) {
			s.add(top+"/"+name, plain, by)
		}
		return
	}
	dirs := []string{top}
	for i := 0; i < min(len(dirs), maxDirs); i++ {
		dir := dirs[i]
		links := s.list(dir, func(name string, kind byte) bool {
			if kind == unix.DT_DIR && held.Covers(top, dir+"/"+name) && !slices.Contains(dependencies, name) {
				dirs = append(dirs, dir+"/"+name)
			}
			return kind == unix.DT_LNK
		})
		for _, name := range links {
			// One that leads back up would have the whole workspace guarded.
			if target, _ := s.files.Resolve(dir + "/" + name); !linux.Within(dir, target.Path) {
				s.add(dir+"/"+name, plain, by)
			}
		}
	}
}

// exposes lifts only cordon's own rules: a profile's protect beats any grant.
func (s *scan) exposes(path string, dir bool, by string) bool {
	return by != byProfile && s.expose.Covers(path, dir)
}

// reach resolves path, guards the links on the way, and notes where to watch. It
// stops at a link that is new: that is what gets quarantined, never its target.
func (s *scan) reach(path, by string) (linux.File, bool) {
	file, err := s.files.Resolve(path)
	for _, link := range file.Links {
		if s.writes(link.Path) && !s.exposes(link.Path, true, by) {
			s.items[link.Path] = item{plain, by, fs.ModeSymlink, s.late}
			s.watchAbove(link.Path)
			if s.isNew(link.Path) {
				return file, false
			}
		}
	}
	if errors.Is(err, fs.ErrPermission) {
		s.block(file.Path)
	}
	s.watchAbove(file.Path)
	return file, err == nil
}

func (s *scan) isNew(path string) bool { return s.known != nil && !s.known[path] }

// watchAbove notes the directories that hold path, up to the top of its tree.
func (s *scan) watchAbove(path string) {
	for dir := filepath.Dir(path); s.writes(dir); dir = filepath.Dir(dir) {
		if file, err := s.files.Resolve(dir); err == nil && file.Mode.IsDir() && file.Path == dir {
			s.watch[dir] = true
		}
	}
}

// block notes the directory that keeps path out of sight. A jail can chmod one to
// hide its work, and chmod it back later.
func (s *scan) block(path string) {
	for path != "/" && !s.exists(path) {
		path = filepath.Dir(path)
	}
	if !slices.Contains(s.blocked, path) {
		s.blocked = append(s.blocked, path)
	}
}

// list returns the names in a directory.
func (s *scan) list(dir string, keep func(name string, kind byte) bool) (names []string) {
	err := s.lister.Each(dir, func(name []byte, kind byte) {
		if keep(string(name), kind) {
			names = append(names, string(name))
		}
	})
	if errors.Is(err, fs.ErrPermission) {
		s.block(dir)
	} else if err == nil && s.writes(dir) {
		s.watch[dir] = true
	}
	return names
}
