package tree

import (
	"maps"
	"slices"

	"cordon/internal/wire"
)

// The fields below are stored, so a change to them needs a new version of the files that hold them.

// Fields implements wire.Message.
func (e *Entry) Fields(c *wire.Codec) {
	wire.Int(c, &e.Mode)
	if e.Mode == 0 {
		return
	}
	wire.Int(c, &e.Size)
	wire.Int(c, &e.Mtime)
	wire.Int(c, &e.Ctime)
	wire.Int(c, &e.Inode)
	wire.Bool(c, &e.Opaque)
	if e.IsLink() {
		wire.Text(c, &e.Target)
	} else if e.IsRegular() {
		wire.Fixed(c, e.Sum[:])
		wire.Int(c, &e.Staged)
		wire.Int(c, &e.Pack)
		wire.Int(c, &e.Offset)
	}
}

// Changes is a list that can be stored.
type Changes []Change

// Fields implements wire.Message.
func (cs *Changes) Fields(c *wire.Codec) {
	wire.List(c, (*[]Change)(cs), func(c *wire.Codec, change *Change) {
		wire.Int(c, &change.Tree)
		wire.Text(c, &change.Path)
		change.From.Fields(c)
		change.To.Fields(c)
	})
}

// Fields implements wire.Message.
func (l *Listing) Fields(c *wire.Codec) {
	dirs := slices.Collect(maps.Keys(*l))
	wire.List(c, &dirs, wire.Text)
	if c.Decoding() {
		*l = make(Listing, len(dirs))
	}
	for _, dir := range dirs {
		items := (*l)[dir]
		wire.List(c, &items, func(c *wire.Codec, it *Item) {
			wire.Text(c, &it.Name)
			it.Fields(c)
		})
		(*l)[dir] = items
	}
}
