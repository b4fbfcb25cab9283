package broker

import (
	"errors"
	"testing"

	"golang.org/x/sys/unix"

	"cordon/test/fixture"
)

func TestALateBindCannotMoveASocketThatIsBeingConnected(t *testing.T) {
	moves := func(binds *longBinds) (moved bool) {
		fd, err := loopbackSocket(unix.AF_INET6, 0)
		if errors.Is(err, unix.EAFNOSUPPORT) {
			t.Skip("this kernel has no IPv6")
		}
		fixture.Must(t, err)
		defer unix.Close(fd)
		s := socket{fd: fd, family: unix.AF_INET6}
		_ = binds.connectTied(s, func() error {
			_ = unix.Bind(fd, &unix.SockaddrInet6{Addr: [16]byte{0xfe, 0x80, 15: 1}, ZoneId: 1 << 20})
			moved = s.hasMoved()
			return nil
		})
		return moved
	}
	var binds longBinds
	thread := uint32(unix.Getpid())
	binds.note(thread)
	if moves(&binds) {
		t.Error("a bind that was under way moved the socket")
	}
	binds.ended(thread)
	if !moves(&binds) {
		t.Error("the control: with no bind under way, the socket should be left unbound")
	}
}
