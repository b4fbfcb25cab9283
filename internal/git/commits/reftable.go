package commits

import "strings"

// parseReftable visits a table's refs for as long as visit is true, and reports whether it read them all.
func parseReftable(data string, visit func(name string, value ref) bool) bool {
	const footerFields = 44
	header := cursor{rest: data}
	magic := header.take(5)
	blockSize := header.fixed(3)
	header.take(16) // The range of updates.
	idSize := 20
	if magic == "REFT\x02" && header.take(4) == "s256" {
		idSize = 32
	}
	at := len(data) - len(header.rest)
	// The footer starts with a copy of the header.
	end := len(data) - at - footerFields
	if magic != "REFT\x01" && magic != "REFT\x02" || end < at || !strings.HasPrefix(data[end:], data[:at]) {
		return false
	}
	// The first block starts at 0, and holds the header.
	for start := 0; at < end && data[at] == 'r'; start = at {
		block := cursor{rest: data[at+1 : end]}
		length := block.fixed(3)
		body := block.take(start + length - at - 4)
		if block.failed || !parseRefBlock(body, idSize, visit) {
			return false
		}
		at = start + length
		if length < blockSize && data[at] == 0 {
			at = start + blockSize
		}
	}
	// Indexes and reflogs follow the refs.
	return at >= end || strings.IndexByte("iog", data[at]) >= 0
}

func parseRefBlock(body string, idSize int, visit func(name string, value ref) bool) bool {
	const deletion, plain, peeled, symbolic = 0, 1, 2, 3
	trailer := cursor{rest: body[max(len(body)-2, 0):]}
	end := len(body) - 2 - 3*trailer.fixed(2)
	if end < 0 {
		return false
	}
	name := ""
	for c := (cursor{rest: body[:end]}); c.rest != ""; {
		shared := c.offset()
		lengthAndKind := c.offset()
		if shared > len(name) {
			return false
		}
		previous := name
		name = name[:shared] + c.take(lengthAndKind>>3)
		c.offset() // The update that wrote it.
		var value ref
		switch lengthAndKind & 7 {
		case deletion:
		case plain:
			value.id = toID(c.take(idSize))
		case peeled:
			value.id = toID(c.take(idSize))
			c.take(idSize)
		case symbolic:
			value.target = c.take(c.offset())
		default:
			return false
		}
		if c.failed || name <= previous || !visit(name, value) {
			return false
		}
	}
	return true
}
