package guard

import (
	"errors"
	"fmt"
	"os"

	"cordon/internal/git"
	"cordon/internal/linux"
	"cordon/internal/workspace/held"
)

// hiddenFromGit returns the hidden paths that the index may list.
func (g *Guard) hiddenFromGit() (hidden []string) {
	if !g.sweeper.writes(g.sweeper.gitDir) {
		return nil
	}
	for _, p := range g.plan.Protections {
		if p.Hidden && linux.Within(p.Path, g.sweeper.places[0]) && (p.Reason != ReasonEnv || g.plan.Indexes(p.Path)) {
			hidden = append(hidden, p.Path)
		}
	}
	return hidden
}

// MarkHidden makes git in the jail pass over the tracked files that it cannot read. It rewrites the
// index, which is slow in a large repository, so a run that does not use git does without.
func (g *Guard) MarkHidden() {
	g.marking.Lock()
	defer g.marking.Unlock()
	w, hidden := g.sweeper, g.hiddenFromGit()
	if len(hidden) == 0 || g.journal == nil || g.isStopping() {
		return
	}
	err := w.store.Edit(func(r *held.Record) error {
		names, err := w.setMarks(func(name string) bool { return linux.WithinAny(w.places[0]+"/"+name, hidden...) }, true)
		r.Marked = append(r.Marked, names...)
		return err
	})
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		g.jail.Say("git in the jail will stumble over hidden files that it tracks: " + err.Error())
	}
}

func (w *sweeper) unmark(r *held.Record) (notices []string) {
	if len(r.Marked) == 0 {
		return nil
	}
	marked := setOf(r.Marked)
	if _, err := w.setMarks(func(name string) bool { return marked[name] }, false); err != nil && !errors.Is(err, os.ErrNotExist) {
		return []string{fmt.Sprintf("git will overlook changes to %s until the next run here has ended: %v", listOf(r.Marked), err)}
	}
	r.Marked = nil
	return nil
}

func (w *sweeper) setMarks(match func(name string) bool, on bool) ([]string, error) {
	layout := w.origins.layout
	return git.MarkUnchanged(layout.Dir, layout.Config().Get("extensions.objectformat"), match, on)
}
