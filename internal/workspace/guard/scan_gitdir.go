package guard

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
)

// links guards those in a git directory. Git opens its logs and messages by name, so a link there would have
// the user's next commit write any file of theirs. part is a path in the git directory,
// and dir is where that really is.
func (s *scan) links(part, dir string) {
	if !s.writes(dir) || !s.first("links"+part+"\x00", dir) {
		return
	}
	if len(dir) > maxPath {
		s.add(dir, plain, byGit)
		return
	}
	var links, dirs []string
	// Not s.list: a watch on each of these directories would cost every run more than the sweep does.
	err := s.lister.Each(dir, func(name []byte, kind byte) {
		switch {
		case kind == unix.DT_LNK:
			links = append(links, string(name))
		case kind == unix.DT_DIR && isWrittenByName(part, name):
			dirs = append(dirs, string(name))
		}
	})
	if errors.Is(err, fs.ErrPermission) {
		s.block(dir)
	}
	enter := func(name, path string) {
		if part == "worktrees" {
			s.links("", path)
		} else {
			s.links(filepath.Join(part, name), path)
		}
	}
	for _, name := range dirs {
		if !isLeftAlone(part, name) {
			enter(name, dir+"/"+name)
		}
	}
	for _, name := range links {
		if isLeftAlone(part, name) || isSymbolicRef(dir+"/"+name) {
			continue
		}
		target, ok := s.reach(dir+"/"+name, byGit)
		if ok && target.Mode.IsDir() && isWrittenByName(part, []byte(name)) && !linux.Within(dir, target.Path) {
			enter(name, target.Path)
		}
	}
}

// isWrittenByName is false of the many directories whose files are named by their content, and of
// those that are not git's: a bare repository often has its checkouts inside it.
func isWrittenByName(part string, dir []byte) bool {
	switch part {
	case "":
		switch string(dir) {
		case "logs", "refs", "reftable", "info", "objects", "worktrees", "lfs", "rr-cache", "lost-found",
			"rebase-merge", "rebase-apply", "sequencer", "NOTES_MERGE_WORKTREE":
			return true
		}
		return false
	case "objects", "lfs/objects":
		return string(dir) == "info" || string(dir) == "pack"
	}
	return true
}

// isLeftAlone is true of what has been quarantined, except where a jail could give a ref that name.
func isLeftAlone(part, name string) bool {
	return isQuarantined(name) && !linux.WithinAny(part, "refs", "logs/refs", "worktrees")
}

// isSymbolicRef is true of the links that core.preferSymlinkRefs makes. Those lead down, to what is checked too.
func isSymbolicRef(link string) bool {
	target, _ := os.Readlink(link)
	return filepath.Base(link) == "HEAD" && strings.HasPrefix(target, "refs/") && filepath.Clean(target) == target
}

// conflicts checks git's list of unresolved conflicts. The user's next commit copies each file on it into rr-cache,
// where a later jail could read it. So the list may name only what the jail can read anyway.
func (s *scan) conflicts(gitDir string, workTree func() string) {
	if s.known == nil {
		return
	}
	list, err := linux.ReadFile(gitDir + "/MERGE_RR")
	isSafe := err == nil || linux.Missing(err)
	for entry := range strings.SplitSeq(string(list), "\x00") {
		if _, name, found := strings.Cut(entry, "\t"); found && isSafe {
			isSafe = s.isShown(workTree(), name)
		}
	}
	if !isSafe {
		s.add(gitDir+"/MERGE_RR", conflicts, byGit)
	}
}

func (s *scan) isShown(workTree, name string) bool {
	file, _ := s.files.Resolve(linux.Join(workTree, name))
	return filepath.IsLocal(name) && len(file.Links) == 0 && !strings.Contains(file.Path, "/.git/") &&
		!s.hide.Covers(file.Path, false) && !isEnv(filepath.Base(name))
}

// remoteFiles guards git's old way to name a remote. That still serves for one that the settings lack, such as origin.
func (s *scan) remoteFiles(path string) {
	dir, ok := s.reach(path, byGit)
	if !ok {
		return
	}
	// Some keep their checkouts in a bare repository's branches directory.
	for _, name := range s.list(dir.Path, func(name string, kind byte) bool { return kind != unix.DT_DIR && !isQuarantined(name) }) {
		s.add(dir.Path+"/"+name, plain, byGit)
	}
}
