package test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cordon/internal/state"
	"cordon/jail"
)

// asAgent applies an agent's profile of the user's, which has these keys too.
func (w *world) asAgent(keys string) *world {
	w.t.Helper()
	w.write(w.home+"/.config/cordon/profiles.toml", "[profile.mine]\nagent.commands = ['mine']\n"+keys+"\n")
	return w.withFlags("-p", "mine")
}

func (w *world) shownLimit(key string, args ...string) jail.Limit {
	w.t.Helper()
	var report jail.Report
	must(w.t, json.Unmarshal([]byte(w.cordon(append([]string{"show", "--json"}, args...)...).succeeds().stdout), &report))
	if i := slices.IndexFunc(report.Limits, func(l jail.Limit) bool { return l.Key == key }); i >= 0 {
		return report.Limits[i]
	}
	return jail.Limit{}
}

func TestEveryAgentHasDefaultLimits(t *testing.T) {
	w := newWorld(t).withoutCgroups()
	for _, agent := range []string{"aider", "claude", "codex", "copilot", "gemini", "opencode"} {
		if l := w.shownLimit("limits.memory", agent); !l.Default || l.Enforced || !strings.Contains(l.Detail, "cgroup v2") {
			t.Errorf("%s has %+v", agent, l)
		}
	}
	w.cordon("show").succeeds().omits("limits.")
	w.cordon("show", "claude").shows("limits.processes").shows("an agent's default, is not enforced: cgroup v2")

	for _, agent := range []*world{w.asAgent(""), w.asAgent("").withFlags("--no-namespaces")} {
		agent.run("echo", "started").prints("started").omits("limit").omits("cgroup")
	}
	if l := w.asAgent("").shownLimit("limits.processes", "--no-namespaces"); !l.Default || l.Enforced {
		t.Errorf("without namespaces or cgroups: %+v", l)
	}
	w.asAgent("limits.memory = '1G'").refuses("cgroup v2")
	w.asAgent("limits.memory = '1G'").cordon("show").shows("not enforced: no run can start")
}

func TestDefaultProcessLimitIsWhatShowSays(t *testing.T) {
	w := newWorld(t)
	agent := w.asAgent("")
	shown := agent.shownLimit("limits.processes")
	if !shown.Enforced {
		if os.Getuid() != 0 {
			t.Fatalf("an ordinary user has %+v", shown)
		}
		t.Skip(shown.Detail)
	}
	// The children wait to open the pipe. The shell ends at the first fork that fails.
	term := w.onTerminal(agent.jailed("sh", "-c", `mkfifo /tmp/pipe
		(i=0; while [ $((i += 1)) -le $((`+shown.Value+` + 100)) ]; do : </tmp/pipe & done) 2>/dev/null
		echo "status $?." >result; read go`))
	term.expect("its limit of " + shown.Value + " processes")
	term.expect("set limits.processes in")
	eventually(t, "the loop's end", func() bool { data, _ := os.ReadFile(w.project + "/result"); return len(data) > 0 })
	w.holds(w.project+"/result", "status 2.\n")
	term.enter("go")
	term.expect("its limit of")
	_ = term.cmd.Wait()
	w.do("log").shows("limit    processes")

	const limits = "grep processes /proc/self/limits; cat /proc/self/cgroup"
	unlimited := w.sh(limits).stdout
	limited := agent.sh(limits).succeeds()
	limited.check(limited.stdout != unlimited, "a limit")
	w.asAgent("limits.processes = 'none'\nlimits.memory = 'None'").sh(limits).prints(strings.TrimSpace(unlimited))
}

func TestNothingOutlivesInitInACgroup(t *testing.T) {
	w := newWorld(t).asAgent("").withFlags("--no-namespaces")
	if shown := w.shownLimit("limits.processes"); !shown.Enforced {
		t.Skip(shown.Detail)
	}
	p := w.start(w.jailed("sh", "-c", "echo $PPID >init; sleep 1000 & echo ready; wait"))
	w.bare("kill -KILL $(cat init)").succeeds()
	// The sleeper holds the output open.
	p.awaitEOF()
	p.exits(137)
}

func TestRaisingADefaultLimitNeedsApproval(t *testing.T) {
	w := newWorld(t)
	for keys, change := range map[string]string{
		`limits.processes = 4000000`: "+ raises an agent's default limit: processes 4000000",
		`limits.memory = "1000T"`:    "+ raises an agent's default limit: memory",
		`limits.processes = "none"`:  "+ raises a limit: processes none",
		`limits.memory = "none"`:     "+ raises a limit: memory none",
	} {
		w.checkIn(keys)
		w.needsApproval(change)
	}
	w.checkIn(`limits.processes = "none"`)
	w.trust()
	if l := w.shownLimit("limits.processes", "claude"); l.Value != "none" || l.Enforced {
		t.Errorf("after approval: %+v", l)
	}
	w.checkIn(`limits.processes = 1000`)
	w.runsUnasked()
	w.checkIn(`limits.processes = 4000000`)
	w.needsApproval("default limit")
}

func TestApprovalsFromBeforeTheDefaultLimitsHold(t *testing.T) {
	w := newWorld(t)
	const keys = "limits.processes = 4000000\nnetwork.allow = ['a.test']"
	w.checkIn(keys)
	w.trust()
	paths, _ := filepath.Glob(w.home + "/.local/state/cordon/v1/projects/*/approvals")
	// The last release wrote these rows. Either kind is enough.
	for _, rows := range [][]state.Row{
		{{"approved", "#default", "4d42f06ad02c648136e65765c04fd491"}},
		{{"last", w.project, "#default", "limits.processes", "4000000"}, {"last", w.project, "#default", "network.allow", "a.test"}},
	} {
		must(t, state.Update(paths[0], "approvals", func([]state.Row) []state.Row { return append(rows, state.Row{"seen", w.project, "old"}) }))
		w.runsUnasked()
	}
	w.trust("--revoke")
	w.needsApproval("default limit")
}

// withSmallDisk mounts 16 MiB, anew for each command, on a directory that it makes.
func (w *world) withSmallDisk(dir, options string) *world {
	w.t.Helper()
	must(w.t, os.MkdirAll(dir, 0o755))
	return w.withHost("tmpfs=" + dir + ",size=16m" + options)
}

func appending(dir string, mebibytes int) string {
	return fmt.Sprintf("head -c %dM /dev/zero >>%s/large", mebibytes, dir)
}

func TestWarnsBeforeADiskIsFull(t *testing.T) {
	for name, disk := range map[string]func(w *world) (small *world, start, dir, named string){
		"workspace": func(w *world) (*world, string, string, string) {
			return w.withSmallDisk(w.project, ""), "cd " + w.project + "; cordon run -q", ".", w.project
		},
		"without namespaces": func(w *world) (*world, string, string, string) {
			return w.withSmallDisk(w.project, ""), "cd " + w.project + "; cordon run -q --no-namespaces", ".", w.project
		},
		"mount in the workspace": func(w *world) (*world, string, string, string) {
			// It is looked for only once the run has lasted a moment, and may by then be nearly full.
			return w.withSmallDisk(w.project+"/data", ""), "cordon run -q", "data", w.project + "/data"
		},
		"grant": func(w *world) (*world, string, string, string) {
			return w.withSmallDisk(w.root+"/out", ""), "cordon run -q --write " + w.root + "/out", w.root + "/out", w.root + "/out"
		},
		"state": func(w *world) (*world, string, string, string) {
			small := w.withSmallDisk(w.root+"/state", "").withEnv("XDG_STATE_HOME=" + w.root + "/state")
			w.asAgent("files.state = ['~/.tool/']")
			return small, "cordon run -q -p mine", "$HOME/.tool", w.root + "/state"
		},
	} {
		t.Run(name, func(t *testing.T) {
			small, start, dir, named := disk(newWorld(t))
			amount := 14
			if dir == "data" {
				amount = 16
			}
			term := small.onTerminal(small.command("sh", "-c",
				start+" sh -c '"+appending(dir, amount)+"; read go; sleep 0.3; echo over'; echo ended $?; cordon log"))
			warning := "warning: the disk that holds " + named
			term.expect(warning)
			term.enter("go")
			if before := term.expect("over"); strings.Contains(before, warning) {
				t.Errorf("warned twice: %s", before)
			}
			term.expect(warning)
			term.expect("ended 0")
			term.expect("disk " + named)
		})
	}
}

func TestDiskWarningsAtTheStartAndTheEnd(t *testing.T) {
	w := newWorld(t)
	out := w.root + "/out"
	small, run := w.withSmallDisk(out, ",nr_inodes=100"), "cordon run -q --write "+out
	small.bare(run + " sh -c '" + appending(out, 8) + "'").succeeds().omits(out)
	small.bare(run + " sh -c '" + appending(out, 17) + "'").fails().says(out + " is filling up: 0.0K is free, down from 16.0M")
	small.bare(run + " sh -c 'cd " + out + "; touch $(seq 90)'").succeeds().says("inodes for 9 more files")

	full := "head -c 16000K /dev/zero >" + out + "/large; "
	r := small.bare(full + run + " sh -c 'echo started >&2'").succeeds().says(out + " is nearly full: 384.0K of 16.0M is free")
	r.check(strings.HasSuffix(r.stderr, "started\n"), "a warning only at the start")
	small.bare(full + "cordon run -q --read " + out + " true").succeeds().omits(out)
}

func TestDiskWarningLeavesAFullScreenAlone(t *testing.T) {
	w := newWorld(t)
	bus := w.sessionBus()
	d := w.joinBus(bus).serve()
	out := w.root + "/out"
	must(t, os.Mkdir(out, 0o755))
	// The bus checks the uid, so the fake host runs in the namespaces of withNames, which keep it.
	small := w.withNames().withEnv("DBUS_SESSION_BUS_ADDRESS=" + bus)
	cmd := small.command("sh", "-c", "exec cordon run -q --write "+out+" sh -c 'stty raw; "+appending(out, 14)+
		"; head -c 1 >/dev/null; echo freed; stty -raw; read go'")
	cmd.Args = append([]string{cmd.Path, "host", "tmpfs=" + out + ",size=16m", "--"}, cmd.Args...)
	term := w.onTerminal(cmd)
	if n := fromDesktop(t, d.shown); !strings.Contains(n.text, out+" is filling up") {
		t.Errorf("the notification is %+v", n)
	}
	w.onTerminal(w.command(cordon, "watch")).expect(out + " is filling up")
	term.send("x")
	if before := term.expect("freed"); strings.Contains(before, "filling") {
		t.Errorf("a line on a raw terminal: %q", before)
	}
	term.expect(out + " is filling up")
}
