package held

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"cordon/internal/linux"
)

// Rules are what a run adds to the syncing of a root. Each may be left out.
type Rules struct {
	// Hides is true of what must not be copied.
	Hides func(path string, dir bool) bool
	// Carries decides whether a jail's change, made since the run began, may go to the host unasked.
	Carries func(Change) bool
	// Began is by the coarse clock of files' times, and BeganExactly by that of the record's.
	Began, BeganExactly int64
	// Ended is true once the jail has.
	Ended bool
	// OnlyLook copies no file, for a caller that does not know what running jails must not see.
	OnlyLook bool
}

func (r Rules) hides(file string) bool { return r.Hides != nil && r.Hides(file, false) }

// Sync brings the host's changes into a root's copy, and carries back what the rules allow.
func (r *Record) Sync(root *Root, rules Rules) error {
	_, err := r.sync(root, rules)
	return err
}

// sync returns the host's side, as it was.
func (r *Record) sync(root *Root, rules Rules) (host *listing, err error) {
	if root.Kind == Config {
		return nil, r.syncConfigPatiently(root, rules)
	}
	if host, err = r.list(root, "", rules.Hides); err != nil {
		return nil, err
	}
	private, err := r.list(root, r.Files(), rules.Hides)
	if err != nil {
		return nil, err
	}
	// Those that go come first, since a file may be taking a directory's place.
	var gone []string
	for path := range r.files {
		if Covers(root.Path, path) && (host.files[path] == nil || private.files[path] == nil) {
			gone = append(gone, path)
		}
	}
	slices.Sort(gone)
	slices.Reverse(gone)
	done := map[string]bool{}
	for _, path := range slices.Concat(gone, slices.Sorted(maps.Keys(host.files)), slices.Sorted(maps.Keys(private.files))) {
		if done[path] {
			continue
		}
		done[path] = true
		if rules.hides(path) {
			continue
		}
		// One that goes meanwhile is for the next time.
		if problem := r.syncFile(root, path, host, private, rules); problem != nil && !linux.Missing(problem) {
			err = errors.Join(err, fmt.Errorf("%s: %w", path, problem))
		}
	}
	return host, err
}

func (r *Record) syncFile(root *Root, path string, host, private *listing, rules Rules) error {
	f := r.file(path)
	was := f.private.version
	if err := errors.Join(host.refresh(&f.host, path), private.refresh(&f.private, path)); err != nil {
		return err
	}
	if f.private.version != was {
		f.since = time.Now().UnixNano()
	}
	switch {
	case root.Suspect && f.host.version != f.base && f.host.version != absent:
		return nil // That is for Take.
	case f.host.version == f.private.version:
		f.base = f.host.version
	case rules.OnlyLook:
	case f.private.version == f.base && !root.Suspect:
		return r.bringIn(root, path)
	case root.Suspect:
		f.base = f.host.version
	}
	// A mount needs its file, so one that is a root comes and goes only at the end.
	waits := path == root.Path && !rules.Ended && (f.host.version == absent || f.private.version == absent)
	if f.host.version != f.base || f.private.version == f.base || rules.Carries == nil || f.since < rules.BeganExactly || waits {
		return nil
	}
	if c, err := r.Change(path); err == nil && !c.Host.TooLarge && !c.Private.TooLarge && rules.Carries(c) {
		return r.carry(root, c)
	}
	return nil
}

// bringIn makes the copy of a file the same as the host's.
func (r *Record) bringIn(root *Root, path string) (err error) {
	f := r.file(path)
	v := absent
	switch {
	case f.host.version != absent:
		v, err = copyFile(path, r.copyOf(path))
	case path == root.Path && root.Kind == File:
		err = writeGone(r.copyOf(path))
	default:
		err = remove(r.copyOf(path), r.copyOf(root.Path))
	}
	if err == nil {
		f.agree(v)
	}
	return err
}

// carry writes the very bytes that were judged, since a jail may be changing its copy.
func (r *Record) carry(root *Root, c Change) (err error) {
	v := absent
	if c.Private.Exists {
		v, err = write(c.Path, c.Private.contentOver(c.Host))
	} else {
		err = remove(c.Path, root.Path)
		// An emptied directory goes as one that cordon made does. Until then, another jail could fill the gap.
		root.Made = true
		root.Suspect = root.Suspect || root.Kind == File
	}
	if err == nil {
		r.file(c.Path).agree(v)
	}
	return err
}

func (f *file) agree(v version) {
	f.base = v
	f.host = sighting{version: v}
	f.private = sighting{version: v}
}
