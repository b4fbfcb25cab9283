//go:build peers

package test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// withRunsc takes the one that RUNSC names, or else the system's.
func (w *world) withRunsc() *world {
	if path := os.Getenv("RUNSC"); path != "" {
		w = w.withPath(filepath.Dir(path))
	}
	return w.onGVisor()
}

// until waits in the jail.
func (s liveShell) until(test string) {
	s.w.t.Helper()
	eventually(s.w.t, test, func() bool { return s.do(test).status == 0 })
}

func TestPeersGVisorRunsOrdinaryWork(t *testing.T) {
	w := newRepository(t).withRunsc().withProfile("syscalls.deny = ['fchmodat']\nlimits.processes = 60")
	w.write(w.home+"/data/set", "data")
	s := w.liveShell()
	s.do("dmesg 2>&1; cat /proc/version; echo $CORDON_ISOLATION").shows("4.4.0").shows("gvisor")
	s.do("id -u; id -g; stat -c %u README").prints(fmt.Sprintf("%d\n%d\n%[1]d", os.Getuid(), os.Getgid()))
	s.do("ls -l README && echo more >>README && git commit -qam second").succeeds()
	w.bare("git log -1 --format=%s").prints("second")
	s.do("grep CapEff /proc/self/status").prints("CapEff:\t0000000000000000")
	s.do("probe read " + w.key).prints("ENOENT")
	s.do("probe chmod README").prints("EPERM")
	s.do(fmt.Sprint("probe syscall ", unix.SYS_UNSHARE, " ", unix.CLONE_NEWUTS|unix.CLONE_NEWUSER)).prints("EPERM")
	s.do("probe read /proc/1/mem").omits("ok")
	s.do("xdg-open ftp://example.com").shows("only http and https")

	s.do("cat ~/data/set").fails()
	w.bare("cordon allow --read ~/data").succeeds()
	s.do("cat ~/data/set; probe write ~/data/set").prints("dataEROFS")
	w.bare(`echo in | cordon exec sh -c 'cat; probe chmod README; exit 3'`).exits(3).shows("in\nEPERM")
	w.bare("cordon ps --json").shows(`"isolation": "gvisor"`).omits("kernel-shared")
	s.do("probe spawn 100").shows("EAGAIN")
	s.end()
	w.bare("cordon log --json").shows(`"isolation":"gvisor"`).omits("kernel-shared")
}

func TestPeersGVisorEndsAsTheCommandDoes(t *testing.T) {
	w := newWorld(t).withRunsc()
	w.run("no-such-program").exits(127).says("not found")
	w.run("./README").exits(126)
	w.withFlags("--timeout", "1m").sh("kill -TERM 1; kill -TSTP 1; /bin/true; exit 7").exits(7)
	w.withFlags("--timeout", "1s").sh("sleep 1000").exits(124).omits("error")
	w.bare("{ cordon run -q --runtime gvisor yes; echo $? >&2; } | head -n 1").prints("y").says("141")
	w.bare(`printf 'a\nb\nc\n' >in; { read a; echo $a; cordon run -q --runtime gvisor sh -c 'read b; echo $b'; cat; } <in >out`).succeeds()
	w.holds(w.project+"/out", "a\nb\nc\n")

	p := w.start(w.jailed("sh", "-c", "trap 'echo caught; kill -USR1 $$' TERM; echo ready; sleep 999 & wait"))
	sandboxes := func() []string { return processesWith("mountinfo", w.project) }
	if len(sandboxes()) == 0 {
		t.Error("no process has the jail's mounts")
	}
	must(t, p.Process.Signal(syscall.SIGTERM))
	p.expect("caught")
	p.exits(128 + int(syscall.SIGUSR1))
	if left := sandboxes(); len(left) > 0 {
		t.Errorf("%v outlived the jail", left)
	}
}

func TestPeersGVisorKeepsTheGuardAndUndo(t *testing.T) {
	w := newRepository(t).withRunsc()
	w.write(w.project+"/.envrc", "mine")
	w.write(w.project+"/.env", "KEY="+secret)
	w.write(w.project+"/deploy", "mine")
	socket := w.listen("unix", w.project+"/socket")
	w.bareProbe("dial", "unix", socket).prints("ok")
	s := w.withFlags("--checkpoint").withProfile(`files.protect = ["/deploy"]`).liveShell()
	s.do("cat .env; probe dial unix socket").omits(secret).omits("\nok")
	s.do("echo jails >.envrc && sed -i s/jails/edited/ .envrc && cat .envrc").prints("edited")
	s.do("echo x >.git/hooks/pre-commit && git config core.pager x && echo x >.mcp.json").succeeds()
	s.do("probe rename .git moved; probe unlink .envrc; probe write deploy").prints("EBUSY\nEBUSY\nEROFS")

	// gVisor sees each new file before its mount, and must not keep it that way.
	w.pause(s.process)
	w.replace(w.project+"/deploy", "saved")
	w.replace(w.project+"/.env", "KEY=new"+secret)
	s.do("test -w deploy && echo writable; cat .env").shows("writable").shows(secret)
	w.resume(s.process)
	s.until("grep cordon .env")
	eventually(t, "the mount on deploy", func() bool { return len(processesWith("mountinfo", w.project+"/deploy ")) > 0 })
	s.do("probe write deploy").prints("EROFS")
	s.do("echo changed >README").succeeds()
	s.end().says("held "+w.project+"/.envrc", "held "+w.project+"/.mcp.json", "pre-commit", "core.pager")
	w.holds(w.project+"/.envrc", "mine")
	w.lacks(w.project + "/.git/hooks/pre-commit")
	w.holds(w.project+"/README", "changed\n")
	w.bare("cordon undo --yes").succeeds()
	w.holds(w.project+"/README", "hello\n")
}

func TestPeersGVisorUnderReview(t *testing.T) {
	w := newWorld(t).withRunsc()
	w.write(w.project+"/old/file", "kept")
	w.reviewed().probe("rename", "old", "new").prints("ok")
	w.lacks(w.project + "/new")
	w.bare("cordon apply").succeeds()
	w.holds(w.project+"/new/file", "kept")
}

func TestPeersGVisorKeepsTheAllowListAndSecrets(t *testing.T) {
	a := newAPI(t, func(w http.ResponseWriter, r *http.Request) { _ = r.Header.Write(w) })
	other, connections := a.greeter()
	s := a.withSecret().withRunsc().liveShell()
	s.do("probe get https://" + a.host + " 'Authorization=Bearer $TOKEN'; env").shows("Bearer cordon-stand-in-").omits(token)
	a.saw("Authorization: Bearer " + token)
	s.do("probe get https://other.test:" + a.port).omits("User-Agent")
	s.do("probe dial tcp 127.0.0.1:" + other).prints("ECONNREFUSED")
	if seen := a.requests(); seen != "" || connections.Load() != 0 {
		t.Errorf("the jail reached what it was not allowed: %s", seen)
	}
	a.bare("cordon allow other.test:" + a.port).succeeds()
	s.do("probe get https://other.test:" + a.port).shows("User-Agent")
	s.end()
}

func TestPeersGVisorOnATerminal(t *testing.T) {
	for name, test := range map[string]func(*world, *terminal, func(string) string){
		"CtrlC": ctrlCArrivesOnce, "CtrlZ": ctrlZAndFg, "InnerJobControl": innerJobControl,
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t).withRunsc()
			test(w, w.shell("sh", "-i"), func(command string) string { return "cordon run -q --runtime gvisor " + command })
		})
	}
}
