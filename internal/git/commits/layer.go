package commits

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/git"
	"cordon/internal/linux"
	"cordon/internal/wire"
)

// Layer is the upper directory of an overlay, and the tree with a repository that it lies over.
type Layer struct{ Upper, Lower string }

// Path returns where the layer has its version of a path in the tree.
func (l Layer) Path(path string) string { return l.Upper + strings.TrimPrefix(path, l.Lower) }

// Open reads the layer's objects as well as the repository's.
func (l Layer) Open(layout git.Layout) *Repository {
	r := Open(layout)
	r.layer = l.Path(layout.Common + "/objects")
	return r
}

// Under returns what a layer makes of these refs. What has happened in the repository since they
// were read plays no part, so each difference is the layer's doing.
func (t Tips) Under(l Layer) Tips {
	o := &overlay{layer: l, below: map[string]string{}, listed: map[string]map[string]byte{}, dirs: map[string]upperDir{}}
	for _, file := range t.files {
		path := file.gitDir + "/" + file.name
		o.below[path] = file.data
		for kind := byte(unix.DT_REG); len(path) > len(t.common); kind = unix.DT_DIR {
			dir := filepath.Dir(path)
			if o.listed[dir] == nil {
				o.listed[dir] = map[string]byte{}
			}
			o.listed[dir][filepath.Base(path)] = kind
			path = dir
		}
	}
	under := readTips(git.Layout{Dir: t.dir, Common: t.common}, o)
	under.partial = under.partial || t.partial
	return under
}

// Text returns what the layer makes of a small file that has the given content below it.
func (l Layer) Text(path, below string) string {
	o := &overlay{layer: l, below: map[string]string{path: below}, dirs: map[string]upperDir{}}
	text, _ := o.content(path, maxRefBytes)
	return string(text)
}

// Anchors returns, by path, the content of the files that give the others their meaning: this
// checkout's HEAD, and the reftables.
func (t Tips) Anchors() map[string]string {
	anchors := map[string]string{}
	for _, file := range t.files {
		if isTable(file.name) || file.gitDir == t.dir && file.name == "HEAD" {
			anchors[file.gitDir+"/"+file.name] = file.data
		}
	}
	return anchors
}

func isTable(path string) bool {
	return strings.HasSuffix(path, ".ref") && filepath.Base(filepath.Dir(path)) == "reftable"
}

// overlay reads a layer as overlayfs would, over files that are in memory.
type overlay struct {
	disk   disk
	layer  Layer
	below  map[string]string
	listed map[string]map[string]byte
	dirs   map[string]upperDir
}

type upperDir struct {
	kinds map[string]byte
	// opaque is true if nothing below it shows.
	opaque bool
	err    error
}

func (o *overlay) dir(path string) upperDir {
	d, known := o.dirs[path]
	if known {
		return d
	}
	kind := byte(unix.DT_DIR)
	if len(path) > len(o.layer.Lower) {
		parent := o.dir(filepath.Dir(path))
		var written bool
		kind, written = parent.kinds[filepath.Base(path)]
		d.opaque, d.err = parent.opaque || written && kind != unix.DT_DIR, parent.err
	}
	if kind == unix.DT_DIR {
		d.kinds = map[string]byte{}
		d.err = o.disk.Each(o.layer.Path(path), func(name []byte, kind byte) { d.kinds[string(name)] = kind })
		d.opaque = d.opaque || isOpaque(o.layer.Path(path))
	}
	o.dirs[path] = d
	return d
}

func isOpaque(dir string) bool {
	fd, err := linux.Open(dir, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	var value [1]byte
	_, err = unix.Fgetxattr(fd, "user.overlay.opaque", value[:])
	return err == nil && value[0] == 'y'
}

func (o *overlay) Each(dir string, visit func(name []byte, kind byte)) error {
	d, kinds := o.dir(dir), map[string]byte{}
	if !d.opaque {
		maps.Copy(kinds, o.listed[dir])
	}
	maps.Copy(kinds, d.kinds)
	for _, name := range slices.Sorted(maps.Keys(kinds)) {
		// A whiteout is a device.
		if kinds[name] != unix.DT_CHR {
			visit([]byte(name), kinds[name])
		}
	}
	return d.err
}

func (o *overlay) content(path string, limit int) ([]byte, error) {
	d := o.dir(filepath.Dir(path))
	kind, written := d.kinds[filepath.Base(path)]
	data, isBelow := o.below[path]
	switch {
	case d.err != nil:
		return nil, d.err
	case written && kind != unix.DT_CHR:
		return o.disk.content(o.layer.Path(path), limit)
	case written || d.opaque:
	case isBelow:
		return []byte(data), nil
	case isTable(path):
		// The layer's list may name one that the repository has gained since. A table never changes.
		return o.disk.content(path, limit)
	}
	return nil, unix.ENOENT
}

// Fields implements wire.Message. They are stored, so a change needs a new version of the files that hold them.
func (t *Tips) Fields(c *wire.Codec) {
	wire.Text(c, &t.dir)
	wire.Text(c, &t.common)
	wire.Bool(c, &t.partial)
	wire.List(c, &t.files, func(c *wire.Codec, f *refFile) {
		wire.Text(c, &f.gitDir)
		wire.Text(c, &f.name)
		wire.Text(c, &f.data)
	})
}
