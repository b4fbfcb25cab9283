package test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// mix is a model that mixes runs, the user's own work, kills, undo and apply. Every text that it writes is new, so
// a text says who wrote it, and can be looked for.
type mix struct {
	*world
	random *rand.Rand
	texts  int
}

// edit returns a script that changes a file, and perhaps commits or stashes.
func (m *mix) edit(who string) string {
	m.texts++
	text := fmt.Sprint(who, "-", m.texts, ".")
	name := func() string { return []string{"a", "b", "d/c", "d/e"}[m.random.IntN(4)] }
	write := "mkdir -p d; echo " + text + " >>" + name()
	commit := write + "; git add -A; git commit -qm " + text
	return []string{
		write, write, "mkdir -p d; echo " + text + " >" + name(), "rm -f " + name(), "mv " + name() + " " + name(), write + "; git add -A",
		commit, commit, write + "; git stash -qu", "git switch -qc " + text + "x; " + commit, commit + "; git gc -q",
	}[m.random.IntN(11)] + " 2>/dev/null; true"
}

// files returns the lines of the work tree, and commits the subjects that refs and stashes reach.
func (m *mix) files() []string {
	return strings.Fields(m.bare("grep -rh --exclude-dir=.git -e -; true").stdout)
}

func (m *mix) commits() []string {
	return strings.Fields(m.bare("git fsck --no-dangling --connectivity-only && git rev-list --all $(git stash list --format=%H)").succeeds().stdout)
}

// check runs a command of cordon's. Afterwards every commit is reachable, and one more undo brings back every file.
func (m *mix) check(args ...string) {
	commits, listing := m.commits(), m.bare(workTree).stdout
	r := m.do(args...)
	m.t.Logf("cordon %s: %s%s", args, r.stdout, r.stderr)
	if r.status != 0 && r.status != 125 {
		m.t.Fatalf("status %d", r.status)
	}
	m.isReachable(commits)
	if m.bare(workTree).stdout == listing {
		return
	}
	commits = m.commits()
	m.do("undo").succeeds().omits("Left alone")
	m.bare(workTree).prints(strings.TrimSpace(listing))
	m.isReachable(commits)
	m.do("undo").succeeds()
	m.isReachable(commits)
}

const workTree = "grep -r --exclude-dir=.git '' | sort"

func without(all, others []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(s string) bool { return slices.Contains(others, s) })
}

func (m *mix) isReachable(commits []string) {
	m.t.Helper()
	if lost := without(commits, m.commits()); len(lost) > 0 {
		m.t.Fatalf("%q can no longer be reached", lost)
	}
}

func (m *mix) host() (written []string) {
	script, before := m.edit("host"), m.files()
	m.t.Log("host: ", script)
	m.bare(script).succeeds()
	return without(m.files(), before)
}

func (m *mix) jail(flag string) {
	script := m.edit("jail") + "; " + m.edit("jail")
	ending := []string{"ends", "ends", "has the user work meanwhile", "overlaps another", "is killed"}[m.random.IntN(5)]
	m.t.Logf("%s, which %s: %s", flag, ending, script)
	p := m.start(m.withFlags(flag).jailed("sh", "-c", "{ "+script+"; } >/dev/null 2>&1; echo ready; read x"))
	switch ending {
	case "has the user work meanwhile":
		m.host()
	case "overlaps another":
		m.checkpointed().sh(m.edit("other")).succeeds()
	case "is killed":
		must(m.t, p.Process.Kill())
		p.awaitEOF()
		_ = p.Wait()
		m.do("diff")
		return
	}
	p.proceed()
	p.exits(0)
}

func TestPropertyGuarantee35NoContentIsEverLost(t *testing.T) {
	for seed := range *seedCount {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			m := &mix{world: newRepository(t), random: rand.New(rand.NewPCG(seed, 35))}
			m.bare("git config gc.auto 0").succeeds()
			for step := 0; step < 12 && !t.Failed(); step++ {
				isReview := m.random.IntN(3) == 0
				m.jail(map[bool]string{true: "--review", false: "--checkpoint"}[isReview])
				var users []string
				if m.random.IntN(2) == 0 {
					users = m.host()
				}
				command := map[bool][][]string{
					true:  {{"apply"}, {"apply", "--skip-conflicts"}, {"apply", "--branch", fmt.Sprint("applied", step)}},
					false: {{"undo"}, {"undo", "d"}, {"undo", "--force"}, {"diff"}},
				}[isReview]
				args := command[m.random.IntN(len(command))]
				m.check(args...)
				// Only force may take what the user wrote after the run.
				if lost := without(users, m.files()); len(lost) > 0 && !slices.Contains(args, "--force") {
					t.Fatalf("the user's %q has gone", lost)
				}
			}
		})
	}
}
