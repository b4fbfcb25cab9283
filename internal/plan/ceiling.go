package plan

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"cordon/internal/ceiling"
	"cordon/internal/learn"
	"cordon/internal/linux"
	"cordon/internal/pattern"
	"cordon/profiles"
)

// The files named ceiling*.go hold a plan to the administrator's ceiling. What the user asks for beyond it is
// refused. What cordon would add of its own accord is left out, and the user is told.

// Ceiling returns the one that the plan was made under, or nil.
func (p *Plan) Ceiling() *ceiling.Ceiling { return p.host.Ceiling }

// underCeiling returns the policy with all that the ceiling requires.
func underCeiling(policy *profiles.Policy, host *Host, options Options) (*profiles.Policy, error) {
	c := host.Ceiling
	if c == nil {
		return policy, nil
	}
	if err := c.Check(policy); err != nil {
		return nil, err
	}
	if options.LandlockOnly {
		if err := c.CheckNoNamespaces(); err != nil {
			return nil, err
		}
	}
	bounded := clone(*policy)
	c.Require(&bounded, host.User)
	// A program could claim a first checkout to be rid of the patterns. A real one has nothing to hide or to keep.
	w := &host.Workspace
	w.IsEmpty = w.IsEmpty && len(linux.List(w.Root)) <= 1 && w.Main != ""
	if w.IsEmpty {
		bounded.Checkpoint = policy.Checkpoint
	}
	return &bounded, nil
}

// startBounds comes before all grants.
func (g *grants) startBounds() error {
	c := g.host.Ceiling
	if c == nil {
		return nil
	}
	w := g.host.Workspace
	trees := []string{w.Root}
	if w.Git.Common != "" && !linux.Within(w.Git.Common, w.Root) {
		trees = append(trees, w.Git.Common)
	}
	g.ceilingPaths = c.Paths(ceiling.Place{Files: g.host.Files, User: g.host.User, Workspace: trees})
	g.boundVariables()
	return cmp.Or(g.boundMode(), g.checkWorkspaceNotCovered())
}

// endBounds comes after all grants, and so catches one that has not asked.
func (g *grants) endBounds() error {
	if g.host.Ceiling == nil {
		return nil
	}
	return cmp.Or(g.boundHosts(), g.checkRemotesWithinCeiling(), g.boundView())
}

// boundVariables leaves out what a built-in profile would pass. The user's own entries have been checked.
func (g *grants) boundVariables() {
	g.policy.Env.Pass = slices.DeleteFunc(g.policy.Env.Pass, func(e profiles.Entry) bool {
		excess := g.host.Ceiling.Variable(e.Value)
		if excess == nil {
			return false
		}
		for _, name := range slices.Sorted(maps.Keys(g.host.User.Env)) {
			if pattern.MatchName(e.Value, name) && g.host.Ceiling.Variable(name) == nil {
				g.pass(name)
			} else if pattern.MatchName(e.Value, name) {
				g.leaveOut(LeftOut{Setting: name, Why: excess.Why()})
			}
		}
		return true
	})
}

func (p *Plan) ceilingSettings() (settings []Setting) {
	if p.host.Ceiling == nil {
		return nil
	}
	for _, key := range p.host.Ceiling.Keys() {
		values := key.Entries.Values()
		if len(values) == 0 {
			values = []string{"(nothing)"}
		}
		for _, value := range values {
			settings = append(settings, Setting{key.Name, value, key.Origin.String()})
		}
	}
	return settings
}

func (p *Plan) ceilingLabel() string {
	if p.host.Ceiling == nil {
		return ""
	}
	return "; ceiling: " + ceiling.Path
}

// noFlagHelps takes the place of a suggestion that the ceiling would refuse.
func noFlagHelps(what string, excess *ceiling.Excess) string {
	return "no flag or profile can " + what + ", since " + excess.Why() + "; " + ceiling.AskAdministrator
}

// changeUnderCeiling returns how to change the access to a path, if the ceiling has a say in that.
func (p *Plan) changeUnderCeiling(g Grant, n Node) string {
	if p.host.Ceiling == nil {
		return g.Change
	}
	var excess *ceiling.Excess
	by, _ := n.why.(byEntry)
	switch {
	case isCeilings(by.entry):
		return "no grant overrides that; " + ceiling.AskAdministrator
	case g.Access == AccessWrite || g.Kind != "" || n.kept || n.hides():
	case isSocket(g.Path):
		excess = p.ceilingPaths.Socket(g.Path)
	case g.Access == AccessRead:
		excess = p.ceilingPaths.Write(g.Path)
	default:
		excess = p.ceilingPaths.Read(g.Path)
	}
	if excess != nil {
		return noFlagHelps("grant more of it", excess)
	}
	return g.Change
}

// ExplainEnv says whether the command gets a variable, by which rule, and how to change that.
func (p *Plan) ExplainEnv(name string) EnvGrant {
	g := p.explainEnv(name)
	if c := p.host.Ceiling; c != nil && g.State == "left out" && c.Variable(name) != nil {
		g.Change = noFlagHelps("pass it", c.Variable(name))
	}
	return g
}

func isCeilings(e profiles.Entry) bool { return strings.HasPrefix(e.Origin.String(), ceiling.Path+":") }

// standingUnderCeiling keeps "cordon learn" from proposing a path that would be refused.
func (p *Plan) standingUnderCeiling(path string) learn.Standing {
	s := p.standing(path)
	if p.host.Ceiling == nil || s.Writable || s.Rule != "" {
		return s
	}
	excess := p.ceilingPaths.Read(path)
	if s.Readable {
		excess = p.ceilingPaths.Write(path)
	}
	if excess != nil {
		s.Rule = excess.Why()
	}
	return s
}
