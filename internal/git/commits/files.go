package commits

import (
	"fmt"
	"io"
	"path"
	"strconv"
	"strings"
)

// Blob returns a file's content, if the repository has it whole.
func (r *Repository) Blob(id ID) (content string, found bool) {
	r.work = maxWork
	o, err := r.read(id)
	return o.data, err == nil && o.kind == "blob"
}

// IsBlob reports whether content of a given size is the blob with an id.
func (r *Repository) IsBlob(content io.Reader, size int64, id ID) bool {
	hash := r.newHash()
	fmt.Fprintf(hash, "blob %d\x00", size)
	_, err := io.Copy(hash, content)
	return err == nil && toID(string(hash.Sum(nil))) == id
}

// Version is what a commit has by some name. The zero value is nothing.
type Version struct {
	Mode uint32
	ID   ID
}

// Files looks up names in one commit, and reads each directory once.
type Files struct {
	r    *Repository
	top  ID
	dirs map[string]map[string]Version
}

// Files has none if the commit cannot be read.
func (r *Repository) Files(commit ID) Files {
	f := Files{r: r, dirs: map[string]map[string]Version{}}
	r.work = maxWork
	if c, err := r.commit(commit); err == nil {
		f.top = c.tree
	}
	return f
}

// Get takes a clean path, relative to the work tree.
func (f Files) Get(name string) Version {
	if name == "." {
		return Version{ID: f.top}
	}
	dir := path.Dir(name)
	if f.dirs[dir] == nil {
		f.dirs[dir] = f.list(f.Get(dir).ID)
	}
	return f.dirs[dir][path.Base(name)]
}

func (f Files) list(tree ID) map[string]Version {
	versions := map[string]Version{}
	f.r.work = maxWork
	o, err := f.r.read(tree)
	for c := (cursor{rest: o.data}); err == nil && o.kind == "tree" && c.rest != ""; {
		text, name, _ := strings.Cut(strings.TrimSuffix(c.take(strings.IndexByte(c.rest, 0)+1), "\x00"), " ")
		mode, _ := strconv.ParseUint(text, 8, 32)
		versions[name] = Version{uint32(mode), toID(c.take(f.r.rawSize()))}
	}
	return versions
}

// Holds is Has for a caller that asks of many objects, and must not be told no for lack of work.
func (r *Repository) Holds(id ID) bool {
	r.work = maxWork
	return r.exists(id)
}
