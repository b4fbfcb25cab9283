package supervisor

import (
	"io"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"syscall"

	"github.com/opencontainers/runc/libcontainer/utils"
	"golang.org/x/sys/unix"

	"cordon/internal/fault"
	"cordon/internal/linux"
	"cordon/internal/linux/terminal"
	"cordon/internal/proxy"
	"cordon/internal/spec"
	"cordon/internal/wire"
)

// initProcess is the supervisor's handle on init.
type initProcess struct {
	cmd          *exec.Cmd
	landlockOnly bool
	control      *os.File
	sockets      *proxy.Channel
	input        *gatedReader
	// ownCopy is nil unless init runs from a copy of this binary.
	ownCopy *os.File
	// pipes are the descriptors that the command gets besides its streams, and warnings name those that it does not.
	pipes    []int
	warnings []string
	// events reads control until the command runs, and so gets the descriptors that init hands over.
	events linux.RightsReader

	// started waits for the fork. Init is not reaped before wait, so until then its PID is its own.
	started func() error
	// wait returns what exec.Cmd.Wait does.
	wait func() error

	// writing orders the requests. They are held back until the command runs, while init reads other things.
	writing sync.Mutex
	held    []spec.Request
	running bool

	// mounting has a channel for each PrivatePath that init has yet to answer, in order.
	mounting     []chan struct{}
	askingMounts sync.Mutex
	mountingMu   sync.Mutex
}

// spawnInit begins starting this binary again, as PID 1 of new namespaces.
func spawnInit(c *Config, tty terminal.Terminal, ownNetwork bool) (*initProcess, error) {
	control, theirControl, err := utils.NewSockPair("control")
	if err != nil {
		return nil, fault.New("check the limit on open files", "create the control socket: %w", err)
	}
	sockets, theirSockets, err := proxy.NewChannel()
	if err != nil {
		control.Close()
		theirControl.Close()
		return nil, fault.New("check the limit on open files", "create the proxy's socket: %w", err)
	}
	p := &initProcess{control: control, sockets: sockets, landlockOnly: c.LandlockOnly, input: newGatedReader(c.Stdin)}
	p.events.Socket = control
	sockets.Send = func(s spec.SocketRequest) error { return p.send(spec.Request{Kind: spec.MakeSocket, Socket: s}) }

	// Nothing of the user's or the profile's is in init's arguments or environment, where it
	// could steer the runtime or be read from inside.
	p.cmd = &exec.Cmd{
		Path: ownExecutable, Args: []string{spec.InitName}, Env: []string{"GOMAXPROCS=2", "TZ="},
		Stdin: c.Stdin, Stdout: c.Stdout, Stderr: c.Stderr, ExtraFiles: []*os.File{theirControl, theirSockets},
		// A jail that was not given the terminal cannot open it as /dev/tty.
		SysProcAttr: &syscall.SysProcAttr{Setsid: tty.Stream == terminal.None, Setpgid: tty.Stream != terminal.None},
	}
	if _, isFile := c.Stdin.(*os.File); !isFile && c.Stdin != nil {
		p.cmd.Stdin = p.input
	}
	if c.JobControl {
		p.warnings = p.takePipes(c.Args)
	}
	if c.LandlockOnly {
		p.cmd.Args[0] = spec.LandlockInitName
	} else {
		addNamespaces(p.cmd.SysProcAttr, ownNetwork)
		if p.ownCopy, err = startFromOwnMount(p.cmd); err != nil {
			p.close()
			closeAll(p.cmd.ExtraFiles)
			return nil, err
		}
	}
	p.fork()
	return p, nil
}

func addNamespaces(a *syscall.SysProcAttr, ownNetwork bool) {
	// Go would fork in full, to write the id maps from outside while the child waits. Init
	// writes its own, so it can be started as any other child, without a copy of this
	// process's memory.
	a.Cloneflags = unix.CLONE_VM | unix.CLONE_VFORK | unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID |
		unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWCGROUP
	if ownNetwork {
		a.Cloneflags |= unix.CLONE_NEWNET
	}
	// Init is not root in there, so only ambient capabilities survive execve. The last
	// two are for overlayfs, which works with those of whoever mounted it.
	a.AmbientCaps = []uintptr{
		unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_NET_BIND_SERVICE, unix.CAP_NET_RAW, unix.CAP_SETPCAP, unix.CAP_SYS_PTRACE,
		unix.CAP_DAC_OVERRIDE, unix.CAP_FOWNER,
	}
	// Without it, root cannot be mapped into the namespace that runsc gets.
	a.AmbientCaps = append(a.AmbientCaps, unix.CAP_SETFCAP)
	a.Pdeathsig = unix.SIGKILL
}

func (p *initProcess) fork() {
	forked, reaped := make(chan error, 1), make(chan struct{})
	go func() {
		// The parent-death signal follows the thread that forked, so that thread
		// must be ours, and must last as long as init.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := p.cmd.Start()
		// No command is to run it again.
		_ = p.ownCopy.Chmod(0)
		closeAll(p.cmd.ExtraFiles)
		forked <- err
		<-reaped
	}()
	p.started = sync.OnceValue(func() error { return <-forked })
	p.wait = sync.OnceValue(func() error {
		defer close(reaped)
		p.input.open(false)
		if err := p.started(); err != nil {
			return err
		}
		return p.cmd.Wait()
	})
	// This thread is awake, so let it do the fork, and planning wait for another.
	runtime.Gosched()
}

// send fails only when init is gone, which follow notices.
func (p *initProcess) send(r spec.Request) error {
	p.writing.Lock()
	defer p.writing.Unlock()
	if !p.running {
		p.held = append(p.held, r)
		return nil
	}
	return wire.Write(p.control, &r)
}

// sendFiles is send for a request that has descriptors. It is only for a jail whose command runs.
func (p *initProcess) sendFiles(r spec.Request, files ...int) error {
	p.writing.Lock()
	defer p.writing.Unlock()
	return linux.WriteRights(p.control, wire.Encode(&r), files)
}

// mountPrivate returns a channel that closes when init has put the private version of root on path.
func (p *initProcess) mountPrivate(path, root string) <-chan struct{} {
	done := make(chan struct{})
	// Two locks, so that the answers can be taken while a request waits to be written.
	p.askingMounts.Lock()
	defer p.askingMounts.Unlock()
	p.mountingMu.Lock()
	p.mounting = append(p.mounting, done)
	p.mountingMu.Unlock()
	_ = p.send(spec.Request{Kind: spec.PrivatePath, Path: path, From: spec.JailPath(root)})
	return done
}

func (p *initProcess) mounted() {
	p.mountingMu.Lock()
	defer p.mountingMu.Unlock()
	if len(p.mounting) > 0 {
		close(p.mounting[0])
		p.mounting = p.mounting[1:]
	}
}

// commandRuns lets the command have its input, and sends the requests that were held back.
func (p *initProcess) commandRuns() {
	p.input.open(true)
	p.writing.Lock()
	defer p.writing.Unlock()
	for _, r := range p.held {
		_ = wire.Write(p.control, &r)
	}
	p.held = nil
	p.running = true
}

// hangUp makes init end the jail, whether or not it has started the command.
func (p *initProcess) hangUp() {
	if conn, err := p.control.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) { _ = unix.Shutdown(int(fd), unix.SHUT_WR) })
	}
}

// stop ends the jail. Without namespaces init's death would not, so it is asked to.
func (p *initProcess) stop() {
	if p.landlockOnly {
		p.hangUp()
	} else if p.started() == nil {
		_ = p.cmd.Process.Kill()
	}
}

func (p *initProcess) close() {
	p.control.Close()
	p.sockets.Close()
}

// discard is for an init that has been told nothing.
func (p *initProcess) discard() {
	p.stop()
	_ = p.wait()
	p.close()
}

// gatedReader keeps os/exec from using up the input of a command that never starts.
type gatedReader struct {
	from   io.Reader
	once   sync.Once
	opened chan struct{}
	wanted bool
}

func newGatedReader(from io.Reader) *gatedReader {
	return &gatedReader{from: from, opened: make(chan struct{})}
}

// open says whether the input is to be read. Only the first call counts.
func (g *gatedReader) open(wanted bool) {
	g.once.Do(func() {
		g.wanted = wanted
		close(g.opened)
	})
}

func (g *gatedReader) Read(p []byte) (int, error) {
	<-g.opened
	if !g.wanted {
		return 0, io.EOF
	}
	return g.from.Read(p)
}
