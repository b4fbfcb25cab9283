package spec

import (
	"net/netip"

	"cordon/internal/wire"
	"cordon/seccomp"
)

// Broker is how init makes the sockets of a Landlock-only jail, and connects them.
type Broker struct {
	IsOn bool
	// Otherwise refuses those sockets, where init cannot see the calls. It is empty if the jail needs them.
	Otherwise seccomp.Filter
	// Granted are the host's Unix sockets that the jail may connect to, by their real paths.
	Granted []string
	// Denials is the file for a DenialsFile request.
	Denials string
}

// Fields implements wire.Message.
func (b *Broker) Fields(c *wire.Codec) {
	wire.Bool(c, &b.IsOn)
	wire.Text(c, &b.Otherwise)
	wire.List(c, &b.Granted, wire.Text)
	wire.Text(c, &b.Denials)
}

// BrokerEvent is from init to the proxy, on the socket that a BrokerLink request makes.
type BrokerEvent struct {
	Kind BrokerEventKind
	Addr netip.AddrPort
}

// BrokerEventKind says what the jail does.
type BrokerEventKind int

// The kinds of event.
const (
	MayConnect BrokerEventKind = iota // It asks for Addr. One byte answers: Yes or No.
	Connected                         // It has connected to Addr. The other end comes with the event.
	LooksUp                           // It has made a UDP socket. The other end comes with the event.
	Listens                           // It has a server at Addr.
	NeedsUDP                          // It has tried UDP for more than a look-up.
)

// The answers to MayConnect.
const (
	No byte = iota
	Yes
)

// Fields implements wire.Message.
func (e *BrokerEvent) Fields(c *wire.Codec) {
	wire.Int(c, &e.Kind)
	addrPortField(c, &e.Addr)
}
