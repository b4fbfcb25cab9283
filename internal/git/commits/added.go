package commits

import (
	"cmp"
	"slices"

	"golang.org/x/sys/unix"
)

const (
	maxNewCommits = 5_000
	maxTreeDepth  = 256
	maxFileBytes  = 16 << 20
)

// search is one call of Added.
type search struct {
	r    *Repository
	old  *history
	keep func(name string) bool

	visited map[ID]bool
	commits []*commit
	// children leads from a commit to the new commits and tags that name it.
	children map[ID][]ID
	unread   []ID

	files     []File
	listed    map[File]bool
	fileBytes int
}

// Added returns the submodules, and the files that keep accepts, that a commit has while none of its parents does, for
// the commits that now reaches and old does not. False dates can make an old commit count as new, but never the reverse.
//
// The unsure ids are those of now whose new history was not read whole: an object is missing or damaged, as at a
// shallow boundary, or a limit was reached, such as that of 5,000 commits. What could be read is still in files.
func (r *Repository) Added(old, now []ID, keep func(name string) bool) (files []File, unsure []ID) {
	if r.work < 0 {
		r.history = nil
	}
	r.work = maxWork
	s := search{r: r, old: r.historyOf(old), keep: keep, visited: map[ID]bool{}, children: map[ID][]ID{}, listed: map[File]bool{}}
	for _, id := range now {
		s.visitTip(id)
	}
	for _, c := range s.commits {
		// The old history may have grown to it since.
		if !s.old.reached[c.id] && s.compareCommit(c) != nil {
			s.unread = append(s.unread, c.id)
		}
	}
	doubted := s.descendants(s.unread)
	for _, id := range now {
		if doubted[id] {
			unsure = append(unsure, id)
			delete(doubted, id)
		}
	}
	return s.files, unsure
}

func (s *search) visitTip(tip ID) {
	if s.old.reached[tip] {
		return
	}
	c, err := s.r.peel(tip)
	if err != nil {
		s.unread = append(s.unread, tip)
	}
	if c == nil {
		return
	}
	s.children[c.id] = append(s.children[c.id], tip)
	for queue := []ID{c.id}; len(queue) > 0; queue = queue[1:] {
		queue = append(queue, s.visit(queue[0])...)
	}
}

// visit returns the parents of a commit that is new.
func (s *search) visit(id ID) []ID {
	if s.visited[id] || s.old.reached[id] {
		return nil
	}
	s.visited[id] = true
	c, err := s.r.commit(id)
	if err == nil && s.old.reaches(c) {
		return nil
	}
	if err != nil || len(s.commits) == maxNewCommits {
		s.unread = append(s.unread, id)
		return nil
	}
	s.commits = append(s.commits, c)
	for _, parent := range c.parents {
		s.children[parent] = append(s.children[parent], id)
	}
	return c.parents
}

// descendants returns the given ids and all that lead to them, without the old ones.
func (s *search) descendants(queue []ID) map[ID]bool {
	all := map[ID]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		if id := queue[0]; !all[id] && !s.old.reached[id] {
			all[id] = true
			queue = append(queue, s.children[id]...)
		}
	}
	return all
}

// compareCommit takes a parent that cannot be read for one with no files.
func (s *search) compareCommit(c *commit) (failure error) {
	var trees []ID
	for _, id := range c.parents {
		if parent, err := s.r.commit(id); err != nil {
			failure = err
		} else {
			trees = append(trees, parent.tree)
		}
	}
	return cmp.Or(s.compare("", c.tree, trees, maxTreeDepth, maxObjectSize), failure)
}

// compare lists what a tree has and its parents lack, and goes on after an error. Room bounds the size of the trees
// that it holds at once.
func (s *search) compare(prefix string, tree ID, parents []ID, depth, room int) (failure error) {
	if slices.Contains(parents, tree) {
		return nil
	}
	if depth == 0 || s.r.work < 0 {
		return errLimit
	}
	inherited, subtrees := map[entry]bool{}, map[string][]ID{}
	for _, parent := range parents {
		size, err := s.r.walkTree(parent, func(e entry) {
			s.r.spend(callWork / 4)
			inherited[e] = true
			if e.kind == unix.S_IFDIR {
				subtrees[e.name] = append(subtrees[e.name], toID(e.raw))
			}
		})
		failure = cmp.Or(failure, err)
		room -= size
		if room < 0 {
			return errLimit
		}
	}
	var changed []entry
	size, err := s.r.walkTree(tree, func(e entry) {
		if !inherited[e] {
			changed = append(changed, e)
		}
	})
	failure = cmp.Or(failure, err)
	for _, e := range changed {
		name := prefix + e.name
		switch {
		case size > room || !s.r.spend(callWork*(1+len(subtrees[e.name]))+len(name)):
			return errLimit
		case len(name) > unix.PathMax:
			failure = errLimit
		case e.kind == unix.S_IFDIR:
			failure = cmp.Or(failure, s.compare(name+"/", toID(e.raw), subtrees[e.name], depth-1, room-size))
		case e.kind == submoduleKind || s.keep(name):
			failure = cmp.Or(failure, s.list(e.file(name)))
		}
	}
	return failure
}

func (s *search) list(f File) error {
	if s.listed[f] {
		return nil
	}
	s.fileBytes += len(f.Name) + len(f.ID)
	if s.fileBytes > maxFileBytes {
		return errLimit
	}
	s.listed[f] = true
	s.files = append(s.files, f)
	return nil
}
