package history

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"cordon/internal/state"
	"cordon/internal/workspace/tree"
	"cordon/test/fixture"
)

// awaitTick lets the clock that files go by move on.
func awaitTick() int64 {
	for now := time.Now().UnixNano(); tree.Clock() <= now; {
		time.Sleep(time.Millisecond)
	}
	return tree.Clock()
}

// killedRun runs a script under a checkpoint, and the user's as if the kill were some seconds past.
func (p project) killedRun(script, user string) {
	awaitTick()
	s := p.checkpoint()
	fixture.Sh(p.t, p.root, script)
	close(s.stop)
	s.runLock.Close()
	killed := time.Unix(0, awaitTick())
	fixture.Sh(p.t, p.root, user)
	awaitTick()
	fixture.Must(p.t, os.Chtimes(s.runLock.Name(), time.Time{}, killed.Add(-2*heartbeat)))
	_, err := p.Recover()
	fixture.Must(p.t, err)
}

func TestWhatTheUserDoesAfterAKillStays(t *testing.T) {
	const before = "mkdir -p src/sub ../thesis/part; echo old | tee edited deleted kept src/a src/sub/b; echo mine >../thesis/part/one"
	const files = "find . -type f | sort | xargs grep -H ."
	const undone = "./deleted:old ./edited:old ./kept:old "
	const src = "./src/a:old ./src/sub/b:old"
	for _, c := range []struct{ name, run, user, want string }{
		{"nothing", "mkdir -p new/sub; echo jail >new/sub/f; mv src lib", "", undone + src},
		{"a directory moved in", "", "mv ../thesis .", undone + src + " ./thesis/part/one:mine"},
		{"moved in, and then written to", "", "mv ../thesis .; echo mine >thesis/two", undone + src + " ./thesis/part/one:mine ./thesis/two:mine"},
		{"made during the run, and moved in", "mkdir ../notes; echo mine >../notes/f", "mv ../notes .", undone + "./notes/f:mine " + src},
		{"moved into a directory of the run's", "mkdir new; echo jail >new/f", "mv ../thesis new", undone + "./new/thesis/part/one:mine " + src},
		{"moved in where the run removed one", "rm -r src", "mv ../thesis src", undone + "./src/a:old ./src/part/one:mine ./src/sub/b:old"},
		{"a file added to a directory of the run's", "mkdir new; echo jail >new/f", "echo mine >new/g", undone + "./new/g:mine " + src},
		{"a directory of the run's renamed", "mkdir new; echo jail >new/f", "mv new newer", undone + "./newer/f:jail " + src},
		{"a directory renamed", "", "mv src lib", undone + "./lib/a:old ./lib/sub/b:old"},
		{"renamed, and then written to", "", "mv src lib; echo mine >lib/a; echo mine >lib/c", undone + "./lib/a:mine ./lib/c:mine ./lib/sub/b:old"},
		{"a file renamed", "", "mv kept src/z", "./deleted:old ./edited:old " + src + " ./src/z:old"},
		{"a new directory with the number of a deleted one", "rm -r src", "mkdir x y; echo mine >x/f", undone + src + " ./x/f:mine"},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := newProject(t, before)
			p.killedRun("echo jail >edited; rm deleted; echo jail >added; "+c.run, c.user)
			p.do(p.PlanUndo("", nil, false))
			p.prints(files, c.want)
		})
	}
}

func TestUndoLeavesWhatWasMovedInDuringTheRun(t *testing.T) {
	p := newProject(t, "mkdir src ../thesis; echo old >src/a; echo mine >../thesis/one")
	awaitTick()
	p.run("mv ../thesis .; mv src lib; cp -a thesis copy")
	if _, conflicts := p.do(p.PlanUndo("", nil, false)); !slices.Contains(conflicts, "thesis/one") {
		t.Errorf("conflicts: %q", conflicts)
	}
	p.prints("find . -type f | sort", "./src/a ./thesis/one")
}

func TestTheStoreKeepsUnderItsCapAndSaysWhatGoes(t *testing.T) {
	p := newProject(t, "")
	p.sizeCap = 1_400_000
	var deletions []string
	var said string
	for _, size := range []int{900_000, 300_000, 300_000, 300_000, 300_000, 300_000, 300_000, 300_000} {
		p.prints(fmt.Sprintf("head -c %d /dev/urandom >f", size), "")
		s, warnings, err := p.Checkpoint(fmt.Sprint("run", len(deletions)), p.w, nil)
		fixture.Must(t, err)
		p.prints("rm f", "")
		deletions = append(deletions, p.end(s).ID)
		said += strings.Join(warnings, "\n")
	}
	for n, id := range deletions {
		// The first is the largest, and the last one's copy is the workspace's.
		wanted := n == 0 || n > 2
		if kept := p.read(id).Err == nil; kept != wanted || kept == strings.Contains(said, "run "+id+" (1 deleted) can no longer") {
			t.Errorf("%s is kept: %t; said %q", id, kept, said)
		}
	}
	p.do(p.PlanUndo(deletions[0], nil, false))
	p.prints("wc -c <f", "900000")
}

func TestALargeListingIsNotWrittenAgainForASmallChange(t *testing.T) {
	p := newProject(t, "for d in $(seq 42); do mkdir $d; (cd $d; touch $(seq 100)); done; echo old | tee 1/f 2/f")
	awaitTick()
	p.run("echo new >1/f; rm -r 2")
	first := p.Runs()[0].ID
	want := fixture.Describe(t, p.root)
	p.killedRun("rm -r 1 3; mkdir 2", "")
	if info, err := os.Stat(p.dir + "/latest"); err != nil || info.Size() > 20_000 {
		t.Errorf("latest: %+v, %v", info, err)
	}
	p.do(p.PlanUndo("", nil, false))
	if fixture.Describe(t, p.root) != want {
		t.Error("the tree is not as the second checkpoint found it")
	}
	p.do(p.PlanUndo(first, nil, false))
	p.prints("cat 1/f 2/f", "old old")

	// A damaged base only costs a full copy.
	fixture.Sh(t, p.dir+"/packs", "truncate -s 100 $(grep -l '^cordon base' *)")
	p.run("rm 1/f")
	p.do(p.PlanUndo("", nil, false))
	p.prints("cat 1/f", "old")
}

func TestResultsAreKeptAndVerified(t *testing.T) {
	p := newProject(t, "echo old >a")
	r := p.run("echo new >a; mkdir node_modules; echo x >node_modules/f; head -c 2000000 /dev/urandom >large")
	changes, err := r.Changes()
	fixture.Must(t, errors.Join(err, p.keepResults(r, changes, nil), r.Verify(changes)))
	for _, c := range changes {
		if kept := c.To.Pack != 0; kept != (c.Path == "a") {
			t.Errorf("%s is kept: %t", c.Path, kept)
		}
	}
	fixture.Write(t, p.packPath(changes[0].To.Pack), "bad\n")
	if err := r.Verify(changes); !errors.Is(err, tree.ErrDamaged) || !strings.Contains(err.Error(), p.root+"/a") {
		t.Errorf("got %v", err)
	}
}

func TestDamageToAReviewIsNamed(t *testing.T) {
	for _, damage := range []string{"truncate -s 2 b", "echo bad >b", "echo more >>b", "rm b"} {
		p := newProject(t, "")
		r := p.end(p.review("echo new | tee a b"))
		changes, err := r.Changes()
		fixture.Must(t, errors.Join(err, r.Verify(changes)))
		fixture.Sh(t, r.Upper(0), damage)
		if err := r.Verify(changes); !errors.Is(err, tree.ErrDamaged) || !strings.Contains(err.Error(), p.root+"/b") || r.Verify(changes[:1]) != nil {
			t.Errorf("%s: %v", damage, err)
		}
	}
}

func TestPrivilegedFilesAreFound(t *testing.T) {
	const script = "touch plain user group; mkdir shared; chmod u+s user; chmod g+s group shared"
	p := newProject(t, "touch old; chmod u+s old")
	for _, r := range []*Run{p.end(p.review(script)), p.run(script)} {
		if got := r.Privileged(); !slices.Equal(got, []string{p.root + "/group", p.root + "/user"}) {
			t.Errorf("%s: %q", r.Kind, got)
		}
	}
}

// An apply removes the review before it notes its own end.
func TestApplyKilledAtItsVeryEndRaisesNoAlarm(t *testing.T) {
	p := newProject(t, "")
	outcome, _ := p.do(p.planApply(p.end(p.review("echo new >a")), nil))
	r := p.read(outcome.ID)
	r.Ended = 0
	fixture.Write(t, p.dir+"/open/"+r.ID, "")
	fixture.Must(t, r.save())
	if notices, err := p.Recover(); err != nil || len(notices) != 1 || !strings.Contains(notices[0], "is now finished") {
		t.Errorf("%q, %v", notices, err)
	}
}

func TestSnapshotThatNamesNoListingIsDamaged(t *testing.T) {
	p := newProject(t, "echo old >a")
	fixture.Must(t, os.MkdirAll(p.dir, 0o700))
	fixture.Must(t, state.WriteData(p.dir+"/latest", snapshotKind, &snapshot{trees: []string{p.root}}))
	p.run("rm a")
	p.do(p.PlanUndo("", nil, false))
	p.prints("cat a", "old")
}
