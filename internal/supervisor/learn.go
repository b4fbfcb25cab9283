package supervisor

import (
	"cordon/internal/learn"
	"cordon/internal/linux"
	"cordon/internal/proxy/endpoint"
)

// Learned returns, after Wait, a profile file that would allow what a run with Learn was
// denied. It is for the user to read, and is safe to print on a terminal.
func (c *Cmd) Learned() string {
	s := c.supervisor
	if s == nil || !c.Learn {
		return ""
	}
	<-s.finished
	var rules []endpoint.Rule
	if s.proxy != nil {
		rules = s.proxy.DeniedRules()
	}
	p := s.resources.plan
	return learn.Propose(learn.Host{Files: new(linux.Resolver), Home: p.home, Workspace: p.workspace.Root, Standing: p.standing}, s.denials, rules).TOML()
}

func (p *Plan) standing(path string) (s learn.Standing) {
	m := p.view.at(path)
	entry, hidden := p.hide.find(path, true)
	switch {
	case hidden:
		s.Rule = byEntry{"files.hide", entry}.String()
	case linux.WithinAny(path, p.ownDirs...):
		s.Rule = cordonsOwn.String()
	case m.masks():
		s.Rule = m.why.String()
	case p.view[path].kind == link:
		s.Readable = true
	case m.kind == ownState, m.kind == rebind, m.kind == hostCache, m.kind == hostSocket, m.kind == hostDevice, m.kind == freshPts:
		s.Readable, s.Writable = true, true
	case m.kind.fromHost():
		s.Readable, s.Writable = true, m.kind == hostWrite
		if m.kept && m.kind == hostRead && m.path != p.workspace.Root {
			s.Rule = m.why.String()
		}
	}
	return s
}
