package plan

import (
	"io/fs"
	"path/filepath"
	"strings"

	"cordon/internal/linux"
	"cordon/internal/pattern"
	"cordon/profiles"
)

// The user chooses the workspace and the grants, from which patterns are taken. This file keeps
// that choice from getting under the ceiling's.

func (g *grants) ceilingHides(file linux.File) bool {
	return g.coversGrant(g.host.Ceiling.Hidden(g.host.User), file)
}

func (g *grants) ceilingProtects(file linux.File) bool {
	return g.coversGrant(g.host.Ceiling.Protected(g.host.User), file)
}

// coversGrant takes patterns from the workspace. Outside it, "secrets/" is about a granted ~/secrets/key too.
func (g *grants) coversGrant(list profiles.List, file linux.File) bool {
	root, top := g.host.Workspace.Root, file.Path
	if linux.Within(top, root) {
		return g.covers(list, file, root)
	}
	for !linux.Within(root, top) && !g.holdsHome(top) {
		top = filepath.Dir(top)
	}
	return g.covers(list, file, root, top)
}

// covers takes trees as pattern.Compile does.
func (g *grants) covers(list profiles.List, file linux.File, trees ...string) bool {
	for _, e := range list {
		rules, _ := pattern.Compile(e.Value, g.host.User.Getenv, trees)
		for i, rule := range rules {
			base, _ := g.resolve(rule.Base)
			rules[i].Base = base.Path
		}
		if rules.Covers(file.Path, file.Mode.IsDir()) {
			return true
		}
	}
	return false
}

// checkWorkspaceNotCovered keeps "cd secrets; cordon run --workspace ." from getting under the pattern "secrets/".
func (g *grants) checkWorkspaceNotCovered() error {
	c, user := g.host.Ceiling, g.host.User
	root := linux.File{Path: g.host.Workspace.Root, Mode: fs.ModeDir}
	isWritten := g.policy.Workspace == profiles.WorkspaceWrite || g.Reviewed() != nil
	for tree := root.Path; tree != "/"; tree = filepath.Dir(tree) {
		switch {
		case g.covers(c.Hidden(user), root, tree):
			return c.Hiding().Refuse("the workspace "+root.Path+", which lies in a hidden directory,", "work somewhere else")
		case isWritten && g.covers(c.Protected(user), root, tree):
			return c.Protecting().Refuse("writing the workspace "+root.Path+", which lies in a protected directory,",
				`work somewhere else, or set workspace = "read"`)
		case g.holdsHome(tree):
			return nil
		}
	}
	return nil
}

// floatCeilings makes the ceiling's "**/config/key" hold in a workspace that is config itself.
func floatCeilings(entry profiles.Entry, rules pattern.Rules) pattern.Rules {
	if strings.HasPrefix(entry.Value, "**/") && isCeilings(entry) {
		for i := range rules {
			rules[i].Floating = true
		}
	}
	return rules
}
