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
	rules  []rule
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

type rule struct {
	path   string
	access landlock.Access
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
	wire.List(c, &s.rules, func(c *wire.Codec, r *rule) {
		wire.Text(c, &r.path)
		wire.Int(c, &r.access)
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

// request is a later message to init.
type request struct {
	kind   requestKind
	signal unix.Signal
	path   string
	// source goes with replacePath, and order with fillOrder.
	source string
	order  spec.SocketRequest
}

type requestKind int

const (
	signalCommand requestKind = iota
	signalGroup
	takeTerminal
	proceed
	makeSocket
	// These put back what the host has knocked off.
	readOnlyPath
	maskPath
	replacePath
	pinPath
)

func (r *request) Fields(c *wire.Codec) {
	wire.Int(c, &r.kind)
	wire.Int(c, &r.signal)
	wire.Text(c, &r.path)
	wire.Text(c, &r.source)
	r.order.Fields(c)
}

// event is a message from init.
type event struct {
	kind eventKind
	// The first three go with changed.
	status        unix.WaitStatus
	holdsTerminal bool
	timedOut      bool
	// signal goes with typed.
	signal unix.Signal
	// use goes with wanted.
	use notify.Use
	// The rest goes with failed, and message with warned and wanted too.
	step    step
	errno   unix.Errno
	message string
}

type eventKind int

const (
	failed eventKind = iota
	warned
	built
	started
	changed // The command stopped, continued or ended.
	typed   // The terminal signalled the command's group.
	denied
)

func (e *event) Fields(c *wire.Codec) {
	wire.Int(c, &e.kind)
	wire.Int(c, &e.status)
	wire.Bool(c, &e.holdsTerminal)
	wire.Bool(c, &e.timedOut)
	wire.Int(c, &e.signal)
	wire.Int(c, &e.use)
	wire.Text(c, &e.step)
	wire.Int(c, &e.errno)
	wire.Text(c, &e.message)
}

// step is a stage of starting a jail, worded to head an error message.
type step string

const (
	stepNamespaces step = "create namespaces"
	stepPrepare    step = "prepare init"
	stepRoot       step = "create the jail's root"
	stepScratch    step = "create the jail's temporary home"
	stepProc       step = "mount a fresh /proc"
	stepMount      step = "build the jail's file system"
	stepLoopback   step = "bring up the jail's loopback"
	stepNetwork    step = "set up the jail's network"
	stepPrivileges step = "drop privileges"
	stepLandlock   step = "apply Landlock"
	stepSeccomp    step = "apply seccomp"
	stepDirectory  step = "enter the working directory"
	stepLayers     step = "mount a cache or state"
	stepReview     step = "put an overlay over the workspace"
	stepLimits     step = "limit processes"
	stepNotify     step = "follow the jail's system calls"
	stepRestore    step = "restore a protection that the host knocked off"
	stepFind       step = "find the command"
	stepExec       step = "execute the command"
)

type stepError struct {
	step step
	err  error
}

func (e *stepError) Error() string { return string(e.step) + ": " + e.err.Error() }
func (e *stepError) Unwrap() error { return e.err }

// failed names the step in an error, and passes nil through.
func (s step) failed(err error) error {
	if inner, named := errors.AsType[*stepError](err); named {
		return inner
	} else if err == nil {
		return nil
	}
	return &stepError{s, err}
}
