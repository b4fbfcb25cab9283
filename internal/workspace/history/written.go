package history

import (
	"errors"
	"slices"

	"cordon/internal/linux"
	"cordon/internal/workspace/guard"
	"cordon/internal/workspace/tree"
)

// secure syncs what a jail wrote. For a review it also notes which files are hard links.
func (r *Run) secure(changes []tree.Change) error {
	switch r.Kind {
	case Checkpoint:
		// The record is what undo needs, so a workspace that cannot be synced must not stop it.
		_ = using(r.Trees, func(rs roots) error { return rs.sync(changes) })
		return nil
	case Review:
		return r.Read(func(files Reader) error {
			return errors.Join(nameReviewedLinks(files.upper, changes), files.upper.sync(changes), syncCopies(r.dir))
		})
	case Apply:
		return syncCopies(r.historyDir() + "/runs/" + r.Of)
	default:
		return nil
	}
}

// syncCopies is for what a review keeps to merge from, and what has been merged.
func syncCopies(reviewDir string) error {
	var paths []string
	for _, entry := range linux.List(reviewDir + "/copies") {
		paths = append(paths, "copies/"+entry.Name())
	}
	if len(paths) == 0 {
		return nil
	}
	return using([]string{reviewDir}, func(rs roots) error { return rs[0].Sync(paths) })
}

func (rs roots) sync(changes []tree.Change) (err error) {
	for n, root := range rs {
		var paths []string
		for _, c := range inTree(changes, n) {
			paths = append(paths, c.Path)
		}
		err = errors.Join(err, root.Sync(paths))
	}
	return err
}

// nameReviewedLinks gives no second name to a file that the host runs, which would be a way round the guard.
func nameReviewedLinks(uppers roots, changes []tree.Change) error {
	for n, upper := range uppers {
		own := inTree(changes, n)
		if !slices.ContainsFunc(own, func(c tree.Change) bool { return c.To.Linked }) {
			continue
		}
		listing, err := upper.Scan(nil, func(string) bool { return false }, nil)
		if err != nil {
			return err
		}
		listing.NameLinks(own, func(c *tree.Change) *tree.Entry { return &c.To })
		for i, c := range own {
			if c.To.Linked && (n > 0 || guard.RunBy(c.Path) != "" || guard.RunBy(c.To.OtherName) != "") {
				own[i].To.Linked, own[i].To.OtherName = false, ""
			}
		}
	}
	return nil
}
