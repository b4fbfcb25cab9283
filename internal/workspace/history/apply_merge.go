package history

import (
	"os"

	"golang.org/x/sys/unix"

	"cordon/internal/workspace/merge"
	"cordon/internal/workspace/tree"
)

// Clash is a conflict, for people.
type Clash struct {
	tree.Change
	// Why is empty if Lines say it all. Ours are the workspace's, and Theirs the jail's.
	Why   string
	Lines []merge.Conflict
}

func (p planner) planFiles(changes []tree.Change) error {
	todo, conflicts, err := p.check(changes)
	if err != nil {
		return err
	}
	p.Todo = append(p.Todo, todo...)
	for _, c := range conflicts {
		now, err := p.files.lower[c.Tree].Look(c.Path)
		if err == nil {
			err = p.files.lower[c.Tree].Measure(c.Path, &now, p.meter, nil)
		}
		if err != nil {
			return err
		}
		merged, clash, err := p.mergeFile(c, now)
		switch {
		case err != nil:
			return err
		case clash != nil:
			p.Conflicts = append(p.Conflicts, c)
			p.Clashes = append(p.Clashes, *clash)
		case merged.Same(now):
			p.settled = append(p.settled, c)
		default:
			c.From, c.To = now, merged
			p.Todo = append(p.Todo, c)
			p.Merged = append(p.Merged, c)
		}
	}
	return nil
}

// mergeFile returns a file that has both the change, and what the user has done to make it what it is now.
func (p planner) mergeFile(c tree.Change, now tree.Entry) (merged tree.Entry, clash *Clash, err error) {
	if why := whyNoMerge(c, now); why != "" {
		return merged, &Clash{Change: c, Why: why}, nil
	}
	isKnown := c.From.IsRegular() && !c.From.Opaque
	switch {
	case isKnown && c.From.Sum == now.Sum, now.Sum == c.To.Sum:
		merged = tree.Entry{Size: c.To.Size, Sum: c.To.Sum}
	case isKnown && c.From.Sum == c.To.Sum:
		merged, err = p.files.copies.add(func(to *os.File) error {
			file, err := p.files.lower[c.Tree].Read(c.Path)
			if err != nil {
				return err
			}
			defer file.Close()
			_, err = tree.Section{File: file, Size: now.Size}.Copy(to, 0, p.meter)
			return err
		})
	default:
		merged, clash, err = p.mergeText(c, now)
	}
	if clash == nil && !isKnown && now.Mode != c.To.Mode {
		clash = &Clash{Change: c, Why: "you and the run gave it different modes"}
	}
	changedBits := c.From.Mode ^ c.To.Mode
	merged.Mode, merged.Attrs = now.Mode&^changedBits|c.To.Mode&changedBits, now.Attrs
	if c.From.Attrs != c.To.Attrs && c.From.Attrs == now.Attrs {
		merged.Attrs = c.To.Attrs
	}
	return merged, clash, err
}

func whyNoMerge(c tree.Change, now tree.Entry) string {
	switch {
	case now.IsDir() && c.From.IsDir() && !c.To.IsDir():
		return "the run deleted it, and it holds changes of yours"
	case !now.Exists() && !c.From.Exists():
		return "its directory is gone"
	case !now.Exists():
		return "you deleted it, and the run changed it"
	case !c.To.Exists():
		return "you changed it, and the run deleted it"
	case !now.IsRegular() || !c.To.IsRegular() || now.Opaque || c.To.Opaque:
		return "you and the run both changed it"
	case now.Mode&^c.From.Mode&(unix.S_ISUID|unix.S_ISGID) != 0:
		return "you made it setuid or setgid, and the run changed it"
	}
	return ""
}

func (p planner) mergeText(c tree.Change, now tree.Entry) (merged tree.Entry, clash *Clash, err error) {
	if err := p.Run.Verify([]tree.Change{c}); err != nil {
		return merged, nil, err
	}
	file, err := p.files.lower[c.Tree].Read(c.Path)
	if file, err = verified(file, now, err); err != nil {
		return merged, &Clash{Change: c, Why: "it is being changed"}, nil //nolint:nilerr // That is a conflict.
	}
	ours, oursIsText := readText(file, nil)
	theirs, theirsIsText := readText(p.files.New(c))
	if !oursIsText || !theirsIsText {
		return merged, &Clash{Change: c, Why: "you and the run both changed it, and it is binary or too large to merge"}, nil
	}
	base, isKnown := readText(p.files.copies.open(c.From))
	if !isKnown {
		why := "it is new, or cordon has no copy of it from before the run"
		if !c.From.Exists() {
			why = "you and the run both added it"
		}
		return merged, &Clash{c, why, merge.Differences(string(ours), string(theirs))}, nil
	}
	text, conflicts := merge.Text(string(base), string(ours), string(theirs))
	if len(conflicts) > 0 {
		return merged, &Clash{Change: c, Lines: conflicts}, nil
	}
	merged, err = p.files.copies.addData([]byte(text))
	return merged, nil, err
}
