package supervisor

import (
	"cmp"
	"context"
	"os"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"cordon/internal/child"
	"cordon/internal/fault"
	"cordon/internal/linux/terminal"
	"cordon/internal/proxy"
	"cordon/internal/spec"
	"cordon/profiles"
)

// spawnFor starts init for the command's policy. One that is still to be loaded is
// taken to want a network of its own, and init is started again if that was wrong.
func spawnFor(c *Cmd, tty terminal.Terminal) (*supervisor, error) {
	if c.Policy == nil {
		s, err := spawn(c, tty, true)
		if err != nil {
			return nil, err
		}
		if c.Policy, err = c.LoadPolicy(); err == nil && (c.NoNamespaces || c.Policy.Network.Mode != profiles.NetworkHost) {
			return s, nil
		}
		<-s.spawned //nolint:errcheck // That init is dropped either way.
		if _ = s.end(false); err != nil {
			return nil, err
		}
	}
	return spawn(c, tty, c.Policy.Network.Mode != profiles.NetworkHost)
}

// spawn begins starting this binary again, as PID 1 of new namespaces.
func spawn(c *Cmd, tty terminal.Terminal, ownNetwork bool) (*supervisor, error) {
	control, theirs, err := child.SocketPair()
	if err != nil {
		return nil, fault.New("check the limit on open files", "create the control socket: %w", err)
	}
	sockets, theirOrders, err := proxy.NewChannel()
	if err != nil {
		control.Close()
		theirs.Close()
		return nil, fault.New("check the limit on open files", "create the relay's socket: %w", err)
	}
	s := &supervisor{
		control: control, sockets: sockets, landlockOnly: c.NoNamespaces,
		spawned: make(chan error, 1), reaped: make(chan child.Ended, 1), finished: make(chan struct{}),
		// Nothing of the user's or the profile's is in init's arguments or
		// environment, where it could steer the runtime or be read from inside.
		init: &child.Process{
			Path: "/proc/self/exe", Args: []string{spec.InitName}, Env: []string{"GOMAXPROCS=2", "TZ="},
			Stdin: c.Stdin, Stdout: c.Stdout, Stderr: c.Stderr, Extra: []*os.File{theirs, theirOrders}, Sys: initAttributes(tty, ownNetwork),
		},
	}
	if s.landlockOnly {
		s.init.Args[0], s.init.Sys = spec.LandlockInitName, &syscall.SysProcAttr{Setsid: s.init.Sys.Setsid, Setpgid: s.init.Sys.Setpgid}
	}
	go s.runInit(cmp.Or(c.ctx, context.Background()))
	// This thread is awake, so it forks, and planning waits for another.
	runtime.Gosched()
	s.id = newRunID()
	return s, nil
}

func (s *supervisor) runInit(ctx context.Context) {
	// The parent-death signal follows the thread that forked, so that thread
	// must be ours, and must last as long as init.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	err := s.init.Start()
	if s.spawned <- err; err != nil {
		s.reaped <- child.Ended{}
		return
	}
	defer context.AfterFunc(ctx, func() {
		s.cancelled.Store(true)
		s.stopInit()
	})()
	s.reaped <- s.init.Wait()
}

// stopInit ends the jail. Without namespaces init's death would not, so it is asked to.
func (s *supervisor) stopInit() {
	if s.landlockOnly {
		s.hangUp()
	} else {
		s.init.Kill()
	}
}

func initAttributes(tty terminal.Terminal, ownNetwork bool) *syscall.SysProcAttr {
	a := &syscall.SysProcAttr{
		// Go would fork in full, to write the id maps from outside while the child waits.
		// Init writes its own, so it can be started as any other child, without a copy of
		// this process's memory.
		Cloneflags: unix.CLONE_VM | unix.CLONE_VFORK | unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID |
			unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWCGROUP,
		// Init is not root in there, so only ambient capabilities survive execve. The last
		// two are for overlayfs, which works with those of whoever mounted it.
		AmbientCaps: []uintptr{
			unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_NET_BIND_SERVICE, unix.CAP_NET_RAW, unix.CAP_SETPCAP, unix.CAP_SYS_PTRACE,
			unix.CAP_DAC_OVERRIDE, unix.CAP_FOWNER,
		},
		Pdeathsig: unix.SIGKILL,
		// A jail that was not given the terminal cannot open it as /dev/tty.
		Setsid:  tty.Stream == terminal.None,
		Setpgid: tty.Stream != terminal.None,
	}
	if ownNetwork {
		a.Cloneflags |= unix.CLONE_NEWNET
	}
	return a
}
