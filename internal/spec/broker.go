package spec

import (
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
