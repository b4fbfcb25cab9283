// Package spec is the plain data that passes between the supervisor and init: a Jail to
// build, then Requests one way and Events the other. Both ends are the same binary, so
// nothing here has a version.
package spec

import (
	"slices"
	"time"

	"cordon/internal/wire"
	"cordon/landlock"
	"cordon/seccomp"
)

// The names under which the binary is started again.
const (
	InitName = "cordon-init"
	// LandlockInitName is init without namespaces, and LauncherName its child that becomes the command.
	LandlockInitName = "cordon-init-landlock"
	LauncherName     = "cordon-launcher"
)

// Init's descriptors after the standard streams.
const (
	// ControlFD carries the Jail, Requests and Events.
	ControlFD = 3
	// SocketsFD carries the answer to each SocketRequest.
	SocketsFD = 4
)

// InitThreads is how many threads init has under a limit on processes.
const InitThreads = 16

// Base is the first message to init. It lets init begin the root while the supervisor readies the host for the rest.
type Base struct {
	UID, GID int
	ABI      landlock.ABI
	// TmpSize is the size option of each tmpfs.
	TmpSize string
	// First are made before the Jail's Mounts.
	First []Mount
}

// Fields implements wire.Message.
func (b *Base) Fields(c *wire.Codec) {
	wire.Int(c, &b.UID)
	wire.Int(c, &b.GID)
	wire.Int(c, &b.ABI)
	wire.Text(c, &b.TmpSize)
	wire.List(c, &b.First, mountFields)
}

// Jail is the second message to init: all that it needs, with no choice left.
type Jail struct {
	Base
	Mounts []Mount
	// Scratch is the temporary directory of a Landlock-only jail, whose Mounts are only files
	// to make. Each lies in Scratch, or in one of the Kept directories.
	Scratch string
	Kept    []string
	// HasPrivate is true if the Mounts have PrivateFiles. Claimable are the names, in each of
	// Places, that get a private version as they are made.
	HasPrivate bool
	Places     []string
	Claimable  Names
	// AwaitsGit is true if the supervisor has work to do before git first runs.
	AwaitsGit bool
	// ReportsBuilt is true if the supervisor has files to put in once the root is built.
	ReportsBuilt bool
	// HandOver are the mounts whose descriptors come with Started, so that their files outlast the jail.
	HandOver []string

	GVisor GVisor

	// Rules are the Landlock rules that belong to no mount.
	Rules  []Rule
	Filter seccomp.Filter
	// FilterLast is true if the filter may deny calls that init still needs.
	FilterLast bool
	NewKeyring bool
	// NotifyFilter is from init to the launcher of a Landlock-only jail.
	NotifyFilter seccomp.Filter

	Loopback bool
	// Sockets are the proxy's first ones.
	Sockets []SocketRequest
	// AnnouncesConnects is true if the proxy must hear of each connection before it is made.
	AnnouncesConnects bool
	Broker            Broker

	// Processes and Timeout are 0 for no limit.
	Processes int
	Timeout   time.Duration
	// CountsForks is for root without a pids cgroup, whom nothing else holds to Processes.
	CountsForks bool
	// GroupCountsTasks is true if a cgroup holds the jail to Processes, and init need not.
	GroupCountsTasks bool

	// Learn has init report what is denied. The filter then leaves RefusedCalls to init.
	Learn        bool
	RefusedCalls []string

	Dir       string
	Args, Env []string
	Terminal  Terminal
	// Pipes are descriptors of init's, above SocketsFD, that the command gets under the same numbers.
	Pipes []int
}

// Without leaves out the mounts that an earlier message has had.
func (j *Jail) Without(sent *Base) {
	made := map[string]bool{}
	for _, m := range sent.First {
		made[m.Path] = true
	}
	j.Mounts = slices.DeleteFunc(j.Mounts, func(m Mount) bool { return made[m.Path] })
}

// NeedsNotifications is false if they would only make private versions easier to replace.
func (j *Jail) NeedsNotifications() bool {
	return j.Learn || j.CountsForks || j.AnnouncesConnects ||
		slices.ContainsFunc(j.Mounts, func(m Mount) bool { return m.Kind == ReviewOverlay })
}

// Rule is a Landlock rule.
type Rule struct {
	Path   string
	Access landlock.Access
}

// Terminal is how the command shares the user's terminal.
type Terminal struct {
	// Stream is the standard stream that is the controlling terminal, or -1.
	Stream int
	// Foreground gives the command the terminal at once.
	Foreground bool
	// WatchSignals has init report Ctrl-C and Ctrl-\, for a script around cordon.
	WatchSignals bool
}

// Fields implements wire.Message.
func (j *Jail) Fields(c *wire.Codec) {
	j.Base.Fields(c)
	wire.List(c, &j.Mounts, mountFields)
	wire.Text(c, &j.Scratch)
	wire.List(c, &j.Kept, wire.Text)
	wire.Bool(c, &j.HasPrivate)
	wire.List(c, &j.Places, wire.Text)
	wire.Text(c, &j.Claimable)
	wire.Bool(c, &j.AwaitsGit)
	wire.Bool(c, &j.AnnouncesConnects)
	wire.Bool(c, &j.ReportsBuilt)
	wire.List(c, &j.HandOver, wire.Text)
	wire.List(c, &j.Rules, func(c *wire.Codec, r *Rule) {
		wire.Text(c, &r.Path)
		wire.Int(c, &r.Access)
	})
	wire.List(c, &j.GVisor.Args, wire.Text)
	wire.Text(c, &j.GVisor.PipeDir)
	wire.Text(c, &j.Filter)
	wire.Bool(c, &j.FilterLast)
	wire.Bool(c, &j.NewKeyring)
	wire.Text(c, &j.NotifyFilter)
	j.Broker.Fields(c)
	wire.Bool(c, &j.Loopback)
	wire.List(c, &j.Sockets, func(c *wire.Codec, r *SocketRequest) { r.Fields(c) })
	wire.Int(c, &j.Processes)
	wire.Int(c, &j.Timeout)
	wire.Bool(c, &j.CountsForks)
	wire.Bool(c, &j.GroupCountsTasks)
	wire.Bool(c, &j.Learn)
	wire.List(c, &j.RefusedCalls, wire.Text)
	wire.Text(c, &j.Dir)
	wire.List(c, &j.Args, wire.Text)
	wire.List(c, &j.Env, wire.Text)
	wire.List(c, &j.Pipes, wire.Int)
	wire.Int(c, &j.Terminal.Stream)
	wire.Bool(c, &j.Terminal.Foreground)
	wire.Bool(c, &j.Terminal.WatchSignals)
}
