package guard

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
	"cordon/internal/pattern"
	"cordon/internal/state"
)

// A journal says what a run began with, so that the next can sweep up after it if
// its supervisor is killed. It is locked for as long as the supervisor lives.
const journalKind = "run"

func journalDir(s state.Store, root string) string { return s.Project(root) + "/runs" }

func (w *sweeper) rows() []state.Row {
	rows := []state.Row{
		{"began", strconv.FormatInt(w.began, 10), strconv.FormatBool(w.walked), w.home, w.common},
		{"first", strconv.FormatInt(w.firstRun, 10)},
	}
	rows = slices.Concat(rows, state.Rows("writable", w.writable), state.Rows("place", w.places), state.Rows("known", sortedKeys(w.known)))
	for _, e := range w.extra {
		rows = append(rows, state.Row{"extra", e.path, strconv.FormatBool(e.kind == hooksDir)})
	}
	for tag, rules := range map[string]pattern.Rules{"protect": w.protect, "expose": w.expose} {
		for _, r := range rules {
			rows = append(rows, state.Row{tag, r.Base, r.Glob, strconv.FormatBool(r.DirOnly), strconv.FormatBool(r.Floating)})
		}
	}
	return rows
}

func (w *sweeper) writeJournal(dir string) (*os.File, error) {
	// Recover waits for this lock, so it never finds a journal that is not locked yet.
	lock, err := state.Lock(dir, unix.LOCK_SH)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	f, err := os.CreateTemp(dir, "")
	if err != nil {
		return nil, err
	}
	if _, err = f.Write(state.Encode(journalKind, w.rows())); err == nil {
		err = unix.Flock(int(f.Fd()), unix.LOCK_EX)
	}
	if err != nil {
		return nil, errors.Join(err, os.Remove(f.Name()), f.Close())
	}
	return f, nil
}

func sweeperFrom(rows []state.Row) *sweeper {
	w := &sweeper{known: setOf(state.Values(rows, "known")), lister: new(linux.Lister), indexes: indexCache{}}
	w.writable = state.Values(rows, "writable")
	w.places = state.Values(rows, "place")
	for _, row := range rows {
		switch {
		case row.Is("began", 4):
			w.began, w.walked, w.home, w.common = row.Int(1), row[2] == "true", row[3], row[4]
		case row.Is("first", 1):
			w.firstRun = row.Int(1)
		case row.Is("extra", 2) && row[2] == "true":
			w.extra = append(w.extra, extra{row[1], hooksDir})
		case row.Is("extra", 2):
			w.extra = append(w.extra, extra{row[1], plain})
		case row.Is("protect", 4):
			w.protect = append(w.protect, ruleFrom(row))
		case row.Is("expose", 4):
			w.expose = append(w.expose, ruleFrom(row))
		}
	}
	return w
}

func ruleFrom(row state.Row) pattern.Rule {
	return pattern.Rule{Base: row[1], Glob: row[2], DirOnly: row[3] == "true", Floating: row[4] == "true"}
}

// Recover finishes the work of each run in a workspace whose supervisor was killed,
// and returns what the user must be told.
func Recover(s state.Store, root string) (notices []string, err error) {
	dir := journalDir(s, root)
	if len(linux.List(dir)) == 0 {
		return nil, nil
	}
	lock, err := state.Lock(dir, unix.LOCK_EX)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	for _, entry := range linux.List(dir) {
		more, err := recoverRun(dir+"/"+entry.Name(), ledgerOf(s, root))
		notices = append(notices, more...)
		if err != nil {
			return notices, err
		}
	}
	return notices, nil
}

func recoverRun(path string, l ledger) (notices []string, err error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, nil //nolint:nilerr // Its run has just ended.
	}
	defer f.Close()
	var stat unix.Stat_t
	if unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil || unix.Fstat(int(f.Fd()), &stat) != nil || stat.Nlink == 0 {
		return nil, nil //nolint:nilerr // Its run is going on, or has just ended.
	}
	rows, err := state.Read(path, journalKind)
	w := sweeperFrom(rows)
	switch {
	case stat.Size == 0:
		// It was killed before its command could start.
	case errors.Is(err, state.ErrDamaged) || err == nil && len(w.places) == 0:
		notices = []string{"an earlier run here was killed, and its record is damaged; " +
			"look for git hooks, .envrc and editor tasks that you did not make"}
	case err != nil:
		return nil, err
	default:
		w.ledger = l
		if err := w.finalSweep(nil); err != nil {
			return nil, fmt.Errorf("clean up after a run that was killed: %w", err)
		}
		// The killed run had no chance to report its own.
		for _, d := range l.list() {
			if d.when >= w.began {
				notices = append(notices, d.Notice())
			}
		}
	}
	return notices, os.Remove(path)
}
