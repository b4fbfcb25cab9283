package jail

import (
	"cmp"
	"errors"
	"os"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"cordon/internal/fault"
	"cordon/internal/initproc/netns"
	"cordon/internal/linux"
	"cordon/internal/linux/terminal"
	"cordon/internal/wire"
)

// initProcess is init's side of the conversation with the supervisor.
type initProcess struct {
	control *os.File
	spec    *jailSpec
	// landlockOnly is true if init is not PID 1, and has the host's processes around it.
	landlockOnly bool
	// group is the process group that command started in.
	command, group int
	// tty is init's own descriptor for the controlling terminal, if any.
	tty      int
	timedOut atomic.Bool
	// handling is held while a trapped call is seen to.
	handling sync.Mutex
	leaving  sync.Mutex

	mu sync.Mutex
	// holder is the jail's group that last had the terminal.
	holder        int
	signalWatcher *terminal.SignalWatcher
}

// prepareGroup returns the group for the command to join, or 0. If the command is to
// have the terminal at once, the witness must be there before it.
func (a *initProcess) prepareGroup(s *jailSpec) int {
	if s.foreground {
		a.startSignalWatcher()
	}
	if a.signalWatcher != nil {
		a.group = a.signalWatcher.PID()
	}
	return a.group
}

// reap reaps orphans, and carries signals and stops, until the command ends.
func (a *initProcess) reap(s *jailSpec, command int) {
	a.command, a.group, a.tty = command, cmp.Or(a.group, command), terminal.None
	a.holder = a.group
	if s.terminal != terminal.None {
		a.tty, _ = unix.FcntlInt(uintptr(s.terminal), unix.F_DUPFD_CLOEXEC, controlFD)
	}
	a.report(Event{Kind: Started})
	// So that a pipe closes when the command closes it.
	_ = unix.Dup3(unix.Stderr, unix.Stdin, 0)
	_ = unix.Dup3(unix.Stderr, unix.Stdout, 0)
	go a.serve()
	if s.timeout > 0 {
		go a.limitTime(s.timeout)
	}
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WUNTRACED|unix.WCONTINUED, nil)
		if err != nil && !errors.Is(err, unix.EINTR) {
			return
		}
		if pid == command {
			if a.changed(status); ended(status) {
				return
			}
		}
	}
}

func (a *initProcess) changed(status unix.WaitStatus) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if ended(status) {
		a.empty()
	}
	// A group outside the jail has no number in here.
	group := terminal.Foreground(a.tty)
	if a.landlockOnly && group != a.group && !a.ownsGroup(group) {
		group = 0
	}
	if group > 0 && status.Stopped() {
		a.holder = group
	}
	a.report(Event{Kind: Changed, Status: status, HoldsTerminal: group > 0, TimedOut: a.timedOut.Load()})
}

// empty leaves init alone in the jail. Its exit would do that too, but this way the
// supervisor can check the workspace while the namespaces are torn down.
func (a *initProcess) empty() {
	if a.signalWatcher != nil {
		a.signalWatcher.Finish()
	}
	if a.landlockOnly {
		linux.KillDescendants()
		return
	}
	a.signalAll(unix.SIGKILL)
	// For good: a directory that is being rebuilt must be whole again, and no other begun.
	a.handling.Lock()
	for {
		if _, err := unix.Wait4(-1, nil, unix.WALL, nil); err != nil && !errors.Is(err, unix.EINTR) {
			return
		}
	}
}

// serve ends the jail when the supervisor is gone.
func (a *initProcess) serve() {
	for r := (Request{}); wire.Read(a.control, &r) == nil; {
		switch r.Kind {
		case SignalCommand:
			_ = unix.Kill(a.command, r.Signal)
		case SignalGroup:
			a.signalGroup(r.Signal)
		case TakeTerminal:
			a.takeTerminal()
		case MakeSocket:
			// The relay gets the error.
			_ = netns.Serve(socketsFD, r.Socket)
		case ReadOnlyPath, MaskPath, ReplacePath, PinPath:
			if err := restore(r, a.fail); err != nil {
				a.fail(err)
			}
		default:
		}
	}
	a.exit(fault.Refused)
}

// signalAll spares init.
func (a *initProcess) signalAll(sig unix.Signal) {
	if os.Getpid() == 1 {
		_ = unix.Kill(-1, sig)
	} else {
		linux.SignalDescendants(sig)
	}
}

// exit takes the jail along.
func (a *initProcess) exit(status int) {
	if a.landlockOnly {
		a.leaveLandlockOnly()
	}
	os.Exit(status)
}

// signalGroup follows a command that has moved to another group.
func (a *initProcess) signalGroup(sig unix.Signal) {
	target := a.command
	if group, err := unix.Getpgid(a.command); err == nil && group > 1 {
		target = -group
	}
	_ = unix.Kill(target, sig)
}

func (a *initProcess) takeTerminal() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.startSignalWatcher()
	if terminal.SetForeground(a.tty, a.holder) != nil {
		_ = terminal.SetForeground(a.tty, a.group)
	}
}

// startSignalWatcher may fail: the caller's script then misses Ctrl-C, and nothing else.
func (a *initProcess) startSignalWatcher() {
	if a.spec.signalWatcher && a.signalWatcher == nil {
		a.signalWatcher, _ = terminal.StartSignalWatcher(a.group, controlFD,
			wire.Encode(&Event{Kind: Typed, Signal: unix.SIGINT}), wire.Encode(&Event{Kind: Typed, Signal: unix.SIGQUIT}))
	}
}

// awaitSupervisor lets it put files into the jail, and get ready, before anything runs there.
func (a *initProcess) awaitSupervisor(s *jailSpec) error {
	if s.waits {
		a.report(Event{Kind: Built})
	}
	var r Request
	if err := wire.Read(a.control, &r); err != nil {
		return err
	}
	// It may have given up since it said so.
	fds := []unix.PollFd{{Fd: controlFD, Events: unix.POLLRDHUP}}
	if _, _ = unix.Poll(fds, 0); r.Kind != Proceed || fds[0].Revents != 0 {
		return errors.New("the supervisor has called it off")
	}
	return nil
}

func (a *initProcess) warn(message string) { a.report(Event{Kind: Warned, Message: message}) }

// fail ends the jail.
func (a *initProcess) fail(err error) {
	a.report(Failure(err))
	a.exit(fault.Refused)
}

// report fails only when the supervisor is gone, which serve notices.
func (a *initProcess) report(e Event) { _ = wire.Write(a.control, &e) }
