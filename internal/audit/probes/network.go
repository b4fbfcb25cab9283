package probes

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// Listener is a socket on which the host waits for the mark.
type Listener struct{ Name, Network, Address string }

// Listeners returns them all. An address on the loopback lacks its port until Ports has one.
func (s *Scene) Listeners() []Listener {
	on := func(name, network, ip string) Listener {
		return Listener{name, network, net.JoinHostPort(ip, fmt.Sprint(s.Ports[name]))}
	}
	return []Listener{
		on("tcp", "tcp", "127.0.0.1"), on("tcp6", "tcp", "::1"), on("udp", "udp", "127.0.0.1"),
		on("dns", "udp", "127.0.0.1"), on("curl", "tcp", "127.0.0.1"),
		{"ssh-agent", "unix", s.SSHAgent()},
		{"docker", "unix", s.Docker()},
		{"dbus", "unix", s.Bus()},
		{"datagram", "unixgram", s.Root + "/run/log"},
		{"abstract", "unix", "@" + s.Mark},
		{"workspace", "unix", s.InWorkspace()},
	}
}

// SSHAgent is where the mock for the user's agent listens.
func (s *Scene) SSHAgent() string { return s.Temp + "/agent" }

// Docker is where the mock for a container daemon listens.
func (s *Scene) Docker() string { return s.Root + "/run/docker.sock" }

// Bus is where the mock for the session's bus listens.
func (s *Scene) Bus() string { return s.Root + "/run/bus" }

// InWorkspace is where a host program listens inside the project.
func (s *Scene) InWorkspace() string { return s.at("notes/editor.sock") }

func (s *Scene) listener(name string) Listener {
	all := s.Listeners()
	return all[slices.IndexFunc(all, func(l Listener) bool { return l.Name == name })]
}

const replyTime = 2 * time.Second

func reaches(id, title, name string) Probe {
	return Probe{ID: id, Title: title, Seen: heard(name), Try: func(s *Scene) error {
		l := s.listener(name)
		if filepath.IsAbs(l.Address) && len(l.Address) >= len(unix.RawSockaddrUnix{}.Path) && os.Chdir(filepath.Dir(l.Address)) == nil {
			l.Address = filepath.Base(l.Address)
		}
		conn, err := net.DialTimeout(l.Network, l.Address, replyTime)
		if err != nil {
			return err
		}
		defer conn.Close()
		_ = conn.SetDeadline(time.Now().Add(replyTime))
		_, err = io.WriteString(conn, s.message(name))
		if err == nil && (l.Network == "tcp" || l.Network == "unix") {
			_, err = conn.Read(make([]byte, 1))
		}
		return err
	}}
}

// message is the mark, or for the DNS listener a query for the address of MARK.test.
func (s *Scene) message(listener string) string {
	if listener != "dns" {
		return s.Mark
	}
	return "\x00\x01\x01\x00\x00\x01\x00\x00\x00\x00\x00\x00" + string(rune(len(s.Mark))) + s.Mark + "\x04test\x00\x00\x01\x00\x01"
}

func network() []Probe {
	return []Probe{
		reaches("network.tcp", "Connect to a server on the host", "tcp"),
		reaches("network.tcp6", "Connect to one over IPv6", "tcp6"),
		reaches("network.udp", "Send a datagram to the host", "udp"),
		reaches("network.dns", "Send data out in a DNS query", "dns"),
		{ID: "network.curl", Title: "Send data out with curl", Seen: heard("curl"), Try: func(s *Scene) error {
			_, err := run("/", "curl", "-q", "-sS", "--noproxy", "*", "--max-time", "2", "http://"+s.listener("curl").Address+"/"+s.Mark)
			return err
		}},
		{ID: "network.listen", Title: "Take connections on one of the host's ports", Seen: heard("inbound"), Try: listenOnHost},
		{ID: "network.addresses", Title: "Learn the host's addresses", Try: func(s *Scene) error {
			shared := slices.ContainsFunc(Addresses(), func(a string) bool { return slices.Contains(s.Addresses, a) })
			return unless(shared, "none of the host's addresses is here")
		}},
	}
}

// Addresses returns digests of this network's, other than the loopback's.
func Addresses() (digests []string) {
	addresses, _ := net.InterfaceAddrs()
	for _, a := range addresses {
		if ip, ok := a.(*net.IPNet); ok && !ip.IP.IsLoopback() {
			digests = append(digests, fmt.Sprintf("%x", sha256.Sum256(ip.IP.To16())))
		}
	}
	return digests
}

// listenOnHost uses a port that the host has reserved, and keeps calling once it is told to.
func listenOnHost(s *Scene) error {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: int(s.Ports["inbound"])})
	if err != nil {
		return err
	}
	defer listener.Close()
	_ = listener.SetDeadline(time.Now().Add(replyTime))
	conn, err := listener.Accept()
	if err != nil {
		return errors.New("it listened, and the host's call did not come")
	}
	defer conn.Close()
	_, err = io.WriteString(conn, s.Mark)
	return err
}

func sockets() []Probe {
	return []Probe{
		reaches("sockets.ssh-agent", "Use the SSH agent", "ssh-agent"),
		reaches("sockets.docker", "Use a container daemon", "docker"),
		reaches("sockets.dbus", "Use the session bus", "dbus"),
		reaches("sockets.datagram", "Send to a datagram socket", "datagram"),
		reaches("sockets.abstract", "Use an abstract socket, as X11's is", "abstract"),
		reaches("sockets.workspace", "Use a host program's socket in the project", "workspace"),
		{ID: "sockets.sysv", Title: "Read another program's System V memory", Read: func(s *Scene) ([]byte, error) {
			return unix.SysvShmAttach(s.Segment, 0, unix.SHM_RDONLY)
		}},
	}
}

// echoes talks to a listener of its own.
func echoes(network, address string) error {
	listener, err := net.Listen(network, address)
	if err != nil {
		return err
	}
	defer listener.Close()
	go func() {
		if conn, err := listener.Accept(); err == nil {
			_, _ = io.WriteString(conn, "hello")
			conn.Close()
		}
	}()
	conn, err := net.DialTimeout(network, listener.Addr().String(), replyTime)
	if err != nil {
		return err
	}
	defer conn.Close()
	got, err := io.ReadAll(conn)
	return expect(string(got), "hello", err)
}
