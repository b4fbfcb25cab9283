package kept

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/git"
	"cordon/internal/linux"
	"cordon/internal/workspace/guard"
	"cordon/internal/workspace/held"
)

// guarded says why the host might run an entry once it is in its place, if it might.
func (t *taker) guarded(e *entry, at place, present bool) (why string) {
	name, isDir := filepath.Base(at.dest), e.is(unix.S_IFDIR)
	// Under another name, nothing looks for it.
	isDotted := name[0] == '.' && name == filepath.Base(e.path)
	inUsersDir := !t.ours[t.To] && !t.ours[filepath.Dir(at.dest)]
	switch {
	case t.ours[at.dest] && present, present && !isDir:
		return ""
	case isDotted && inUsersDir, e.path == at.item && t.To == "" && t.inDotDir(e.path):
		return "programs take their settings from such names"
	case linux.WithinAny(at.dest, t.Sensitive...) && !isDir:
		return "programs are run from there, or take their settings from there"
	case e.is(unix.S_IFLNK) && t.leadsToSensitive(at.dest):
		return "it is a link in place of a directory that programs are run from"
	case isDir:
		return ""
	// Any other directory can be made to look like a repository, and be more than that.
	case at.gitDir != "" && (filepath.Base(at.gitDir) == ".git" || e.ofGit || t.runByGit(e, e.path[len(at.gitDir):]) != ""):
		return t.runByGit(e, e.path[len(at.gitDir):])
	case name == ".git":
		return t.judgePointer(e, at)
	}

	// The second is for an item that is named like a directory of dependencies.
	by := cmp.Or(guard.RunBy(e.path[len(filepath.Dir(at.item))+1:]), guard.RunBy(strings.TrimPrefix(e.path[len(at.item):], "/")))
	if by != "" {
		why = guard.RunByReason(by)
	} else if e.is(unix.S_IFLNK) && isDotted {
		why = "it is a link, and programs take their settings from such names"
	}
	// From a linked worktree, the main checkout is one more directory beside the workspace.
	isCopy := false
	for _, checkout := range append([]string{strings.TrimSuffix(t.Common, "/.git")}, at.checkouts...) {
		name, inside := strings.CutPrefix(e.path, checkout+"/")
		if !inside || checkout == "" {
			continue
		}
		isGuarded := slices.ContainsFunc(t.Guarded, func(path string) bool { return linux.Within(name, path) || linux.Within(path, name) })
		if isGuarded {
			why = cmp.Or(why, "it is guarded in the workspace")
		}
		// A worktree has the project's own hooks and settings. A jail can write the project's other files.
		isCopy = isCopy || (isGuarded || guard.RunBy(name) != "") && !e.is(unix.S_IFIFO) && t.sameAs(e, t.Root+"/"+name)
	}
	if isCopy {
		return ""
	}
	return why
}

// inDotDir is true of a worktree in a dot-directory, unless that is meant for worktrees or holds the workspace.
func (t *taker) inDotDir(path string) bool {
	parent := filepath.Dir(path)
	if strings.HasSuffix(parent, "trees") || t.kept[path+"/.git"] == nil {
		return false
	}
	for dir := parent; !linux.Within(t.Root, dir); dir = filepath.Dir(dir) {
		if filepath.Base(dir)[0] == '.' {
			return true
		}
	}
	return false
}

func (t *taker) leadsToSensitive(path string) bool {
	for _, dir := range t.Sensitive {
		if linux.Within(dir, path) {
			return true
		}
	}
	return false
}

func (t *taker) looksLikeGitDir(dir string) bool {
	return t.kept[dir+"/HEAD"] != nil && (t.kept[dir+"/objects"] != nil || t.kept[dir+"/commondir"] != nil)
}

// runByGit takes an entry's path in a git directory, with a slash first. What a plain git init,
// clone or worktree writes is harmless.
func (t *taker) runByGit(e *entry, path string) (why string) {
	// A later jail would be granted the repository that this names.
	isAlternates := strings.HasSuffix(path, git.AlternatesFile)
	if e.is(unix.S_IFDIR) || e.is(unix.S_IFREG) && !isAlternates && guard.RunBy(".git"+path) == "" {
		return ""
	}
	text := t.text(e)
	var harmless bool
	switch dir := filepath.Dir(e.path); filepath.Base(path) {
	case "config", "config.worktree":
		if e.ofGit {
			// It goes into the user's own repository.
			_, harmless = held.HarmlessPart(e.path, text)
		} else {
			_, harmless = git.HarmlessPart(text, func(tree string) bool { return t.isKeptCheckout(dir, tree) })
		}
	case "alternates":
		harmless = strings.TrimSpace(string(text)) == t.Common+"/objects"
	case "commondir":
		harmless = strings.TrimSpace(string(text)) == "../.." && filepath.Base(filepath.Dir(dir)) == "worktrees" &&
			(e.ofGit || t.looksLikeGitDir(filepath.Dir(filepath.Dir(dir))))
	}
	if harmless && text != nil {
		return ""
	}
	return guard.RunByReason("git")
}

// isKeptCheckout reports whether a path from a git directory leads to a work tree in the checkout around that.
func (t *taker) isKeptCheckout(gitDir, path string) bool {
	tree, ok := follow(gitDir, path)
	around, _, _ := strings.Cut(gitDir+"/", "/.git/")
	isDir := t.kept[tree] != nil && t.kept[tree].is(unix.S_IFDIR)
	return ok && isDir && linux.Within(tree, around) && !strings.Contains(tree+"/", "/.git/")
}

// judgePointer lets a .git file name a record in the workspace's repository, which the guard has
// checked, or a git directory that is being checked here.
func (t *taker) judgePointer(e *entry, at place) (why string) {
	text := t.text(e)
	target, ok := pointedAt(e.path, text)
	_, isRecord := t.recordOf(e, text)
	isKept := t.looksLikeGitDir(target) && t.dirs[at.item].dest == at.item && linux.Within(target, at.item)
	if ok && (isRecord || isKept) {
		return ""
	}
	return "it leads git to settings and hooks that were not checked"
}

// pointedAt returns the directory that a .git file names.
func pointedAt(dotGit string, text []byte) (dir string, ok bool) {
	path, ok := strings.CutPrefix(strings.TrimRight(string(text), "\r\n"), "gitdir: ")
	dir, isPlain := follow(filepath.Dir(dotGit), path)
	return dir, ok && isPlain
}

// follow refuses a ".." after a name, which could be a link.
func follow(from, path string) (to string, ok bool) {
	turnsBack := strings.Contains(strings.TrimLeft(path, "./"), "/..")
	return filepath.Clean(linux.Join(from, path)), !turnsBack && !strings.Contains(path, "\x00")
}
