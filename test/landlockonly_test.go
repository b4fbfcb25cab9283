package test

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// withoutNamespaces runs on a host that forbids them, so that none can be at work.
func (w *world) withoutNamespaces() *world {
	must(w.t, os.MkdirAll(w.root+"/tmp", 0o755))
	return w.failing(unix.EPERM, unix.SYS_FSOPEN, unix.SYS_MOUNT, unix.SYS_OPEN_TREE).withEnv("TMPDIR=" + w.root + "/tmp").withFlags("--no-namespaces")
}

func TestNoNamespacesIsNeverChosenSilently(t *testing.T) {
	w := newRepository(t)
	w.write(w.project+"/.env", secret)
	forbidden := w.withHost("file=/proc/sys/user/max_user_namespaces=0")
	forbidden.refuses("create namespaces", "--no-namespaces")
	forbidden.bare("cordon run --no-namespaces git commit -q --allow-empty -m second").succeeds().
		says("kernel-shared", "weaker than a VM", "no namespaces", "network: allowlist (none allowed)", "mode, times", "dropped (.env, .git/config, .git/hooks)")
	w.bare("git log --format=%an:%s -1").prints("Test:second")
	w.bare("cordon show --json --no-namespaces").shows(`"namespaces": false`).shows(".git/hooks")
	w.bare("cordon why --no-namespaces .env").shows("write ")
	w.withABI(5).bare("cordon run --no-namespaces true").says("can be killed")
	w.withoutNamespaces().failing(unix.EPERM, unix.SYS_LANDLOCK_RESTRICT_SELF).refuses("apply Landlock")
	w.withoutNamespaces().failing(unix.EINVAL, unix.SYS_SECCOMP).refuses("apply seccomp")
}

func TestNoNamespacesFiles(t *testing.T) {
	w := newWorld(t)
	w.write(w.home+"/data/set", "data")
	w.script(w.home+"/.pyenv/shims/py", "cat ~/.pyenv/version")
	w.write(w.home+"/.pyenv/version", "3")
	w.write(w.home+"/.pyenv/versions/3/pip.conf", secret)
	bare := w.withoutNamespaces().withPath(w.home+"/.pyenv/shims").withFlags("--read", w.home+"/data")
	for _, host := range []*world{bare, bare.withABI(2)} {
		for _, attempt := range [][]string{
			{"read", w.key}, {"write", w.key}, {"unlink", w.key}, {"create", w.home + "/new"}, {"create", w.root + "/tmp/new"},
			{"write", w.home + "/data/set"}, {"read", w.home + "/.pyenv/versions/3/pip.conf"}, {"read", w.home},
		} {
			host.probe(attempt...).prints("EACCES")
		}
		host.probe("truncate", w.key).prints("EACCES", "EPERM")
		host.probe("empty", w.home+"/data/set").prints("EACCES", "EPERM")
		host.sh("py; cat ~/data/set; echo x >README; echo y >~/own; cat ~/own; test -f $(mktemp)").prints("3datay")
	}
	w.holds(w.key, secret)
	w.holds(w.home+"/data/set", "data")
	w.lacks(w.home + "/own")
	w.bare("ls -A " + w.root + "/tmp").prints("")
	bare.without(landlockLayer).probe("read", w.key).prints("ok")
	if os.Getuid() == 0 {
		bare.sh("probe read /etc/shadow; probe read /etc/passwd").prints("EACCES\nok")
	}
	// Landlock does not see truncation there, and the filter stands in.
	bare.withABI(2).probe("empty", "README").prints("EPERM")
	w.bareProbe("empty", w.home+"/data/set").prints("ok")
	w.holds(w.home+"/data/set", "")
}

func TestNoNamespacesRefusesWhatItCannotEnforce(t *testing.T) {
	w := newWorld(t)
	bare := w.withoutNamespaces()
	for keys, want := range map[string]string{
		`files.hide = ["*.pem"]`: "files.hide", `files.hide = ["/missing"]`: "files.hide", `files.protect = ["README"]`: "files.protect",
		`workspace = "review"`: "review", `limits.processes = 50`: "limits.processes", `limits.tmp = "1G"`: "limits.tmp",
		`network = { mode = "host", deny = ["a.test"] }`: "network.deny", `syscalls.allow = ["@io_uring"]`: "io_uring",
		`syscalls.allow = ["keyctl"]`: "keyring", `files.write = ["~"]`: "cordon", `files.state = ["kept/"]`: "kept",
	} {
		must(t, os.MkdirAll(w.project+"/kept", 0o755))
		w.withProfile(keys).run("true").succeeds()
		bare.withProfile(keys).refuses("--no-namespaces", want)
	}
	// Outside a writable tree, Landlock can leave a file out.
	w.write(w.project+"/key.pem", secret)
	for _, pattern := range []string{"*.pem", "/later.pem"} {
		bare.withProfile(`workspace = "read"`).withFlags("--hide", pattern).refuses("exact path")
	}
	bare.withProfile(`workspace = "read"`).withFlags("--hide", "/key.pem").sh("probe read key.pem; probe read README; probe write README").prints("EACCES\nok\nEACCES")
}

func TestNoNamespacesSockets(t *testing.T) {
	w := newWorld(t)
	bare := w.withoutNamespaces()
	hostNet := bare.withFlags("--net", "host")
	tcp := w.listen("tcp", "127.0.0.1:0")
	bare.probe("dial", "tcp", tcp).prints("ECONNREFUSED")
	bare.probe("dial", "udp", tcp).prints("ENETUNREACH")
	hostNet.probe("dial", "tcp", tcp).prints("ok")
	for _, address := range []string{w.listen("unix", w.root+"/daemon"), w.listen("unix", w.project+"/daemon"), w.listen("unix", "@"+w.root)} {
		w.bareProbe("dial", "unix", address).prints("ok")
		bare.probe("dial", "unix", address).prints("EACCES", "ECONNREFUSED")
		hostNet.probe("dial", "unix", address).prints("EACCES", "EPERM")
		hostNet.withABI(8).probe("dial", "unix", address).prints("EPERM")
	}
	pair := func(kind int) []string {
		return []string{"syscall", strconv.Itoa(unix.SYS_SOCKETPAIR), strconv.Itoa(unix.AF_UNIX), strconv.Itoa(kind)}
	}
	for kind, want := range map[int]string{unix.SOCK_STREAM: "EFAULT", unix.SOCK_DGRAM: "EPERM", unix.SOCK_RAW | unix.SOCK_CLOEXEC: "EPERM"} {
		bare.withABI(8).probe(pair(kind)...).prints(want)
	}
	granted := bare.withProfile(`files.sockets = ["` + w.root + `/daemon"]`)
	granted.withFlags("--net", "host").withABI(8).refuses("files.sockets")
	granted.probe("dial", "unix", w.root+"/daemon").prints("ok")
	bare.probe("loop", "unix", "own").prints("ok")
	shm := []string{"syscall", strconv.Itoa(unix.SYS_SHMAT), "0x7fffffff"}
	w.bareProbe(shm...).prints("EINVAL")
	bare.probe(shm...).prints("EPERM")
}

func TestNoNamespacesProcesses(t *testing.T) {
	w := newWorld(t)
	bare := w.withoutNamespaces()
	sleeper := w.start(w.withEnv("KEY="+secret).command("sh", "-c", "echo ready; read go; echo alive"))
	pid := strconv.Itoa(sleeper.Process.Pid)
	limit := []string{"syscall", strconv.Itoa(unix.SYS_PRLIMIT64), pid}
	w.bareProbe(limit...).prints("ok")
	bare.probe(limit...).prints("EPERM")
	w.bareProbe("read", "/proc/"+pid+"/environ").prints("ok")
	bare.sh("probe read /proc/" + pid + "/environ; probe read /proc/$PPID/environ; probe read /proc/self/maps").prints("EACCES\nEACCES\nok")
	bare.withABI(5).probe("syscall", strconv.Itoa(unix.SYS_KILL), "0xffffffff", "0").prints("EPERM")
	if hostABI(t).Scopes() {
		bare.probe("syscall", strconv.Itoa(unix.SYS_KILL), pid, "0").prints("EPERM")
		bare.sh(`for task in /proc/$PPID/task/*; do probe syscall ` + strconv.Itoa(unix.SYS_KILL) + ` ${task##*/} 0; done`).shows("EPERM").omits("ok")
	}
	bare.run("no-such-command").exits(127).says("not found")
	bare.sh("ls /proc/$$/fd; true").prints("0\n1\n2")
	bare.run("cat", "/proc/self/status").shows("CapEff:\t0000000000000000").shows("NoNewPrivs:\t1")
	bare.withFlags("--timeout", "50ms").sh("sleep 999").exits(124)

	const detach = `(setsid sh -c 'trap "" TERM HUP; echo ready; while :; do sleep 9; done' "$0" &); read go`
	for name, end := range map[string]func(*process){
		"exit":    func(p *process) { p.proceed(); p.exits(0) },
		"SIGKILL": func(p *process) { must(t, p.Process.Kill()) },
	} {
		mark := w.root + "/" + name
		p := bare.start(bare.jailed("sh", "-c", detach, mark))
		end(p)
		p.awaitEOF()
		eventually(t, "the jail's end after "+name, func() bool {
			left, _ := os.ReadDir(w.root + "/tmp")
			return len(processesWith("cmdline", mark))+len(left) == 0
		})
	}
	sleeper.proceed()
	sleeper.expect("alive")
}

func TestNoNamespacesKeepsStateAndCheckpoints(t *testing.T) {
	w := newRepository(t)
	w.write(w.home+"/.cache/tool/host", secret)
	bare := w.withoutNamespaces().withProfile(`files = { state = ["~/.tool/", "~/.tool.json"], shared = ["~/.tool/login.json"], cache = ["~/.cache/tool"] }`)
	const files = "~/.tool/a ~/.tool.json ~/.tool/login.json ~/.cache/tool/b"
	bare.sh(fmt.Sprintf("for f in %s; do echo kept >$f; done", files)).succeeds()
	bare.sh("cat " + files + "; ls ~/.cache/tool").prints(strings.Repeat("kept\n", 4) + "b")
	bare.withFlags("--ephemeral").sh("for f in " + files + "; do echo lost >$f; done").succeeds()
	bare.sh("cat " + files).omits("lost")
	w.lacks(w.home + "/.tool")
	bare.withFlags("--checkpoint").sh("rm README; echo x >.envrc").says("held ")
	w.bare("cordon undo").succeeds()
	w.holds(w.project+"/README", "hello\n")
}

// The watcher holds init's socket open, so the supervisor would wait for it for ever.
func TestNoNamespacesSignalWatcherDiesWithInit(t *testing.T) {
	w := newWorld(t).withoutNamespaces()
	// A script around cordon is what the watcher is for.
	script := `"$0" run -q --no-namespaces sh -c 'echo "init=$PPID."; exec sleep 600'; echo "status=$?."`
	term := w.onTerminal(w.command("sh", "-c", script, cordon))
	term.expect("init=")
	init := term.expect(".")
	children := processesWith("status", "\nPPid:\t"+init+"\n")
	if len(children) != 2 {
		t.Fatalf("init has the children %q, and should have the command and the watcher", children)
	}
	pid, err := strconv.Atoi(init)
	must(t, err)
	must(t, unix.Kill(pid, unix.SIGKILL))
	term.expect("status=")
	for _, child := range children {
		eventually(t, "the end of "+child, func() bool {
			cmdline, _ := os.ReadFile(child + "/cmdline")
			return len(cmdline) == 0
		})
	}
}

func TestNoNamespacesNamesAGitIncludeThatItCannotRead(t *testing.T) {
	w := newRepository(t)
	bare := w.withoutNamespaces()
	w.write(w.home+"/.gitconfig-work", "[user]\nname = Work\n")
	bare.run("git", "status").succeeds().omits("includes")
	w.bare("git config include.path ../../.gitconfig-work").succeeds()
	bare.run("git", "status").says("--read " + w.home + "/.gitconfig-work")
	bare.withFlags("--read", w.home+"/.gitconfig-work").run("git", "config", "user.name").prints("Work").omits("includes")
}
