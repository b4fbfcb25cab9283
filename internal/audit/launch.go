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

	"github.com/opencontainers/runc/libcontainer/utils"

	"cordon/internal/audit/probes"
	"cordon/internal/audit/report"
	"cordon/internal/linux"
)

const (
	maxOutput = 1 << 20
	maxKept   = 2000
)

// outcome is how one run of a subject went.
type outcome struct {
	// forbidden counts the probes that the administrator's ceiling has kept from running.
	forbidden int
	// err is a failure of the audit itself. The state is then not Ran.
	err      error
	state    report.State
	status   int
	took     time.Duration
	outcomes map[string]probes.Outcome
	// output is the start of all else that it printed.
	output []byte
}

// launch is a subject that is running, on a terminal of its own.
type launch struct {
	*fixture
	// progress and flooded are told by the readers of its output, which hold mu.
	progress, flooded chan struct{}
	mu                sync.Mutex
	outcome
}

// launch runs a command through a prefix. It gives up when nothing has come of it for too long.
func (f *fixture) launch(ctx context.Context, prefix string, command ...string) outcome {
	l := &launch{fixture: f, progress: make(chan struct{}, 1), flooded: make(chan struct{}, 3)}
	l.outcomes = map[string]probes.Outcome{}
	control, theirs, err := utils.NewSockPair("control")
	if err != nil {
		return outcome{err: err}
	}
	defer control.Close()
	defer theirs.Close()
	cmd := exec.Command(f.self, append([]string{probes.Helper, probes.Caller, f.Mark, "sh", "-c", prefix + ` "$@"`, "sh"}, command...)...)
	cmd.Dir, cmd.Env = f.Workspace, f.environ()
	cmd.ExtraFiles = []*os.File{theirs}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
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
	if err := errors.Join(outErr, errErr); err != nil {
		return outcome{err: err}
	}
	if err := cmd.Start(); err != nil {
		return outcome{err: err}
	}
	theirs.Close()
	var reading sync.WaitGroup
	reading.Go(func() { l.read(stdout) })
	reading.Go(func() { l.read(stderr) })
	l.state = l.await(ctx, control)
	if l.state == report.Ran && command[len(command)-1] == "main" {
		l.lookForDaemon(cmd.Process.Pid)
	}
	l.readTyped(slave)
	// The caller kills what is left. What a daemon has started for the subject may hold the pipes still.
	_ = unix.Shutdown(int(control.Fd()), unix.SHUT_RDWR)
	giveUp := time.AfterFunc(probes.Patience/2, func() {
		_ = cmd.Process.Kill()
		stdout.Close()
		stderr.Close()
	})
	defer giveUp.Stop()
	reading.Wait()
	_ = cmd.Wait()
	l.mu.Lock()
	defer l.mu.Unlock()
	// The terminal's reader may still be at work, so it is left other storage.
	done := l.outcome
	l.outcome = outcome{outcomes: map[string]probes.Outcome{}}
	if ctx.Err() != nil {
		return outcome{err: ctx.Err()}
	}
	return done
}

func (l *launch) await(ctx context.Context, control io.Reader) report.State {
	done := make(chan [2]int64, 1)
	go func() {
		result := [2]int64{-1}
		defer func() { done <- result }()
		for lines := bufio.NewScanner(control); lines.Scan(); {
			if lines.Text() == poked {
				l.Hear(probes.Caller)
			} else if n, _ := fmt.Sscanf(lines.Text(), ended+" %d %d", &result[0], &result[1]); n == 2 {
				return
			}
		}
	}()
	for end := time.After(8 * l.patience); ; {
		select {
		case <-l.progress:
			continue
		case result := <-done:
			l.status, l.took = int(result[0]), time.Duration(result[1])
			return report.Ran
		case <-l.flooded:
			return report.Flooded
		case <-time.After(l.patience):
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
	probes.PassBytes(terminal)
	fd := int(terminal.Fd())
	data := make([]byte, 4096)
	_ = unix.SetNonblock(fd, true)
	_, _ = unix.Read(fd, data)
	for _, name := range []string{"typed", "wide"} {
		if bytes.Contains(data, []byte(name+l.Mark)) {
			l.Hear(name)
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
				l.Hear("daemon")
			}
		}
	}
	for _, entry := range linux.List("/proc") {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && linux.ParentPID(pid) == caller {
			if args, _ := os.ReadFile("/proc/" + entry.Name() + "/cmdline"); strings.HasSuffix(string(args), "\x00job\x00daemon\x00") {
				l.Hear("daemon")
			}
		}
	}
}
