package guard

import (
	"bytes"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/git/commits"
	"cordon/internal/linux"
	"cordon/internal/state"
	"cordon/internal/workspace/held"
)

// mainCheckout is the repository's main work tree, as a linked one sees it.
type mainCheckout struct {
	// root is empty if there is none, or this is it.
	root  string
	store state.Store
}

// read returns a file of the user's. While a jail runs there, or after one was killed, that is only one which it began with.
func (m mainCheckout) read(name string) (held.Side, bool) {
	if m.root == "" {
		return held.Side{}, false
	}
	path := m.root + "/" + name
	side, err := held.ReadSide(path)
	if err != nil || !side.Exists || side.TooLarge {
		return side, false
	}
	dir := journalDir(m.store, m.root)
	for _, entry := range linux.List(dir) {
		rows, _ := state.Read(dir+"/"+entry.Name(), journalKind)
		if w := sweeperFrom(rows); RunBy(name) != "" && (!w.isProtected(path) || w.began == 0) {
			return side, false
		}
	}
	// A run that has ended meanwhile may have taken it.
	again, _ := held.ReadSide(path)
	return side, again.Exists && bytes.Equal(again.Data, side.Data)
}

// Forget is for a new worktree at the path of one that was removed, whose private versions it must not get.
func Forget(s state.Store, root string) (notices []string, err error) {
	if notices, err = Recover(s, root); err != nil || len(linux.List(journalDir(s, root))) > 0 {
		return notices, err
	}
	aside, err := held.Open(s, root).Reset()
	if aside != "" && err == nil {
		notices = append(notices, "what was held for an earlier worktree at "+root+" does not apply to the new one, and is now in "+aside)
	}
	return notices, err
}

// isCheckedOut reports whether a file in a new worktree is as the user's own git would have written it. That
// takes in more than a switch of branches does: a link, a filter's output, and a commit made while other jails run.
func (w *sweeper) isCheckedOut(path string, side held.Side) bool {
	if !w.isKnownContent(path, side) {
		return false
	}
	if !side.IsLink() {
		return true
	}
	root := w.places[0]
	target, err := new(linux.Resolver).Resolve(linux.Join(filepath.Dir(path), string(side.Data)))
	if err != nil || !linux.Within(target.Path, root) {
		return !w.writes(target.Path) || linux.Missing(err)
	}
	return w.allFiles(target.Path, func(file string) bool {
		side, err := held.ReadSide(file)
		return err == nil && w.isKnownContent(file, side)
	})
}

func (w *sweeper) isKnownContent(path string, side held.Side) bool {
	o := w.origins
	name, inside := strings.CutPrefix(path, o.root+"/")
	if !inside || !side.Exists || side.TooLarge || slices.Contains(strings.Split(name, "/"), ".git") {
		return false
	}
	spellings := o.spellings(o.layout, name, side)
	isJails := func(f commits.File) bool {
		vouched, known := o.verdict(f)
		return known && !vouched
	}
	if slices.ContainsFunc(spellings, isJails) {
		return false
	}
	if users, ok := o.main.read(name); ok && users.IsLink() == side.IsLink() && bytes.Equal(users.Data, side.Data) {
		return true
	}
	return slices.ContainsFunc(spellings, o.had)
}
