package gvisor

import (
	"cmp"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/opencontainers/runc/libcontainer/utils"
	"golang.org/x/sys/unix"

	"cordon/internal/initproc"
	"cordon/internal/linux"
	"cordon/internal/linux/terminal"
	"cordon/internal/spec"
	"cordon/internal/wire"
)

// command is one that the guest's init has started for a stand-in.
type command struct {
	spec.GuestCommand
	pid int
	// tty and input are init's own descriptors for the terminal and for a file on standard input, or -1.
	tty, input int
	outputs    outputs
	// changes wait here until the stand-in has heard of the start.
	changes chan news
}

func (g *guest) serveStandIn(session *os.File) {
	defer session.Close()
	g.do(func() { g.sessions++ })
	defer g.do(func() { g.sessions-- })
	const mostChanges = 16
	c := &command{tty: -1, input: -1, changes: make(chan news, mostChanges)}
	requests := linux.RightsReader{Socket: session}
	if wire.Write(session, new(news)) != nil || wire.Read(&requests, &c.GuestCommand) != nil {
		return
	}
	defer func() { linux.CloseAll([]int{c.tty, c.input}) }()
	if err := g.start(c, requests.Take()); err != nil {
		_ = wire.Write(session, &news{Event: spec.Failure(err)})
		return
	}
	_ = wire.Write(session, &news{Event: spec.Event{Kind: spec.Started}})
	go func() {
		for change := range c.changes {
			if !change.Status.Stopped() {
				c.outputs.finish()
			}
			_ = wire.Write(session, &change)
		}
	}()

	var r spec.GuestRequest
	for wire.Read(session, &r) == nil {
		g.do(func() { g.signalGroup(c, r.Signal) })
	}
	// The stand-in has been killed, unless the command ended first.
	g.do(func() {
		if g.commands[c.pid] == c {
			_ = unix.Kill(-c.pid, unix.SIGKILL)
		}
	})
}

// signalGroup follows a shell that has given the terminal to one of its jobs.
func (g *guest) signalGroup(c *command, sig unix.Signal) {
	if g.commands[c.pid] != c {
		return
	}
	group, _ := unix.Getpgid(c.pid)
	if sig == unix.SIGINT || sig == unix.SIGQUIT || sig == unix.SIGTSTP || sig == unix.SIGWINCH {
		group = cmp.Or(max(terminal.Foreground(c.tty), 0), group)
	}
	if group > 1 {
		_ = unix.Kill(-group, sig)
	}
}

// report leaves out a stop rather than wait, and keeps room for the end.
func (c *command) report(status unix.WaitStatus) {
	n := news{Event: spec.Event{Kind: spec.Changed, Status: status}}
	n.inputOffset, _ = unix.Seek(c.input, 0, io.SeekCurrent)
	if !status.Stopped() {
		c.changes <- n
		close(c.changes)
	} else if len(c.changes) == 0 {
		c.changes <- n
	}
}

// start closes the descriptors, and returns when the command runs.
func (g *guest) start(c *command, fds []int) error {
	ours, theirs, err := utils.NewSockPair("launcher")
	if err != nil {
		linux.CloseAll(fds)
		return spec.StepGVisor.Failed(err)
	}
	defer ours.Close()
	g.do(func() { err = g.forkLauncher(c, fds, theirs) })
	// Each output's place among them has its pipe by now.
	linux.CloseAll(fds)
	theirs.Close()
	if err != nil {
		return spec.StepGVisor.Failed(err)
	}
	if c.Processes > 0 {
		// gVisor counts init's threads too.
		c.Processes += len(linux.List("/proc/self/task"))
	}
	// The socket closes on execve, so only a failure is answered.
	_ = wire.Write(ours, &c.GuestCommand)
	var failure spec.Event
	if wire.Read(ours, &failure) == nil {
		return failure.Err()
	}
	return nil
}

func (g *guest) forkLauncher(c *command, fds []int, control *os.File) (err error) {
	if c.OnTerminal != 0 {
		if c.tty, err = receiveTerminal(g.terminals); err != nil {
			return err
		}
	}
	files, err := c.arrange(fds)
	if err != nil {
		return err
	}
	files[spec.ControlFD] = control.Fd()
	sys := &syscall.SysProcAttr{Setpgid: true, Foreground: c.tty >= 0, Ctty: c.tty}
	// To gVisor the user is root, since runsc must be. This gives the user's ids back, to processes and to files.
	// It also keeps the other commands from tracing the launcher before it has its filter.
	sys.Cloneflags = unix.CLONE_NEWUSER
	sys.UidMappings = []syscall.SysProcIDMap{{ContainerID: c.UID, Size: 1}}
	sys.GidMappings = []syscall.SysProcIDMap{{ContainerID: c.GID, Size: 1}}
	c.pid, err = syscall.ForkExec(spec.GuestBinary, spec.RoleLauncher.Args(), &syscall.ProcAttr{Env: os.Environ(), Files: files, Sys: sys})
	if err != nil {
		return err
	}
	g.commands[c.pid] = c
	g.first = cmp.Or(g.first, c.pid)
	if g.traces {
		return trace(c.pid)
	}
	return nil
}

// arrange returns the command's descriptors, in the form that syscall.ProcAttr takes.
func (c *command) arrange(fds []int) (files []uintptr, err error) {
	const closed = ^uintptr(0)
	for _, number := range append([]int{0, 1, 2}, c.Pipes...) {
		for len(files) <= max(number, spec.ControlFD) {
			files = append(files, closed)
		}
		switch {
		case number < spec.ControlFD && c.OnTerminal&(1<<number) != 0:
			files[number] = uintptr(c.tty)
		case number == unix.Stderr && c.SharesOutput:
			files[number] = files[unix.Stdout]
		case len(fds) == 0:
			return nil, unix.EMFILE
		default:
			if number == unix.Stdout || number == unix.Stderr {
				stream := os.NewFile(uintptr(fds[0]), "output")
				if fds[0], err = c.outputs.add(stream, func(error) { stream.Close() }); err != nil {
					return nil, err
				}
			}
			files[number] = uintptr(fds[0])
			fds = fds[1:]
		}
	}
	if c.InputOffset < 0 {
		return files, nil
	}
	if c.input, err = unix.FcntlInt(files[unix.Stdin], unix.F_DUPFD_CLOEXEC, 0); err != nil {
		return nil, err
	}
	_, err = unix.Seek(c.input, c.InputOffset, io.SeekStart)
	return files, err
}

// runLauncher returns only after it has told init why it could not become the command.
func runLauncher() error {
	init := os.NewFile(spec.ControlFD, "init")
	unix.CloseOnExec(spec.ControlFD)
	failure := spec.Failure(launch(init))
	return wire.Write(init, &failure)
}

func launch(init *os.File) error {
	var c spec.GuestCommand
	if err := wire.Read(init, &c); err != nil {
		return err
	}
	unix.Umask(c.Umask)
	for _, sig := range c.Ignored {
		signal.Ignore(sig)
	}
	if refusesNoAutomount() {
		if err := trapNoAutomount(); err != nil {
			return spec.StepSeccomp.Failed(err)
		}
	}
	return initproc.BecomeGuestCommand(&c)
}
