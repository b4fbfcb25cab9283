// Package commits reads a repository's refs and history without running git. A jail can write every ref and object,
// so each object is checked against its id, and all work is bounded. Replace refs, grafts, commit-graphs and the list
// of shallow commits are ignored: only what an id vouches for is history.
package commits

import (
	"bufio"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"

	"golang.org/x/sys/unix"

	"cordon/internal/git"
)

const (
	maxObjectSize = 16 << 20
	maxCacheSize  = 32 << 20
	// Work is counted in bytes handled. All of it takes some seconds.
	maxWork  = 1 << 30
	callWork = 256
)

var (
	errDamaged = errors.New("missing or damaged object")
	errLimit   = errors.New("too much to read")
)

// ID names an object, in lower-case hex.
type ID string

// raw returns the id in binary, or "" if it is none.
func (id ID) raw() string {
	raw, err := hex.DecodeString(string(id))
	if err != nil {
		return ""
	}
	return string(raw)
}

// File is one version of a file. Name is relative to the work tree.
type File struct {
	Name string
	ID   ID
	// Submodule is true if ID is a commit of another repository.
	Link, Submodule bool
}

// submoduleKind is the type that a tree gives a submodule.
const submoduleKind = 0o160000

// Repository reads objects, for one goroutine. It lists the packs once, so open a new one after git may have run.
type Repository struct {
	layout git.Layout
	// layer is one more directory of objects, which a jail has written.
	layer  string
	idSize int
	stores []string
	packs  []*pack
	// work is what is left to spend, and maxSize is that of one object.
	work, maxSize int
	input         *bufio.Reader
	inflater      io.ReadCloser

	objects cache[ID, object]
	bases   cache[packPlace, object]
	commits cache[ID, *commit]
	entries cache[treePlace, entry]
	history *history
}

// Open reads nothing until it is needed.
func Open(l git.Layout) *Repository {
	return &Repository{layout: l, work: maxWork, maxSize: maxObjectSize}
}

// Close releases the open files and the caches.
func (r *Repository) Close() {
	for _, p := range r.packs {
		unix.Close(p.index)
		unix.Close(p.data)
	}
	*r = *Open(r.layout)
}

// BlobID returns the id of a file's content, in this repository's object format.
func (r *Repository) BlobID(content []byte) ID { return r.sum(object{"blob", string(content)}) }

func (r *Repository) rawSize() int {
	if r.idSize == 0 {
		r.idSize = sha1.Size
		if r.layout.Config().Get("extensions.objectformat") == "sha256" {
			r.idSize = sha256.Size
		}
	}
	return r.idSize
}

func (r *Repository) newHash() hash.Hash {
	if r.rawSize() == sha256.Size {
		return sha256.New()
	}
	return sha1.New()
}

func (r *Repository) sum(o object) ID {
	hash := r.newHash()
	fmt.Fprintf(hash, "%s %d\x00%s", o.kind, len(o.data), o.data)
	return toID(string(hash.Sum(nil)))
}

// spend reports whether that much work was left.
func (r *Repository) spend(work int) bool {
	r.work -= work
	return r.work >= 0
}

// cache starts afresh when it is full.
type cache[K comparable, V any] struct {
	values map[K]V
	size   int
}

func (c *cache[K, V]) put(key K, value V, size int) {
	const overhead = 160
	if c.values == nil || c.size > maxCacheSize {
		*c = cache[K, V]{values: map[K]V{}}
	}
	c.values[key] = value
	c.size += size + overhead
}
