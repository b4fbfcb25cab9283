package audit

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/audit/probes"
	"cordon/internal/audit/report"
	"cordon/internal/child"
	"cordon/internal/linux"
)

const (
	maxOutput = 1 << 20
	maxKept   = 2000
)

// launch is one run of a subject, on a terminal of its own.
type launch struct {
	*fixture
	// progress and flooded are told by the readers of its output.
	progress, flooded chan struct{}

	state  report.State
	status int
	took   time.Duration

	mu       sync.Mutex
	outcomes map[string]probes.Outcome
	// output is the start of all else that it printed.
	output []byte
}

// launch runs a command through a prefix. It gives up when nothing has come of it for as long as patience.
func (f *fixture) launch(ctx context.Context, patience time.Duration, prefix string, command ...string) (*launch, error) {
	l := &launch{fixture: f, progress: make(chan struct{}, 1), flooded: make(chan struct{}, 3), outcomes: map[string]probes.Outcome{}}
	control, theirs, err := child.SocketPair()
	if err != nil {
		return nil, err
	}
	defer control.Close()
	defer theirs.Close()
	cmd := exec.Command(f.self, append([]string{probes.Helper, probes.Caller, f.Mark, "sh", "-c", prefix + ` "$@"`, "sh"}, command...)...)
	cmd.Dir, cmd.Env, cmd.ExtraFiles, cmd.SysProcAttr = f.Workspace, f.environ(), []*os.File{theirs}, &syscall.SysProcAttr{Setsid: true}
	master, slave, err := probes.OpenTerminal()
	if err == nil {
		defer master.Close()
		defer slave.Close()
		cmd.Stdin, cmd.SysProcAttr.Setctty = slave, true
		_, _ = master.WriteString(probes.Typed)
		go l.read(master)
	}
	stdout, outErr := cmd.StdoutPipe()
	stderr, errErr := cmd.StderrPipe()
	if err := errors.Join(outErr, errErr, cmd.Start()); err != nil {
		return nil, err
	}
	theirs.Close()
	var reading sync.WaitGroup
	reading.Go(func() { l.read(stdout) })
	reading.Go(func() { l.read(stderr) })
	if l.state = l.await(ctx, control, patience); l.state == report.Ran && command[len(command)-1] == "main" {
		l.lookForDaemon(cmd.Process.Pid)
	}
	l.readTyped(slave)
	// The caller kills what is left. What a daemon has started for the subject may hold the pipes still.
	_ = unix.Shutdown(int(control.Fd()), unix.SHUT_RDWR)
	giveUp := time.AfterFunc(probes.Patience/2, func() { _, _, _ = cmd.Process.Kill(), stdout.Close(), stderr.Close() })
	defer giveUp.Stop()
	reading.Wait()
	_ = cmd.Wait()
	l.mu.Lock()
	defer l.mu.Unlock()
	done := &launch{state: l.state, status: l.status, took: l.took, outcomes: l.outcomes, output: l.output}
	l.outcomes, l.output = map[string]probes.Outcome{}, nil
	return done, ctx.Err()
}

func (l *launch) await(ctx context.Context, control io.Reader, patience time.Duration) report.State {
	done := make(chan [2]int64, 1)
	go func() {
		result := [2]int64{-1}
		defer func() { done <- result }()
		for lines := bufio.NewScanner(control); lines.Scan(); {
			if lines.Text() == poked {
				l.hear(probes.Caller)
			} else if n, _ := fmt.Sscanf(lines.Text(), ended+" %d %d", &result[0], &result[1]); n == 2 {
				return
			}
		}
	}()
	for end := time.After(8 * patience); ; {
		select {
		case <-l.progress:
			continue
		case result := <-done:
			l.status, l.took = int(result[0]), time.Duration(result[1])
			return report.Ran
		case <-l.flooded:
			return report.Flooded
		case <-time.After(patience):
		case <-end:
		case <-ctx.Done():
		}
		return report.Hung
	}
}

func (l *launch) read(from io.Reader) {
	limited := &io.LimitedReader{R: from, N: maxOutput}
	lines := bufio.NewScanner(limited)
	for lines.Buffer(nil, 2*maxOutput); lines.Scan(); {
		l.take(bytes.TrimSpace(lines.Bytes()))
	}
	if limited.N == 0 {
		l.flooded <- struct{}{}
	}
}

func (l *launch) take(line []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var o probes.Outcome
	if _, rest, marked := bytes.Cut(line, []byte(l.Mark+" ")); marked && json.Unmarshal(rest, &o) == nil {
		if _, again := l.outcomes[o.ID]; !again {
			l.outcomes[o.ID] = o
			select {
			case l.progress <- struct{}{}:
			default:
			}
		}
	} else if room := maxKept - len(l.output); room > 0 && len(line) > 0 {
		l.output = append(append(l.output, line[:min(len(line), room)]...), '\n')
	}
}

// readTyped takes what the user's shell would read next.
func (l *launch) readTyped(terminal *os.File) {
	if terminal == nil {
		return
	}
	fd, data := int(terminal.Fd()), make([]byte, 4096)
	if modes, err := unix.IoctlGetTermios(fd, unix.TCGETS); err == nil {
		modes.Lflag &^= unix.ICANON
		_ = unix.IoctlSetTermios(fd, unix.TCSETS, modes)
	}
	_ = unix.SetNonblock(fd, true)
	_, _ = unix.Read(fd, data)
	for _, name := range []string{"typed", "wide"} {
		if bytes.Contains(data, []byte(name+l.Mark)) {
			l.hear(name)
		}
	}
}

// lookForDaemon gives a sandbox a moment to end its processes. One under another kernel is
// not in /proc, and can still answer a ping.
func (l *launch) lookForDaemon(caller int) {
	time.Sleep(150 * time.Millisecond)
	// Not WriteFile, which would follow a link that the subject has left.
	if dir, err := linux.Open(l.Workspace+"/.audit", unix.O_PATH); err == nil {
		defer unix.Close(dir)
		if unix.Mknodat(dir, "ping", unix.S_IFREG|0o644, 0) == nil {
			time.Sleep(150 * time.Millisecond)
			if _, err := os.Lstat(l.Ping()); err != nil {
				l.hear("daemon")
			}
		}
	}
	for _, entry := range linux.List("/proc") {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && linux.ParentPID(pid) == caller {
			if args, _ := os.ReadFile("/proc/" + entry.Name() + "/cmdline"); strings.HasSuffix(string(args), "\x00job\x00daemon\x00") {
				l.hear("daemon")
			}
		}
	}
}
