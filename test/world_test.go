package test

import (
	"bytes"
	"context"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// patience is how long a test waits for what should happen at once.
const patience = 60 * time.Second

// world is a throwaway host. Its with* methods return changed copies.
type world struct {
	t *testing.T
	// root holds home, and anything that is to be outside it.
	root, home, project string
	// key is a secret in home.
	key string

	dir    string
	env    []string
	flags  []string
	kernel kernel
	// host holds the steps for "probe host", which then runs each command.
	host []string
	// sharesNetwork leaves that host this machine's loopback.
	sharesNetwork bool
	// names is the directory for "probe names", which then runs each command.
	names string
}

const secret = "canary-7f3a"

func newWorld(t *testing.T) *world {
	t.Helper()
	t.Parallel()
	// Not t.TempDir: its paths can be too long for a socket.
	root, err := os.MkdirTemp("", "cordon")
	must(t, err)
	t.Cleanup(func() { _ = exec.Command("sh", "-c", `chmod -R u+rwx "$0"; rm -rf "$0"`, root).Run() })
	root, err = filepath.EvalSymlinks(root)
	must(t, err)
	w := &world{t: t, root: root, home: root + "/home", project: root + "/home/project", key: root + "/home/.ssh/id_ed25519"}
	git, err := exec.LookPath("git")
	must(t, err)
	w.dir = w.project
	if strings.HasPrefix(t.Name(), againWithoutNamespaces) {
		w.flags = []string{"--no-namespaces"}
	}
	w.env = []string{
		"HOME=" + w.home, "PATH=" + binDir + ":/usr/bin:/bin:" + filepath.Dir(git), "LC_ALL=C", "TERM=xterm",
		"GORACE=atexit_sleep_ms=0",
	}
	w.write(w.key, secret)
	w.write(w.home+"/.gitconfig", "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n")
	w.write(w.project+"/README", "hello\n")
	return w
}

// newRepository is a world whose project has one commit.
func newRepository(t *testing.T) *world {
	t.Helper()
	w := newWorld(t)
	w.bare("git init -q && git add -A && git commit -qm first").succeeds()
	return w
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (w world) in(dir string) *world { w.dir = dir; return &w }

func (w world) withEnv(env ...string) *world { w.env = slices.Concat(w.env, env); return &w }

func (w world) withFlags(flags ...string) *world { w.flags = slices.Concat(w.flags, flags); return &w }

func (w world) withHost(steps ...string) *world { w.host = slices.Concat(w.host, steps); return &w }

func (w *world) withPath(dirs ...string) *world {
	return w.withEnv("PATH=" + strings.Join(dirs, ":") + ":" + strings.TrimPrefix(w.env[1], "PATH="))
}

// withProfile applies the given keys from a file outside the workspace.
func (w *world) withProfile(keys string) *world {
	w.t.Helper()
	f, err := os.CreateTemp(w.root, "*.toml")
	must(w.t, err)
	must(w.t, f.Close())
	w.write(f.Name(), "version = 1\n[profile.default]\n"+keys+"\n")
	return w.withFlags("-f", f.Name())
}

func (w *world) write(path, content string) {
	w.t.Helper()
	must(w.t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(w.t, os.WriteFile(path, []byte(content), 0o644))
}

// program writes an executable. A child does the writing: a descriptor that is
// open here can leak into another test's fork, and execve then fails with ETXTBSY.
func (w *world) program(path, content string) {
	w.t.Helper()
	cmd := exec.Command("sh", "-c", `mkdir -p "$(dirname "$0")" && cat >"$0" && chmod 755 "$0"`, path)
	cmd.Stdin = strings.NewReader(content)
	must(w.t, cmd.Run())
}

func (w *world) script(path, body string) {
	w.t.Helper()
	w.program(path, "#!/bin/sh\n"+body+"\n")
}

func (w *world) symlink(target, path string) {
	w.t.Helper()
	must(w.t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(w.t, os.Symlink(target, path))
}

func (w *world) listen(network, address string) string {
	w.t.Helper()
	listener, err := net.Listen(network, address)
	must(w.t, err)
	w.t.Cleanup(func() { listener.Close() })
	return listener.Addr().String()
}

// holds checks a file on the host.
func (w *world) holds(path, want string) {
	w.t.Helper()
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		w.t.Errorf("%s on the host holds %q, %v; want %q", path, got, err, want)
	}
}

func (w *world) lacks(path string) {
	w.t.Helper()
	if _, err := os.Lstat(path); !errors.Is(err, os.ErrNotExist) {
		w.t.Errorf("%s exists on the host (%v)", path, err)
	}
}

// awaitTick lets the kernel's file clock pass the present. The guard must take what
// changed in the tick in which a run began for the jail's work.
func awaitTick() {
	var coarse unix.Timespec
	for now := time.Now().UnixNano(); unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &coarse) == nil && coarse.Nano() <= now; {
		time.Sleep(500 * time.Microsecond)
	}
}

func (w *world) command(args ...string) *exec.Cmd {
	awaitTick()
	ctx, cancel := context.WithTimeout(context.Background(), 5*patience)
	w.t.Cleanup(cancel)
	attr := &syscall.SysProcAttr{Setsid: true}
	if w.host != nil {
		args = slices.Concat([]string{binDir + "/probe", "host"}, w.host, []string{"--"}, args)
		attr.Cloneflags = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWNET | unix.CLONE_NEWUTS
		if w.sharesNetwork {
			attr.Cloneflags &^= unix.CLONE_NEWNET
		}
		attr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}
		attr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}}
	}
	if w.names != "" {
		args = slices.Concat([]string{binDir + "/probe", "names", w.names, "--"}, args)
		attr.Cloneflags, attr.AmbientCaps = unix.CLONE_NEWUSER|unix.CLONE_NEWNS, []uintptr{unix.CAP_SYS_ADMIN}
		attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: os.Getuid(), HostID: os.Getuid(), Size: 1}}
		attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: os.Getgid(), HostID: os.Getgid(), Size: 1}}
	}
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr, cmd.WaitDelay = w.dir, append(slices.Clone(w.env), "PWD="+w.dir), attr, patience
	return cmd
}

func (w *world) jailed(args ...string) *exec.Cmd {
	return w.command(slices.Concat([]string{cordon, "run", "-q"}, w.flags, []string{"--"}, args)...)
}

func (w *world) finish(cmd *exec.Cmd) result {
	w.t.Helper()
	var stdout, stderr bytes.Buffer
	if cmd.Stderr = &stderr; cmd.Stdout == nil {
		cmd.Stdout = &stdout
	}
	must(w.t, w.kernel.start(w.t, cmd))
	_ = cmd.Wait()
	if strings.Contains(stderr.String(), "DATA RACE") {
		w.t.Error(stderr.String())
	}
	return result{w.t, cmd.Args, stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

func (w *world) run(args ...string) result { w.t.Helper(); return w.finish(w.jailed(args...)) }

func (w *world) sh(script string) result { w.t.Helper(); return w.run("sh", "-c", script) }

func (w *world) probe(args ...string) result {
	w.t.Helper()
	return w.run(append([]string{"probe"}, args...)...)
}

// bare and bareProbe run without a jail, as set-up or as a control.

func (w *world) bare(script string) result {
	w.t.Helper()
	return w.finish(w.command("sh", "-c", script))
}

func (w *world) bareProbe(args ...string) result {
	w.t.Helper()
	return w.finish(w.command(append([]string{binDir + "/probe"}, args...)...))
}

type result struct {
	t              *testing.T
	args           []string
	stdout, stderr string
	status         int
}

func (r result) check(ok bool, want string, args ...any) result {
	r.t.Helper()
	if !ok {
		r.t.Errorf("%q\nwant "+want+"\nstatus: %d\nstdout: %.4000s\nstderr: %.4000s",
			slices.Concat([]any{r.args}, args, []any{r.status, r.stdout, r.stderr})...)
	}
	return r
}

func (r result) exits(status int) result {
	r.t.Helper()
	return r.check(r.status == status, "status %d", status)
}

func (r result) succeeds() result { r.t.Helper(); return r.exits(0) }

func (r result) fails() result {
	r.t.Helper()
	return r.check(r.status > 0 && r.status < 125, "the command itself to fail")
}

// prints checks that the command succeeded with one of the given outputs.
func (r result) prints(want ...string) result {
	r.t.Helper()
	return r.check(r.status == 0 && slices.Contains(want, strings.TrimSpace(r.stdout)), "stdout %q", want)
}

func (r result) shows(part string) result {
	r.t.Helper()
	return r.check(strings.Contains(r.stdout, part), "%q in stdout", part)
}

func (r result) says(parts ...string) result {
	r.t.Helper()
	for _, part := range parts {
		r.check(strings.Contains(r.stderr, part), "%q in stderr", part)
	}
	return r
}

func (r result) omits(part string) result {
	r.t.Helper()
	return r.check(!strings.Contains(r.stdout+r.stderr, part), "no %q", part)
}

// refuses checks that cordon gives the cause and a hint, and starts nothing.
func (w *world) refuses(parts ...string) {
	w.t.Helper()
	r := w.run("echo", "started").exits(125).says("cordon: error: ", "cordon: hint: ").says(parts...)
	r.check(r.stdout == "", "the command not to start")
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting for %s", what)
		}
	}
}
