package terminal

import (
	"os"
	"slices"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"cordon/test/fixture"
)

type sent struct {
	signal unix.Signal
	group  bool
}

type fakeJail []sent

func (j *fakeJail) Signal(sig unix.Signal, group bool) { *j = append(*j, sent{sig, group}) }
func (j *fakeJail) TakeTerminal()                      { panic("there is no terminal") }

func TestSignalsGoWhereATerminalWouldSendThem(t *testing.T) {
	jail := new(fakeJail)
	job := NewJob(Inspect([3]*os.File{}), jail, false)
	defer job.Close()
	job.Handle(unix.SIGTERM)
	job.Handle(unix.SIGINT)
	// Only a command that has stopped is continued.
	job.Handle(unix.SIGCONT)
	job.Stopped(unix.SIGSTOP, false)
	job.Handle(unix.SIGCONT)
	if want := []sent{{unix.SIGTERM, false}, {unix.SIGINT, true}, {unix.SIGCONT, true}}; !slices.Equal(*jail, want) {
		t.Errorf("got %v", *jail)
	}
}

func TestATerminalThatIsNotOursIsNotLent(t *testing.T) {
	master, slave, err := pty.Open()
	fixture.Must(t, err)
	defer master.Close()
	defer slave.Close()
	if got := Inspect([3]*os.File{slave, slave, slave}); got.Device != slave.Name() || !got.Any || got.Stream != None || got.LendNow() {
		t.Errorf("got %+v", got)
	}
	// Opening its path would make a new one.
	if got := Inspect([3]*os.File{master}); got.Device != "" || !got.Any || !got.Shared {
		t.Errorf("for a master, got %+v", got)
	}
}
