package guard

import "cordon/internal/linux"

// protectNewCheckouts makes the record of a worktree read-only that the host has added during
// the run. The jail cannot see its files, and "git worktree prune" would remove it.
func (g *Guard) protectNewCheckouts() {
	w := g.sweeper
	l := w.origins.layout
	if !w.writes(l.Common) {
		return
	}
	for _, c := range l.Linked() {
		g.mu.Lock()
		_, isProtected := g.protected[c.GitDir]
		g.mu.Unlock()
		if isProtected || c.GitDir == l.Dir || w.writes(c.Root) || !c.PointsBack() {
			continue
		}
		g.mu.Lock()
		for _, path := range append([]string{c.GitDir}, l.BranchFiles(c)...) {
			// A directory that is pinned during the run is a mount, out of which "git branch -m" could not move a log.
			if !w.expose.Covers(path, true) && !linux.Within(path, l.Common+"/logs") {
				g.protected[path] = false
				g.protect(path, false)
			}
		}
		g.mu.Unlock()
	}
}
