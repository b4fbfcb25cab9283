package plan

import (
	"slices"

	"cordon/seccomp"
)

type syscalls struct {
	options seccomp.Options
	filter  seccomp.Filter
	// unbrokered refuses the sockets that init would make.
	unbrokered seccomp.Filter
	// newKeyring is true if the command may use keyrings, and so needs its own.
	newKeyring bool
	// refused are the calls that the filter leaves to init under learn.
	refused []string
}

// Syscalls returns what the seccomp filter is made from.
func (p *Plan) Syscalls() seccomp.Options { return clone(p.syscalls.options) }

func (g *grants) addSyscalls() (err error) {
	s, abi := &g.syscalls, g.host.ABI
	o := seccomp.Options{
		Allow:   g.policy.Syscalls.Allow.Values(),
		Deny:    g.policy.Syscalls.Deny.Values(),
		NoAsync: g.host.Terminal.Any && !abi.Scopes(),
	}
	s.newKeyring = slices.ContainsFunc([]string{"keyctl", "add_key", "request_key"}, o.Allows)

	// The filter shuts off what namespaces would have kept apart.
	if g.options.LandlockOnly {
		o.Deny = append(o.Deny, "@ipc")
		o.NoUnixSockets = !abi.Sockets() && !g.isBrokered()
		o.NoTruncate = !abi.Truncation()
		o.SharedProcesses = true
		if o.Allows("io_uring_setup") {
			return needsNamespaces("a filter that allows io_uring, which gets around it,", "remove @io_uring from syscalls.allow")
		}
		if s.newKeyring {
			return needsNamespaces("a keyring of the jail's own", "remove @keyring from syscalls.allow")
		}
	}
	// A refusal by the filter would outrank the notification, and go unseen.
	if g.options.Learn {
		s.refused = o.Allowable()
		o.Allow = append(o.Allow, s.refused...)
	}
	s.options = o
	// Not among the options, which are exported for any user to run. Without namespaces, the user's other groups work.
	if u := g.host.User; !g.options.LandlockOnly || u.UID == 0 {
		o.Owner = &seccomp.Owner{UID: uint32(u.UID), GID: uint32(u.GID)}
	}
	if s.filter, err = seccomp.New(o); err != nil || !g.isBrokered() {
		return err
	}
	// The main filter comes after this one, and may deny calls that are still needed.
	s.unbrokered, err = seccomp.New(seccomp.Options{Allow: o.Allow, NoInternet: true, NoUnixSockets: !abi.Sockets()})
	return err
}
