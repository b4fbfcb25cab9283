package guard

import (
	"errors"
	"strings"

	"cordon/internal/fault"
	"cordon/internal/git/commits"
	"cordon/internal/linux"
	"cordon/internal/state"
	"cordon/internal/workspace"
	"cordon/internal/workspace/held"
)

// Decision is what becomes of a held change.
type Decision int

// The decisions.
const (
	Keep Decision = iota
	Accept
	Drop
)

// Decide lets choose pick among a workspace's held changes, shows each, and returns the paths
// that it has accepted or dropped. What is accepted is exactly what was shown, whatever a running
// jail does meanwhile.
func Decide(s state.Store, w workspace.Workspace, d Decision,
	choose func([]held.Item) ([]held.Item, error), show func(held.Item, held.Change),
) (done []string, err error) {
	sw := &sweeper{scope: scope{places: []string{w.Root}, common: w.Git.Common, gitDir: w.Git.Dir, project: w.Project()}}
	sw.open(s, w.Root)
	defer sw.origins.closeRepositories()
	if !sw.store.Exists() {
		_, err := choose(nil)
		return nil, err
	}
	err = sw.store.Edit(func(r *held.Record) error {
		for _, root := range r.Roots() {
			// What cannot be compared now is offered as it was last seen.
			_ = r.Sync(root, held.Rules{OnlyLook: true})
		}
		items, err := choose(r.Held())
		for _, item := range items {
			problem := sw.decide(r, item, d, show)
			if problem == nil && d != Keep {
				done = append(done, item.Path)
			} else if problem != nil && err == nil {
				err = fault.New("compare the two, and move the host's away or use --drop", "restore %s: %w", item.Path, problem)
			}
		}
		if len(linux.List(journalDir(s, w.Root))) == 0 {
			r.Retire()
		}
		return err
	})
	return done, err
}

func (w *sweeper) decide(r *held.Record, item held.Item, d Decision, show func(held.Item, held.Change)) error {
	c, err := r.Change(item.Path)
	if err != nil && d != Drop {
		return err
	}
	show(item, c)
	switch {
	case d == Keep:
		return nil
	case d == Drop:
		return r.Drop(item)
	case item.Conflict && c.Host.Exists && item.Root.Kind != held.Config:
		return errors.New("the host has another file by that name, which has changed since the jail's was made")
	}
	if err := r.Accept(item, c); err != nil {
		return err
	}
	// From now on, a jail's checkout of that content is not held.
	name, inside := strings.CutPrefix(c.Path, w.places[0]+"/")
	if !inside || w.common == "" || !c.Private.Exists || c.Private.TooLarge {
		return nil
	}
	return w.origins.vouch(commits.File{Name: name, ID: w.origins.repository(w.origins.layout).BlobID(c.Private.Data)})
}

// DropQuarantined deletes a quarantined file.
func DropQuarantined(d Quarantined) error { return linux.RemoveAll(d.Now) }
