package plan

import (
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/git"
	"cordon/internal/linux"
	"cordon/internal/workspace"
)

// addGitFiles reads the user's git settings, and grants the files that they name.
func (g *grants) addGitFiles() {
	const why because = "your git settings name it"
	w := g.host.Workspace
	g.otherCheckouts = w.Git.OtherCheckouts(func(path string) bool { return linux.WithinAny(path, g.writable...) })
	g.userGit = git.CopyUserConfig(g.host.User, g.locateGitConfig, g.ownFile("gitconfig-"), git.Repository{
		Layout: w.Git, Shows: g.view.shows, IsUsers: func() bool { return !g.isNested(w.Root) && !g.isNested(w.Project()) },
	})
	// Git would complain of the main checkout's loose ref, which it cannot remove.
	if slices.ContainsFunc(g.otherCheckouts, func(path string) bool { return linux.Within(path, w.Git.Common+"/refs") }) {
		g.userGit.Main = append(g.userGit.Main, git.Setting{Section: "gc", Key: "packrefs", Value: "false"}, taskOff("pack-refs"))
	}
	if g.options.LandlockOnly {
		for _, path := range slices.Sorted(maps.Keys(g.userGit.Included)) {
			g.warn("git will fail, since the repository's settings include %s; if it holds no credential, use --read %[1]s", path)
		}
	}
	for _, err := range g.userGit.Problems {
		g.warn("some git settings were left out: %v", err)
	}
	if names := g.userGit.LostSafeguards; len(names) > 0 {
		g.warn("these git safeguards are off in the jail, as they may hold a secret or come from a file that is not trusted: %s",
			strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), ", "))
	}
	for _, path := range g.userGit.Needs {
		file, ok := g.Peek(path)
		if ok && slices.Contains(g.userGit.CAs, path) && file.Mode.IsRegular() && !g.view.shows(file.Path) && holdsKey(file.Path) {
			g.leaveOut(LeftOut{File: path, Why: "git takes CAs from it, but it holds a key; give the CAs a file of their own"})
		} else if _, added := g.offer(path, why); added && file.Mode.IsDir() && slices.Contains(g.userGit.CAs, path) {
			g.concealKeysIn(file.Path)
		}
	}
	for _, path := range g.userGit.Scripts {
		// A filter's other arguments can be its keys.
		if file, ok := g.Peek(path); ok && file.Mode.IsRegular() && isProgram(file.Path) {
			g.offer(path, why)
		}
	}
	// Git says nothing of hooks that it does not find.
	for _, path := range slices.Compact(g.userGit.Hooks) {
		if file, err := g.resolve(path); err == nil && !g.view.shows(file.Path) {
			g.warn("your git hooks need %s, which is not in the jail; to grant it, use --read %[1]s, "+
				"with cordon run or cordon allow", file.Path)
		}
	}
	g.addAlternates()
}

func (g *grants) locateGitConfig(path string) (file linux.File, trusted bool, err error) {
	file, err = g.resolve(path)
	trusted = !linux.WithinAny(file.Path, g.untrusted...)
	if _, planted := g.plantedLink(file); planted && trusted {
		return file, false, errors.New("a link that a jail could have made leads there")
	}
	return file, trusted, err
}

func isProgram(path string) bool {
	if slices.Contains([]string{".sh", ".bash", ".py", ".pl", ".rb", ".js", ".mjs", ".cjs", ".awk", ".sed", ".jar"}, filepath.Ext(path)) {
		return true
	}
	fd, err := linux.Open(path, unix.O_RDONLY)
	if err != nil {
		return false
	}
	file := os.NewFile(uintptr(fd), path)
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 4))
	return strings.HasPrefix(string(start), "#!") || string(start) == "\x7fELF"
}

// addAlternates grants the object stores that a clone made with --reference or --shared
// borrows from. A jail that named one would get to read another repository.
func (g *grants) addAlternates() {
	budget := 256
	w := g.host.Workspace
	stores := w.Git.ObjectStores()
	for i := 0; i < len(stores); i++ {
		// The workspaces from which a jail could have written this store.
		owners := []string{w.Root, w.Project()}
		if !linux.Within(stores[i], w.Git.Common) {
			owners = []string{strings.TrimSuffix(filepath.Dir(stores[i]), "/.git")}
		}
		for _, path := range git.Alternates(stores[i]) {
			budget--
			if budget < 0 {
				return
			}
			store, err := g.resolve(path)
			if err == nil && g.addAlternate(path, store, stores[i]+git.AlternatesFile, owners) && !slices.Contains(stores, store.Path) {
				stores = append(stores, store.Path)
			}
		}
	}
}

// addAlternate reports whether the jail has the store that the file list names by path.
func (g *grants) addAlternate(path string, store linux.File, list string, owners []string) bool {
	shown := g.view.shows(store.Path)
	if !shown && !git.IsObjectStore(g.host.Files, store.Path) {
		g.warn("%s names %s, which is no object store, and is not granted", list, store.Path)
		return false
	}
	isUsers := !slices.ContainsFunc(owners, func(root string) bool { return g.isNested(root) || !g.predatesJails(list, root) })
	if shown || isUsers {
		g.offer(path, "the repository borrows objects from it")
	}
	if !g.view.shows(store.Path) {
		g.warn("git lacks the objects in %s, since a jail could have named it in %s; if you did, use --read %[1]s, "+
			"with cordon run or cordon allow", store.Path, list)
		return false
	}
	return true
}

// isNested reports whether a jail that worked on a tree around root could have made all of it.
func (g *grants) isNested(root string) bool {
	if len(workspace.Workspace{Root: root}.Enclosing(g.host.Files, g.homes)) > 0 {
		return true
	}
	for dir := filepath.Dir(root); dir != "/"; dir = filepath.Dir(dir) {
		if _, err := os.Lstat(g.host.Store.Project(dir)); !linux.Missing(err) {
			return true
		}
	}
	return false
}

// predatesJails reports whether a file last changed before the first run in a workspace.
// A jail can set neither of the two times.
func (g *grants) predatesJails(path, root string) bool {
	var project unix.Statx_t
	if err := unix.Statx(unix.AT_FDCWD, g.host.Store.Project(root), 0, unix.STATX_BTIME, &project); err != nil {
		return linux.Missing(err)
	}
	var file unix.Stat_t
	return project.Mask&unix.STATX_BTIME != 0 && unix.Lstat(path, &file) == nil &&
		file.Ctim.Nano() < project.Btime.Sec*1e9+int64(project.Btime.Nsec)
}
