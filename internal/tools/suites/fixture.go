package main

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/creack/pty"
)

//go:embed enclose.sh
var enclose string

// As enclose.sh lays them out.
const (
	workspace      = "/home/suites/project"
	programsInside = "/usr/local"
)

const (
	// uid is nobody else's, so a suite that uses up a user's quota disturbs no one.
	uid      = 64177
	patience = 10 * time.Minute
)

// fixture holds the programs, and a directory for each run.
type fixture struct{ dir, logs string }

func newFixture(cordon, logs string) (*fixture, error) {
	if os.Geteuid() != 0 {
		return nil, errors.New("run this as root: it makes namespaces, and then becomes an ordinary user in them")
	}
	syscall.Umask(0o022)
	binary, err := os.ReadFile(cordon)
	if err != nil {
		return nil, err
	}
	if logs != "" {
		if err := os.MkdirAll(logs, 0o755); err != nil {
			return nil, err
		}
	}
	dir, err := os.MkdirTemp("/var/tmp", "cordon-suites")
	if err != nil {
		return nil, err
	}
	f := &fixture{dir, logs}
	if err := errors.Join(os.Mkdir(f.programs(), 0o755), os.WriteFile(f.programs()+"/cordon", binary, 0o755)); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return f, nil
}

func (f *fixture) programs() string { return f.dir + "/programs" }

// try keeps a sandbox that cannot start from counting as thousands of differences.
func (f *fixture) try(ctx context.Context, s sandbox) error {
	e, err := f.enclosed(ctx, s.wrap([]string{"true"}))
	if err == nil && e.status != 0 {
		return fmt.Errorf("%s does not start: %q", s, e.output)
	}
	return err
}

// run runs one test of a unit, or all if test is empty.
func (f *fixture) run(ctx context.Context, s sandbox, u unit, test string) (r run, err error) {
	e, err := f.enclosed(ctx, s.wrap(u.command(test)))
	if err != nil {
		return r, err
	}
	if f.logs != "" {
		name := fmt.Sprintf("%s-%s-%.70s.log", u, s, test)
		if err := os.WriteFile(filepath.Join(f.logs, url.QueryEscape(name)), append(e.output, e.report...), 0o644); err != nil {
			return r, err
		}
	}
	found, err := u.read(e)
	if err != nil {
		return r, fmt.Errorf("the results of %s, %s: %w", u, s, err)
	}
	return run{found, string(e.output)}, nil
}

// enclosed runs a command under enclose.sh, on a terminal of its own.
func (f *fixture) enclosed(ctx context.Context, command []string) (e ended, err error) {
	dir, err := os.MkdirTemp(f.dir, "run")
	if err != nil {
		return e, err
	}
	defer os.RemoveAll(dir)
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	args := []string{"--net", "--ipc", "--uts", "--pid", "--mount-proc", "--kill-child",
		"sh", "-c", enclose, "enclose", dir, f.programs(), strconv.Itoa(uid)}
	cmd := exec.CommandContext(limited, "unshare", append(args, command...)...)
	cmd.Env = []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin"}
	if e.output, err = onTerminal(cmd); err != nil {
		return e, err
	}
	e.status = cmd.ProcessState.ExitCode()
	e.report, err = os.ReadFile(filepath.Join(dir, workspace, reportFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return e, err
	}
	return e, ctx.Err()
}

// onTerminal returns what the command printed, whatever its exit status.
func onTerminal(cmd *exec.Cmd) ([]byte, error) {
	master, terminal, err := pty.Open()
	if err != nil {
		return nil, err
	}
	defer master.Close()
	cmd.Stdin, cmd.Stdout, cmd.Stderr = terminal, terminal, terminal
	err = errors.Join(terminal.Chown(uid, uid), pty.Setsize(master, &pty.Winsize{Rows: 24, Cols: 80}))
	if err == nil {
		err = cmd.Start()
	}
	terminal.Close()
	if err != nil {
		return nil, err
	}
	// The read ends with EIO, when the last process has gone.
	output, _ := io.ReadAll(master)
	if err := cmd.Wait(); cmd.ProcessState == nil {
		return nil, err
	}
	return bytes.ReplaceAll(output, []byte("\r\n"), []byte("\n")), nil
}
