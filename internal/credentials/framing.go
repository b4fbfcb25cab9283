package credentials

import "encoding/binary"

// framing follows a stream of messages, to tell where each ends. Nothing may be held
// back past that: the client may be waiting for the message before it sends the next.
type framing struct {
	// parse is given a header a byte at a time, until it is whole.
	parse func(header []byte) (size uint64, last, whole bool)

	header       []byte
	left         uint64
	inBody, last bool
}

// lastEnd takes the stream's next bytes. It returns 0 if no message ends in them.
func (f *framing) lastEnd(data []byte) (end int) {
	for i := 0; f != nil && i < len(data); {
		if f.inBody {
			n := min(f.left, uint64(len(data)-i))
			i, f.left = i+int(n), f.left-n
		} else {
			f.header, i = append(f.header, data[i]), i+1
			f.left, f.last, f.inBody = f.parse(f.header)
		}
		if f.inBody && f.left == 0 {
			if f.inBody, f.header = false, f.header[:0]; f.last {
				end = i
			}
		}
	}
	return end
}

func grpcHeader(header []byte) (size uint64, last, whole bool) {
	if len(header) < 5 {
		return 0, false, false
	}
	return uint64(binary.BigEndian.Uint32(header[1:])), true, true
}

// webSocketHeader is a server's, which has no mask.
func webSocketHeader(header []byte) (size uint64, last, whole bool) {
	const final, twoBytes, eightBytes = 0x80, 126, 127
	if len(header) < 2 {
		return 0, false, false
	}
	switch size, last = uint64(header[1]&^final), header[0]&final != 0; {
	case size < twoBytes:
		return size, last, true
	case size == twoBytes && len(header) == 4:
		return uint64(binary.BigEndian.Uint16(header[2:])), last, true
	case size == eightBytes && len(header) == 10:
		return binary.BigEndian.Uint64(header[2:]), last, true
	}
	return 0, false, false
}
