package guard

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"cordon/internal/git"
	"cordon/internal/linux"
	"cordon/internal/pattern"
	"cordon/internal/state"
	"cordon/internal/workspace"
	"cordon/internal/workspace/held"
	"cordon/test/fixture"
)

// project is a workspace whose "jail" is a script that the test runs in it.
type project struct {
	t          testing.TB
	home, root string
	store      state.Store
	config     Config
	// protected gets each path that the guard asks the jail to protect.
	protected chan string
}

func newProject(t testing.TB, script string) *project {
	home := fixture.Dir(t)
	fixture.Sh(t, home, "mkdir project outside; cd project\n"+script)
	user := linux.User{Home: home}
	w, err := workspace.Find(new(linux.Resolver), user, home+"/project", "")
	fixture.Must(t, err)
	p := &project{t: t, home: home, root: w.Root, store: state.Open(new(linux.Resolver), user), protected: make(chan string, 1000)}
	inside := func(path string) bool { return linux.Within(path, w.Root) }
	p.config = Config{Workspace: w, Store: p.store, Home: home, Writable: []string{w.Root}, Shows: inside, LeadsIn: inside}
	return p
}

func (p *project) Protect(path string, _ bool) { p.protected <- path }
func (p *project) Say(string)                  {}
func (p *project) MountPrivate(string, string) <-chan struct{} {
	p.t.Error("this jail has no mounts")
	return nil
}
func (p *project) Pin(string)         {}
func (p *project) Abort(reason error) { p.t.Error("the jail was stopped:", reason) }

func (p *project) plan() *Plan {
	plan, err := NewPlan(p.config)
	fixture.Must(p.t, err)
	return plan
}

func (p *project) start() *Guard {
	plan, protected := p.plan(), map[string]bool{}
	for _, c := range plan.Protections {
		protected[c.Path] = c.Hidden
	}
	g, notices, err := plan.Start(p, protected, nil)
	if err != nil || notices != nil {
		p.t.Fatal(notices, err)
	}
	g.Share(nil, false)
	return g
}

// run leaves all to the final sweep, so that the script does not race with the watcher.
func (p *project) run(script string) (notices []string) {
	g := p.start()
	g.Stop()
	<-g.checked
	fixture.Sh(p.t, p.root, script)
	notices, err := g.Sweep()
	fixture.Must(p.t, err)
	return notices
}

// kill leaves the journal as a killed supervisor does, and returns its path.
func (p *project) kill() string {
	g := p.start()
	g.Stop()
	<-g.checked
	g.watcher.Close()
	g.journal.Close()
	return g.journal.Name()
}

func (p *project) same(what string, paths []string, want string) {
	p.t.Helper()
	slices.Sort(paths)
	if got := strings.ReplaceAll(strings.Join(slices.Compact(paths), " "), p.root+"/", ""); got != want {
		p.t.Errorf("%s: %s\nwant: %s", what, got, want)
	}
}

func (p *project) protects(readOnly, masked string) {
	p.t.Helper()
	paths := map[bool][]string{}
	for _, c := range p.plan().Protections {
		paths[c.Hidden] = append(paths[c.Hidden], c.Path)
	}
	p.same("read-only", paths[false], readOnly)
	p.same("masked", paths[true], masked)
}

// decide returns the paths that were held.
func (p *project) decide(d Decision) (paths []string, err error) {
	all := func(items []held.Item) ([]held.Item, error) { return items, nil }
	_, err = Decide(p.store, p.config.Workspace, d, all, func(item held.Item, _ held.Change) { paths = append(paths, item.Path) })
	return paths, err
}

func (p *project) holds(want string) {
	p.t.Helper()
	paths, err := p.decide(Keep)
	fixture.Must(p.t, err)
	p.same("held", paths, want)
}

func TestPlanProtectsWhatTheHostRuns(t *testing.T) {
	p := newProject(t, `git init -q; mkdir -p .git/hooks .vscode scripts hooks
		touch README .env .env.example .env.test .vscode/tasks.json .vscode/other.json scripts/hook scripts/env shared.gitconfig
		ln -s scripts/env .envrc; ln -s ../../scripts/hook .git/hooks/pre-commit; git add .env.test
		git config include.path ../shared.gitconfig; git config -f shared.gitconfig core.hooksPath hooks`)
	before := fixture.Describe(t, p.home)
	p.protects(".envrc .git/config .git/hooks .vscode hooks scripts/env scripts/hook shared.gitconfig", ".env")
	if after := fixture.Describe(t, p.home); after != before {
		t.Errorf("planning changed%s\nto%s", before, after)
	}
}

func TestOddHeaderHidesNoLaterSetting(t *testing.T) {
	p := newProject(t, `git init -q --template=; mkdir hooks; printf '[ "x"]\n[core]\nhooksPath=hooks\n' >>.git/config`)
	p.protects(".git/config hooks", "")
}

func TestProtectBeatsExpose(t *testing.T) {
	p := newProject(t, "mkdir -p a/b; touch .envrc .mcp.json .env a/b/key.pem")
	p.protects(".envrc .mcp.json", ".env")
	p.config.Expose = pattern.Rules{{Base: p.root, Glob: "*"}}
	p.config.Protect = pattern.Rules{{Base: p.root + "/.mcp.json"}}
	p.config.Hide = pattern.Rules{{Base: p.root, Glob: "**/*.pem"}}
	p.protects(".mcp.json", "a/b/key.pem")
}

func TestEnvFileThatTheJailAddsToTheIndexStaysMasked(t *testing.T) {
	p := newProject(t, "git init -q --template=; echo secret >.env")
	p.run("git update-index --add --cacheinfo 100644,$(git hash-object -w /dev/null),.env")
	p.protects(".git/config", ".env")
	fixture.Sh(t, p.root, "git add .env")
	p.protects(".git/config", "")
}

func TestSweep(t *testing.T) {
	for script, want := range map[string]string{
		"echo x >README; mkdir .idea; git init -q new; git clone -q . copy; git worktree add -q side": "",
		"mkdir -p node_modules/p; echo x >node_modules/p/.envrc":                                      "",
		"mkdir sub; cp .mcp.json sub":                                                                 "",
		"mkdir sub; echo other >sub/.mcp.json":                                                        "sub/.mcp.json",
		"mkdir -p a/b/.vscode; echo x | tee .envrc a/b/.vscode/tasks.json":                            ".envrc a/b/.vscode/tasks.json",
		"mkdir a; echo x >a/.envrc; chmod 0 a":                                                        "a/.envrc",
		"mkdir a; echo x >a/.envrc; chmod 500 a":                                                      "a/.envrc",
		"git init -q new; mkdir -p new/.git/hooks; cd new/.git/hooks; echo x | tee pre-push x.sample": "new/.git/hooks/pre-push",
		"git init -q new; git -C new config core.fsmonitor x":                                         "new/.git/config",
		"git init -q new; git -C new remote add o ext::x":                                             "new/.git/config",
		"git init -q new; echo '[oops' >>new/.git/config":                                             "new/.git/config",
		"echo ../../outside >.git/commondir":                                                          ".git/commondir",
		"mkdir a; echo 'gitdir: ../../outside' >a/.git":                                               "a/.git",
		"ln -s ../outside .vscode; ln -s ../outside/tasks.json .envrc":                                ".envrc .vscode",
		"ln -s ../outside/tasks.json .envrc.cordon-disarmed; echo x >.envrc":                          ".envrc",
		"mkfifo .envrc": "",
		"mkdir -p vendor/p/.vscode; echo x >vendor/p/.vscode/tasks.json":           "",
		"mkdir -p .github/copilot; echo x | tee .github/copilot/new .github/other": ".github/copilot/new",
		"echo ../../../outside >.git/objects/info/alternates":                      ".git/objects/info/alternates",
		"echo PORT=1 >.env; echo GOOGLE_GEMINI_BASE_URL=x >.env.local":             ".env.local",
	} {
		t.Run(script, func(t *testing.T) {
			p := newProject(t, "git init -q; echo mine | tee .mcp.json ../outside/tasks.json; git add -A; git commit -qm first")
			outside := fixture.Describe(t, p.home+"/outside")
			notices := p.run(script)
			p.holds(want)
			for i, path := range strings.Fields(want) {
				if i >= len(notices) || !strings.HasPrefix(notices[i], "held "+p.root+"/"+path+", ") {
					t.Errorf("%s is not in %q", path, notices)
				}
			}
			if fixture.Describe(t, p.home+"/outside") != outside {
				t.Error("a file outside the workspace was changed")
			}
		})
	}
}

func TestChangeHeldAnInstantBeforeARunIsNotThatRuns(t *testing.T) {
	p := newProject(t, "")
	plan := p.plan()
	root := held.Root{Path: p.root + "/.codex", Kind: held.Dir, By: byAgent}
	// Most rounds fall within one tick of the clock that files are stamped by.
	for round := range 20 {
		var before, after *sweeper
		fixture.Must(t, held.Open(p.store, p.root).Edit(func(r *held.Record) error {
			before = plan.newSweeper(nil)
			fixture.Must(t, r.Share(root, held.Rules{}))
			fixture.Must(t, r.Put(root.Path+"/config.toml", 0o644, strings.NewReader(strings.Repeat("#", round+1))))
			fixture.Must(t, r.Sync(r.Root(root.Path), held.Rules{}))
			after = plan.newSweeper(nil)
			return nil
		}))
		for w, want := range map[*sweeper]int{before: 1, after: 0} {
			if notices, err := w.finish(""); err != nil || len(notices) != want {
				t.Fatalf("round %d: %q, %v; want %d notices", round, notices, err, want)
			}
		}
	}
}

func TestAccept(t *testing.T) {
	p := newProject(t, "")
	p.run("echo jail >.envrc; git init -q; git config user.name A; git config core.pager x")
	p.holds(".envrc .git/config")
	if got := fixture.Sh(t, p.root, "git config user.name; git config core.pager || ls -A; echo mine >.envrc"); got != "A\n.git\n" {
		t.Errorf("while held: %q", got)
	}
	if _, err := p.decide(Accept); err == nil || !strings.Contains(err.Error(), ".envrc") {
		t.Errorf("got %v", err)
	}
	if got := fixture.Sh(t, p.root, "git config core.pager; cat .envrc"); got != "x\nmine\n" {
		t.Errorf("accepted: %q", got)
	}
	p.holds(".envrc")
}

func TestFileIsRenamedIfTheStoreCannotTakeIt(t *testing.T) {
	p := newProject(t, "")
	fixture.Write(t, p.store.Project(p.root)+"/held/files", "")
	notices := p.run("echo jail >.envrc")
	list := List(p.store, p.root)
	if len(list) != 1 || !slices.Contains(notices, list[0].Notice()) || fixture.Sh(t, p.root, "ls -A") != ".envrc.cordon-disarmed\n" {
		t.Fatal(list, notices)
	}
	if original, ok := OriginalPath(list[0].Now); !ok || original != list[0].Path {
		t.Errorf("%s was %s", list[0].Now, original)
	}
	fixture.Must(t, Restore(p.store, p.root, list[0]))
	if got := fixture.Sh(t, p.root, "cat .envrc"); got != "jail\n" {
		t.Errorf("restored: %q", got)
	}
}

func TestFileThatTheHostReplacesIsProtectedAgain(t *testing.T) {
	p := newProject(t, "echo old >.envrc")
	g := p.start()
	fixture.Sh(t, p.root, "echo new >saved; mv saved .envrc")
	p.same("protected again", []string{<-p.protected}, ".envrc")
	g.Stop()
	if notices, err := g.Sweep(); notices != nil || err != nil {
		t.Errorf("got %q, %v", notices, err)
	}
}

func TestRecoverSweepsOnlyAfterAKill(t *testing.T) {
	p := newProject(t, "echo mine >.mcp.json")
	live := p.start()
	live.Stop()
	<-live.checked
	fixture.Sh(t, p.root, "echo x >.envrc")
	if notices, err := Recover(p.store, p.root); notices != nil || err != nil {
		t.Errorf("during the run: %q, %v", notices, err)
	}
	live.watcher.Close()
	live.journal.Close()
	for _, want := range []int{1, 0} {
		if notices, err := Recover(p.store, p.root); len(notices) != want || err != nil {
			t.Errorf("after the kill: %q, %v", notices, err)
		}
	}
	p.holds(".envrc")
}

func TestDamagedJournalIsReported(t *testing.T) {
	p := newProject(t, "echo mine >.envrc")
	fixture.Must(t, os.Truncate(p.kill(), 40))
	if notices, err := Recover(p.store, p.root); len(notices) != 1 || !strings.Contains(notices[0], "damaged") || err != nil {
		t.Errorf("got %q, %v", notices, err)
	}
	p.holds("")
}

func TestDuringApplyHoldsOnlyWhatIsApplied(t *testing.T) {
	p := newProject(t, "mkdir -p a/b; echo mine | tee a/.envrc a/b/.envrc")
	old, added := p.root+"/a/b/.envrc", p.root+"/a/.mcp.json"
	notices, _, err := DuringApply(p.store, p.root, p.plan().Scope(), []string{old, added}, func(a *Applying) error {
		if !a.Holds(old) || a.Holds(added) {
			t.Error("only the file that exists has a private version yet")
		}
		return errors.Join(a.Divert(old, 0o644, strings.NewReader("jail")), os.WriteFile(added, []byte("jail"), 0o644))
	})
	if err != nil || len(notices) != 2 {
		t.Fatal(notices, err)
	}
	p.holds("a/.mcp.json a/b/.envrc")
	if got := fixture.Sh(t, p.root, "cat a/.envrc a/b/.envrc; ls -A a"); got != "mine\nmine\n.envrc\nb\n" {
		t.Errorf("the host has %q", got)
	}
}

func TestRunBy(t *testing.T) {
	for path, want := range map[string]string{
		"a/.envrc": byShell, ".idea/x/y": byEditor, "x.code-workspace": byEditor, ".claude/hooks/h": byAgent, ".github/workflows/a": "",
		".claude/worktrees/a/b": "", ".claude/worktrees/a/.envrc": byShell, "mise.test.toml": byShell, "mise.rs": "",
		".git/hooks/pre-push": byGit, "a/.git/modules/m/config": byGit, ".git/hooks/x.sample": "", ".git/HEAD": "", "node_modules/p/.envrc": "",
	} {
		if got := RunBy(path); got != want {
			t.Errorf("%s is run by %q, want %q", path, got, want)
		}
	}
}

// A walk looks closer only at notable names.
func TestEveryGuardedPathIsNotable(t *testing.T) {
	for _, path := range Paths() {
		if first, _, _ := strings.Cut(path, "/"); !notable([]byte(first)) {
			t.Errorf("%s would be missed", path)
		}
	}
}

func parseRows(text string) (rows []state.Row) {
	for line := range strings.Lines(text) {
		row, _ := state.ParseRow(line)
		rows = append(rows, row)
	}
	return rows
}

// FuzzJournal reads the rows of a journal, a ledger and a workspace's record. It sweeps
// nothing, since the paths are arbitrary.
func FuzzJournal(f *testing.F) {
	p := newProject(f, "git init -q; touch .env .env.test; git add .env.test")
	p.config.Protect = pattern.Rules{{Base: p.root, Glob: "*.yml", DirOnly: true}}
	p.config.GitRuns = []git.Target{{Path: "hooks", Dir: true}}
	recordPath := p.store.Project(p.root) + "/workspace"
	for _, path := range []string{p.kill(), recordPath} {
		data, err := os.ReadFile(path)
		fixture.Must(f, err)
		f.Add(string(data))
	}
	f.Add(`"disarmed" "/a" "/b" "git" "1"` + "\n" + `"restored" "/a" "2" "3"`)
	f.Fuzz(func(t *testing.T, text string) {
		rows := parseRows(text)
		first := sweeperFrom(rows).rows()
		second := sweeperFrom(first).rows()
		slices.SortFunc(first, slices.Compare)
		slices.SortFunc(second, slices.Compare)
		if !slices.EqualFunc(first, second, slices.Equal) {
			t.Errorf("%q came back as %q", first, second)
		}
		l := ledgerOf(p.store, p.root)
		// New files each time: ext4 sends a file that was truncated to the disk, and the next truncation waits for that.
		fixture.Must(t, os.RemoveAll(string(l)))
		fixture.Must(t, os.RemoveAll(recordPath))
		fixture.Write(t, string(l), string(state.Encode(ledgerKind, rows)))
		if quarantined, restored := l.read(0); len(quarantined)+len(restored) > len(rows) {
			t.Errorf("%q gives %v and %v", rows, quarantined, restored)
		}
		fixture.Write(t, recordPath, string(state.Encode(recordKind, rows)))
		if r, err := loadRecord(p.store, p.root); err != nil || r.firstRun {
			t.Errorf("%q gives %+v, %v", rows, r, err)
		}
	})
}
