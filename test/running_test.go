package test

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

func TestArgumentsArriveUnchanged(t *testing.T) {
	w := newWorld(t)
	args := []string{"a b", "", "$X", "one\ntwo", "\xff\xfe", "--", "-q", "--help", "*", strings.Repeat("long", 30000)}
	w.finish(w.command(append([]string{cordon, "run", "probe", "args"}, args...)...)).prints(fmt.Sprintf("%q\nok", args))
	w.withFlags("--env", "ODD=\xff\n").sh(`probe args "$ODD"`).prints(`["\xff\n"]` + "\nok")
	odd := w.home + "/a b\n\xff$x"
	w.write(odd+"/file", "here")
	w.in(odd).run("cat", "file").prints("here")
}

func TestExitStatuses(t *testing.T) {
	w := newWorld(t)
	for script, status := range map[string]int{
		"exit 0": 0, "exit 7": 7, "exit 255": 255, "kill -TERM $$": 143, "kill -KILL $$": 137, "kill -INT $$": 130,
		"(exit 3) & sleep 0.05; exit 4": 4,
	} {
		w.sh(script).exits(status).omits("cordon")
	}
	w.run("no-such-program").exits(127).says("not found")
	w.run("").exits(127)
	w.run("./README").exits(126).says("hint")
	w.run("/usr").exits(126)
	w.program(w.project+"/plain", "echo as a script $1")
	w.run("./plain", "x").prints("as a script x")
	w.program(w.project+"/orphan", "#!/no/such/interpreter\n")
	w.run("./orphan").exits(126).says("interpreter")
	w.script(w.home+"/tool", "echo ran")
	w.run("../tool").exits(127).says("--read " + w.home + "/tool")
	w.withFlags("--read", w.home+"/tool").run("../tool").prints("ran")
}

func TestNoCommandMeansTheShell(t *testing.T) {
	w := newWorld(t)
	w.script(w.project+"/myshell", "echo mine")
	w.withEnv("SHELL=" + w.project + "/myshell").run().prints("mine")
	w.bare("echo 'echo $CORDON_ISOLATION' | cordon run").prints("kernel-shared")
}

func TestPipes(t *testing.T) {
	w := newWorld(t)
	w.bare("head -c 3000000 /dev/zero | cordon run -q cat | wc -c").prints("3000000")
	w.bare("{ cordon run -q yes; echo $? >&2; } | head -n 1").prints("y").says("141")
	w.bare("printf 'a\\nb\\n' | { cordon run -q true; cat; }").prints("a\nb")
	w.bare("cordon run -q echo closed <&- 2>&-").prints("closed")

	// The reader sees the end while the command lives.
	p := w.start(w.jailed("sh", "-c", "echo ready; exec >&-; read go; exit 5"))
	p.awaitEOF()
	p.proceed()
	p.exits(5)
}

func TestSignalsToTheSupervisorReachTheCommand(t *testing.T) {
	w := newWorld(t)
	for name, sig := range map[string]syscall.Signal{"TERM": syscall.SIGTERM, "QUIT": syscall.SIGQUIT, "USR1": syscall.SIGUSR1} {
		p := w.start(w.jailed("sh", "-c", "trap 'echo caught; exit 9' "+name+"; echo ready; sleep 999 & wait"))
		must(t, p.Process.Signal(sig))
		p.expect("caught")
		p.exits(9)
	}
	w.bare("trap '' HUP; cordon run -q sh -c 'kill -HUP $$; echo ignored'").prints("ignored")
}

func TestStopAndContinueWithoutATerminal(t *testing.T) {
	w := newWorld(t)
	w.sh(`(while sleep 0.05; do kill -CONT $$; done) & kill -STOP $$; echo resumed`).prints("resumed")
}

func TestCommandMayAskForAParentDeathSignal(t *testing.T) {
	w := newWorld(t)
	p := w.start(w.jailed("probe", "orphan"))
	p.proceed()
	p.expect("ok")
}

func TestProcessStateIsInherited(t *testing.T) {
	w := newWorld(t)
	const state = "sh -c 'id -u; id -g; umask; ulimit -n; uname -n; grep -E ^Sig.[gl] /proc/self/status; pwd'"
	want := w.bare("umask 027; ulimit -Sn 200; " + state).shows(strconv.Itoa(os.Getuid())).stdout
	w.bare("umask 027; ulimit -Sn 200; cordon run -q " + state).prints(strings.TrimSpace(want))
	w.sh(`eval echo "~$(id -un)"`).prints(w.home)
}

func TestGrandchildReadsItsOwnMaps(t *testing.T) {
	newWorld(t).sh("sh -c 'cat /proc/self/maps; true'; true").shows("[stack]")
}

func TestRenameAndLinkBetweenDirectories(t *testing.T) {
	w := newRepository(t)
	w.sh("mkdir a b && echo x > a/f && probe rename a/f b/f && probe link b/f a/g && probe rename a b/a").prints("ok\nok\nok")
	w.holds(w.project+"/b/a/g", "x\n")
}

func TestTemporaryFiles(t *testing.T) {
	w := newWorld(t)
	w.write(w.home+"/tmp/hosts", secret)
	w.write(w.root+"/beside", secret)
	const script = `echo x > "$(mktemp)" && probe stat ~/tmp/hosts && probe stat ../../beside`
	w.sh(script).prints("ENOENT\nENOENT")
	for _, dir := range []string{"", "/no/such/directory", w.home + "/tmp", "/usr", "/tmp"} {
		w.withEnv("TMPDIR=" + dir).sh(script).prints("ENOENT\nENOENT")
		w.withEnv("TMPDIR="+dir).withFlags("--env", "TMPDIR").sh(script).prints("ENOENT\nENOENT")
	}
	w.withEnv("XDG_RUNTIME_DIR=" + w.root).sh("stat -c %a $XDG_RUNTIME_DIR; ls $XDG_RUNTIME_DIR").prints("700")
}

func TestWhatCannotBeExecutedIs126(t *testing.T) {
	w := newWorld(t)
	w.program(w.project+"/foreign", "\x7fELF for another machine")
	w.run("./foreign").exits(126).says("for this machine")
	w.script(w.project+"/shut/tool", "true")
	w.run("shut/tool").succeeds()
	w.bare("chmod 600 shut").succeeds()
	w.run("shut/tool").exits(126)
}

func TestOnlyWhatNeedsActionIsAWarning(t *testing.T) {
	w := newWorld(t)
	w.withFlags("--review").sh("touch new").succeeds().says("cordon: changes wait for review").omits("warning")
	w.withFlags("--timeout", "1s").sh("sleep 1000").exits(124).says("cordon: the command was stopped").omits("warning")
	w.sh("touch .envrc").succeeds().says("cordon: warning: held ")
}
