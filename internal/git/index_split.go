package git

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"io"
	"slices"

	"cordon/internal/linux"
)

const sharedPrefix = "sharedindex."

// hasSharedIndex says yes if it cannot tell.
func hasSharedIndex(gitDir string) (found bool) {
	err := new(linux.Lister).Each(gitDir, func(name []byte, _ byte) { found = found || bytes.HasPrefix(name, []byte(sharedPrefix)) })
	return found || err != nil
}

// walkSplitIndex applies an index to its shared half. The index has first the entries that
// replace shared ones, which have no names, and then those that it adds.
func walkSplitIndex(gitDir string, index io.Reader, idSize int, keep extensionSink, visit func(IndexEntry)) error {
	link, own, err := loadIndex(index, idSize, keep)
	if err != nil || link == nil {
		return cmp.Or(err, errMalformedIndex)
	}
	deleted, rest, deletedOK := cutBitmap(link[idSize:])
	replaced, rest, replacedOK := cutBitmap(rest)
	if !deletedOK || !replacedOK || len(rest) > 0 {
		return errMalformedIndex
	}
	shared, err := openRegular(gitDir + "/" + sharedPrefix + hex.EncodeToString(link[:idSize]))
	if err != nil {
		return err
	}
	defer shared.Close()

	slices.SortStableFunc(own, func(a, b IndexEntry) int { return bytes.Compare(a.Name, b.Name) })
	nameless := 0
	for nameless < len(own) && len(own[nameless].Name) == 0 {
		nameless++
	}
	replacements, added := own[:nameless], own[nameless:]
	lacking := false
	_, err = readIndex(shared, idSize, nil, func(e IndexEntry) {
		if replaced.next() {
			if lacking = len(replacements) == 0; lacking {
				return
			}
			replacements[0].Name = e.Name
			e, replacements = replacements[0], replacements[1:]
		}
		gone := deleted.next()
		for ; len(added) > 0 && compareEntries(added[0], e) <= 0; added = added[1:] {
			gone = gone || compareEntries(added[0], e) == 0
			visit(added[0])
		}
		if !gone {
			visit(e)
		}
	})
	if err != nil || lacking || len(replacements) > 0 {
		return errMalformedIndex
	}
	for _, e := range added {
		visit(e)
	}
	return nil
}

func loadIndex(index io.Reader, idSize int, keep extensionSink) (link []byte, entries []IndexEntry, err error) {
	const entrySize = 160
	size := 0
	link, err = readIndex(index, idSize, keep, func(e IndexEntry) {
		size += entrySize + len(e.Name)
		if size <= maxIndexSize {
			e.Name, e.ID, e.stat = bytes.Clone(e.Name), bytes.Clone(e.ID), bytes.Clone(e.stat)
			entries = append(entries, e)
		}
	})
	if size > maxIndexSize {
		return nil, nil, linux.ErrTooLarge
	}
	return link, entries, err
}

func compareEntries(a, b IndexEntry) int {
	return cmp.Or(bytes.Compare(a.Name, b.Name), cmp.Compare(a.Flags&stageMask, b.Flags&stageMask))
}

// bitmap reads an EWAH bitmap bit by bit, so that a long run costs no memory. Each marker
// word gives a run of equal words, and the number of literal words that follow it.
type bitmap struct {
	words []byte
	// word has the next bits. left is how many it still stands for.
	word, left uint64
	isRun      bool
	literals   uint64
}

// cutBitmap takes no data for an empty bitmap.
func cutBitmap(data []byte) (b bitmap, rest []byte, ok bool) {
	const header, trailer = 8, 4
	if len(data) < header {
		return b, nil, len(data) == 0
	}
	end := header + 8*uint64(binary.BigEndian.Uint32(data[4:]))
	if end+trailer > uint64(len(data)) {
		return b, nil, false
	}
	return bitmap{words: data[header:end]}, data[end+trailer:], true
}

func (b *bitmap) next() bool {
	for b.left == 0 {
		if len(b.words) == 0 {
			return false
		}
		b.word, b.words = binary.BigEndian.Uint64(b.words), b.words[8:]
		b.isRun = b.literals == 0
		if b.isRun {
			b.left, b.literals = 64*(b.word>>1&0xffffffff), b.word>>33
		} else {
			b.left, b.literals = 64, b.literals-1
		}
	}
	set := b.word&1 == 1
	b.left--
	if !b.isRun {
		b.word >>= 1
	}
	return set
}
