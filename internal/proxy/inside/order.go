// Package inside is the network's part in init. A socket stays in the namespace that
// it was made in, so init makes those that the relay orders, and hands them over.
// Init itself reads none of the jail's traffic.
package inside

import (
	"errors"
	"fmt"
	"net/netip"

	"golang.org/x/sys/unix"

	"cordon/internal/wire"
)

// SocketRequest asks for one thing.
type SocketRequest struct {
	Kind SocketKind
	// Addr is where to listen. For other kinds only its family counts.
	Addr netip.AddrPort
	// Optional is true if the jail can start without it.
	Optional bool
}

// SocketKind is what an Order asks for.
type SocketKind int

// The kinds of order.
const (
	// Resolver is the UDP socket that look-ups come to.
	Resolver SocketKind = iota
	Listener
	// Client is a TCP socket that is not connected yet.
	Client
	// Routes brings TCP for every address to the loopback device. It has no descriptor.
	Routes
	// ResetWatcher receives the resets with which the kernel refuses connections.
	ResetWatcher
	// DenialsFile is the file at DenialsPath, open for writing.
	DenialsFile
)

// DenialsPath is on the jail's read-only root.
const DenialsPath = "/.cordon/denials"

// Fields implements wire.Message.
func (o *SocketRequest) Fields(c *wire.Codec) {
	addr, _ := o.Addr.MarshalBinary()
	wire.Int(c, &o.Kind)
	wire.Text(c, &addr)
	wire.Bool(c, &o.Optional)
	if c.Decoding() {
		_ = o.Addr.UnmarshalBinary(addr)
	}
}

const none = -1

// ServeSocketRequest carries out an order, and sends the outcome on channel.
func ServeSocketRequest(channel int, o SocketRequest) error {
	fd, err := o.make()
	var rights []byte
	if fd != none {
		if err == nil {
			rights = unix.UnixRights(fd)
		}
		defer unix.Close(fd)
	}
	errno, _ := errors.AsType[unix.Errno](err)
	if err != nil && errno == 0 {
		errno = unix.EPROTO
	}
	if sendErr := unix.Sendmsg(channel, []byte{byte(errno)}, rights, nil, unix.MSG_NOSIGNAL); sendErr != nil {
		return fmt.Errorf("hand over a socket: %w", sendErr)
	}
	if err != nil && !o.Optional {
		return fmt.Errorf("%s: %w", o, err)
	}
	return nil
}

func (o SocketRequest) String() string {
	if o.Kind == Routes {
		return "add routes"
	}
	return "listen on " + o.Addr.String()
}

func (o SocketRequest) make() (int, error) {
	switch o.Kind {
	case Resolver:
		return bound(unix.SOCK_DGRAM, o.Addr)
	case Listener:
		fd, err := bound(unix.SOCK_STREAM, o.Addr)
		if err == nil {
			err = unix.Listen(fd, unix.SOMAXCONN)
		}
		return fd, err
	case Client:
		return socket(o.Addr.Addr(), unix.SOCK_STREAM, 0)
	case Routes:
		return none, addRoutes(o.Addr.Addr())
	case ResetWatcher:
		return watcher(o.Addr.Addr())
	case DenialsFile:
		return openDenials()
	}
	return none, unix.EINVAL
}
