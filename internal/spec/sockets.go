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
	// BrokerLink carries the BrokerEvents of a Landlock-only jail. It takes the place of the resolver and the listeners.
	BrokerLink
)

// DenialsPath is on the jail's read-only root.
const DenialsPath = OwnDir + "/denials"

// Fields implements wire.Message.
func (r *SocketRequest) Fields(c *wire.Codec) {
	wire.Int(c, &r.Kind)
	addrPortField(c, &r.Addr)
	wire.Bool(c, &r.Optional)
}

func addrPortField(c *wire.Codec, at *netip.AddrPort) {
	data, _ := at.MarshalBinary()
	wire.Text(c, &data)
	if c.Decoding() {
		_ = at.UnmarshalBinary(data)
	}
}

func (r SocketRequest) String() string {
	if r.Kind == BrokerLink {
		return "link init to the proxy"
	}
	if r.Kind == Routes {
		return "add routes"
	}
	return "listen on " + r.Addr.String()
}
