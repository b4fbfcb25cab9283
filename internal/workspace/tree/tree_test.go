package tree

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
	"cordon/internal/wire"
	"cordon/test/fixture"
)

func open(t testing.TB, path string) *Root {
	t.Helper()
	root, err := Open(path)
	fixture.Must(t, err)
	return root
}

func scan(t testing.TB, root *Root, old Listing) Listing {
	t.Helper()
	listing, err := root.Scan(old, func(string) bool { return false }, nil)
	fixture.Must(t, err)
	return listing
}

// pair is a tree to write in, and a model of what it should become.
type pair struct {
	t           *testing.T
	dir         string
	work, model *Root
}

func newPair(t *testing.T, work, model string) pair {
	dir := fixture.Dir(t)
	fixture.Sh(t, dir, "mkdir work model outside; echo canary >outside/f; (cd work\n"+work+"\n); cd model\n"+model)
	return openPair(t, dir)
}

func openPair(t *testing.T, dir string) pair {
	return pair{t, dir, open(t, dir+"/work"), open(t, dir+"/model")}
}

func (p pair) changes() (changes []Change) {
	for _, c := range scan(p.t, p.model, nil).Touched(scan(p.t, p.work, nil)) {
		fixture.Must(p.t, p.work.Measure(c.Path, &c.From, nil, nil))
		fixture.Must(p.t, p.model.Measure(c.Path, &c.To, nil, nil))
		if !c.From.Same(c.To) {
			changes = append(changes, c)
		}
	}
	return changes
}

func (p pair) check(changes []Change, caution Caution) (todo []Change, conflicts []string) {
	todo, inTheWay, err := p.work.Check(changes, caution, nil)
	fixture.Must(p.t, err)
	for _, c := range inTheWay {
		conflicts = append(conflicts, c.Path)
	}
	return todo, conflicts
}

func (p pair) applier() Applier {
	return Applier{Root: p.work, Temp: ".temp", Source: func(c Change) (Section, error) {
		file, err := p.model.Read(c.Path)
		return Section{File: file, Size: c.To.Size}, err
	}}
}

func (p pair) apply(todo []Change) (skipped []error) {
	p.t.Helper()
	skipped, err := p.applier().Apply(todo)
	fixture.Must(p.t, errors.Join(err, p.work.Close(), p.model.Close()))
	return skipped
}

func (p pair) mustBeEqual() {
	p.t.Helper()
	if got, want := fixture.Describe(p.t, p.dir+"/work"), fixture.Describe(p.t, p.dir+"/model"); got != want {
		p.t.Errorf("got%s\nwant%s", got, want)
	}
}

func (p pair) prints(script, want string) {
	p.t.Helper()
	if got := strings.Join(strings.Fields(fixture.Sh(p.t, p.dir+"/work", script)), " "); got != want {
		p.t.Errorf("%s prints %q, want %q", script, got, want)
	}
}

func TestEveryTypeBecomesEveryOther(t *testing.T) {
	makers := []string{":", "echo one >x", "echo two >x; chmod 0 x", ": >x", "mkdir -p x/sub; echo in >x/sub/f; chmod 500 x/sub; chmod 0 x",
		"mkdir x; echo new >x/f", "ln -s ../outside x", "ln -s ../outside/f x", "mkfifo x"}
	for _, from := range makers {
		for _, to := range makers {
			t.Run(from+" to "+to, func(t *testing.T) {
				p := newPair(t, from, to)
				outside := fixture.Describe(t, p.dir+"/outside")
				todo, conflicts := p.check(p.changes(), Careful)
				if skipped := p.apply(todo); skipped != nil || conflicts != nil || fixture.Describe(t, p.dir+"/outside") != outside {
					t.Errorf("skipped %v, conflicts %q, outside:%s", skipped, conflicts, fixture.Describe(t, p.dir+"/outside"))
				}
				p.mustBeEqual()
			})
		}
	}
}

func TestPropertyAnyTreeBecomesAnyOther(t *testing.T) {
	fixture.EachSeed(t, func(t *testing.T, random *rand.Rand) {
		p := newPair(t, "", "")
		fixture.Mutate(t, random, p.dir+"/work", p.dir+"/outside", 60)
		fixture.Mutate(t, random, p.dir+"/model", p.dir+"/outside", 60)
		todo, conflicts := p.check(p.changes(), Careful)
		if skipped := p.apply(todo); skipped != nil || conflicts != nil || len(todo) == 0 {
			t.Errorf("%d changes, skipped %v, conflicts %q", len(todo), skipped, conflicts)
		}
		p.mustBeEqual()
		p.prints("ls ../outside; cat ../outside/f", "f canary")
	})
}

func TestCheckFindsWhatWouldBeOverwritten(t *testing.T) {
	p := newPair(t, "mkdir dir parent; for f in edited touched done dir/f; do echo old >$f; done",
		"mkdir parent; for f in edited touched done added parent/f; do echo new >$f; done")
	changes := p.changes()
	p.prints("echo mine | tee edited added dir/mine; touch touched; echo new >done; rmdir parent", "mine")
	if _, conflicts := p.check(changes, Careful); !slices.Equal(conflicts, []string{"added", "dir", "edited", "parent/f"}) {
		t.Errorf("conflicts: %q", conflicts)
	}
	todo, conflicts := p.check(changes, Forcing)
	if skipped := p.apply(todo); skipped != nil || !slices.Equal(conflicts, []string{"dir"}) {
		t.Errorf("forced: skipped %v, conflicts %q", skipped, conflicts)
	}
	p.prints("cat added edited touched parent/f dir/*", "new new new new mine")
}

func TestApplySkipsWhatChangedAfterTheCheck(t *testing.T) {
	p := newPair(t, "mkdir swapped emptied; for f in edited removed swapped/f; do echo old >$f; done",
		"mkdir swapped; for f in added control edited swapped/f swapped/g; do echo new >$f; done")
	todo, _ := p.check(p.changes(), Careful)
	p.prints("echo yours | tee added edited removed emptied/f; rm -r swapped; ln -s ../outside swapped", "yours")
	skipped := p.apply(todo)
	if len(skipped) != 6 || slices.ContainsFunc(skipped, func(err error) bool { return !errors.Is(err, ErrChanged) }) {
		t.Errorf("skipped %v", skipped)
	}
	p.prints("cat added edited removed emptied/f control ../outside/*; find . -name .temp", "yours yours yours yours new canary")
}

func TestApplyWritesNoDamagedCopy(t *testing.T) {
	p := newPair(t, "echo old | tee altered cut lost control", "echo new | tee altered cut lost control")
	todo, _ := p.check(p.changes(), Careful)
	p.prints("cd ../model; echo bad >altered; printf n >cut; rm lost", "")
	skipped := p.apply(todo)
	if len(skipped) != 3 || slices.ContainsFunc(skipped, func(err error) bool { return !errors.Is(err, ErrDamaged) }) {
		t.Errorf("skipped %v", skipped)
	}
	p.prints("cat altered cut lost control; ls -A | wc -l", "old old old new 4")
}

func TestApplyReplacesAHardLinkAndKeepsHolesAndTimes(t *testing.T) {
	p := newPair(t, "ln ../outside/f f", "echo new >f; touch -d @1000000000 f; truncate -s 1G sparse; echo end >>sparse")
	todo, _ := p.check(p.changes(), Careful)
	p.apply(todo)
	p.prints("cat f ../outside/f; stat -c %Y f; tail -c 4 sparse; test $(stat -c %b sparse) -lt 2048", "new canary 1000000000 end")
}

func TestResumingFinishesWhatAKillLeft(t *testing.T) {
	p := newPair(t, "echo old >x", "mkdir x; echo new >x/f")
	changes := p.changes()
	p.prints("rm x; echo half >.temp", "")
	if _, conflicts := p.check(changes, Careful); conflicts == nil {
		t.Error("a careful check takes a missing file for granted")
	}
	p.applier().Tidy(changes)
	todo, _ := p.check(changes, Resuming)
	p.apply(todo)
	p.mustBeEqual()
}

// tracedApply is the part of a test that runs under strace.
func tracedApply(t *testing.T) (traced bool) {
	dir := os.Getenv("TRACED")
	if dir == "" {
		return false
	}
	p := openPair(t, dir)
	todo, _ := p.check(p.changes(), Careful)
	skipped, err := p.applier().Apply(todo)
	fixture.Write(t, dir+"/result", fmt.Sprint(skipped, errors.Join(err, p.work.Close())))
	return true
}

func TestApplySyncsWhatItWrote(t *testing.T) {
	if tracedApply(t) {
		return
	}
	few := func() pair { return newPair(t, "mkdir d e; echo old >e/gone", "mkdir d e; echo new >d/f") }
	p := few()
	trace := fixture.Strace(t, p.dir, "-e", "trace=fsync,/^renameat")
	afterWriting := trace[strings.LastIndex(trace, `".temp"`):]
	for _, path := range []string{"d/f", "d", "e"} {
		if !strings.Contains(afterWriting, "/work/"+path+">)") {
			t.Errorf("%s is not synced:\n%s", path, trace)
		}
	}
	p = newPair(t, "", "touch $(seq 100)")
	if trace := fixture.Strace(t, p.dir, "-e", "trace=syncfs"); !strings.Contains(trace, "/work>)") {
		t.Errorf("many files are not synced:\n%s", trace)
	}
	// EINVAL is from a file system that cannot sync.
	for errno, want := range map[string]string{"EIO": "1", "EINVAL": "0"} {
		p = few()
		fixture.Strace(t, p.dir, "-e", "inject=fsync:error="+errno)
		p.prints("grep -c 'sync .*/d/f: ' ../result || :", want)
	}
}

func TestApplyGoesOnAfterEINTR(t *testing.T) {
	if tracedApply(t) {
		return
	}
	for _, call := range []string{"openat2", "getdents64", "/^renameat", "unlinkat", "mkdirat", "symlinkat", "fchmod", "fsync", "/^renameat,unlinkat"} {
		p := newPair(t, "mkdir gone; echo old | tee gone/f edited", "mkdir d; echo new | tee d/f edited; ln -s d link")
		if trace := fixture.Strace(t, p.dir, "-e", "inject="+call+":error=EINTR:when=1+2"); !strings.Contains(trace, "(INJECTED)") {
			t.Errorf("%s was never interrupted", call)
		}
		p.prints("cat ../result # "+call, "[] <nil>")
		p.mustBeEqual()
	}
}

func TestRootFollowsNoLink(t *testing.T) {
	p := newPair(t, "mkdir d; echo in >d/f; ln -s ../outside out; ln -s d in; ln -s d/f file; mkfifo pipe", "")
	for path, readable := range map[string]bool{"d/f": true, "out/f": false, "in/f": false, "file": false, "pipe": false, "../outside/f": false} {
		file, err := p.work.Read(path)
		if readable != (err == nil) {
			t.Errorf("%s: %v", path, err)
		}
		file.Close()
	}
	if _, err := Open(p.dir + "/work/out"); !errors.Is(err, unix.ELOOP) {
		t.Errorf("a root that is a link gives %v", err)
	}
}

func TestTreeDeeperThanAPathCanBe(t *testing.T) {
	p := newPair(t, "", "n=$(printf %050d 0); for i in $(seq 200); do mkdir $n; cd -P $n; done; echo deep >f")
	todo, _ := p.check(p.changes(), Careful)
	p.apply(todo)
	p.prints("find . -name f -execdir cat {} +; ln -s ../outside out; chmod 0 0*", "deep")
	fixture.Must(t, linux.RemoveAll(p.dir+"/work"))
	if got := fixture.Sh(t, p.dir, "ls . outside | xargs"); got != ".: model outside outside: f\n" {
		t.Errorf("left %q", got)
	}
}

func TestScanSeesAnEditThatKeepsSizeAndTime(t *testing.T) {
	p := newPair(t, "mkdir d e; echo old | tee d/f e/f; touch -d @1 d/f", "")
	before := scan(t, p.work, nil)
	p.prints("echo new >d/f; touch -d @1 d/f", "")
	if touched := scan(t, p.work, before).Touched(before); len(touched) != 1 || touched[0].Path != "d/f" {
		t.Errorf("got %+v", touched)
	}
}

func TestSumTakesAHoleForZeros(t *testing.T) {
	p := newPair(t, `truncate -s 200000 hole; head -c 200000 /dev/zero >zeros; cp hole longer; cp hole moved
		echo x | tee -a hole zeros longer; truncate -s +1 longer; truncate -s 200002 moved; echo x | dd of=moved conv=notrunc`, "")
	sum := func(path string) Sum {
		e, err := p.work.Look(path)
		fixture.Must(t, errors.Join(err, p.work.Measure(path, &e, nil, nil)))
		return e.Sum
	}
	if want := sum("hole"); sum("zeros") != want || sum("longer") == want || sum("moved") == want {
		t.Error("sums do not follow content")
	}
}

func FuzzCodec(f *testing.F) {
	file := Entry{Mode: unix.S_IFREG, Size: 1, Mtime: -2, Ctime: 3, Inode: 4, Sum: Sum{5}, Staged: 6, Pack: 1 << 63, Offset: 8, Opaque: true}
	link := Entry{Mode: unix.S_IFLNK, Target: "\xff"}
	for _, m := range []wire.Message{&Changes{{1, "a", file, link}, {0, Top, Entry{}, file}}, &Listing{"d": {{"a", file}, {"b", link}}}} {
		f.Add(wire.Marshal(m))
		mustSurvive(f, m)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, m := range []wire.Message{new(Changes), new(Listing)} {
			if wire.Unmarshal(data, m) == nil {
				mustSurvive(t, m)
			}
		}
	})
}

func mustSurvive(t testing.TB, m wire.Message) {
	again := reflect.New(reflect.TypeOf(m).Elem()).Interface().(wire.Message)
	if err := wire.Unmarshal(wire.Marshal(m), again); err != nil || !reflect.DeepEqual(m, again) {
		t.Errorf("%+v came back as %+v, %v", m, again, err)
	}
}
