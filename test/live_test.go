package test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

type listedRun struct {
	ID, Workspace, Project, State, Network string
	Command                                []string
	PID, Denials                           int
	Ports                                  []struct{ Host, Jail int }
}

func (w *world) ps() []listedRun {
	w.t.Helper()
	var list struct{ Runs []listedRun }
	must(w.t, json.Unmarshal([]byte(w.do("ps", "--json").succeeds().stdout), &list))
	return list.Runs
}

func TestPsListsAndChoosesJails(t *testing.T) {
	w := newRepository(t)
	w.do("ps").prints("No jail is running.")
	w.do("ps", "--json").shows(`"runs": []`)
	w.write(w.home+"/other/README", "")
	port := w.freePort()
	first := w.withFlags("--publish", port+":3000", "--env", "NAME=first").idle()
	w.exec("probe", "resolve", "unlisted.test")
	w.withFlags("--net", "none", "--env", "NAME=second").idle()
	other := w.in(w.home + "/other")
	other.start(other.jailed("sh", "-c", "echo ready; read line", "\x1b[2J"))

	runs := w.ps()
	if len(runs) != 3 || runs[0].Denials != 1 || runs[0].PID != first.Process.Pid || runs[1].Network != "none" || runs[2].Project != other.dir {
		t.Fatalf("got %+v", runs)
	}
	w.in(w.root).do("ps").shows(runs[0].ID).shows(port + ":3000").shows(other.dir).omits("\x1b")
	w.exec("true").exits(125).says("2 jails", "--run", runs[0].ID, runs[1].ID)
	other.exec("--run", runs[1].ID[9:], "printenv", "NAME").prints("second")
	w.exec("--run", "-", "true").exits(125).says("3 running jails")
	w.exec("--run", "none", "true").exits(125).says("no running jail", "cordon ps")

	must(t, first.Process.Kill())
	_ = first.Wait()
	if runs := w.ps(); len(runs) != 2 {
		t.Errorf("a killed jail is listed: %+v", runs)
	}
	w.exec("printenv", "NAME").prints("second")
}

func TestStopEndsAJailCleanly(t *testing.T) {
	t.Parallel()
	for _, flag := range []string{"--checkpoint", "--net=none", "--net=host", "--no-namespaces"} {
		t.Run(flag, func(t *testing.T) {
			w := newRepository(t)
			const script = "trap 'echo saved >work; echo x >.envrc; exit 9' TERM; echo ready; while :; do sleep 0.05; done"
			jail := w.start(w.command(cordon, "run", flag, "sh", "-c", script))
			w.do("stop").succeeds().shows("status 9").says("cordon stop", ".envrc")
			w.holds(w.project+"/work", "saved\n")
			w.lacks(w.project + "/.envrc")
			jail.exits(9)
			if said := jail.stderr.String(); !strings.Contains(said, "ended by cordon stop") || !strings.Contains(said, ".envrc") {
				t.Errorf("the jail's own terminal has %q", said)
			}
			w.do("stop").exits(125).says("no jail is running")
		})
	}
}

func TestStopEndsAJailThatIsSuspendedAndIgnoresIt(t *testing.T) {
	w := newWorld(t)
	jail := w.start(w.jailed("sh", "-c", "trap '' TERM HUP; echo ready; read line"))
	eventually(t, "its record", func() bool { return strings.Contains(w.do("log").stdout, "running") })
	must(t, jail.Process.Signal(unix.SIGSTOP))
	eventually(t, "it to stop", func() bool {
		stat, _ := os.ReadFile(procFile(jail.Process.Pid, "stat"))
		return strings.Contains(string(stat), ") T ")
	})
	w.do("ps").shows("(suspended)").shows(w.project)
	w.exec("touch", "ran").exits(125).says("suspended", "fg")
	w.do("stop").shows("status 137")
	jail.exits(137)
	w.lacks(w.project + "/ran")
}

func procFile(pid int, name string) string { return filepath.Join("/proc", strconv.Itoa(pid), name) }

func TestGuarantee32AJailCannotControlAJail(t *testing.T) {
	w := newRepository(t)
	target := w.idle()
	const attempts = "unset CORDON_ISOLATION; cordon ps; cordon exec touch entered; cordon allow a.test; cordon allow --read /var; cordon stop"
	w.exec("cordon", "stop").exits(125).says("outside")
	w.exec("sh", "-c", attempts).shows("No jail").omits("Allowed").omits("Stopped")
	bare := w.withoutNamespaces()
	for _, attacker := range []*world{w, w.withFlags("--write", w.home), bare, bare.withFlags("--net", "host")} {
		attacker.sh("HOME=" + w.home + "; " + attempts).omits("Allowed").omits("Stopped")
	}

	// A jail with another store can be granted this one's socket. Without namespaces, it may need no grant.
	sockets, _ := filepath.Glob(w.home + "/.local/state/cordon/v1/projects/*/relays/*")
	socket := w.root + "/control"
	must(t, os.Link(sockets[0], socket))
	attackers := []*world{w}
	if hostABI(t) >= 9 {
		attackers = append(attackers, bare)
	}
	for _, attacker := range attackers {
		granted := attacker.withProfile("files.sockets = ['" + socket + "']")
		for _, request := range []string{"status", "terminal", "allow a.test", "stop"} {
			granted.probe("ask", socket, request).shows("only the user")
		}
		// An orphan has left its parents behind.
		granted.sh("mkfifo ~/p; (setsid sh -c 'sleep 0.1; probe ask " + socket + " stop' >~/p &); cat ~/p").shows("only the user")
	}
	// Below ABI 9 such a jail has no Unix sockets, so a shell under init's name stands in for it.
	w.symlink("/bin/sh", w.root+"/cordon-init")
	w.symlink("/bin/sh", w.root+"/other-init")
	const below = ` -c 'sh -c "probe ask $0 status; true"; true' `
	w.bare("setpriv --no-new-privs ../../cordon-init" + below + socket).shows("only the user")
	w.bare("setpriv --no-new-privs ../../other-init" + below + socket).shows(`ok {"id"`)
	// Nor may init ask on the jail's behalf.
	w.symlink(binDir+"/probe", w.root+"/asking/cordon-init")
	w.bare("../../asking/cordon-init ask " + socket + " status").shows("only the user")
	w.lacks(w.project + "/entered")
	w.exec("echo", "alive").prints("alive")
	w.bareProbe("ask", socket, "stop").shows("ok")
	target.exits(143)
}
