package tree

import "slices"

// Caution is how much Check takes for granted.
type Caution int

const (
	// Careful wants each path to be as its change found it.
	Careful Caution = iota
	// Resuming also takes the states that Apply goes through.
	Resuming
	// Forcing takes any, but removes no directory that holds what is not in the changes.
	Forcing
)

// Check says which of a tree's changes, in order, are still to be made, with From as it
// is now. The conflicts are those that would overwrite somebody's work.
func (r *Root) Check(wanted []Change, caution Caution, meter *Meter) (todo, conflicts []Change, err error) {
	// isDir says of some paths whether they will be directories.
	isDir := map[string]bool{}
	for _, c := range wanted {
		now, err := r.Look(c.Path)
		if c.From.Untouched(now) && !c.From.IsDir() {
			now = c.From
		} else if err == nil {
			err = r.Measure(c.Path, &now, meter, nil)
		}
		if err != nil {
			return nil, nil, err
		}
		asFound := now.sameContent(c.From)
		// What the change left alone stays as somebody has set it since.
		if asFound && c.From.Attrs == c.To.Attrs && c.To.Attrs != "" {
			c.To.Attrs = now.Attrs
		}
		expected := asFound || caution == Forcing || caution == Resuming && (!now.Exists() || now.IsDir() && c.To.IsDir())
		done := now.Same(c.To) && (!c.Relinks() || now.Inode != c.From.Inode)
		if done || !expected && (now.sameContent(c.To) || now.IsDir() && c.To.IsDir() && !c.From.IsDir()) {
			continue
		}
		var parents []Change
		expected = expected && !now.Opaque
		if expected && c.To.Exists() {
			parents, expected = r.missingParents(c, isDir)
		}
		if !expected || len(parents) > 0 && caution != Forcing {
			conflicts = append(conflicts, c)
			continue
		}
		if now.Linked {
			now.OtherName = c.From.OtherName
		}
		c.From = now
		for _, next := range append(parents, c) {
			todo = append(todo, next)
			isDir[next.Path] = next.To.IsDir()
		}
	}
	slices.SortFunc(todo, Compare)
	return r.keepFullDirs(todo, conflicts)
}

// missingParents returns the directories that c needs, and false if something else is in the way.
func (r *Root) missingParents(c Change, isDir map[string]bool) (parents []Change, ok bool) {
	for dir, _ := Split(c.Path); dir != Top; dir, _ = Split(dir) {
		if will, known := isDir[dir]; known {
			return parents, will
		}
		if e, err := r.Look(dir); err != nil || e.Exists() {
			isDir[dir] = e.IsDir()
			return parents, e.IsDir()
		}
		parents = append(parents, Change{Tree: c.Tree, Path: dir, To: Entry{Mode: 0o40755}})
	}
	return parents, true
}

// keepFullDirs makes a conflict of removing a directory that would not be empty.
func (r *Root) keepFullDirs(todo, conflicts []Change) (kept, more []Change, err error) {
	removed := map[string]bool{}
	for _, c := range slices.Backward(todo) {
		if c.From.IsDir() && !c.To.IsDir() {
			names, err := r.Names(c.Path)
			if err != nil {
				return nil, nil, err
			}
			if slices.ContainsFunc(names, func(name string) bool { return !removed[Join(c.Path, name)] }) {
				conflicts = append(conflicts, c)
				continue
			}
		}
		kept = append(kept, c)
		removed[c.Path] = !c.To.Exists()
	}
	slices.Reverse(kept)
	slices.SortFunc(conflicts, Compare)
	return kept, conflicts, nil
}

// LockedParents returns, as changes that change nothing, the directories that Apply will
// unlock. After a kill, they say what modes to give back.
func (r *Root) LockedParents(todo []Change) (locked []Change) {
	seen := map[string]bool{}
	for _, c := range todo {
		seen[c.Path] = true
		for dir, _ := Split(c.Path); !seen[dir]; dir, _ = Split(dir) {
			seen[dir] = true
			if e, _ := r.Look(dir); e.IsDir() && e.Mode&0o700 != 0o700 {
				locked = append(locked, Change{c.Tree, dir, e, e})
			}
		}
	}
	return locked
}
