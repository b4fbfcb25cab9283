package git

import (
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
)

// AlternatesFile is where, in an object store, it names those that it borrows from.
const AlternatesFile = "/info/alternates"

// Alternates returns the paths that an object store borrows from, as it spells them.
func Alternates(store string) []string {
	data, _ := linux.ReadFile(store + AlternatesFile)
	return parseAlternates(string(data), store)
}

func parseAlternates(text, store string) (paths []string) {
	text, _, _ = strings.Cut(text, "\x00")
	for line := range strings.SplitSeq(text, "\n") {
		if line == "" || line[0] == '#' {
			continue
		}
		if path, err := strconv.Unquote(line); err == nil && line[0] == '"' {
			line = path
		}
		paths = append(paths, linux.Join(store, line))
	}
	return paths
}

// IsObjectStore reports whether a real path is where a repository keeps its objects.
func IsObjectStore(r *linux.Resolver, dir string) bool {
	packs, err := r.Resolve(dir + "/pack")
	return filepath.Base(dir) == "objects" && err == nil && packs.Mode.IsDir() && isRepository(r, filepath.Dir(dir))
}

// ObjectStores returns the repository's own store, and those of its submodules.
func (g Layout) ObjectStores() (stores []string) {
	const maxDirs = 1024
	if g.Common == "" {
		return nil
	}
	stores = []string{g.Common + "/objects"}
	var lister linux.Lister
	// A submodule's name may hold slashes.
	for dirs, i := []string{g.Dir + "/modules"}, 0; i < min(len(dirs), maxDirs); i++ {
		dir := dirs[i]
		if i > 0 && unix.Access(dir+"/HEAD", unix.F_OK) == nil {
			stores = append(stores, dir+"/objects")
			dir += "/modules"
		}
		_ = lister.Each(dir, func(name []byte, kind byte) {
			if kind == unix.DT_DIR && len(dirs) < maxDirs {
				dirs = append(dirs, dir+"/"+string(name))
			}
		})
	}
	return stores
}
