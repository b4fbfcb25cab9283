package test

import (
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

// terminal is a pty with a session of its own.
type terminal struct {
	t      *testing.T
	cmd    *exec.Cmd
	master *os.File

	mu     sync.Mutex
	screen string
	// seen is how much of the screen earlier expectations have used up.
	seen int
}

func (w *world) onTerminal(cmd *exec.Cmd) *terminal {
	w.t.Helper()
	master, slave, err := pty.Open()
	must(w.t, err)
	defer slave.Close()
	must(w.t, pty.Setsize(master, &pty.Winsize{Rows: 24, Cols: 200}))
	cmd.Stdin, cmd.Stdout, cmd.Stderr = slave, slave, slave
	cmd.SysProcAttr.Setctty = true
	must(w.t, w.kernel.start(w.t, cmd))
	term := &terminal{t: w.t, cmd: cmd, master: master}
	go func() {
		for buffer := make([]byte, 4096); ; {
			n, err := master.Read(buffer)
			if err != nil {
				return
			}
			term.mu.Lock()
			term.screen += string(buffer[:n])
			term.mu.Unlock()
		}
	}()
	w.t.Cleanup(func() {
		for _, dir := range processesWith("environ", "HOME="+w.home+"\x00") {
			pid, _ := strconv.Atoi(strings.TrimPrefix(dir, "/proc/"))
			_ = unix.Kill(pid, unix.SIGKILL)
		}
		_ = cmd.Wait()
		master.Close()
	})
	return term
}

const prompt = "host> "

// shell starts an interactive shell with job control.
func (w *world) shell(args ...string) *terminal {
	w.t.Helper()
	term := w.onTerminal(w.withEnv("PS1=" + prompt).command(args...))
	term.expect(prompt)
	return term
}

func (term *terminal) send(keys string) {
	term.t.Helper()
	_, err := term.master.WriteString(keys)
	must(term.t, err)
}

// enter types a line, and waits for its echo, so that the line's own words cannot
// meet a later expectation.
func (term *terminal) enter(line string) {
	term.t.Helper()
	term.send(line + "\n")
	term.expect(line)
}

// expect waits for text, and returns what came before it.
func (term *terminal) expect(text string) string {
	term.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(2 * time.Millisecond) {
		term.mu.Lock()
		screen := term.screen
		term.mu.Unlock()
		if before, _, found := strings.Cut(screen[term.seen:], text); found {
			term.seen += len(before) + len(text)
			if strings.Contains(before, "DATA RACE") {
				term.t.Error(before)
			}
			return before
		}
		if time.Now().After(deadline) {
			term.t.Fatalf("%q never appeared after offset %d of:\n%s", text, term.seen, screen)
		}
	}
}

// status waits for the prompt, and checks the last command's exit status.
func (term *terminal) status(want int) {
	term.t.Helper()
	term.expect(prompt)
	term.enter("echo status=$?.")
	term.expect("status=")
	if got := term.expect("."); got != strconv.Itoa(want) {
		term.t.Errorf("the shell reports status %s, want %d", got, want)
	}
	term.expect(prompt)
}
