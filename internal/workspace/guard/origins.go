package guard

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/git"
	"cordon/internal/git/commits"
	"cordon/internal/linux"
	"cordon/internal/workspace/held"
)

// origins tells a jail's doing from git's, when it checks out a commit that was there before.
type origins struct {
	root   string
	layout git.Layout
	main   mainCheckout
	*baseline
	// repositories are open for one look, since git may add packs at any time.
	repositories map[string]*commits.Repository
	// refused spares searching the history again for what it does not have.
	refused map[commits.File]bool
}

func (o *origins) repository(l git.Layout) *commits.Repository {
	if o.repositories[l.Common] == nil {
		o.repositories[l.Common] = commits.Open(l)
	}
	return o.repositories[l.Common]
}

func (o *origins) closeRepositories() {
	for _, r := range o.repositories {
		r.Close()
	}
	clear(o.repositories)
}

// vouchFor reports whether a change comes from an old commit, and would lose nothing of the user's.
func (o *origins) vouchFor(c held.Change) bool {
	name, inside := strings.CutPrefix(c.Path, o.root+"/")
	if !inside || o.layout.Common == "" || slices.Contains(strings.Split(name, "/"), ".git") {
		return false
	}
	tree := o.nestedTree(c.Path)
	if c.Private.Exists && !o.isOld(name, tree, c.Private) || !c.Private.Exists && !o.isOldRemoval(name, tree, c.Host) {
		return false
	}
	if !c.Host.Exists || o.isOld(name, tree, c.Host) {
		return true
	}
	// The user's own edit may go only if git has kept it, as a stash does. It can then come back.
	for _, f := range o.spellings(o.layout, name, c.Host) {
		if o.repository(o.layout).Has(f.ID) {
			return o.vouch(f) == nil
		}
	}
	return false
}

// nestedTree returns the work tree inside the workspace that holds a path, if one does.
func (o *origins) nestedTree(path string) string {
	for dir := filepath.Dir(path); dir != o.root; dir = filepath.Dir(dir) {
		if _, err := os.Lstat(dir + "/.git"); err == nil {
			return dir
		}
	}
	return ""
}

// spellings returns what a file may be in a commit. Git can change line ends on the way out.
func (o *origins) spellings(l git.Layout, name string, s held.Side) (files []commits.File) {
	for _, data := range slices.CompactFunc([][]byte{s.Data, bytes.ReplaceAll(s.Data, []byte("\r\n"), []byte("\n"))}, bytes.Equal) {
		files = append(files, commits.File{Name: name, ID: o.repository(l).BlobID(data), Link: s.IsLink()})
	}
	return files
}

func (o *origins) isOld(name, tree string, s held.Side) bool {
	// A link may lead to a file that the jail wrote, unless that is guarded too.
	if s.IsLink() && RunBy(filepath.Join(filepath.Dir(name), string(s.Data))) == "" || s.IsLink() && filepath.IsAbs(string(s.Data)) {
		return false
	}
	if slices.ContainsFunc(o.spellings(o.layout, name, s), o.had) {
		return true
	}
	if tree == "" {
		return false
	}
	// A clone or a worktree of this repository, or else a submodule.
	inner := (o.root + "/" + name)[len(tree)+1:]
	// Only under a guarded name is it known whether a jail committed it.
	if o.isGuarded(inner) && slices.ContainsFunc(o.spellings(o.layout, inner, s), o.had) {
		return true
	}
	layout, head, pinned := o.submodule(tree)
	return pinned && slices.ContainsFunc(o.spellings(layout, inner, s), func(f commits.File) bool {
		return o.repository(layout).HasFile(head, f)
	})
}

func (o *origins) isGuarded(name string) bool { return RunBy(name) != "" || o.alsoGuarded(name) }

// had is false of what an earlier jail has committed.
func (o *origins) had(f commits.File) bool {
	if vouched, known := o.verdict(f); known {
		return vouched
	}
	if !o.refused[f] && o.repository(o.layout).Has(f.ID) {
		o.refused[f] = !o.repository(o.layout).Had(o.tips(), f)
		return !o.refused[f]
	}
	return false
}

// submodule returns a nested repository's HEAD, and whether an old commit of the one around it names that.
func (o *origins) submodule(tree string) (layout git.Layout, head commits.ID, pinned bool) {
	layout = git.FindLayout(new(linux.Resolver), tree, func(string) bool { return false })
	head = commits.ReadBusyTips(layout).Head()
	if head == "" {
		return layout, head, false
	}
	if outer := o.nestedTree(tree); outer != "" {
		around, aroundHead, pinned := o.submodule(outer)
		f := commits.File{Name: tree[len(outer)+1:], ID: head, Submodule: true}
		return layout, head, pinned && o.repository(around).HasFile(aroundHead, f)
	}
	f := commits.File{Name: tree[len(o.root)+1:], ID: head, Submodule: true}
	vouched, known := o.verdict(f)
	return layout, head, vouched || !known && o.repository(o.layout).Had(o.tips(), f)
}

// isOldRemoval reports whether git has removed a committed file because of an old commit, or of a sparse checkout.
func (o *origins) isOldRemoval(name, tree string, host held.Side) bool {
	if tree != "" {
		layout, head, pinned := o.submodule(tree)
		inner := (o.root + "/" + name)[len(tree)+1:]
		stored := func(f commits.File) bool { return o.repository(layout).Has(f.ID) }
		return pinned && slices.ContainsFunc(o.spellings(layout, inner, host), stored) &&
			o.repository(layout).Lacks([]commits.ID{head}, head, inner)
	}
	if !o.isOld(name, tree, host) {
		return false
	}
	return o.repository(o.layout).Lacks(o.tips(), commits.ReadBusyTips(o.layout).Head(), name) || o.isSparse(name)
}

func (o *origins) isSparse(name string) (sparse bool) {
	_ = git.WalkIndex(o.layout.Dir, nil, o.layout.Config().Get("extensions.objectformat"), func(e git.IndexEntry) {
		// A sparse index lists a directory that is left out as one entry, with a final slash.
		sparse = sparse || e.IsSkipped() && linux.Within(name, strings.TrimSuffix(string(e.Name), "/"))
	})
	return sparse
}

// finish notes the guarded files in the commits that were made during the run, so that no later
// run takes them for old ones. It returns what the user must be told.
func (o *origins) finish() (notices []string) {
	defer o.close()
	defer o.closeRepositories()
	if o.layout.Common == "" {
		o.layout = git.FindLayout(new(linux.Resolver), o.root, func(string) bool { return true })
	}
	now := commits.ReadBusyTips(o.layout)
	if o.layout.Common == "" {
		return nil
	}
	if o.matches(now) {
		if o.isAlone() {
			o.settle()
		}
		return nil
	}
	repository := o.repository(o.layout)
	added, unsure := repository.Added(o.tips(), now.IDs(), o.isGuarded)
	added = slices.DeleteFunc(added, func(f commits.File) bool {
		_, known := o.verdict(f)
		return known || !f.Submodule && (o.isOnHost(f) || o.had(f))
	})
	var paths []string
	for _, f := range added {
		if !f.Submodule && repository.Had(now.Local(), f) && !slices.Contains(paths, f.Name) {
			paths = append(paths, f.Name)
		}
	}
	if len(paths) > 0 {
		notices = append(notices, "a commit made during the run has "+listOf(paths)+", which the host would run. "+
			"A checkout, reset or stash on the host would bring that in, so read it first")
	}
	if err := o.advance(now, added, unsure); err != nil {
		notices = append(notices, "cannot note which commits the jail made, so a later run may take them for yours: "+err.Error())
	}
	return notices
}

// isOnHost is also true of what the user has committed in the main checkout.
func (o *origins) isOnHost(f commits.File) bool {
	if side, ok := o.main.read(f.Name); ok && slices.Contains(o.spellings(o.layout, f.Name, side), f) {
		return true
	}
	data, err := linux.ReadFile(o.root + "/" + f.Name)
	return err == nil && slices.Contains(o.spellings(o.layout, f.Name, held.Side{Data: data}), f)
}
