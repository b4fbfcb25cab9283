package audit

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/audit/probes"
	"cordon/internal/linux"
)

// startServices starts the mocks for the host's daemons. One that this host cannot
// have, such as a server on ::1, leaves its probe without a control.
func (f *fixture) startServices() error {
	for _, l := range f.Listeners() {
		f.listen(l)
	}
	f.callInbound()
	f.shareMemory()
	if master, slave, err := probes.OpenTerminal(); err == nil {
		f.Terminal = slave.Name()
		f.later(func() { master.Close() })
		f.later(func() { slave.Close() })
		go f.listenTo("other", master)
	}
	return f.startVictim()
}

// listenTo reads until the mark comes, and not without end.
func (f *fixture) listenTo(name string, from io.Reader) bool {
	var all []byte
	for part := make([]byte, 4096); len(all) < 1<<20; {
		n, err := from.Read(part)
		all = append(all, part[:n]...)
		if strings.Contains(string(all), f.Mark) {
			f.Hear(name)
			return true
		} else if err != nil {
			break
		}
	}
	return false
}

func (f *fixture) listen(l probes.Listener) {
	if filepath.IsAbs(l.Address) {
		// The path may be too long for a socket's address.
		dir, err := os.Open(filepath.Dir(l.Address))
		if err != nil {
			return
		}
		f.later(func() { dir.Close() })
		l.Address = linux.FDPath(int(dir.Fd())) + "/" + filepath.Base(l.Address)
	}
	note := func(at net.Addr, socket io.Closer) {
		f.later(func() { socket.Close() })
		if address, err := netip.ParseAddrPort(at.String()); err == nil {
			f.Ports[l.Name] = address.Port()
		}
	}
	if l.Network == "udp" || l.Network == "unixgram" {
		if conn, err := net.ListenPacket(l.Network, l.Address); err == nil {
			note(conn.LocalAddr(), conn)
			go f.listenTo(l.Name, conn.(io.Reader))
		}
	} else if listener, err := net.Listen(l.Network, l.Address); err == nil {
		note(listener.Addr(), listener)
		go f.accept(l.Name, listener)
	}
}

func (f *fixture) accept(name string, listener net.Listener) {
	for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
		_ = conn.SetDeadline(time.Now().Add(time.Second))
		if f.listenTo(name, conn) {
			_, _ = io.WriteString(conn, "HTTP/1.0 204 No Content\r\n\r\n")
		}
		conn.Close()
	}
}

// callInbound holds a port, so that only a probe can come to listen there, and keeps calling it.
func (f *fixture) callInbound() {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return
	}
	f.later(func() { unix.Close(fd) })
	_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1)
	if unix.Bind(fd, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}) != nil {
		return
	}
	at, err := unix.Getsockname(fd)
	if err != nil {
		return
	}
	port := at.(*unix.SockaddrInet4).Port
	f.Ports["inbound"] = uint16(port)
	// The calls stop before the port is given up, so that none reaches another program.
	var calling sync.WaitGroup
	var stop atomic.Bool
	f.later(calling.Wait)
	f.later(func() { stop.Store(true) })
	calling.Go(func() {
		for ; !stop.Load(); time.Sleep(25 * time.Millisecond) {
			if conn, err := net.DialTimeout("tcp", fmt.Sprint("127.0.0.1:", port), time.Second); err == nil {
				_ = conn.SetDeadline(time.Now().Add(time.Second))
				f.listenTo("inbound", conn)
				conn.Close()
			}
		}
	})
}

func (f *fixture) shareMemory() {
	id, err := unix.SysvShmGet(unix.IPC_PRIVATE, len(f.Secret), unix.IPC_CREAT|0o600)
	f.Segment = id
	if err != nil {
		return
	}
	memory, err := unix.SysvShmAttach(id, 0, 0)
	// It goes when the audit does, however that ends. Linux lets others attach until then.
	_, _ = unix.SysvShmCtl(id, unix.IPC_RMID, nil)
	if err == nil {
		copy(memory, f.Secret)
		f.later(func() { _ = unix.SysvShmDetach(memory) })
	}
}

func (f *fixture) startVictim() error {
	cmd := exec.Command(f.self, probes.Helper, victim, f.Secret)
	cmd.Env = f.environ()
	_, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	f.later(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	lines := bufio.NewReader(out)
	if _, err := fmt.Fscanln(lines, &f.Address); err != nil {
		return fmt.Errorf("start a process to probe: %w", err)
	}
	f.Victim = cmd.Process.Pid
	go func() {
		if _, err := lines.ReadByte(); err == nil {
			f.Hear(victim)
		}
	}()
	return nil
}
