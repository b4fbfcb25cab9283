package commits

import "encoding/binary"

// cursor reads binary fields. After a failure it is empty and gives zeros, so a caller need check only at the end.
type cursor struct {
	rest   string
	failed bool
}

func (c *cursor) fail() { *c = cursor{failed: true} }

func (c *cursor) take(n int) string {
	if n < 0 || n > len(c.rest) {
		c.fail()
		return ""
	}
	field := c.rest[:n]
	c.rest = c.rest[n:]
	return field
}

// fixed reads a big-endian number.
func (c *cursor) fixed(size int) (n int) {
	for _, b := range []byte(c.take(size)) {
		n = n<<8 | int(b)
	}
	return n
}

// offset reads git's own variable-length number, which has its high bits first.
func (c *cursor) offset() int {
	for n := 0; n < 1<<48; n = (n + 1) << 7 {
		b := c.fixed(1)
		n |= b & 0x7f
		if b < 0x80 {
			return n
		}
	}
	c.fail()
	return 0
}

// size reads a variable-length number that has its low bits first.
func (c *cursor) size() int {
	n, length := binary.Uvarint([]byte(c.rest[:min(len(c.rest), 7)]))
	if length <= 0 {
		c.fail()
	}
	c.take(length)
	return int(n)
}
