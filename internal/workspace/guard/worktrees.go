package guard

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
		if isProtected || c.GitDir == l.Dir || w.writes(c.Root) || w.expose.Covers(c.GitDir, true) || !c.PointsBack() {
			continue
		}
		g.mu.Lock()
		g.protected[c.GitDir] = false
		g.protect(c.GitDir, false)
		g.mu.Unlock()
	}
}
