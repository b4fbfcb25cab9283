package tree

import (
	"maps"
	"slices"

	"cordon/internal/wire"
)

// The fields below are stored, so a change to them needs a new version of the files that hold
// them. Version 1 had no flag but the first, and no opaqueAbsence.
const (
	flagOpaque = 1 << iota
	flagLinked
	flagAttrs
	flagOtherName

	// opaqueAbsence is stored as the mode of an entry that is opaque and does not exist.
	opaqueAbsence = 1
)

func flagIf(set bool, flag int) int {
	if set {
		return flag
	}
	return 0
}

// Fields implements wire.Message.
func (e *Entry) Fields(c *wire.Codec) {
	mode := e.Mode
	if e.Opaque && !e.Exists() {
		mode = opaqueAbsence
	}
	wire.Int(c, &mode)
	if mode <= opaqueAbsence {
		if c.Decoding() {
			e.Opaque = mode == opaqueAbsence
		}
		return
	}
	wire.Int(c, &e.Size)
	wire.Int(c, &e.Mtime)
	wire.Int(c, &e.Ctime)
	wire.Int(c, &e.Inode)
	flags := flagIf(e.Opaque, flagOpaque) | flagIf(e.Linked, flagLinked) |
		flagIf(e.Attrs != "", flagAttrs) | flagIf(e.OtherName != "", flagOtherName)
	wire.Int(c, &flags)
	if c.Decoding() {
		e.Mode, e.Opaque, e.Linked = mode, flags&flagOpaque != 0, flags&flagLinked != 0
	}
	if e.IsLink() {
		wire.Text(c, &e.Target)
	} else if e.IsRegular() {
		wire.Fixed(c, e.Sum[:])
		wire.Int(c, &e.Staged)
		wire.Int(c, &e.Pack)
		wire.Int(c, &e.Offset)
	}
	if flags&flagAttrs != 0 {
		wire.Text(c, &e.Attrs)
	}
	if flags&flagOtherName != 0 {
		wire.Text(c, &e.OtherName)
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
