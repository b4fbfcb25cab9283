// Package spec is the plain data that passes between the supervisor and init.
package spec

import (
	"net/netip"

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

func (o SocketRequest) String() string {
	if o.Kind == Routes {
		return "add routes"
	}
	return "listen on " + o.Addr.String()
}
