// Probe does one small thing for a test and prints the outcome: "ok", or the name
// of the errno. It touches only what the test hands it.
package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"runtime"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/audit/probes"
)

// Some probes change their thread, and then replace the process.
func init() { runtime.LockOSThread() }

func main() {
	probes := map[string]func(args []string) error{
		"args":     func(a []string) error { fmt.Printf("%q\n", a); return nil },
		"read":     func(a []string) error { return open(a[0], unix.O_RDONLY) },
		"write":    func(a []string) error { return open(a[0], unix.O_WRONLY|unix.O_APPEND) },
		"create":   func(a []string) error { return open(a[0], unix.O_WRONLY|unix.O_CREAT) },
		"empty":    func(a []string) error { return open(a[0], unix.O_RDONLY|unix.O_TRUNC) },
		"stat":     func(a []string) error { return unix.Stat(a[0], new(unix.Stat_t)) },
		"chmod":    func(a []string) error { return unix.Chmod(a[0], 0o777) },
		"utime":    func(a []string) error { return unix.Utimes(a[0], make([]unix.Timeval, 2)) },
		"xattr":    func(a []string) error { return unix.Setxattr(a[0], "user.probe", []byte("x"), 0) },
		"truncate": func(a []string) error { return unix.Truncate(a[0], 0) },
		"unlink":   func(a []string) error { return unix.Unlink(a[0]) },
		"rename":   func(a []string) error { return unix.Rename(a[0], a[1]) },
		"link":     func(a []string) error { return unix.Link(a[0], a[1]) },
		"dial":     func(a []string) error { return dial(a[0], a[1]) },
		"loop":     func(a []string) error { return loop(a[0], a[1]) },
		"resolve":  resolve,
		"talk":     talk,
		"send":     send,
		"ask":      ask,
		"get":      get,
		"datagram": datagram,
		"socket":   bySocketCall,
		"flip":     flip,
		"give-up":  giveUp,
		"pose":     pose,
		"own-unix": ownUnix,
		"send-udp": sendDatagram,
		"bridge":   bridge,
		"serve":    serve,
		"flood":    flood,
		"names":    withNames,
		"list":     list,
		"edit":     edit,
		"deep":     deep,
		"spawn":    spawn,
		"consume":  consume,
		"spin":     spin,
		"queue":    queue,
		"syscall":  rawSyscall,
		"i386":     func([]string) error { return probes.I386Getpid() },
		"nest":     nest,
		"orphan":   orphan,
		"host":     fakeHost,
		"signals":  countSignals,
		"suspend":  suspend,
		"type":     typeInto,
		"async":    signalDrivenInput,
		"pty":      pty,
		"open":     openWith,
	}
	if len(os.Args) < 2 || probes[os.Args[1]] == nil {
		log.Fatalf("unknown probe: %q", os.Args[1:])
	}
	err := probes[os.Args[1]](os.Args[2:])
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		fmt.Println(unix.ErrnoName(errno))
	} else if err != nil {
		fmt.Println(err)
	} else {
		fmt.Println("ok")
	}
}

func open(path string, flags int) error {
	_, err := unix.Open(path, flags, 0o644)
	return err
}

func dial(network, address string) error {
	_, err := net.Dial(network, address)
	return err
}

// loop talks to a listener of its own.
func loop(network, address string) error {
	listener, err := net.Listen(network, address)
	if err != nil {
		return err
	}
	client, err := net.Dial(network, listener.Addr().String())
	if err != nil {
		return err
	}
	server, err := listener.Accept()
	if err != nil {
		return err
	}
	if _, err := client.Write([]byte{1}); err != nil {
		return err
	}
	_, err = io.ReadFull(server, make([]byte, 1))
	return err
}

// rawSyscall takes a number and its arguments.
func rawSyscall(args []string) error {
	var n [7]uintptr
	for i, arg := range args {
		value, err := strconv.ParseUint(arg, 0, 64)
		if err != nil {
			return err
		}
		n[i] = uintptr(value)
	}
	if _, _, errno := unix.Syscall6(n[0], n[1], n[2], n[3], n[4], n[5], n[6]); errno != 0 {
		return errno
	}
	return nil
}

// orphan asks to be killed when its parent thread ends, and then reads a line.
func orphan([]string) error {
	if err := unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0); err != nil {
		return err
	}
	fmt.Println("ready")
	_, err := fmt.Scanln(new(string))
	return err
}

func cutArgs(args []string) (before, after []string) {
	for i, arg := range args {
		if arg == "--" {
			return args[:i], args[i+1:]
		}
	}
	return args, nil
}

func split(s string) (string, string) {
	a, b, _ := strings.Cut(s, "=")
	return a, b
}
