package guard

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"cordon/internal/git"
	"cordon/internal/git/commits"
	"cordon/internal/linux"
	"cordon/internal/pattern"
	"cordon/internal/state"
	"cordon/internal/workspace/held"
)

// A journal says what a run began with, so that the next can sweep up after it if
// its supervisor is killed. It is locked for as long as the supervisor lives.
const journalKind = "run"

func journalDir(s state.Store, root string) string { return s.Project(root) + "/runs" }

func (w *sweeper) rows() []state.Row {
	rows := []state.Row{
		{"began", strconv.FormatInt(w.began, 10), strconv.FormatBool(w.walked), w.home, w.common},
		{"exactly", strconv.FormatInt(w.beganExactly, 10)},
		{"first", strconv.FormatInt(w.firstRun, 10)},
		{"project", w.project, w.gitDir, strconv.FormatBool(w.knowsEnvs)},
		{"worktree", w.main, strconv.FormatBool(w.isEmpty)},
	}
	rows = slices.Concat(rows, state.Rows("writable", w.writable), state.Rows("place", w.places), state.Rows("known", sortedKeys(w.known)),
		state.Rows("shared", sortedKeys(w.shared)), state.Rows("inside", w.inside), state.Rows("granted", w.granted),
		state.Rows("users-env", sortedKeys(w.usersEnvs)), state.Rows("jails-env", sortedKeys(w.jailsEnvs)))
	for _, e := range w.extra {
		rows = append(rows, state.Row{"extra", e.path, strconv.FormatBool(e.kind == hooksDir)})
	}
	for tag, rules := range map[string]pattern.Rules{"hide": w.hide, "protect": w.protect, "expose": w.expose} {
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
	w.shared = setOf(state.Values(rows, "shared"))
	w.inside = state.Values(rows, "inside")
	w.usersEnvs = setOf(state.Values(rows, "users-env"))
	w.jailsEnvs = setOf(state.Values(rows, "jails-env"))
	w.writable = state.Values(rows, "writable")
	w.places = state.Values(rows, "place")
	w.granted = state.Values(rows, "granted")
	for _, row := range rows {
		switch {
		case row.Is("began", 4):
			w.began, w.walked, w.home, w.common = row.Int(1), row[2] == "true", row[3], row[4]
		case row.Is("exactly", 1):
			w.beganExactly = row.Int(1)
		case row.Is("project", 3):
			w.project, w.gitDir, w.knowsEnvs = row[1], row[2], row[3] == "true"
		case row.Is("worktree", 2):
			w.main, w.isEmpty = row[1], row[2] == "true"
		case row.Is("first", 1):
			w.firstRun = row.Int(1)
		case row.Is("extra", 2) && row[2] == "true":
			w.extra = append(w.extra, extra{row[1], hooksDir})
		case row.Is("extra", 2):
			w.extra = append(w.extra, extra{row[1], plain})
		case row.Is("hide", 4):
			w.hide = append(w.hide, ruleFrom(row))
		case row.Is("protect", 4):
			w.protect = append(w.protect, ruleFrom(row))
		case row.Is("expose", 4):
			w.expose = append(w.expose, ruleFrom(row))
		}
	}
	// A journal of the first release has only the one time.
	w.beganExactly = cmp.Or(w.beganExactly, w.began)
	return w
}

// open connects a sweeper to the stores of its workspace.
func (w *sweeper) open(s state.Store, root string) {
	w.suspects = map[string]bool{}
	w.ledger = ledgerOf(s, root)
	w.store = held.Open(s, root)
	w.state = s
	w.origins = &origins{
		root: root, layout: git.Layout{Dir: w.gitDir, Common: w.common}, baseline: openBaseline(s, cmp.Or(w.project, root)),
		main: mainCheckout{w.main, s}, repositories: map[string]*commits.Repository{}, refused: map[commits.File]bool{},
	}
	w.origins.alsoGuarded = func(name string) bool {
		path := root + "/" + name
		return isLoadedEnv(path) || linux.WithinAny(path, w.named...) || w.isProtected(path) || w.store.HasCopy(path)
	}
}

// isLastRun reports whether a workspace has no journal but the given one. That of a killed run counts too.
func isLastRun(journal string) bool {
	return !slices.ContainsFunc(linux.List(filepath.Dir(journal)), func(e fs.DirEntry) bool { return e.Name() != filepath.Base(journal) })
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
		more, err := recoverRun(dir+"/"+entry.Name(), s, root)
		notices = append(notices, more...)
		if err != nil {
			return notices, err
		}
	}
	return notices, nil
}

func recoverRun(path string, s state.Store, root string) (notices []string, err error) {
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
		w.open(s, root)
		if _, err := w.finalSweep(nil); err != nil {
			return nil, fmt.Errorf("clean up after a run that was killed: %w", err)
		}
		// The killed run had no chance to report its own.
		w.quarantined = slices.DeleteFunc(w.ledger.list(), func(d Quarantined) bool { return d.when < w.beganExactly })
		return w.finish(path)
	}
	return notices, os.Remove(path)
}
