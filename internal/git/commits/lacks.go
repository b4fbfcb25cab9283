package commits

import (
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Has reports whether the store has an object.
func (r *Repository) Has(id ID) bool { return r.exists(id) }

// HasFile reports whether one commit has the file.
func (r *Repository) HasFile(commit ID, f File) bool {
	c, err := r.commit(commit)
	return err == nil && r.treeHas(c.tree, f)
}

// Lacks reports whether head has nothing by a name, and owes that to the commits that old reaches:
// it descends from one that lacks the name, or one of them has removed it, as a rebase then does again.
func (r *Repository) Lacks(old []ID, head ID, name string) bool {
	c, err := r.commit(head)
	if err != nil || !r.treeLacks(c.tree, name) {
		return false
	}
	h := r.historyOf(old)
	return r.inheritsLack(h, head, name) || h.has(func(c *commit) bool {
		return r.treeLacks(c.tree, name) && slices.ContainsFunc(c.parents, func(id ID) bool {
			parent, err := r.commit(id)
			return err == nil && r.findPath(parent.tree, name).raw != ""
		})
	})
}

func (r *Repository) inheritsLack(h *history, head ID, name string) bool {
	visited := map[ID]bool{}
	// Follow the lack back, through parents that share it.
	for queue := []ID{head}; len(queue) > 0 && len(visited) < maxNewCommits; queue = queue[1:] {
		c, err := r.commit(queue[0])
		if err != nil || visited[c.id] || !r.treeLacks(c.tree, name) {
			continue
		}
		if h.reaches(c) {
			return true
		}
		visited[c.id] = true
		queue = append(queue, c.parents...)
	}
	return false
}

// treeLacks is false if a tree on the way cannot be read.
func (r *Repository) treeLacks(tree ID, name string) bool {
	first, rest, isDeep := strings.Cut(name, "/")
	if _, err := r.walkTree(tree, func(entry) {}); err != nil {
		return false
	}
	e := r.lookUp(treePlace{tree, first})
	if isDeep && e.kind == unix.S_IFDIR {
		return r.treeLacks(toID(e.raw), rest)
	}
	return isDeep || e.raw == ""
}

// HasName reports whether one commit has anything by a name.
func (r *Repository) HasName(commit ID, name string) bool {
	c, err := r.commit(commit)
	return err == nil && r.findPath(c.tree, name).raw != ""
}
