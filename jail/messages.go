package jail

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/initproc/notify"
	"cordon/internal/spec"
	"cordon/internal/wire"
	"cordon/landlock"
	"cordon/seccomp"
)

// jailSpec is the first message to init: all that it needs, with no choice left.
type jailSpec struct {
	uid, gid int
	mounts   []mount
	// scratch is set for a jail without namespaces, whose mounts are only files to make.
	scratch string
	// kept are the directories in the store that such a jail writes.
	kept []string
	// rules are the Landlock rules that belong to no mount.
	rules  []Rule
	abi    landlock.ABI
	filter seccomp.Filter
	// filterLast is true if the filter may deny calls that init still needs.
	filterLast bool
	loopback   bool
	// sockets are the relay's first sockets.
	sockets    []spec.SocketRequest
	newKeyring bool
	// waits is true if the supervisor has files to put in once the root is built.
	waits bool

	// processes and timeout are 0 for no limit. tmpSize is an option of tmpfs.
	processes int
	timeout   time.Duration
	tmpSize   string
	// countsForks is the last resort for a limit on processes.
	countsForks bool
	// learn has init report what is denied. The filter then leaves refusedCalls to init.
	learn        bool
	refusedCalls []string

	dir       string
	args, env []string

	// terminal is the standard stream that is the controlling terminal, if any.
	terminal      int
	foreground    bool
	signalWatcher bool
}

type Rule struct {
	Path   string
	Access landlock.Access
}

func (s *jailSpec) Fields(c *wire.Codec) {
	wire.Int(c, &s.uid)
	wire.Int(c, &s.gid)
	wire.List(c, &s.mounts, func(c *wire.Codec, m *mount) {
		wire.Text(c, &m.path)
		wire.Int(c, &m.kind)
		wire.Text(c, &m.source)
		wire.List(c, &m.lower, wire.Text)
		wire.Int(c, &m.access)
		wire.Bool(c, &m.dir)
		wire.Bool(c, &m.create)
	})
	wire.Text(c, &s.scratch)
	wire.List(c, &s.kept, wire.Text)
	wire.List(c, &s.rules, func(c *wire.Codec, r *Rule) {
		wire.Text(c, &r.Path)
		wire.Int(c, &r.Access)
	})
	wire.Int(c, &s.abi)
	wire.Text(c, &s.filter)
	wire.Bool(c, &s.filterLast)
	wire.Bool(c, &s.loopback)
	wire.List(c, &s.sockets, func(c *wire.Codec, o *spec.SocketRequest) { o.Fields(c) })
	wire.Bool(c, &s.newKeyring)
	wire.Bool(c, &s.waits)
	wire.Int(c, &s.processes)
	wire.Bool(c, &s.countsForks)
	wire.Int(c, &s.timeout)
	wire.Text(c, &s.tmpSize)
	wire.Bool(c, &s.learn)
	wire.List(c, &s.refusedCalls, wire.Text)
	wire.Text(c, &s.dir)
	wire.List(c, &s.args, wire.Text)
	wire.List(c, &s.env, wire.Text)
	wire.Int(c, &s.terminal)
	wire.Bool(c, &s.foreground)
	wire.Bool(c, &s.signalWatcher)
}

// Request is a later message to init.
type Request struct {
	Kind   RequestKind
	Signal unix.Signal
	Path   string
	// From goes with replacePath, and order with fillOrder.
	From   string
	Socket spec.SocketRequest
}

type RequestKind int

const (
	SignalCommand RequestKind = iota
	SignalGroup
	TakeTerminal
	Proceed
	MakeSocket
	// These put back what the host has knocked off.
	ReadOnlyPath
	MaskPath
	ReplacePath
	PinPath
)

func (r *Request) Fields(c *wire.Codec) {
	wire.Int(c, &r.Kind)
	wire.Int(c, &r.Signal)
	wire.Text(c, &r.Path)
	wire.Text(c, &r.From)
	r.Socket.Fields(c)
}

// Event is a message from init.
type Event struct {
	Kind EventKind
	// The first three go with changed.
	Status        unix.WaitStatus
	HoldsTerminal bool
	TimedOut      bool
	// Signal goes with typed.
	Signal unix.Signal
	// use goes with wanted.
	use notify.Use
	// The rest goes with failed, and message with warned and wanted too.
	Step    Step
	Errno   unix.Errno
	Message string
}

type EventKind int

const (
	Failed EventKind = iota
	Warned
	Built
	Started
	Changed // The command stopped, continued or ended.
	Typed   // The terminal signalled the command's group.
	Denied
)

func (e *Event) Fields(c *wire.Codec) {
	wire.Int(c, &e.Kind)
	wire.Int(c, &e.Status)
	wire.Bool(c, &e.HoldsTerminal)
	wire.Bool(c, &e.TimedOut)
	wire.Int(c, &e.Signal)
	wire.Int(c, &e.use)
	wire.Text(c, &e.Step)
	wire.Int(c, &e.Errno)
	wire.Text(c, &e.Message)
}

// Step is a stage of starting a jail, worded to head an error message.
type Step string

const (
	StepNamespaces Step = "create namespaces"
	StepPrepare    Step = "prepare init"
	StepRoot       Step = "create the jail's root"
	StepScratch    Step = "create the jail's temporary home"
	StepProc       Step = "mount a fresh /proc"
	StepMount      Step = "build the jail's file system"
	StepLoopback   Step = "bring up the jail's loopback"
	StepNetwork    Step = "set up the jail's network"
	StepPrivileges Step = "drop privileges"
	StepLandlock   Step = "apply Landlock"
	StepSeccomp    Step = "apply seccomp"
	StepDirectory  Step = "enter the working directory"
	StepLayers     Step = "mount a cache or state"
	StepReview     Step = "put an overlay over the workspace"
	StepLimits     Step = "limit processes"
	StepNotify     Step = "follow the jail's system calls"
	StepRestore    Step = "restore a protection that the host knocked off"
	StepFind       Step = "find the command"
	StepExec       Step = "execute the command"
)

type stepError struct {
	step Step
	err  error
}

func (e *stepError) Error() string { return string(e.step) + ": " + e.err.Error() }
func (e *stepError) Unwrap() error { return e.err }

// Failed names the step in an error, and passes nil through.
func (s Step) Failed(err error) error {
	if inner, named := errors.AsType[*stepError](err); named {
		return inner
	} else if err == nil {
		return nil
	}
	return &stepError{s, err}
}
