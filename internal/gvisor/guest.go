package gvisor

import (
	"errors"
	"os"
	"os/signal"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
	"cordon/internal/spec"
	"cordon/internal/wire"
)

// guest is PID 1 on gVisor. All of its state belongs to the main thread.
type guest struct {
	// work is for the main thread, which alone can speak to what it traces.
	work      chan func()
	terminals int
	// traces is true if this gVisor needs the help that automount.go describes.
	traces bool
	tracer tracer

	commands map[int]*command
	first    int
	// sessions counts the stand-ins that may yet have something to hear.
	sessions int
	// isEnding is true once all have been told to end.
	isEnding bool
}

// runGuest has the socket to the jail's init as its standard input.
func runGuest() (err error) {
	// The commands have the same uid.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return err
	}
	if err := unix.Rmdir(spec.PinCheck); !errors.Is(err, unix.EBUSY) {
		return errors.New("this runsc does not keep the jail's mounts in place, so the guard would not hold")
	}
	// With a handler, they are at their defaults in each command, and a stray "kill 1" does nothing.
	// Unlike Linux, gVisor does not spare PID 1.
	signal.Notify(make(chan os.Signal, 1), unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGABRT, unix.SIGTSTP)
	g := &guest{work: make(chan func()), commands: map[int]*command{}, traces: refusesNoAutomount(), tracer: tracer{}}
	if g.terminals, err = listenForTerminals(); err != nil {
		return err
	}
	children := make(chan os.Signal, 1)
	signal.Notify(children, unix.SIGCHLD)
	go g.serve(os.Stdin)
	for {
		select {
		case work := <-g.work:
			work()
		case <-children:
		}
		if none := g.reap(); none && g.isEnding && g.sessions == 0 {
			return nil
		}
	}
}

// do waits for the main thread.
func (g *guest) do(work func()) {
	done := make(chan struct{})
	g.work <- func() {
		defer close(done)
		work()
	}
	<-done
}

func (g *guest) serve(socket *os.File) {
	var r spec.GuestRequest
	requests := linux.RightsReader{Socket: socket}
	for wire.Read(&requests, &r) == nil {
		switch r.Kind {
		case spec.GuestSession:
			for _, fd := range requests.Take() {
				go g.serveStandIn(os.NewFile(uintptr(fd), "session"))
			}
		case spec.GuestSignalFirst:
			g.do(func() {
				if g.commands[g.first] != nil {
					_ = unix.Kill(g.first, r.Signal)
				}
			})
		case spec.GuestSignalAll:
			g.do(func() {
				g.isEnding = true
				_ = unix.Kill(-1, r.Signal)
			})
		case spec.GuestCloseFiles:
			closeUnusedFiles(r.Path)
		default:
		}
	}
	unix.Exit(0)
}

// closeUnusedFiles fills a batch: gVisor has the host close files only by the hundred. Until then the guard would take one
// that has been written for one that still is.
func closeUnusedFiles(path string) {
	const batch = 100
	// Each look-up opens and closes a file for each name after the mount point, which may be /tmp.
	for range 1 + batch/max(strings.Count(path, "/")-1, 1) {
		_ = unix.Access(path, unix.F_OK)
	}
}

// reap does not wait, and reports whether there are no children left.
func (g *guest) reap() (none bool) {
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WNOHANG|unix.WUNTRACED|unix.WALL, nil)
		if pid <= 0 {
			return errors.Is(err, unix.ECHILD)
		}
		if g.traces && !g.tracer.changed(pid, status) {
			continue
		}
		if c := g.commands[pid]; c != nil {
			c.report(status)
		}
		if !status.Stopped() {
			delete(g.commands, pid)
		}
	}
}
