package history

import (
	"fmt"

	"golang.org/x/sys/unix"

	"cordon/internal/fault"
	"cordon/internal/workspace/tree"
)

// Verify checks cordon's own copies of the files in some of the run's changes, and names the
// first that is not what was recorded. A diff of such a copy would mislead.
func (r *Run) Verify(changes []tree.Change) error {
	var damaged []tree.Change
	if r.Kind == Review {
		err := r.Read(func(files Reader) error {
			for _, c := range changes {
				if !isIntactIn(files.upper[c.Tree], c) {
					damaged = append(damaged, c)
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	} else {
		h := &History{dir: r.historyDir()}
		for _, c := range changes {
			if !h.isIntact(c.From) || !h.isIntact(c.To) {
				damaged = append(damaged, c)
			}
		}
	}
	if len(damaged) == 0 {
		return nil
	}
	what := r.Abs(damaged[0])
	if len(damaged) > 1 {
		what += fmt.Sprintf(" (and %d more)", len(damaged)-1)
	}
	return fault.New("the other files are whole; name them by path", "run %s: %s: %w", r.ID, what, tree.ErrDamaged)
}

func isIntactIn(upper *tree.Root, c tree.Change) bool {
	if !c.To.IsRegular() || c.To.Opaque || c.To.Pack != 0 {
		return true
	}
	file, err := upper.Read(c.Path)
	if err != nil {
		return false
	}
	defer file.Close()
	info, err := file.Stat()
	return err == nil && info.Size() == c.To.Size && matches(tree.Section{File: file, Size: c.To.Size}, c.To)
}

func (h *History) isIntact(e tree.Entry) bool {
	if !e.IsRegular() || e.Pack == 0 {
		return true
	}
	content, err := h.fromPack(e)
	if err != nil {
		return false
	}
	defer content.File.Close()
	info, err := content.File.Stat()
	return err == nil && info.Size() >= e.Offset+e.Size && matches(content, e)
}

// matches does not read what is too large for a diff to show.
func matches(content tree.Section, e tree.Entry) bool {
	const maxShown = 8 << 20
	if e.Size > maxShown {
		return true
	}
	sum, err := content.Copy(nil, 0, nil)
	return err == nil && sum == e.Sum
}

// Privileged returns the files that the run left setuid or setgid. Those of a review are named
// by where they would go, though apply adds neither bit.
func (r *Run) Privileged() (paths []string) {
	if !r.Changed() {
		return nil
	}
	changes, _ := r.Changes()
	note := func(c tree.Change, left tree.Entry) {
		if left.IsRegular() && left.Mode&(unix.S_ISUID|unix.S_ISGID) != 0 {
			paths = append(paths, r.Abs(c))
		}
	}
	if r.Kind != Review {
		for _, c := range changes {
			note(c, c.To)
		}
		return paths
	}
	_ = r.Read(func(files Reader) error {
		for _, c := range changes {
			if c.To.IsRegular() {
				left, _ := files.upper[c.Tree].Look(c.Path)
				note(c, left)
			}
		}
		return nil
	})
	return paths
}
