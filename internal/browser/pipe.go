package browser

import (
	"bufio"
	_ "embed"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
	"cordon/internal/text"
)

// Opener is the jail's xdg-open. It speaks through named pipes in its own directory, because those work in every
// network mode, and where Unix sockets are refused. It writes "PID URL" to the pipe "ask", and reads "ok", or
// the reason, from the pipe named PID.
//
//go:embed opener.sh
var Opener string

// Pipe is the supervisor's end. The jail can write its directory, so only a pipe that is found there by name is used.
type Pipe struct {
	dir  int
	ask  *os.File
	done chan struct{}
}

// Serve takes over the descriptor of the opener's directory, and answers one request at a time.
func Serve(dir int, ask func(url string) error) (*Pipe, error) {
	p := &Pipe{dir: dir, done: make(chan struct{})}
	err := unix.Mknodat(dir, "ask", unix.S_IFIFO|0o600, 0)
	if err == nil {
		// Open for writing too, so that it does not end with each request.
		p.ask, err = linux.OpenFIFO(p.dir, "ask", unix.O_RDWR)
	}
	if err != nil {
		unix.Close(dir)
		return nil, err
	}
	go p.serve(ask)
	return p, nil
}

func (p *Pipe) serve(ask func(url string) error) {
	defer close(p.done)
	for lines := bufio.NewReader(p.ask); ; {
		line, tooLong, err := lines.ReadLine()
		pid, url, _ := strings.Cut(string(line), " ")
		// What is left of the URL is still too long to pass.
		for tooLong && err == nil {
			_, tooLong, err = lines.ReadLine()
		}
		if err != nil {
			return
		}
		if _, err := strconv.ParseUint(pid, 10, 32); err == nil {
			p.answer(pid, ask(url))
		}
	}
}

func (p *Pipe) answer(pid string, outcome error) {
	answer := "ok"
	if outcome != nil {
		answer = text.Escape(outcome.Error())
	}
	reply, err := linux.OpenFIFO(p.dir, pid, unix.O_WRONLY)
	if err != nil {
		return
	}
	defer reply.Close()
	// The jail may have filled it.
	_ = reply.SetWriteDeadline(time.Now().Add(time.Second))
	_, _ = reply.WriteString(answer + "\n")
}

// Close is for when nothing runs in the jail. It waits for the request under way. A nil Pipe is closed already.
func (p *Pipe) Close() {
	if p != nil {
		p.ask.Close()
		<-p.done
		unix.Close(p.dir)
	}
}
