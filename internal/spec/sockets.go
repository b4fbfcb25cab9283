package spec

import (
	"net/netip"

	"cordon/internal/wire"
)

// SocketRequest asks init to make something in the jail's network namespace, for the proxy.
type SocketRequest struct {
	Kind SocketKind
	// Addr is where to listen. For other kinds only its family counts.
	Addr netip.AddrPort
	// Optional is true if the jail can start without it.
	Optional bool
}

// SocketKind is what a SocketRequest asks for.
type SocketKind int

// The kinds of request.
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
const DenialsPath = OwnDir + "/denials"

// Fields implements wire.Message.
func (r *SocketRequest) Fields(c *wire.Codec) {
	addr, _ := r.Addr.MarshalBinary()
	wire.Int(c, &r.Kind)
	wire.Text(c, &addr)
	wire.Bool(c, &r.Optional)
	if c.Decoding() {
		_ = r.Addr.UnmarshalBinary(addr)
	}
}

func (r SocketRequest) String() string {
	if r.Kind == Routes {
		return "add routes"
	}
	return "listen on " + r.Addr.String()
}
