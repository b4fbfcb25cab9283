package supervisor

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/fault"
	"cordon/internal/git"
	"cordon/internal/linux"
	"cordon/internal/pattern"
	"cordon/internal/workspace/guard"
	"cordon/profiles"
)

// patterns are a policy's globs on this host. entries[i] is where rules[i] came from.
type patterns struct {
	rules   pattern.Rules
	entries []profiles.Entry
}

// find returns the entry that names a path or a directory above it.
func (ps patterns) find(path string, dir bool) (profiles.Entry, bool) {
	for i := range ps.rules {
		if ps.rules[i:i+1].Covers(path, dir) {
			return ps.entries[i], true
		}
	}
	return profiles.Entry{}, false
}

// byEntry is a reason that a profile gives.
type byEntry struct {
	key   string
	entry profiles.Entry
}

func (b byEntry) String() string {
	return fmt.Sprintf("%s has %q (%s)", b.key, b.entry.Value, b.entry.Origin)
}

// addGuard hides and protects what the policy says to, and what the host would run.
func (p *planner) addGuard(userGit git.UserConfig) (err error) {
	files := p.policy.Files
	hide, protect := p.compile(slices.Concat(files.Hide, p.secretFiles), true), p.compile(files.Protect, true)
	p.expose, p.plan.hide, p.protected = p.compile(files.Expose, false).rules, hide, protect
	if entry, hidden := hide.find(p.workspace.Root, true); hidden {
		return fault.New("narrow the pattern", "%s: hiding %s would hide the workspace", entry.Origin, entry.Value)
	}
	p.overruleGrants(hide, protect)
	hooks := git.Setting{Value: userGit.Main.Get("core.hookspath")}
	p.plan.guard, err = guard.NewPlan(guard.Config{
		Workspace: p.workspace, Store: p.store, Home: p.user.Home, Writable: p.writable,
		Reviewed: p.plan.reviewed(), Thorough: p.plan.checkpoints(),
		Hide: hide.rules, Protect: protect.rules, Expose: p.expose,
		GitConfigs: userGit.Files, HooksPath: hooks.Path(p.user.Home),
		Shows: p.view.shows, LeadsIn: p.view.leadsIn,
	})
	if err != nil {
		return err
	}
	covers := p.plan.guard.Protections
	for _, c := range covers {
		var why fmt.Stringer = because(c.Reason)
		if c.Rule >= 0 {
			why = byEntry{"files.hide", hide.entries[c.Rule]}
		} else if entry, ok := protect.find(c.Path, true); ok && !c.Hidden {
			why = byEntry{"files.protect", entry}
		}
		if p.makeReadOnly(c.File, why); c.Hidden && p.view.shows(c.Path) {
			p.view.mask(c.Path, c.Mode.IsDir(), why)
		}
	}
	for _, dir := range p.plan.guard.Pins {
		p.pin(dir)
	}
	p.plan.unmatched = func() []string {
		return slices.Concat(p.unmatched("files.hide", files.Hide, hide), p.unmatched("files.protect", files.Protect, protect))
	}
	return nil
}

// trees are where patterns apply: the workspace, and then all that the user granted
// outside it. A toolchain's files are left alone, or "*.pem" would hide its CAs.
func (p *planner) trees() []string {
	trees := []string{p.workspace.Root}
	for _, path := range slices.Concat(p.chosen, p.chosenCaches) {
		if !linux.WithinAny(path, p.workspace.Root, p.workspace.Git.Common) {
			trees = append(trees, path)
		}
	}
	return trees
}

// holdsProject reports whether dir is, or is above, the workspace or a home.
func (p *planner) holdsProject(dir string) bool {
	return linux.Within(p.workspace.Root, dir) || slices.ContainsFunc(p.homes, func(home string) bool { return linux.Within(home, dir) })
}

// compile resolves each pattern's base. For a restriction it follows any link, and
// freezes it. For expose it follows none that a jail could have made.
func (p *planner) compile(list profiles.List, restricts bool) (ps patterns) {
	trees := p.trees()
	for _, entry := range list {
		rules, err := pattern.Compile(entry.Value, p.getenv, trees)
		if err != nil {
			p.warn("%s: %s names nothing: %v", entry.Origin, entry.Value, err)
		}
		// A jail can make any directory a workspace with "git init". What a path meant
		// from the tree around it must hold there still.
		if restricts && strings.Contains(strings.TrimRight(entry.Value, "/"), "/") {
			for _, outer := range p.workspace.Enclosing(p.files, p.homes) {
				more, _ := pattern.Compile(entry.Value, p.getenv, []string{outer})
				rules = append(rules, slices.DeleteFunc(more, func(r pattern.Rule) bool {
					r.Base = filepath.Clean(r.Base)
					return pattern.Rules{r}.Covers(p.workspace.Root, true)
				})...)
			}
		}
		for _, rule := range rules {
			base, _ := p.files.Resolve(rule.Base)
			if _, planted := p.plantedLink(base); planted && !restricts {
				base.Path = filepath.Clean(rule.Base)
			} else if restricts {
				p.makeLinksReadOnly(base, because("a pattern in the policy leads through it"))
			}
			rule.Base = base.Path
			ps.rules, ps.entries = append(ps.rules, rule), append(ps.entries, entry)
		}
	}
	return ps
}

// overruleGrants deals with the grants that a pattern names whole.
func (p *planner) overruleGrants(hide, protect patterns) {
	trees := p.trees()
	names := func(ps patterns, m mount) (profiles.Entry, bool) {
		// "secrets/" is about a granted ~/secrets/key too.
		for path, dir := m.path, m.dir; slices.Contains(trees, m.path) && !p.holdsProject(path); path, dir = filepath.Dir(path), true {
			for i, rule := range ps.rules {
				if rule.Base = "/"; ps.rules[i].Floating && rule.Match(path, dir) {
					return ps.entries[i], true
				}
			}
		}
		return ps.find(m.path, m.dir)
	}
	for path, m := range p.view {
		if len(hide.rules)+len(protect.rules) == 0 || !m.kind.fromHost() && m.kind != ownState {
			continue
		}
		if entry, ok := names(hide, m); ok {
			p.view.mask(path, m.dir, byEntry{"files.hide", entry})
		} else if entry, ok := names(protect, m); ok && m.kind == hostWrite {
			p.view.put(mount{path: path, kind: hostRead, source: path, dir: m.dir, kept: true, why: byEntry{"files.protect", entry}})
			p.writable = slices.DeleteFunc(p.writable, func(dir string) bool { return linux.Within(dir, path) })
		}
	}
}

func (p *planner) unmatched(key string, list profiles.List, ps patterns) (lines []string) {
	for _, entry := range list {
		matched := false
		for i, rule := range ps.rules {
			base, err := p.files.Resolve(rule.Base)
			matched = matched || ps.entries[i].Value == entry.Value && (err == nil && rule.Match(base.Path, base.Mode.IsDir()) ||
				slices.ContainsFunc(p.plan.guard.Matches, func(path string) bool { return rule.Match(path, true) }))
		}
		if !matched {
			lines = append(lines, byEntry{key, entry}.String()+", which matches nothing")
		}
	}
	return lines
}
