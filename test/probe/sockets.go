package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
)

// bySocketCall reaches an IPv4 address, or prepares a socket, in one of the less usual ways.
func bySocketCall(args []string) error {
	to := linux.Sockaddr(netip.MustParseAddrPort(args[1]))
	data := []byte("data\n")
	tcp, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	switch args[0] {
	case "fast-open":
		return unix.Sendto(tcp, data, unix.MSG_FASTOPEN, to)
	case "fast-open-message":
		return unix.Sendmsg(tcp, data, nil, to, unix.MSG_FASTOPEN)
	case "fast-open-option":
		return errors.Join(unix.SetsockoptInt(tcp, unix.SOL_TCP, unix.TCP_FASTOPEN_CONNECT, 1), unix.Connect(tcp, to))
	case "mptcp":
		fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, unix.IPPROTO_MPTCP)
		if err != nil {
			return err
		}
		return unix.Connect(fd, to)
	case "udp-message":
		fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
		if err != nil {
			return err
		}
		return unix.Sendmsg(fd, data, nil, to, 0)
	case "source-route":
		return unix.SetsockoptString(tcp, unix.SOL_IP, unix.IP_OPTIONS, "\x83\x07\x04\x7f\x00\x00\x01\x00")
	case "share-port":
		return errors.Join(unix.SetsockoptInt(tcp, unix.SOL_SOCKET, unix.SO_REUSEPORT, 1), unix.Bind(tcp, to), unix.Listen(tcp, 1))
	case "untie":
		return unix.BindToDevice(tcp, "")
	case "free-bind":
		return unix.SetsockoptInt(tcp, unix.SOL_IP, unix.IP_FREEBIND, 1)
	case "move-server":
		return afterMoving(func(fd int) error { return unix.Listen(fd, 1) })
	case "move-client":
		return afterMoving(func(fd int) error {
			return unix.Connect(fd, &unix.SockaddrInet6{Port: 1, Addr: netip.IPv6Loopback().As16()})
		})
	case "amid-signals":
		return amidSignals()
	case "netlink":
		fd, _ := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW, unix.NETLINK_ROUTE)
		return unix.Connect(fd, &unix.SockaddrNetlink{})
	case "reconnect":
		return reconnect(tcp, to)
	case "habits":
		return keepHabits(tcp)
	}
	return errors.ErrUnsupported
}

func listenAnywhere() (fd int, at unix.Sockaddr, err error) {
	if fd, err = unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0); err != nil {
		return 0, nil, err
	}
	if err := unix.Listen(fd, unix.SOMAXCONN); err != nil {
		return 0, nil, err
	}
	at, err = unix.Getsockname(fd)
	return fd, at, err
}

// afterMoving ties a socket to another device, by a bind that fails.
func afterMoving(act func(fd int) error) error {
	fd, err := unix.Socket(unix.AF_INET6, unix.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	const noSuchDevice = 1 << 20
	_ = unix.Bind(fd, &unix.SockaddrInet6{Addr: netip.MustParseAddr("fe80::1").As16(), ZoneId: noSuchDevice})
	return act(fd)
}

// amidSignals makes sockets once the test has begun to signal init. It fails if one is not a new socket.
func amidSignals() error {
	if err := awaitTest(); err != nil {
		return err
	}
	for range 1000 {
		fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)
		if err != nil {
			return err
		}
		if fd == 0 {
			return unix.EBADF
		}
		unix.Close(fd)
	}
	return nil
}

// reconnect frees a connected socket, and aims it elsewhere.
func reconnect(fd int, to unix.Sockaddr) error {
	_, own, err := listenAnywhere()
	if err != nil {
		return err
	}
	if err := unix.Connect(fd, own); err != nil {
		return fmt.Errorf("its own server: %s", err.Error())
	}
	var nowhere unix.RawSockaddrInet4
	_, _, _ = unix.Syscall(unix.SYS_CONNECT, uintptr(fd), uintptr(unsafe.Pointer(&nowhere)), unix.SizeofSockaddrInet4)
	return unix.Connect(fd, to)
}

// keepHabits does what programs do around a connection, and fails if a socket behaves otherwise than the kernel's.
func keepHabits(fd int) error {
	// Find a free port by closing a socket that has one.
	finder, _ := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
	_ = unix.Bind(finder, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}})
	at, _ := unix.Getsockname(finder)
	// Set options, register and copy first, and try before the server is up.
	_ = unix.SetsockoptInt(fd, unix.SOL_TCP, unix.TCP_NODELAY, 1)
	set, _ := unix.EpollCreate1(0)
	_ = unix.EpollCtl(set, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN})
	duplicate, _ := unix.Dup(fd)
	early := unix.Connect(fd, at)
	unix.Close(finder)

	server, _ := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
	if err := errors.Join(unix.Bind(server, at), unix.Listen(server, 1), unix.Listen(server, 2), unix.Connect(duplicate, at)); err != nil {
		return errors.New(err.Error())
	}
	again := unix.Connect(fd, at)
	peer, _, _ := unix.Accept(server)
	_, _ = unix.Write(peer, []byte{1})
	events, _ := linux.Retry(func() (int, error) { return unix.EpollWait(set, make([]unix.EpollEvent, 1), 60_000) })
	noDelay, _ := unix.GetsockoptInt(fd, unix.SOL_TCP, unix.TCP_NODELAY)
	fmt.Println(early, "/", again, "/", events, noDelay)
	return nil
}

// flip takes a port of the loopback. It connects to a server of its own many times, while another thread
// keeps putting that port in the address. It prints whether it has seen both outcomes.
func flip(args []string) error {
	server, own, err := listenAnywhere()
	if err != nil {
		return err
	}
	word := func(port uint16) uint32 {
		return binary.NativeEndian.Uint32(binary.BigEndian.AppendUint16(binary.NativeEndian.AppendUint16(nil, unix.AF_INET), port))
	}
	good, bad := word(linux.AddrPort(own).Port()), word(netip.MustParseAddrPort(args[0]).Port())
	address := new(struct {
		familyAndPort atomic.Uint32
		ip            [12]byte
	})
	address.ip = [12]byte{127, 0, 0, 1}
	go func() {
		// Each address in turn stays while this yields, so that a single CPU sees both.
		for round := 0; ; round++ {
			for i := range 10_000 + round%2 {
				address.familyAndPort.Store([2]uint32{good, bad}[i%2])
			}
			_, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0)
		}
	}()
	go func() {
		for {
			fd, _, _ := unix.Accept(server)
			unix.Close(fd)
		}
	}()
	const enough = 100
	var connected, refused int
	for tries := 0; tries < 100*enough && min(connected, refused) < enough; tries++ {
		fd, _ := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
		_, _, errno := unix.Syscall(unix.SYS_CONNECT, uintptr(fd), uintptr(unsafe.Pointer(address)), unix.SizeofSockaddrInet4)
		if errno == 0 {
			connected++
		} else {
			refused++
		}
		unix.Close(fd)
	}
	fmt.Println(connected > 0, refused > 0)
	return nil
}

// giveUp listens at an address, and ends that by "close" or "shutdown". When the test says so, it connects there.
func giveUp(args []string) error {
	at := linux.Sockaddr(netip.MustParseAddrPort(args[1]))
	fd, _ := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
	err := errors.Join(unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1), unix.Bind(fd, at), unix.Listen(fd, 1))
	if err != nil {
		return err
	}
	if args[0] == "shutdown" {
		_ = unix.Shutdown(fd, unix.SHUT_RDWR)
	} else {
		unix.Close(fd)
	}
	if err := awaitTest(); err != nil {
		return err
	}
	return dial("tcp", args[1])
}

// pose binds a Unix socket, puts another's file in its place, listens, and connects there.
func pose(args []string) error {
	fd, _ := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err := errors.Join(unix.Bind(fd, &unix.SockaddrUnix{Name: "own"}), unix.Rename(args[0], "own"), unix.Listen(fd, 1)); err != nil {
		return errors.New(err.Error())
	}
	return dial("unix", "own")
}

// ownUnix listens at a path until the test says so.
func ownUnix(args []string) error {
	fd, _ := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err := errors.Join(unix.Bind(fd, &unix.SockaddrUnix{Name: args[0]}), unix.Listen(fd, 4)); err != nil {
		return err
	}
	return awaitTest()
}

func sendDatagram(args []string) error {
	fd, _ := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	return unix.Sendto(fd, []byte(args[1]), 0, linux.Sockaddr(netip.MustParseAddrPort(args[0])))
}
