package jail

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"github.com/opencontainers/runc/libcontainer/utils"
	"golang.org/x/sys/unix"

	"cordon/internal/fault"
	"cordon/internal/terminal"
	"cordon/internal/wire"
	"cordon/profiles"
)

// supervisor is the part of a run that stays outside the jail.
type supervisor struct {
	init    *exec.Cmd
	control *os.File
	// spawned and reaped each deliver once: whether init started, and how it ended.
	spawned, reaped chan error
	// job is nil without job control.
	job *terminal.Job

	finished chan struct{}
	result   error
}

// supervise returns once the command runs.
func supervise(c *Cmd) (*supervisor, error) {
	if err := checkCaller(c); err != nil {
		return nil, err
	}
	streams := c.streams()
	tty := terminal.Inspect(streams)
	if !c.JobControl {
		tty.Stream = terminal.None
	}
	s, err := spawn(c, tty)
	if err != nil {
		return nil, err
	}
	// Planning overlaps the kernel's making the namespaces, and init's start.
	plan, err := planFor(c, streams, tty)
	if spawnErr := <-s.spawned; spawnErr != nil {
		s.control.Close()
		if err == nil {
			err = diagnose(failure(stepNamespaces.failed(spawnErr)), plan)
		}
		return nil, err
	}
	if err == nil {
		err = s.launch(c, plan, tty)
	}
	if err != nil {
		_ = s.end()
		return nil, err
	}
	go s.follow()
	return s, nil
}

func checkCaller(c *Cmd) error {
	switch {
	case !initCalled.Load():
		return fault.New("call jail.Init() first in main", "jail: Init was not called")
	case c.Policy == nil || len(c.Args) == 0:
		return fault.New("make the Cmd with jail.Command", "jail: no policy, or no command")
	case os.Getuid() != os.Geteuid() || os.Getgid() != os.Getegid():
		return fault.New("remove the setuid and setgid bits; cordon needs no privilege", "refusing to run setuid")
	}
	return nil
}

// streams returns the standard streams that are files.
func (c *Cmd) streams() (files [3]*os.File) {
	files[0], _ = c.Stdin.(*os.File)
	files[1], _ = c.Stdout.(*os.File)
	files[2], _ = c.Stderr.(*os.File)
	return files
}

// spawn begins starting this binary again, as PID 1 of new namespaces.
func spawn(c *Cmd, tty terminal.Terminal) (*supervisor, error) {
	control, theirs, err := utils.NewSockPair("control")
	if err != nil {
		return nil, fault.New("check the limit on open files", "create the control socket: %w", err)
	}
	ctx := c.ctx
	if ctx == nil {
		ctx = context.Background()
	}
	s := &supervisor{
		init: exec.CommandContext(ctx, "/proc/self/exe"), control: control,
		spawned: make(chan error, 1), reaped: make(chan error, 1), finished: make(chan struct{}),
	}
	// Nothing of the user's or the profile's is in init's arguments or
	// environment, where it could steer the runtime or be read from inside.
	s.init.Args, s.init.Env = []string{initName}, []string{"GOMAXPROCS=2"}
	s.init.Stdin, s.init.Stdout, s.init.Stderr = c.Stdin, c.Stdout, c.Stderr
	s.init.ExtraFiles = []*os.File{theirs}
	s.init.SysProcAttr = initAttributes(c.Policy, tty)
	go func() {
		// The parent-death signal follows the thread that forked, so that thread
		// must be ours, and must last as long as init.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := s.init.Start()
		theirs.Close()
		if s.spawned <- err; err == nil {
			s.reaped <- s.init.Wait()
		}
	}()
	return s, nil
}

func initAttributes(policy *profiles.Policy, tty terminal.Terminal) *syscall.SysProcAttr {
	uid, gid := os.Geteuid(), os.Getegid()
	a := &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID |
			unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWCGROUP,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}},
		// Init is not root in there, so only ambient capabilities survive execve.
		AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_SETPCAP},
		Pdeathsig:   unix.SIGKILL,
		// A jail that was not given the terminal cannot open it as /dev/tty.
		Setsid:  tty.Stream == terminal.None,
		Setpgid: tty.Stream != terminal.None,
	}
	if policy.Network.Mode != profiles.NetworkHost {
		a.Cloneflags |= unix.CLONE_NEWNET
	}
	return a
}

// launch hands init the plan, and waits until the command runs.
func (s *supervisor) launch(c *Cmd, plan *Plan, tty terminal.Terminal) error {
	if c.Planned != nil {
		c.Planned(plan)
	}
	spec := plan.spec
	spec.terminal, spec.witness = tty.Stream, tty.Shared
	if c.JobControl {
		spec.foreground = tty.LendNow()
		s.job = terminal.NewJob(tty, s, spec.foreground)
	}
	// If this fails init is gone, and the read tells more.
	_ = wire.Write(s.control, &spec)
	for {
		var e event
		switch err := wire.Read(s.control, &e); {
		case err != nil:
			return fault.New("look above for a message from init; the system may be out of memory or processes",
				"init ended while starting the command")
		case e.kind == started:
			return nil
		case e.kind == failed:
			return diagnose(e, plan)
		}
	}
}

// follow runs until the jail has ended.
func (s *supervisor) follow() {
	defer close(s.finished)
	events := make(chan event)
	go func() {
		defer close(events)
		for e := (event{}); wire.Read(s.control, &e) == nil; {
			if events <- e; e.kind == changed && ended(e.status) {
				return
			}
		}
	}()
	var signals chan os.Signal
	if s.job != nil {
		signals = s.job.Signals
	}
	for {
		select {
		case sig := <-signals:
			s.job.Handle(sig)
		case e, open := <-events:
			switch {
			case !open:
				s.result = lostInit(s.end())
				return
			case e.kind == changed && ended(e.status):
				s.result = outcome(e.status, s.end())
				return
			case s.job != nil:
				s.mirror(e)
			}
		}
	}
}

func ended(status unix.WaitStatus) bool { return status.Exited() || status.Signaled() }

func (s *supervisor) mirror(e event) {
	switch {
	case e.kind == typed:
		s.job.Typed(e.signal)
	case e.status.Stopped():
		s.job.Stopped(e.status.StopSignal(), e.holdsTerminal)
	default:
		s.job.Continued()
	}
}

// end returns when init is gone. The kernel has by then killed and reaped every
// other process in the jail.
func (s *supervisor) end() error {
	_ = s.init.Process.Kill()
	if s.job != nil {
		s.job.Close()
		defer s.job.RecoverTerminal()
	}
	defer s.control.Close()
	return <-s.reaped
}

// outcome keeps an error in copying the streams, but not init's own end.
func outcome(status unix.WaitStatus, waitErr error) error {
	if status != 0 {
		return &ExitError{status}
	}
	if _, fromInit := errors.AsType[*exec.ExitError](waitErr); fromInit {
		return nil
	}
	return waitErr
}

// lostInit explains a jail whose init ended first, and took the command with it.
func lostInit(waitErr error) error {
	if e, ok := errors.AsType[*exec.ExitError](waitErr); ok && !e.Exited() {
		return &ExitError{unix.WaitStatus(unix.SIGKILL)}
	}
	return fault.New("look above for a message from init", "init ended while the command ran: %v", waitErr)
}

func (s *supervisor) send(r request) error { return wire.Write(s.control, &r) }

// Signal and TakeTerminal serve the job. They fail only when init is gone, which
// follow notices.

func (s *supervisor) Signal(sig unix.Signal, group bool) {
	r := request{kind: signalCommand, signal: sig}
	if group {
		r.kind = signalGroup
	}
	_ = s.send(r)
}

func (s *supervisor) TakeTerminal() { _ = s.send(request{kind: takeTerminal}) }
