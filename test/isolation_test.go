package test

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"cordon/landlock"
)

func TestEveryNamespaceIsNew(t *testing.T) {
	w := newWorld(t)
	for _, kind := range []string{"user", "mnt", "net", "pid", "ipc", "uts", "cgroup"} {
		ours, err := os.Readlink("/proc/self/ns/" + kind)
		must(t, err)
		w.bare("readlink /proc/self/ns/" + kind).prints(ours)
		w.run("readlink", "/proc/self/ns/"+kind).shows(kind + ":[").omits(ours)
	}
}

func TestGuarantee21HostDaemonsAreUnreachable(t *testing.T) {
	w := newWorld(t)
	abi, hostNet := hostABI(t), w.withFlags("--net", "host")
	named, inside := w.listen("unix", w.root+"/daemon"), w.listen("unix", w.project+"/daemon")
	abstract := w.listen("unix", "@"+w.root)
	for _, address := range []string{named, inside, abstract} {
		w.bareProbe("dial", "unix", address).prints("ok")
	}
	w.probe("dial", "unix", named).prints("ENOENT")
	hostNet.probe("dial", "unix", named).prints("ENOENT")
	w.without(landlockLayer).probe("dial", "unix", abstract).prints("ECONNREFUSED")
	if abi.Scopes() {
		hostNet.probe("dial", "unix", abstract).prints("EPERM").omits("abstract")
	}
	if abi.Sockets() {
		w.probe("dial", "unix", inside).prints("EACCES")
		w.bare("cordon run true").omits("host sockets")
	}

	// Older kernels leave two ways open, and cordon says so.
	hostNet.withABI(5).probe("dial", "unix", abstract).prints("ok").says("abstract sockets")
	w.withABI(8).bare("cordon run probe dial unix " + inside).prints("ok").says("host sockets in granted directories")

	for _, address := range []string{"/tmp/own", "own", "@own"} {
		w.probe("loop", "unix", address).prints("ok")
	}
	w.probe("loop", "tcp", "127.0.0.1:0").prints("ok")
}

func TestSocketGrant(t *testing.T) {
	w := newWorld(t)
	agent, other := w.listen("unix", w.root+"/agent"), w.listen("unix", w.root+"/other")
	inside := w.listen("unix", w.project+"/daemon")
	granted := w.withEnv("SSH_AUTH_SOCK=" + agent).withProfile(`files.sockets = ["$SSH_AUTH_SOCK", "daemon"]`)
	granted.sh(`probe dial unix "$SSH_AUTH_SOCK"; probe dial unix ` + inside + "; probe dial unix " + other).prints("ok\nok\nENOENT")
	w.withProfile(`files.sockets = ["README"]`).refuses("not a socket")
	w.withFlags("--write", agent).refuses("files.sockets")
}

func TestGuarantee22HostProcessesCannotBeSeenOrSignalled(t *testing.T) {
	w := newWorld(t)
	sleeper := w.start(w.command("sh", "-c", "echo ready; read go; echo alive", w.root))
	pid := strconv.Itoa(sleeper.Process.Pid)
	w.bare("kill -0 " + pid + " && cat /proc/" + pid + "/cmdline").shows(w.root)
	w.sh("cat /proc/[0-9]*/cmdline").shows("cordon-init").omits(w.root)
	w.sh("kill -0 " + pid).fails()

	// The caller shares a process group with the supervisor.
	const caller = `trap 'echo hit' TERM; %s sh -c 'kill -TERM 0'; echo status $?`
	w.bare(fmt.Sprintf(caller, "")).shows("hit")
	for _, host := range []*world{w, w.without(landlockLayer), w.withABI(2)} {
		host.bare(fmt.Sprintf(caller, "cordon run -q")).prints("status 143")
	}
	sleeper.proceed()
	sleeper.expect("alive")
}

func TestGuarantee22InitCannotBeTracedOrRead(t *testing.T) {
	w := newWorld(t)
	seize := fmt.Sprintf("probe syscall %d %d", unix.SYS_PTRACE, unix.PTRACE_SEIZE)
	w.sh("exec 2>&1; sleep 9 & probe read /proc/$!/environ; exec " + seize + " $!").prints("ok\nok")
	for _, host := range []*world{w, w.without(landlockLayer)} {
		r := host.sh(`for task in /proc/1/task/*; do ` + seize + ` ${task##*/}
			for file in mem environ exe fd/2; do probe read $task/$file; done; done`)
		r.succeeds().shows("EPERM").shows("EACCES").omits("ok")
		host.sh("kill -TERM 1; kill -INT 1; kill -KILL 1; kill -STOP 1; echo alive").prints("alive")
	}
}

func TestGuarantee22NothingOutlivesTheJail(t *testing.T) {
	w := newWorld(t)
	const detach = `(setsid sh -c 'trap "" TERM HUP; echo ready; while :; do sleep 9; done' "$0" &); read go`
	for name, end := range map[string]func(*process){
		"exit":    func(p *process) { p.proceed(); p.exits(0) },
		"SIGKILL": func(p *process) { must(t, p.Process.Kill()) },
	} {
		mark := w.root + "/" + name
		p := w.start(w.jailed("sh", "-c", detach, mark))
		inits := processesWith("status", fmt.Sprintf("\nPPid:\t%d\n", p.Process.Pid))
		if n := len(processesWith("cmdline", mark)); n < 3 || len(inits) != 1 {
			t.Fatalf("found %d marked processes and %d inits", n, len(inits))
		}
		end(p)
		p.awaitEOF()
		eventually(t, "the jail's end after "+name, func() bool {
			cmdline, _ := os.ReadFile(inits[0] + "/cmdline")
			return len(processesWith("cmdline", mark)) == 0 && len(cmdline) == 0
		})
	}
}

func TestFailedOrKilledStartLeavesNothing(t *testing.T) {
	w := newRepository(t)
	w = w.withEnv("TMPDIR=" + w.root)
	const state = "find .. ../.. | sort; cat /proc/self/mountinfo"
	before := w.bare(state).stdout
	w.failing(unix.EPERM, unix.SYS_PIVOT_ROOT).refuses()
	w.withFlags("--read", "missing").refuses()
	w.bare(state).prints(strings.TrimSpace(before))

	// A killed run leaves its journal, from which the next one cleans up after it.
	w.run("true").succeeds()
	before = w.bare(state).stdout
	for delay := range int64(40) {
		reader, writer, err := os.Pipe()
		must(t, err)
		cmd := w.jailed("sleep", "999")
		cmd.Stderr = writer
		must(t, cmd.Start())
		writer.Close()
		_ = unix.Nanosleep(&unix.Timespec{Nsec: delay * 400_000}, nil)
		must(t, cmd.Process.Kill())
		_ = cmd.Wait()
		// Init and the command hold the pipe for as long as they live.
		eventually(t, "a killed start's processes to end", func() bool {
			fds := []unix.PollFd{{Fd: int32(reader.Fd())}}
			_, _ = unix.Poll(fds, 0)
			return fds[0].Revents&unix.POLLHUP != 0
		})
		reader.Close()
	}
	w.run("true").succeeds()
	w.bare(state).prints(strings.TrimSpace(before))
}

func TestGuarantee23OnlyStandardDescriptorsAreInherited(t *testing.T) {
	w := newWorld(t)
	const leak = "exec 3<~ 4<~ 9<~/.ssh/id_ed25519; "
	w.bare(leak + "sh -c 'cat <&9'").prints(secret)
	w.bare(leak + "cordon run -q sh -c 'ls /proc/$$/fd; true'").prints("0\n1\n2")
}

func TestGuarantee24TheEnvironmentIsAnAllowlist(t *testing.T) {
	w := newWorld(t).withEnv("AWS_SECRET_ACCESS_KEY="+secret, "LC_SMUGGLED="+secret, "APP_A=1", "APP_B=2", "CI=yes")
	const everywhere = "env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline /proc/1/task/*/cmdline; cat /.cordon/*; true"
	w.sh(everywhere).shows("LC_ALL=C").omits(secret).omits("APP_A")
	w.withFlags("--env", "AWS_SECRET_ACCESS_KEY").sh(everywhere).shows(secret)
	w.withProfile("env.pass = [\"APP_*\"]\nenv.set = { APP_B = \"set\", LEVEL = \"profile\" }").
		withFlags("--env", "CI", "--env", "LEVEL=a=b,c").sh("echo $APP_A $APP_B $CI $LEVEL").prints("1 set yes a=b,c")
}

func TestGuarantee27NoCapabilitiesAndNoWayToGainAny(t *testing.T) {
	w := newWorld(t)
	const none = "0000000000000000"
	for _, host := range []*world{w, w.withHost("shared=/")} {
		// A grandchild, so that an execve has had its chance to add some.
		r := host.sh("sh -c 'cat /proc/self/status'; true").shows("NoNewPrivs:\t1").shows("Seccomp:\t2")
		for _, set := range []string{"Inh", "Prm", "Eff", "Bnd", "Amb"} {
			r.shows("Cap" + set + ":\t" + none)
		}
		host.sh("grep -v nosuid /proc/self/mountinfo").exits(1)
	}
	w.withHost("shared=/").bare("grep CapEff /proc/self/status").succeeds().omits(none)
}

func TestGuarantee27RefusesToRunSetuid(t *testing.T) {
	if os.Getuid() != 0 {
		t.Skip("only root can make a setuid file for another user")
	}
	w := newWorld(t)
	w.bare("cp " + cordon + " ../../setuid && chmod 4755 ../../setuid && chmod -R a+rX ../..").succeeds()
	cmd := w.command(w.root+"/setuid", "run", "true")
	cmd.SysProcAttr.Credential = &syscall.Credential{Uid: 65534, Gid: 65534}
	w.finish(cmd).exits(125).says("setuid")
}

func TestSignalDrivenInputIsRefusedOnATerminalWithoutScopes(t *testing.T) {
	w := newWorld(t)
	for abi, want := range map[landlock.ABI]string{5: "EPERM", 6: "ok"} {
		if abi <= hostABI(t) {
			old := w.withABI(abi)
			old.onTerminal(old.jailed("probe", "async")).expect(want)
			old.probe("async").prints("ok")
		}
	}
}
