package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"

	"golang.org/x/net/dns/dnsmessage"
	"golang.org/x/sys/unix"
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

func rearrange(action, arg string) error {
	switch action {
	case "bind":
		source, target := split(arg)
		return unix.Mount(source, target, "", unix.MS_BIND|unix.MS_REC, "")
	case "tmpfs":
		return unix.Mount("tmpfs", arg, "tmpfs", 0, "")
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
		return serveDNS(arg)
	}
	return errors.ErrUnsupported
}

// serveDNS answers every A query with 192.0.2.7, which is never dialled.
func serveDNS(address string) error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	lo, _ := unix.NewIfreq("lo")
	lo.SetUint16(unix.IFF_UP)
	if err := unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, lo); err != nil {
		return err
	}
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
			if m.Response, m.Authoritative = true, true; m.Questions[0].Type == dnsmessage.TypeA {
				m.Answers = []dnsmessage.Resource{{
					Header: dnsmessage.ResourceHeader{Name: m.Questions[0].Name, Class: dnsmessage.ClassINET},
					Body:   &dnsmessage.AResource{A: [4]byte{192, 0, 2, 7}},
				}}
			}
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
