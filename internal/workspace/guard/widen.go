package guard

import (
	"errors"
	"maps"
	"os"
	"slices"

	"cordon/internal/linux"
	"cordon/internal/pattern"
)

// Addition is a tree that a running jail is about to get.
type Addition struct {
	// Plan was made as if the jail had had the tree from its start.
	Plan *Plan
	Top  string
	// Protected is as for Start, and all lies in the tree.
	Protected map[string]bool
}

func (a Addition) holds(path string) bool { return linux.Within(path, a.Top) }

func (a Addition) paths(list []string) []string {
	return slices.DeleteFunc(slices.Clone(list), func(path string) bool { return !a.holds(path) })
}

func (a Addition) rules(list pattern.Rules) pattern.Rules {
	return slices.DeleteFunc(slices.Clone(list), func(r pattern.Rule) bool { return !a.holds(r.Base) })
}

// Widen has the guard watch a tree too. It must come before the tree's mounts are made.
func (g *Guard) Widen(a Addition) error {
	done := make(chan error, 1)
	select {
	// The sweeper belongs to the checker.
	case g.tasks <- func() { done <- g.widen(a) }:
		return <-done
	case <-g.checked:
		return errors.New("the jail has ended")
	}
}

func (g *Guard) widen(a Addition) error {
	c := a.Plan.config
	s := a.Plan.scope.newScan(g.sweeper.lister, nil, nil)
	for _, dir := range a.paths(sortedKeys(a.Plan.scan.watch)) {
		s.watch[dir] = true
	}
	if len(a.paths(c.Writable)) > 0 {
		if err := g.widenSweeper(a, len(s.watch) > 0); err != nil {
			return err
		}
	}

	g.mu.Lock()
	for _, rule := range a.rules(c.Hide) {
		if rule.Glob == "" && c.Shows(rule.Base) {
			g.protected[rule.Base] = true
		}
	}
	maps.Copy(g.protected, a.Protected)
	g.hide = slices.Concat(g.hide, a.rules(c.Hide))
	g.mu.Unlock()
	shown := g.shows
	g.shows = func(path string) bool { return shown(path) || a.holds(path) }
	return g.watch(s, false)
}

// widenSweeper takes for the user's only what the jail has not been able to write so far.
func (g *Guard) widenSweeper(a Addition, isWatched bool) error {
	w := g.sweeper
	items := a.paths(sortedKeys(a.Plan.scan.items))
	if g.journal == nil && (isWatched || len(items) > 0) {
		return errors.New("it has a place for files that the host runs, and this run keeps no record with which to guard them")
	}
	if len(w.writable) == 0 {
		// The jail cannot change the workspace, so nothing there can come to lead into the tree.
		return nil
	}
	for _, path := range items {
		if !w.writes(path) {
			w.known[path] = true
		}
	}
	scope := &a.Plan.scope
	w.writable = slices.Concat(w.writable, a.paths(scope.writable))
	w.places = slices.Concat(w.places, a.paths(scope.places))
	w.granted = slices.Concat(w.granted, a.paths(scope.granted))
	w.hide = slices.Concat(w.hide, a.rules(scope.hide))
	w.protect = slices.Concat(w.protect, a.rules(scope.protect))
	w.expose = slices.Concat(w.expose, a.rules(scope.expose))
	if g.journal == nil {
		return nil
	}
	c := g.plan.config
	journal, err := w.writeJournal(journalDir(c.Store, c.Workspace.Root))
	if err != nil {
		return err
	}
	// Before it is unlocked, when it would pass for a killed run's.
	err = os.Remove(g.journal.Name())
	g.journal.Close()
	g.journal = journal
	return err
}
