package supervisor

import (
	"sync"

	"golang.org/x/sys/unix"

	"cordon/internal/control"
	"cordon/internal/fault"
	"cordon/internal/linux"
	"cordon/internal/linux/terminal"
	"cordon/internal/plan"
)

// lentTerminals are those that the jail can write, besides the supervisor's own.
type lentTerminals struct {
	mu      sync.Mutex
	last    int
	unmarks map[int]func()
}

// lendTerminal notes that the jail can write the terminal with that device number (a Stat_t's Rdev), so that
// no question is asked there. Call it before the jail gets the terminal, and giveBack once it has lost it.
// What is not given back stays lent until the jail has ended.
func (r *Run) lendTerminal(dev uint64) (giveBack func(), err error) {
	unmark, err := control.MarkTerminal(r.controlDir(), dev)
	if err != nil {
		return nil, fault.New("make room in that directory, or send the output to a file",
			"cannot note that the jail can write this terminal, and so might ask you a question there: %w", err)
	}
	l := &r.lent
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.unmarks == nil {
		l.unmarks = map[int]func(){}
	}
	l.last++
	id := l.last
	l.unmarks[id] = unmark
	return func() {
		unmark()
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.unmarks, id)
	}, nil
}

// lendGivenTerminals comes before the command starts. It is for the policy's devices, and for streams that are not this process's own.
func (r *Run) lendGivenTerminals() {
	// A jail runs without a store too.
	lend := func(dev uint64) {
		if _, err := r.lendTerminal(dev); err != nil {
			r.warn(err.Error())
		}
	}
	if r.tty.Any && !r.config.JobControl {
		for _, stream := range r.config.streams() {
			if dev, ok := terminal.DeviceOf(stream); ok {
				lend(dev)
			}
		}
	}
	if len(r.config.Policy.Files.Devices) == 0 {
		return
	}
	for _, n := range r.plan.Nodes() {
		var stat unix.Stat_t
		switch path := string(n.Host); {
		case n.Kind != plan.HostDevice || unix.Stat(path, &stat) != nil:
		case linux.Within("/dev/pts", path):
			lend(control.AnyTerminal)
		case stat.Mode&unix.S_IFMT == unix.S_IFCHR && stat.Rdev != control.AnyTerminal && unix.Major(stat.Rdev) != memoryDevices:
			lend(stat.Rdev)
		}
	}
}

// memoryDevices is the major number of /dev/null and its kin.
const memoryDevices = 1

func (l *lentTerminals) takeBack() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, unmark := range l.unmarks {
		unmark()
	}
	l.unmarks = nil
}
