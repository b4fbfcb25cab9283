package test

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// process is a command that is still running.
type process struct {
	*exec.Cmd
	t      *testing.T
	stdin  *os.File
	stdout *bufio.Reader
	// stderr may be read after exits.
	stderr *strings.Builder
}

// start returns once the command has printed "ready".
func (w *world) start(cmd *exec.Cmd) *process {
	w.t.Helper()
	inR, inW, err := os.Pipe()
	must(w.t, err)
	outR, outW, err := os.Pipe()
	must(w.t, err)
	must(w.t, outR.SetDeadline(time.Now().Add(patience)))
	stderr := new(strings.Builder)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = inR, outW, stderr
	must(w.t, w.kernel.start(w.t, cmd))
	inR.Close()
	outW.Close()
	w.t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		if w.t.Failed() || strings.Contains(stderr.String(), "DATA RACE") {
			w.t.Errorf("stderr of %q:\n%s", cmd.Args, stderr)
		}
		inW.Close()
		outR.Close()
	})
	p := &process{cmd, w.t, inW, bufio.NewReader(outR), stderr}
	p.expect("ready")
	return p
}

func (p *process) expect(want string) {
	p.t.Helper()
	if line, err := p.stdout.ReadString('\n'); line != want+"\n" {
		p.t.Fatalf("%q printed %q, %v; want %q", p.Args, line, err, want)
	}
}

func (p *process) proceed() {
	p.t.Helper()
	_, err := p.stdin.WriteString("go\n")
	must(p.t, err)
}

// awaitEOF returns once every writer of the output is gone.
func (p *process) awaitEOF() {
	p.t.Helper()
	_, err := io.Copy(io.Discard, p.stdout)
	must(p.t, err)
}

func (p *process) exits(status int) {
	p.t.Helper()
	if _ = p.Wait(); p.ProcessState.ExitCode() != status {
		p.t.Errorf("%q: %v, want status %d", p.Args, p.ProcessState, status)
	}
}

// pause stops the supervisor alone, and returns when all its threads have stopped.
func (w *world) pause(p *process) {
	w.t.Helper()
	must(w.t, p.Process.Signal(syscall.SIGSTOP))
	_, err := syscall.Wait4(p.Process.Pid, nil, syscall.WUNTRACED, nil)
	must(w.t, err)
}

func (w *world) resume(p *process) {
	w.t.Helper()
	must(w.t, p.Process.Signal(syscall.SIGCONT))
}

// processesWith returns the /proc directories of the processes that have text in
// the named file.
func processesWith(file, text string) []string {
	var found []string
	paths, _ := filepath.Glob("/proc/[0-9]*/" + file)
	for _, path := range paths {
		if data, _ := os.ReadFile(path); strings.Contains(string(data), text) {
			found = append(found, filepath.Dir(path))
		}
	}
	return found
}
