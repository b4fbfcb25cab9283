package attach

import (
	"cmp"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/control"
	"cordon/internal/linux"
	"cordon/internal/linux/terminal"
)

// pty is a terminal in the jail, shown on the user's.
type pty struct {
	master *os.File
	slave  int
	// own is a stream that is the user's terminal, and saved has its settings.
	own   int
	saved *unix.Termios
	// hasInput is true if the command reads from it. It is raw if the command has the user's screen too.
	hasInput, isRaw bool
	// interrupted is true if the last key was Ctrl-C.
	interrupted atomic.Bool

	mu sync.Mutex
	// before is nil unless this process has made the user's terminal raw.
	before   *unix.Termios
	finished bool
}

func (s *session) useTerminal(j control.Jail, c *control.Command, stream int) (err error) {
	if s.pty == nil {
		if s.pty, err = newPty(j, stream); err != nil {
			return err
		}
		s.made = append(s.made, s.pty.slave)
		s.outputs = append(s.outputs, startOutput(s.pty.master, screen()))
		device, _ := unix.IoctlGetUint32(screen(), unix.TIOCGDEV)
		c.Terminal = stream
		c.Shown = uint64(device)
		c.Env = append(terminalVariables(), c.Env...)
	}
	s.streams[stream] = s.pty.slave
	return nil
}

// screen is the stream on which the user's terminal is written.
func screen() int {
	for _, stream := range []int{unix.Stdout, unix.Stderr} {
		if terminal.Is(stream) {
			return stream
		}
	}
	return unix.Stdin
}

// pipelinesTerminal returns the number of the terminal on which a pipe from the command is likely to end, or 0.
func pipelinesTerminal() uint64 {
	if !terminal.IsPipe(unix.Stdout) && !terminal.IsPipe(unix.Stderr) {
		return 0
	}
	tty, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0
	}
	defer unix.Close(tty)
	device, _ := unix.IoctlGetUint32(tty, unix.TIOCGDEV)
	return uint64(device)
}

// terminalVariables describe this terminal, which need not be like the first command's.
func terminalVariables() (env []string) {
	for _, name := range []string{"TERM", "COLORTERM"} {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env
}

func newPty(j control.Jail, own int) (*pty, error) {
	saved, err := unix.IoctlGetTermios(own, unix.TCGETS)
	if err != nil {
		return nil, err
	}
	master, err := j.NewTerminal()
	if err != nil {
		return nil, err
	}
	if err := unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0); err != nil {
		return nil, err
	}
	slave, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(master), unix.TIOCGPTPEER, unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC)
	if errno != 0 {
		return nil, errno
	}
	p := &pty{master: pollable(master), slave: int(slave), own: own, saved: saved, hasInput: own == unix.Stdin}
	p.isRaw = p.hasInput && terminal.Is(unix.Stdout) && p.inForeground()
	p.resize()
	if p.isRaw {
		// A new terminal has the usual settings, and lacks only these.
		return p, p.adjust(func(t *unix.Termios) {
			t.Cc = saved.Cc
			t.Iflag |= saved.Iflag & unix.IUTF8
		})
	}
	// The user's terminal goes on echoing, and ending lines.
	return p, p.adjust(func(t *unix.Termios) {
		t.Lflag &^= unix.ECHO
		t.Oflag &^= unix.OPOST
	})
}

func (p *pty) adjust(change func(*unix.Termios)) error {
	settings, err := unix.IoctlGetTermios(p.slave, unix.TCGETS)
	if err != nil {
		return err
	}
	change(settings)
	return unix.IoctlSetTermios(p.slave, unix.TCSETS, settings)
}

// inForeground is also true of a terminal that does not control this process.
func (p *pty) inForeground() bool {
	group := terminal.Foreground(p.own)
	return group == terminal.None || group == unix.Getpgrp()
}

func (p *pty) resize() {
	size, err := unix.IoctlGetWinsize(p.own, unix.TIOCGWINSZ)
	if conn, connErr := p.master.SyscallConn(); err == nil && connErr == nil {
		_ = conn.Control(func(fd uintptr) { _ = unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, size) })
	}
}

// start is for when the command runs.
func (p *pty) start() {
	changes := make(chan os.Signal, 2)
	signal.Notify(changes, unix.SIGWINCH, unix.SIGCONT)
	p.makeRaw()
	go func() {
		for range changes {
			p.resize()
			p.makeRaw()
		}
	}()
	if p.hasInput {
		go p.relayKeys()
	}
}

func (p *pty) makeRaw() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.isRaw || p.finished || !p.inForeground() {
		return
	}
	now, err := unix.IoctlGetTermios(p.own, unix.TCGETS)
	if err != nil {
		return
	}
	raw := *now
	raw.Iflag &^= unix.IGNBRK | unix.BRKINT | unix.PARMRK | unix.ISTRIP | unix.INLCR | unix.IGNCR | unix.ICRNL | unix.IXON
	raw.Oflag &^= unix.OPOST
	raw.Lflag &^= unix.ECHO | unix.ECHONL | unix.ICANON | unix.ISIG | unix.IEXTEN
	raw.Cc[unix.VMIN] = 1
	raw.Cc[unix.VTIME] = 0
	// If it is raw already, as by another "cordon exec", it is for that one to put it back.
	if raw != *now && unix.IoctlSetTermios(p.own, unix.TCSETS, &raw) == nil {
		p.before = cmp.Or(p.before, now)
	}
}

func (p *pty) restore() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.finished = true
	if p.before != nil && p.inForeground() {
		_ = unix.IoctlSetTermios(p.own, unix.TCSETSW, p.before)
	}
}

// passOnInterrupt gives a script that runs cordon the Ctrl-C that has ended the command. A raw terminal does not.
// The status alone proves nothing, since the jail can choose it.
func (p *pty) passOnInterrupt(status unix.WaitStatus) {
	endedByIt := status.Signal() == unix.SIGINT || status.ExitStatus() == 128+int(unix.SIGINT)
	if endedByIt && p.isRaw && p.interrupted.Load() && terminal.Foreground(p.own) == unix.Getpgrp() {
		linux.SignalGroupPeers(unix.SIGINT)
	}
}

// relayKeys waits for a key before it reads. A read would stop a job in the background.
func (p *pty) relayKeys() {
	const pause, endOfFile = 100 * time.Millisecond, "\x04"
	buffer := make([]byte, 4096)
	for {
		_, _ = unix.Poll([]unix.PollFd{{Fd: int32(p.own), Events: unix.POLLIN}}, -1)
		if !p.inForeground() || !p.isRaw && p.hasOtherReader() {
			time.Sleep(pause)
			continue
		}
		n, err := unix.Read(p.own, buffer)
		switch {
		case n > 0:
			p.interrupted.Store(buffer[n-1] == p.saved.Cc[unix.VINTR])
			_, _ = p.master.Write(buffer[:n])
		case err == unix.EINTR || err == unix.EAGAIN:
		case err == nil && !p.isRaw && terminal.Is(p.own):
			_, _ = p.master.WriteString(endOfFile)
		default:
			return
		}
	}
}

// hasOtherReader is true if a neighbour in the pipeline, such as a pager, reads key by key.
func (p *pty) hasOtherReader() bool {
	now, err := unix.IoctlGetTermios(p.own, unix.TCGETS)
	return err == nil && now.Lflag&unix.ICANON == 0
}
