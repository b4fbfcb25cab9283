package broker

import (
	"testing"

	"golang.org/x/sys/unix"

	"cordon/test/fixture"
)

func TestOneCallAtATimeUsesASocket(t *testing.T) {
	var held heldSockets
	fd, err := held.add(unix.AF_UNIX, unix.SOCK_STREAM, func() (int, error) { return unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0) })
	fixture.Must(t, err)
	defer unix.Close(fd)
	id := inodeOf(fd)
	first, found, err := held.use(id)
	fixture.Must(t, err)
	if !found || first.turn.TryLock() {
		t.Fatal("the first call does not have the socket to itself")
	}
	second := make(chan bool)
	go func() {
		_, found, _ := held.use(id)
		second <- found
	}()
	held.release(id)
	first.done()
	if <-second {
		t.Error("a second call got the socket that the first had released")
	}
}
