package initproc

import (
	"cmp"
	"errors"
	"os"
	"sync"
	"sync/atomic"

	"github.com/opencontainers/runc/libcontainer/capabilities"
	"golang.org/x/sys/unix"

	"cordon/internal/fault"
	"cordon/internal/initproc/broker"
	"cordon/internal/initproc/notify"
	"cordon/internal/linux"
	"cordon/internal/linux/terminal"
	"cordon/internal/spec"
	"cordon/internal/wire"
)

// process is init. Once the command runs, it reaps orphans and obeys the supervisor.
type process struct {
	control *os.File
	jail    spec.Jail
	// landlockOnly is true if init is not PID 1, and has the host's processes around it.
	landlockOnly   bool
	noCapabilities *capabilities.Caps
	// handOver are the descriptors for jail.HandOver.
	handOver []int
	trees    trees
	guest    *guest

	// group is the process group that command started in.
	command, group int
	// tty is init's own descriptor for the controlling terminal, if any.
	tty      int
	timedOut atomic.Bool
	// stopping is true after spec.Stop, and outlived once others have outlived the command, whose number is then free.
	stopping, outlived atomic.Bool
	// handling is held while a seccomp notification is answered.
	handling sync.Mutex
	private  notify.Private
	// notified has the calls that init sees in a Landlock-only jail.
	notified notify.Table
	broker   *broker.Broker
	// proceed passes on the answer to spec.RunsGit.
	proceed chan struct{}
	// connectAnswers passes on the answer to spec.Connects.
	connectAnswers chan bool
	exiting        sync.Mutex
	joined         joined

	mu sync.Mutex
	// holder is the jail's group that last had the terminal.
	holder  int
	watcher *signalWatcher
}

// wait returns when the command has ended.
func (p *process) wait(command int) {
	p.command = command
	p.group = cmp.Or(p.group, command)
	p.holder = p.group
	p.tty = terminal.None
	if stream := p.jail.Terminal.Stream; stream != terminal.None {
		p.tty, _ = unix.FcntlInt(uintptr(stream), unix.F_DUPFD_CLOEXEC, spec.ControlFD)
	}
	started := wire.Encode(&spec.Event{Kind: spec.Started})
	if linux.SendRights(spec.ControlFD, started, p.handOver) != nil {
		// The supervisor tells the user that it lacks them.
		_, _ = p.control.Write(started)
	}

	// So that a pipe closes when the command closes it.
	_ = unix.Dup3(unix.Stderr, unix.Stdin, 0)
	_ = unix.Dup3(unix.Stderr, unix.Stdout, 0)

	go p.serve()
	if p.jail.Timeout > 0 {
		go p.limitTime()
	}
	for exited := false; !exited; {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WUNTRACED|unix.WCONTINUED, nil)
		if err != nil && !errors.Is(err, unix.EINTR) {
			return
		}
		ended := pid > 0 && (status.Exited() || status.Signaled())
		if pid == command && ended && p.stopping.Load() {
			p.awaitRest()
		}
		if pid == command {
			exited = p.reportChange(status)
		} else if ended {
			p.reaped(pid, status)
		}
	}
}

// awaitRest gives the other processes the time that terminate allows.
func (p *process) awaitRest() {
	p.outlived.Store(true)
	for {
		var status unix.WaitStatus
		if pid, err := unix.Wait4(-1, &status, 0, nil); err == nil {
			p.reaped(pid, status)
		} else if !errors.Is(err, unix.EINTR) {
			return
		}
	}
}

func (p *process) reportChange(status unix.WaitStatus) (exited bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	e := spec.Event{Kind: spec.Changed, Status: status}
	if e.IsExit() {
		p.killRest()
	}
	group := p.foregroundGroup()
	if group > 0 && status.Stopped() {
		p.holder = group
	}
	e.HoldsTerminal = group > 0
	e.TimedOut = p.timedOut.Load()
	p.report(e)
	return e.IsExit()
}

// killRest leaves init alone in the jail. Its exit would do that too, but this way the
// supervisor can check the workspace while the namespaces are torn down.
func (p *process) killRest() {
	if p.watcher != nil {
		p.watcher.finish()
	}
	p.refuseJoins()
	if p.landlockOnly {
		linux.KillDescendants()
		return
	}
	p.signalAll(unix.SIGKILL)
	// Never unlocked: a directory that is being rebuilt must be whole again, and no other begun.
	p.handling.Lock()
	for {
		if _, err := unix.Wait4(-1, nil, unix.WALL, nil); err != nil && !errors.Is(err, unix.EINTR) {
			return
		}
	}
}

// serve ends the jail when the supervisor is gone.
func (p *process) serve() {
	var r spec.Request
	requests := linux.RightsReader{Socket: p.control}
	for wire.Read(&requests, &r) == nil {
		switch r.Kind {
		case spec.SignalCommand, spec.SignalGroup:
			p.signalCommand(r.Signal, r.Kind == spec.SignalGroup)
		case spec.Proceed:
			p.proceed <- struct{}{}
		case spec.LetConnect, spec.RefuseConnect:
			p.answerConnect(r.Kind == spec.LetConnect)
		case spec.Stop:
			p.stopping.Store(true)
			go p.terminate()
		case spec.JoinCommand:
			p.join(r.Join, requests.Take())
		case spec.SignalJoined:
			p.joined.signal(r.Join.ID, r.Signal)
		case spec.TakeTerminal:
			p.takeTerminal()
		case spec.MakeSocket:
			// The proxy gets the error.
			_ = p.serveSocket(r.Socket)
		case spec.GrantPath:
			p.serveGrant(requests.Take())
		case spec.ReadOnlyPath, spec.MaskPath, spec.ReplacePath, spec.PinPath, spec.PrivatePath:
			p.restore(r)
		default:
		}
		// A request that keeps its descriptors has taken them.
		linux.CloseAll(requests.Take())
	}
	p.exit(fault.Refused)
}

// signalAll spares init.
func (p *process) signalAll(sig unix.Signal) {
	switch {
	case p.guest != nil && sig != unix.SIGKILL:
		p.signalGuest(sig)
	case os.Getpid() == 1:
		_ = unix.Kill(-1, sig)
	default:
		linux.SignalDescendants(sig)
	}
}

// signalCommand follows a command that has moved to another group.
func (p *process) signalCommand(sig unix.Signal, wholeGroup bool) {
	if p.outlived.Load() {
		return
	}
	if p.guest != nil && !wholeGroup && sig != unix.SIGCONT && sig != unix.SIGKILL {
		_ = p.guest.send(spec.GuestRequest{Kind: spec.GuestSignalFirst, Signal: sig})
		return
	}
	target := p.command
	if group, err := unix.Getpgid(p.command); err == nil && group > 1 && wholeGroup {
		target = -group
	}
	_ = unix.Kill(target, sig)
}

// report fails only when the supervisor is gone, which serve notices.
func (p *process) report(e spec.Event) { _ = wire.Write(p.control, &e) }

func (p *process) warn(message string) { p.report(spec.Event{Kind: spec.Warned, Message: message}) }

// fail ends the jail.
func (p *process) fail(err error) {
	p.report(spec.Failure(err))
	p.exit(fault.Refused)
}

// exit takes the jail along.
func (p *process) exit(status int) {
	if p.landlockOnly {
		p.leaveLandlockOnly()
	}
	unix.Exit(status)
}
