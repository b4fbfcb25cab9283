package main

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"strings"

	"golang.org/x/net/dns/dnsmessage"
	"golang.org/x/sys/unix"

	"cordon/internal/initproc/netns"
	"cordon/internal/spec"
)

// fakeHost runs a command on a host that it has rearranged. The test starts it in
// user, mount and network namespaces of its own.
func fakeHost(args []string) error {
	steps, command := cutArgs(args)
	for _, step := range steps {
		if err := rearrange(split(step)); err != nil {
			fmt.Fprintln(os.Stderr, "fake host:", step, err)
			os.Exit(99)
		}
	}
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	_ = cmd.Run()
	os.Exit(cmd.ProcessState.ExitCode())
	return nil
}

// withNames becomes a command on a host that has a directory's files in /etc. The test
// starts it in user and mount namespaces of its own.
func withNames(args []string) error {
	dir, command := cutArgs(args)
	files, _ := os.ReadDir(dir[0])
	for _, file := range files {
		if err := rearrange("bind", dir[0]+"/"+file.Name()+"=/etc/"+file.Name()); err != nil {
			return err
		}
	}
	path, err := exec.LookPath(command[0])
	if err == nil {
		err = unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0)
	}
	if err != nil {
		return err
	}
	return unix.Exec(path, command, os.Environ())
}

func rearrange(action, arg string) error {
	switch action {
	case "bind":
		source, target := split(arg)
		return unix.Mount(source, target, "", unix.MS_BIND|unix.MS_REC, "")
	case "tmpfs":
		path, options, _ := strings.Cut(arg, ",")
		return unix.Mount("tmpfs", path, "tmpfs", 0, options)
	case "noexec":
		return unix.Mount("", arg, "", unix.MS_REMOUNT|unix.MS_BIND|unix.MS_NOEXEC, "")
	case "shared":
		return unix.Mount("", arg, "", unix.MS_SHARED|unix.MS_REC, "")
	case "file":
		path, content := split(arg)
		return os.WriteFile(path, []byte(content), 0o644)
	case "stall":
		// A FUSE mount whose server never answers.
		fd, err := unix.Open("/dev/fuse", unix.O_RDWR|unix.O_CLOEXEC, 0)
		if err != nil {
			return err
		}
		return unix.Mount("stalled", arg, "fuse", 0, fmt.Sprintf("fd=%d,rootmode=40000,user_id=0,group_id=0", fd))
	case "dns":
		return serveDNS(split(arg))
	case "hostname":
		return unix.Sethostname([]byte(arg))
	case "internet":
		return playInternet(strings.Split(arg, ","))
	}
	return errors.ErrUnsupported
}

// playInternet makes every address this namespace's own, and serves the given ports on all.
func playInternet(ports []string) error {
	if err := raiseLoopback(); err != nil {
		return err
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	for _, own := range []string{"203.0.113.1:0", "[2001:db8:ffff::1]:0"} {
		if err == nil {
			err = netns.Serve(pair[0], spec.SocketRequest{Kind: spec.Routes, Addr: netip.MustParseAddrPort(own), Optional: own[0] == '['})
		}
	}
	for _, port := range ports {
		if err == nil {
			err = greetOn(":" + port)
		}
	}
	return err
}

func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	lo, _ := unix.NewIfreq("lo")
	lo.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, lo)
}

// addressOf reads an address in a name's first label, with - for . or :. Every other
// name is 192.0.2.7.
func addressOf(name string) netip.Addr {
	label, _, _ := strings.Cut(name, ".")
	for _, separator := range []string{".", ":"} {
		if addr, err := netip.ParseAddr(strings.ReplaceAll(label, "-", separator)); err == nil {
			return addr
		}
	}
	return netip.MustParseAddr("192.0.2.7")
}

// serveDNS adds each name that it is asked for to the file log, if that is given.
func serveDNS(address, log string) error {
	if err := raiseLoopback(); err != nil {
		return err
	}
	asked, _ := os.OpenFile(log, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	conn, err := net.ListenPacket("udp", address)
	if err != nil {
		return err
	}
	go func() {
		for buffer := make([]byte, 1500); ; {
			var m dnsmessage.Message
			n, from, err := conn.ReadFrom(buffer)
			if err != nil || m.Unpack(buffer[:n]) != nil {
				return
			}
			q := m.Questions[0]
			fmt.Fprintln(asked, q.Name)
			record := dnsmessage.ResourceHeader{Name: q.Name, Class: dnsmessage.ClassINET}
			switch addr := addressOf(q.Name.String()); {
			case q.Type == dnsmessage.TypeA && addr.Is4():
				m.Answers = []dnsmessage.Resource{{Header: record, Body: &dnsmessage.AResource{A: addr.As4()}}}
			case q.Type == dnsmessage.TypeAAAA && addr.Is6():
				m.Answers = []dnsmessage.Resource{{Header: record, Body: &dnsmessage.AAAAResource{AAAA: addr.As16()}}}
			}
			m.Response, m.Authoritative = true, true
			reply, _ := m.Pack()
			_, _ = conn.WriteTo(reply, from)
		}
	}()
	return nil
}

func resolve(args []string) error {
	addresses, err := net.LookupHost(args[0])
	fmt.Println(addresses)
	return err
}
