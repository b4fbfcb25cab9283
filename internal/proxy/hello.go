package proxy

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
)

// preamble is how a client begins its stream.
type preamble struct {
	// data is all that was read, and is still to be passed on.
	data  []byte
	isTLS bool
	// serverName is as the hello spells it, and is empty if it has none.
	serverName string
}

var errBadHello = errors.New("its TLS hello cannot be read")

// readPreamble takes no more than it needs to tell whether the client speaks TLS, and to
// whom. What looks like TLS and does not parse is an error, since a server might
// still find a name in it.
func readPreamble(client io.Reader) (pre preamble, err error) {
	pre.data = make([]byte, 0, 1024)
	for known := false; !known; {
		n, err := client.Read(pre.data[len(pre.data):cap(pre.data)])
		pre.data = pre.data[:len(pre.data)+n]
		pre.isTLS, known = beginsTLS(pre.data)
		if !known && err != nil && !errors.Is(err, io.EOF) {
			return pre, err
		}
		known = known || err != nil
	}
	if !pre.isTLS {
		return pre, nil
	}
	// The library reads the hello as a server would, however it is cut into records.
	read := bytes.NewBuffer(pre.data)
	stream := io.MultiReader(bytes.NewReader(pre.data), io.TeeReader(io.LimitReader(client, maxHello), read))
	err = errBadHello
	conn := readOnly{rewound{reader: stream}}
	_ = tls.Server(conn, &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		pre.serverName, err = hello.ServerName, nil
		return nil, errors.ErrUnsupported
	}}).Handshake()
	pre.data = read.Bytes()
	// Only this library takes a version other than 3, so no server would read more.
	if err != nil && pre.data[1] != 3 && len(pre.data) < maxHello {
		return preamble{data: pre.data}, nil
	}
	return pre, err
}

// beginsTLS looks for a hello, or one of the records that servers skip before a hello.
// It is narrow, as other protocols begin with a length that can be any number.
func beginsTLS(data []byte) (isTLS, known bool) {
	const changeCipher, alert, handshake, application = 20, 21, 22, 23
	const headerSize = 5
	switch {
	case len(data) > 0 && (data[0] < changeCipher || data[0] > application), len(data) > 1 && data[1] >= 0x10:
		return false, true
	case len(data) <= headerSize:
		return false, false
	}
	size, next := int(data[3])<<8|int(data[4]), data[headerSize]
	if size == 0 {
		return next >= changeCipher && next <= application, true
	}
	// In each of the three, a 1 comes first: the change, a warning, or a client's hello.
	return next == 1 && (data[0] == changeCipher && size == 1 || data[0] == alert && size == 2 || data[0] == handshake), true
}

// readOnly lets the library read, and drops the alert that it answers with.
type readOnly struct{ rewound }

func (c readOnly) Write(p []byte) (int, error) { return len(p), nil }

// rewound is a connection with its opening put back.
type rewound struct {
	net.Conn
	reader io.Reader
}

func (pre preamble) rewind(conn net.Conn) net.Conn {
	return rewound{conn, io.MultiReader(bytes.NewReader(pre.data), conn)}
}

func (c rewound) Read(p []byte) (int, error) { return c.reader.Read(p) }
