package netns

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"cordon/internal/spec"
	"cordon/test/fixture"
)

// inOwnNetwork reports whether this is the run of the test that has a network namespace of its own.
// Otherwise it starts that run.
func inOwnNetwork(t *testing.T) bool {
	if os.Getenv("OWN_NETWORK") != "" {
		return true
	}
	cmd := exec.Command("/proc/self/exe", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), "OWN_NETWORK=1")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
	return false
}

func TestRoutesBringOnlyTCPToTheLoopback(t *testing.T) {
	if !inOwnNetwork(t) {
		return
	}
	const listening, silent = "198.18.0.2:80", "198.18.0.3:80"
	expect := func(network, address string, want error) {
		t.Helper()
		if _, err := net.Dial(network, address); !errors.Is(err, want) {
			t.Errorf("%s to %s: got %v, want %v", network, address, err, want)
		}
	}
	fixture.Must(t, raiseLoopback())
	expect("tcp", listening, unix.ENETUNREACH)

	fixture.Must(t, addRoutes(netip.MustParseAddr("198.18.0.1")))
	_, err := makeSocket(spec.SocketRequest{Kind: spec.Listener, Addr: netip.MustParseAddrPort(listening)})
	fixture.Must(t, err)
	expect("tcp", listening, nil)
	expect("tcp", silent, unix.ECONNREFUSED)
	expect("udp", listening, unix.ENETUNREACH)
	expect("udp", "127.0.0.1:53", nil)
}
