package plan

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/fault"
	"cordon/internal/linux"
	"cordon/internal/pattern"
	"cordon/internal/workspace/guard"
	"cordon/profiles"
)

// patterns are one key's globs on this host. entries[i] is where rules[i] came from.
type patterns struct {
	key     string
	rules   pattern.Rules
	entries []profiles.Entry
}

func (ps patterns) reason(i int) byEntry { return byEntry{ps.key, ps.entries[i]} }

// find returns the entry that names a path or a directory above it.
func (ps patterns) find(path string, dir bool) (byEntry, bool) {
	for i := range ps.rules {
		if ps.rules[i:i+1].Covers(path, dir) {
			return ps.reason(i), true
		}
	}
	return byEntry{}, false
}

// applyGuard hides and protects what the policy says to, and what the host would run.
func (r *restrictions) applyGuard() (err error) {
	files, w := r.policy.Files, r.host.Workspace
	r.hide = r.compileRestriction("files.hide", slices.Concat(files.Hide, r.secretFiles))
	r.protect = r.compileRestriction("files.protect", files.Protect)
	r.expose = r.compileExpose()
	if by, hidden := r.hide.find(w.Root, true); hidden {
		return fault.New("narrow the pattern", "%s: hiding %s would hide the workspace", by.entry.Origin, by.entry.Value)
	}
	if len(r.hide.rules)+len(r.protect.rules) > 0 {
		r.overruleGrants()
	}

	r.guard, err = guard.NewPlan(guard.Config{
		Workspace: w, Store: r.host.Store, Home: r.host.User.Home, Writable: r.writable,
		Reviewed: r.Reviewed(), Thorough: r.Checkpoints(),
		Hide: r.hide.rules, Protect: r.protect.rules, Expose: r.expose,
		GitConfigs: r.userGit.Files, GitRuns: r.userGit.Runs,
		Shows: r.view.shows, LeadsIn: r.view.leadsIn,
	})
	if err != nil {
		return err
	}
	for _, p := range r.guard.Protections {
		_, isProtected := r.protect.find(p.Path, true)
		switch {
		case p.Hidden:
			r.makeHidden(p.File, r.reasonFor(p))
		case !p.Private || isProtected:
			r.makeReadOnly(p.File, r.reasonFor(p))
		case r.Reviewed() == nil:
			// Under review the overlay is private already, and applying holds such changes back.
			r.guardItem(p)
		}
	}
	for _, dir := range r.guard.Pins {
		r.pin(dir)
	}
	return nil
}

func (r *restrictions) reasonFor(p guard.Protection) fmt.Stringer {
	if p.Rule >= 0 {
		return r.hide.reason(p.Rule)
	}
	if by, ok := r.protect.find(p.Path, true); ok && !p.Hidden {
		return by
	}
	return because(p.Reason)
}

func (r *restrictions) compile(entry profiles.Entry) pattern.Rules {
	rules, err := pattern.Compile(entry.Value, r.getenv(r.host.User), r.trees(r.host.Workspace))
	if err != nil {
		r.warn("%s: %s names nothing: %v", entry.Origin, entry.Value, err)
	}
	return floatCeilings(entry, rules)
}

// compileRestriction follows any link in a pattern's base, and makes the link read-only.
func (r *restrictions) compileRestriction(key string, list profiles.List) patterns {
	ps := patterns{key: key}
	for _, entry := range list {
		for _, rule := range append(r.compile(entry), r.fromEnclosingTrees(entry)...) {
			base, _ := r.resolve(rule.Base)
			r.makeLinksReadOnly(base, because("a pattern in the policy leads through it"))
			rule.Base = base.Path
			// Git has yet to write those files, and the next jail has the rule.
			if w := r.host.Workspace; w.IsEmpty && linux.Within(rule.Base, w.Root) {
				continue
			}
			ps.rules = append(ps.rules, rule)
			ps.entries = append(ps.entries, entry)
		}
	}
	return ps
}

// fromEnclosingTrees is needed because a jail can make any directory a workspace with
// "git init". What a path meant from the tree around it must hold there still.
func (r *restrictions) fromEnclosingTrees(entry profiles.Entry) (rules pattern.Rules) {
	if !strings.Contains(strings.TrimRight(entry.Value, "/"), "/") {
		return nil
	}
	w := r.host.Workspace
	for _, outer := range w.Enclosing(r.host.Files, r.homes) {
		more, _ := pattern.Compile(entry.Value, r.getenv(r.host.User), []string{outer})
		rules = append(rules, more...)
	}
	return slices.DeleteFunc(rules, func(rule pattern.Rule) bool {
		rule.Base = filepath.Clean(rule.Base)
		return pattern.Rules{rule}.Covers(w.Root, true)
	})
}

// compileExpose follows no link that a jail could have made.
func (r *restrictions) compileExpose() (rules pattern.Rules) {
	for _, entry := range r.policy.Files.Expose {
		for _, rule := range r.compile(entry) {
			base, _ := r.resolve(rule.Base)
			if _, planted := r.plantedLink(base); planted {
				base.Path = filepath.Clean(rule.Base)
			}
			rule.Base = base.Path
			rules = append(rules, rule)
		}
	}
	return rules
}

// overruleGrants deals with the grants that a pattern names whole.
func (r *restrictions) overruleGrants() {
	for path, n := range r.view.view {
		if !n.Kind.fromHost() && n.Kind != State {
			continue
		}
		if by, ok := r.names(r.hide, n); ok {
			r.view.mask(path, n.Dir, by)
		} else if by, ok := r.names(r.protect, n); ok && n.Kind == HostWrite {
			r.view.downgrade(n, by)
			r.writable = slices.DeleteFunc(r.writable, func(dir string) bool { return linux.Within(dir, path) })
		}
	}
}

// names also tries a pattern without a fixed base on the directories above a grant:
// "secrets/" is about a granted ~/secrets/key too.
func (r *restrictions) names(ps patterns, n Node) (byEntry, bool) {
	w := r.host.Workspace
	isTree := slices.Contains(r.trees(w), n.Path)
	for path := n.Path; isTree && !linux.Within(w.Root, path) && !r.holdsHome(path); path = filepath.Dir(path) {
		for i, rule := range ps.rules {
			rule.Base = "/"
			if rule.Floating && rule.Match(path, n.Dir || path != n.Path) {
				return ps.reason(i), true
			}
		}
	}
	return ps.find(n.Path, n.Dir)
}
