package runlog

import (
	"encoding/json"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"cordon/test/fixture"
)

func readOne(t *testing.T, l Log) *Run {
	t.Helper()
	runs, problems := l.Read()
	if len(runs) != 1 || problems != nil {
		t.Fatalf("got %d runs, and %q", len(runs), problems)
	}
	return runs[0]
}

func TestRunIsRecorded(t *testing.T) {
	l := Log{t.TempDir(), "/project"}
	w := l.New("id")
	w.Note(Reached, "early.test")
	if runs, _ := l.Read(); runs != nil {
		t.Error("a run that has not begun is recorded")
	}
	command := []string{"echo", "a\n1 \"forged\"", "\xff"}
	w.Begin(Start{Command: command, Profiles: []string{"a", "b"}, Settings: []string{"files.read /a b"}})
	w.Note(Reached, "early.test")
	w.Note(Denied, "denied.test", "not", "allowed")
	if r := readOne(t, l); r.State != Running || r.ExitStatus != nil {
		t.Errorf("got %+v", r)
	}
	fixture.Must(t, w.End(7))
	r := readOne(t, l)
	if r.State != Ended || *r.ExitStatus != 7 || r.Workspace != "/project" || !slices.Equal(r.Command, command) ||
		!slices.Equal(r.HostsReached, []string{"early.test"}) || !slices.Equal(r.HostsDenied, []Refusal{{"denied.test", "not allowed"}}) ||
		!slices.Equal(r.Policy.Profiles, []string{"a", "b"}) || !slices.Equal(r.Policy.Settings, []Setting{{"files.read", "/a b"}}) {
		t.Errorf("got %+v", r)
	}
}

func TestRunWhoseLockIsGoneWasKilled(t *testing.T) {
	l := In(t.TempDir())
	w := l.New("id")
	w.Begin(Start{})
	w.alive.Close()
	if r := readOne(t, l); r.State != Killed {
		t.Errorf("got %s", r.State)
	}
}

func TestGuardEventsKeepTheirStoredWords(t *testing.T) {
	l := In(t.TempDir())
	w := l.New("id")
	w.Begin(Start{})
	shown := []string{"held /quarantined x", "protected /a after a change", "stopped the jail: quarantine /a: no", "/disarmed gained x"}
	stored := []string{"disarmed /quarantined x", "covered /a after a change", "stopped the jail: disarm /a: no", "/disarmed gained x"}
	for _, notice := range shown {
		w.Note(Guard, notice)
	}
	fixture.Must(t, w.End(0))
	if r := readOne(t, l); !slices.Equal(r.GuardNotices(), shown) || !slices.Equal(r.GuardEvents, stored) {
		t.Errorf("stored as %q, and shown as %q", r.GuardEvents, r.GuardNotices())
	}
}

func TestWhatDoesNotFitIsNamed(t *testing.T) {
	l := In(t.TempDir())
	w := l.New("id")
	w.Begin(Start{Command: []string{strings.Repeat("x", 2*maxField)}})
	for n := range 2 * maxNotes {
		w.Note(Reached, strconv.Itoa(n))
	}
	fixture.Must(t, w.End(0))
	if r := readOne(t, l); len(r.HostsReached) != maxNotes || len(r.Command[0]) != maxField || !slices.Equal(r.Truncated, []string{"start", "reached"}) {
		t.Errorf("%d hosts, truncated: %q", len(r.HostsReached), r.Truncated)
	}
}

func TestDamageCostsOnlyItsOwnLines(t *testing.T) {
	l := In(t.TempDir())
	fixture.Write(t, l.path(), "2 \"future\"\n1 \"cut\" \"sho")
	l.Whole("id", []string{"cordon", "undo"}, "1 added")
	runs, problems := l.Read()
	if len(runs) != 1 || runs[0].Changes != "1 added" || len(problems) != 2 ||
		!strings.Contains(problems[0], "1 lines are damaged") || !strings.Contains(problems[1], "newer cordon") {
		t.Errorf("got %+v, %q", runs, problems)
	}
}

func TestRunIsWholeAcrossARotation(t *testing.T) {
	l := In(t.TempDir())
	fixture.Write(t, l.path(), strings.Repeat("\n", maxSize))
	l.Whole("id", []string{"first"}, "")
	if info, err := os.Stat(l.path()); err != nil || info.Size() > 1000 {
		t.Fatalf("not rotated: %v", err)
	}
	if r := readOne(t, l); r.State != Ended || !slices.Equal(r.Command, []string{"first"}) {
		t.Errorf("got %+v", r)
	}
}

func TestEndIsRecordedAfterAFailedNote(t *testing.T) {
	l := In(t.TempDir())
	w := l.New("id")
	w.Begin(Start{})
	fixture.Sh(t, l.dir, "mv log kept; mkdir log")
	w.Note(Secret, "LOST")
	fixture.Sh(t, l.dir, "rmdir log; mv kept log")
	if err := w.End(0); err == nil || readOne(t, l).State != Ended {
		t.Errorf("End gives %v, and the run is %s", err, readOne(t, l).State)
	}
}

func FuzzRead(f *testing.F) {
	for _, kind := range []Kind{kindStart, kindPolicy, kindEnd, Denied, Guard, "unknown"} {
		f.Add(line("id", kind, "a"))
		f.Add(line("id", kind, "a", "b", "c", "d e"))
	}
	l := In(f.TempDir())
	f.Fuzz(func(t *testing.T, data []byte) {
		fixture.Write(t, l.path(), string(data))
		const id = "after the damage"
		l.Whole(id, []string{"x"}, "kept")
		runs, _ := l.Read()
		if !slices.ContainsFunc(runs, func(r *Run) bool { return r.ID == id && r.Changes == "kept" }) {
			t.Error("a later run is lost")
		}
		if _, err := json.Marshal(runs); err != nil {
			t.Error(err)
		}
	})
}
