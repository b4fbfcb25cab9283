package history

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/fault"
	"cordon/internal/linux"
	"cordon/internal/state"
	"cordon/internal/state/runlog"
	"cordon/internal/wire"
	"cordon/internal/workspace"
	"cordon/internal/workspace/guard"
	"cordon/internal/workspace/tree"
	"cordon/test/fixture"
)

// project is a workspace whose "jail" is a script that the test runs in it.
type project struct {
	*History
	t    testing.TB
	home string
	w    workspace.Workspace
}

func newProject(t testing.TB, script string) project {
	home := fixture.Dir(t)
	fixture.Sh(t, home, "mkdir project outside; echo canary >outside/a; cd project\n"+script)
	return openProject(t, home)
}

func openProject(t testing.TB, home string) project {
	user := linux.User{Home: home}
	w, err := workspace.Find(new(linux.Resolver), user, home+"/project", "")
	fixture.Must(t, err)
	return project{Open(state.Open(new(linux.Resolver), user), w.Root), t, home, w}
}

func (p project) checkpoint() *Session {
	s, _, err := p.Checkpoint(runlog.NewID(time.Now()), p.w, []string{"test"})
	fixture.Must(p.t, err)
	return s
}

func (p project) end(s *Session) *Run {
	_, err := s.End()
	fixture.Must(p.t, err)
	return s.Run
}

func (p project) run(script string) *Run {
	s := p.checkpoint()
	fixture.Sh(p.t, p.root, script)
	return p.end(s)
}

// review runs a script in the upper directory, which is where an overlay would put its writes.
func (p project) review(script string) *Session {
	plan, err := guard.NewPlan(guard.Config{Workspace: p.w, Store: p.store, Writable: []string{p.root}})
	fixture.Must(p.t, err)
	s, err := p.Review(runlog.NewID(time.Now()), p.w, []string{"test"}, plan.Scope())
	fixture.Must(p.t, err)
	fixture.Sh(p.t, s.Upper(0), script)
	return s
}

func (p project) do(plan *Plan, err error) (outcome Outcome, conflicts []string) {
	p.t.Helper()
	fixture.Must(p.t, err)
	for _, c := range plan.Conflicts {
		conflicts = append(conflicts, c.Path)
	}
	outcome, err = p.Do(plan)
	fixture.Must(p.t, err)
	return outcome, conflicts
}

func (p project) prints(script, want string) {
	p.t.Helper()
	if got := strings.Join(strings.Fields(fixture.Sh(p.t, p.root, script)), " "); got != want {
		p.t.Errorf("%s prints %q, want %q", script, got, want)
	}
}

func TestPropertyUndoBringsBackAnyTree(t *testing.T) {
	fixture.EachSeed(t, func(t *testing.T, random *rand.Rand) {
		p := newProject(t, "")
		fixture.Mutate(t, random, p.root, p.home+"/outside", 80)
		undo := func(id, want string) Outcome {
			outcome, conflicts := p.do(p.PlanUndo(id, nil, false))
			if got := fixture.Describe(t, p.root); got != want || conflicts != nil || outcome.Skipped != nil {
				t.Fatalf("conflicts %q, skipped %v, got%s\nwant%s", conflicts, outcome.Skipped, got, want)
			}
			return outcome
		}
		// Each checkpoint builds on the one before it.
		var ids, before []string
		for n := range 3 {
			before = append(before, fixture.Describe(t, p.root))
			s := p.checkpoint()
			fixture.Mutate(t, random, p.root, p.home+"/outside", 25)
			fixture.Write(t, fmt.Sprint(p.root, "/run", n), "")
			ids = append(ids, p.end(s).ID)
		}
		last := fixture.Describe(t, p.root)
		undo(undo(ids[2], before[2]).ID, last)
		for n, id := range slices.Backward(ids) {
			undo(id, before[n])
		}
		p.prints("ls ../outside; cat ../outside/a", "a canary")
	})
}

func TestRunIsCountedAndKeptOnlyIfItChangedSomething(t *testing.T) {
	p := newProject(t, "for f in $(seq 12); do echo $f >$f; done")
	if r := p.run("touch 1; echo 2 >2"); r.Changed() || p.Runs() != nil {
		t.Errorf("got %+v", r)
	}
	if r := p.run("echo x >1; mkdir d; mv 2 3 4 5 d"); r.Tally.String() != "4 added, 1 modified, 4 deleted" || r.Mass {
		t.Errorf("moving gives %s, mass deletion: %t", r.Tally, r.Mass)
	}
	if r := p.run("rm -r d"); !r.Mass || len(r.Notices()) != 1 {
		t.Errorf("deleting a third gives %+v", r)
	}
}

func TestUndoLeavesLaterEditsUnlessForced(t *testing.T) {
	p := newProject(t, "echo old | tee a b c")
	p.run("echo jail | tee a b c")
	p.do(p.PlanUndo("", []string{p.root + "/c"}, false))
	p.prints("echo mine >a; cat a b c", "mine jail old")
	if _, conflicts := p.do(p.PlanUndo(p.Runs()[1].ID, nil, false)); !slices.Equal(conflicts, []string{"a"}) {
		t.Errorf("conflicts: %q", conflicts)
	}
	p.prints("cat a b c", "mine old old")
	p.do(p.PlanUndo("", nil, true))
	p.prints("cat a", "old")
	p.do(p.PlanUndo("", nil, false))
	p.prints("cat a", "mine")
}

func TestFileThatChangesWhileTheUserDecidesStopsTheUndo(t *testing.T) {
	p := newProject(t, "echo old | tee a b")
	p.run("echo new | tee a b")
	plan, err := p.PlanUndo("", nil, false)
	fixture.Must(t, err)
	p.prints("echo mine >b", "")
	if _, err := p.Do(plan); !errors.Is(err, tree.ErrChanged) || len(p.Runs()) != 1 {
		t.Errorf("got %v, and %d runs", err, len(p.Runs()))
	}
	p.prints("cat a b", "new mine")
}

func TestDamagedPackIsNeitherRestoredNorReused(t *testing.T) {
	p := newProject(t, "echo old >a; echo same >b")
	p.run("echo new >a")
	fixture.Sh(t, p.dir+"/packs", "for pack in *; do echo XXXXXXXX >$pack; done")
	if outcome, _ := p.do(p.PlanUndo("", nil, false)); len(outcome.Skipped) != 1 || !errors.Is(outcome.Skipped[0], tree.ErrDamaged) {
		t.Errorf("skipped %v", outcome.Skipped)
	}
	p.run("rm b")
	p.do(p.PlanUndo("", nil, false))
	p.prints("cat a b", "new same")
}

func TestDamagedRecordIsNamedAndChangesNothing(t *testing.T) {
	for _, file := range []string{"run", "changes"} {
		p := newProject(t, "echo old >a")
		r := p.run("echo new >a")
		fixture.Must(t, os.Truncate(r.dir+"/"+file, 30))
		_, err := p.PlanUndo("", nil, true)
		if hint, _ := fault.Details(err); !errors.Is(err, state.ErrDamaged) || !strings.Contains(hint, r.ID) {
			t.Errorf("%s: %v; %s", file, err, hint)
		}
	}
}

func TestRecoverRecordsAKilledRun(t *testing.T) {
	p := newProject(t, "echo old >a")
	s := p.checkpoint()
	p.prints("rm a", "")
	if notices, err := p.Recover(); notices != nil || err != nil {
		t.Errorf("during the run: %q, %v", notices, err)
	}
	close(s.stop)
	s.runLock.Close()
	if notices, err := p.Recover(); len(notices) == 0 || !strings.Contains(notices[0], "cut short") || err != nil {
		t.Errorf("after the kill: %q, %v", notices, err)
	}
	p.do(p.PlanUndo("", nil, false))
	p.prints("cat a", "old")
}

func TestOldRunsGoWithTheirPacks(t *testing.T) {
	p := newProject(t, "echo first >a")
	for n := range keptRuns + 3 {
		p.run(fmt.Sprint("echo run ", n, " >a"))
	}
	runs := p.Runs()
	// Each has a pack for what it found, and one for what it wrote.
	if packs := linux.List(p.dir + "/packs"); len(runs) != keptRuns || len(packs) != 2*keptRuns {
		t.Errorf("%d runs and %d packs are kept", len(runs), len(packs))
	}
	p.do(p.PlanUndo(runs[len(runs)-1].ID, nil, true))
	p.prints("cat a", "run 2")
	pending := p.end(p.review("echo x >b"))
	if kept, err := Clean(p.store.Project(p.root), false); err != nil || len(kept) != 1 || kept[0].ID != pending.ID || len(linux.List(p.dir+"/packs")) > 0 {
		t.Errorf("clean keeps %v, %v", kept, err)
	}
}

func TestReviewIsAppliedInPartsUnderTheGuard(t *testing.T) {
	p := newProject(t, "echo old | tee a b")
	s := p.review("mkdir d; echo new | tee a b d/f .envrc; chmod 4755 d/f")
	p.prints("echo mine >b", "")
	r := p.end(s)
	if outcome, _ := p.do(p.planApply(r, []string{p.root + "/d/f"})); outcome.Left != (Tally{Added: 1, Modified: 2}) {
		t.Errorf("left: %s", outcome.Left)
	}
	p.prints("cat a d/f; stat -c %a d/f", "old new 755")
	if outcome, conflicts := p.do(p.planApply(r, nil)); len(outcome.Notices) != 1 || !slices.Equal(conflicts, []string{"b"}) {
		t.Errorf("notices %q, conflicts %q", outcome.Notices, conflicts)
	}
	p.prints("cat a b; echo .env*", "new mine .env*")
	p.do(p.PlanUndo("", nil, false))
	p.prints("cat a; ls -A", "old a b d")
}

// The mark says that the jail replaced the directory, and so deleted all that it held.
func TestOpaqueMarkIsNeverOverlooked(t *testing.T) {
	for _, c := range []struct {
		name, mark string
		mode       uint32
		deleted    int64
		err        error
	}{
		{"no mark", "", 0o755, 0, nil},
		{"a mark", "y", 0o755, 1, nil},
		{"a mark on a directory that its owner may not read", "y", 0, 1, nil},
		{"a mark that cannot be read", strings.Repeat("y", 100), 0o755, 0, unix.ERANGE},
	} {
		p := newProject(t, "mkdir d; echo old >d/old")
		s := p.review("mkdir d; echo new >d/new")
		if c.mark != "" {
			fixture.Must(t, unix.Setxattr(s.Upper(0)+"/d", "user.overlay.opaque", []byte(c.mark), 0))
		}
		fixture.Must(t, unix.Chmod(s.Upper(0)+"/d", c.mode))
		if _, err := s.End(); !errors.Is(err, c.err) || s.Tally.Deleted != c.deleted || !s.hasWork() {
			t.Errorf("%s: %v, %s", c.name, err, s.Tally)
		}
	}
}

func TestUndoIsOnTheDiskBeforeItChangesAFile(t *testing.T) {
	if home := os.Getenv("TRACED"); home != "" {
		p := openProject(t, home)
		p.do(p.PlanUndo("", nil, false))
		return
	}
	p := newProject(t, "echo old >a")
	p.run("echo new >a")
	trace := fixture.Strace(t, p.home, "-e", "trace=fsync,/^renameat")
	before, after, _ := strings.Cut(trace, `/project>, "a"`)
	id := p.Runs()[0].ID
	for _, path := range []string{"/packs/", "/packs>", "/open>", "/runs>", "/runs/" + id + ">", "/runs/" + id + "/changes.new>", "/runs/" + id + "/run.new>"} {
		if !strings.Contains(before, "<"+p.dir+path) || !strings.Contains(after, "/project/a>") {
			t.Errorf("%s is not synced first, or the file is not synced after:\n%s", path, trace)
		}
	}
}

func TestCheckpointLeavesOutOnlyWhatGitIgnores(t *testing.T) {
	for script, leftOut := range map[string]bool{
		"echo node_modules/ >.gitignore":                                                               true,
		`printf '/web/node_modules\r\n' >.gitignore`:                                                   true,
		`printf '\357\273\277node_modules\n' >.gitignore`:                                              true,
		"echo '*' >web/node_modules/.gitignore":                                                        true,
		"echo node_modules >.gitignore; git add .; git update-index --split-index":                     true,
		"echo /node_modules >.gitignore":                                                               false,
		"echo ' node_modules' >.gitignore":                                                             false,
		"echo node_modules >.gitignore; echo '!node_modules' >web/.gitignore":                          false,
		`printf 'node_modules\n![!x]ode_modules\n' >.gitignore`:                                        false,
		`printf 'node_modules\n!web/**/node_modules\n' >.gitignore`:                                    false,
		`printf '*\n!big\n' >web/node_modules/.gitignore`:                                              false,
		"echo node_modules >rules; ln -s rules .gitignore":                                             false,
		"echo node_modules >.gitignore; git add -f web/node_modules/f; git update-index --split-index": false,
	} {
		p := newProject(t, "git init -q --template=; mkdir -p web/node_modules; cd web/node_modules; touch f; truncate -s 51M big; cd ../..\n"+script)
		byGit := fixture.Git(t, p.root, "ls-files", "--cached", "--others", "--exclude-standard", "web/node_modules") == ""
		if r := p.run(""); leftOut != (len(r.LeftOut) > 0) || leftOut != byGit {
			t.Errorf("%s: left out %q, and git ignores it: %t", script, r.LeftOut, byGit)
		}
	}
}

// newIgnoreCheck returns a check that may find fewer directories ignored than git does, and never more.
func newIgnoreCheck(t testing.TB) func(t *testing.T, top, below string) (ignored bool) {
	p := newProject(t, "git init -q --template=; mkdir -p a/target; touch a/target/f")
	root, err := tree.Open(p.root)
	fixture.Must(t, err)
	return func(t *testing.T, top, below string) bool {
		fixture.Write(t, p.root+"/.gitignore", top)
		fixture.Write(t, p.root+"/a/.gitignore", below)
		ignored := newIgnored(&Run{}, root).has("a/target")
		if ignored && fixture.Git(t, p.root, "ls-files", "--others", "--exclude-standard", "a/target") != "" {
			t.Errorf("git does not ignore a/target with %q and %q", top, below)
		}
		return ignored
	}
}

func TestPropertyWhatIsLeftOutIsIgnoredByGit(t *testing.T) {
	parts := strings.Split(`a|a/|target|target|t|arget|/|/|*|*|**|**/|/**|?|[|]|[a-z]|[!x]|[^/]|[]t]|[t-]|[z-a]|!|#| |\|{|}|,|.`+"|\r|\t", "|")
	check := newIgnoreCheck(t)
	fixture.EachSeed(t, func(t *testing.T, random *rand.Rand) {
		ignored := 0
		for range 40 {
			line := ""
			for range 1 + random.IntN(4) {
				line += parts[random.IntN(len(parts))]
			}
			for _, files := range [][2]string{{line, ""}, {"", line}, {"target\n!" + line, ""}} {
				if check(t, files[0], files[1]) {
					ignored++
				}
			}
		}
		if ignored == 0 {
			t.Error("nothing was ignored, so git was never asked")
		}
	})
}

func FuzzIgnored(f *testing.F) {
	for _, rules := range []string{"target", "a/*\n!target/", "**/a/target\r\n", "# target\n\\!x\nt[a-c]rge? ", "{target,x}", "a/**\n!**/t*"} {
		f.Add(rules, "")
		f.Add("target", rules)
	}
	for _, line := range strings.Fields("/a[!x]target /a[/]target /a[+-9]target /a** /** a/target** a/target/**/ a/target// **target " +
		"a/t**/ /a**/ a**/**/target []t]arget [a-c-u]arget [t-a]arget target/**/**/") {
		f.Add(line, "")
		f.Add("target\n!"+line, "")
	}
	check := newIgnoreCheck(f)
	f.Fuzz(func(t *testing.T, top, below string) { check(t, top, below) })
}

func FuzzPackedRefs(f *testing.F) {
	f.Add("# pack-refs with: peeled\nabc refs/heads/a\n^def\nabc refs/../../x\nabc refs/tags/v\r\n")
	f.Fuzz(func(t *testing.T, text string) {
		for name := range ParsePacked(strings.NewReader(text)) {
			if !strings.HasPrefix(name, "refs/") || strings.Contains(name+"/", "/../") {
				t.Errorf("%q would be written outside refs", name)
			}
		}
	})
}

// FuzzStoredRun gives its input a valid checksum, so that it reaches the code behind that.
func FuzzStoredRun(f *testing.F) {
	p := newProject(f, "echo old >a; ln -s a b")
	r := p.run("rm a b")
	record, err := os.ReadFile(r.dir + "/run")
	fixture.Must(f, err)
	changes, err := r.Changes()
	fixture.Must(f, err)
	f.Add(string(record), wire.Marshal((*tree.Changes)(&changes)))
	f.Add(string(record), wire.Marshal(&tree.Changes{{Tree: 1, Path: "a"}}))
	f.Fuzz(func(t *testing.T, record string, list []byte) {
		var rows []state.Row
		for line := range strings.Lines(record) {
			row, _ := state.ParseRow(line)
			rows = append(rows, row)
		}
		var changes tree.Changes
		if wire.Unmarshal(list, &changes) != nil {
			return
		}
		fixture.Write(t, r.dir+"/run", string(state.Encode(runKind, rows)))
		fixture.Must(t, state.WriteData(r.dir+"/changes", changesKind, &changes))
		if got := p.read(r.ID); got.Err == nil {
			_, err := got.Select([]string{p.root + "/a"})
			if hint, _ := fault.Details(err); err != nil && hint == "" {
				t.Errorf("%v has no hint", err)
			}
		}
	})
}

func FuzzSnapshot(f *testing.F) {
	p := newProject(f, "mkdir d; echo old >d/a; ln -s d b")
	s := p.checkpoint()
	p.end(s)
	f.Add(wire.Marshal(s.before))
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second snapshot
		if wire.Unmarshal(data, &first) == nil && (wire.Unmarshal(wire.Marshal(&first), &second) != nil || !reflect.DeepEqual(first, second)) {
			t.Errorf("%+v came back as %+v", first, second)
		}
	})
}

func (h *History) planApply(r *Run, paths []string) (*Plan, error) {
	d, err := h.PlanDelivery(r, paths)
	if err != nil {
		return nil, err
	}
	return d.Plan, nil
}
