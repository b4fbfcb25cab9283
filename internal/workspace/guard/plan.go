package guard

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/fault"
	"cordon/internal/git"
	"cordon/internal/linux"
	"cordon/internal/pattern"
	"cordon/internal/state"
	"cordon/internal/workspace"
	"cordon/internal/workspace/held"
)

// Config is what a run asks the guard for. Its rules have real bases.
type Config struct {
	Workspace workspace.Workspace
	Store     state.Store
	Home      string
	// Writable are the host's trees that the jail can write.
	Writable []string
	// Reviewed are those of them that it writes only through an overlay.
	Reviewed []string
	// Thorough makes the guard look at the whole workspace.
	Thorough              bool
	Hide, Protect, Expose pattern.Rules
	// Shows reports whether a real path is in one of the host's trees that the jail has.
	// LeadsIn is also true above such a tree.
	Shows, LeadsIn func(path string) bool
	// GitConfigs are the user's own git files, and GitRuns is what those make git run.
	GitConfigs []string
	GitRuns    []git.Target
}

// Protection is a file that the jail may not change, or may not open.
type Protection struct {
	linux.File
	Hidden bool
	// Rule is the index of a rule in Config.Hide, or -1 if Reason says why instead.
	Rule   int
	Reason string
	// Private is true if a private version may take the place of a read-only mount.
	Private bool
}

// ReasonEnv is the one Reason that callers tell from the others.
const ReasonEnv = "it is an untracked .env file"

// Plan is what the guard found before a run. Making one changes nothing.
type Plan struct {
	Protections []Protection
	// Private are the paths that can have a private version, in order. Some are missing on the host.
	Private []held.Root
	// CopiedConfigs are git's configurations of which earlier jails had a private version.
	CopiedConfigs []string
	// Pins are directories that must not be renamed, besides those above the protections.
	Pins []string
	// Matches are the paths that the rules with wildcards name.
	Matches []string

	config Config
	scope  scope
	scan   *scan
	record *record
	// dirs is every directory of the workspace, if it was walked.
	dirs []string
}

// NewPlan looks at the top of the workspace, the directories down to the current
// one, its git directories and the repositories that its index links to. If a rule
// makes it walk the tree, it looks everywhere.
func NewPlan(c Config) (*Plan, error) {
	p := &Plan{config: c, scope: scope{
		writable: c.Writable, places: c.Workspace.Chain(), hide: c.Hide, protect: c.Protect, expose: c.Expose,
		home: c.Home, common: c.Workspace.Git.Common, gitDir: c.Workspace.Git.Dir, project: c.Workspace.Project(),
		main: c.Workspace.Main, isEmpty: c.Workspace.IsEmpty,
	}}
	p.scope.granted = slices.DeleteFunc(slices.Clone(c.Writable), func(tree string) bool { return !c.isOtherRepository(tree) })
	p.scope.places = append(p.scope.places, p.scope.granted...)
	for _, path := range c.GitConfigs {
		p.scope.extra = append(p.scope.extra, extra{path, plain})
	}
	for _, target := range c.GitRuns {
		p.scope.extra = append(p.scope.extra, extraFor(target))
	}
	var err error
	if p.record, err = loadRecord(c.Store, c.Workspace.Root); err != nil {
		return nil, err
	}
	p.scan = p.scope.newScan(new(linux.Lister), p.record.indexes, nil)
	p.scan.run()
	p.walk()
	p.scope.places = append(p.scope.places, p.scan.nested...)
	for i, rule := range c.Hide {
		if rule.Glob == "" {
			p.hide(rule.Base, i, "")
		}
	}
	p.hideEnvs()
	for _, dir := range p.scan.blocked {
		if linux.Within(c.Workspace.Dir, dir) || linux.Within(c.Workspace.Root, dir) {
			return nil, fault.New("make it readable with chmod u+rx", "cannot look into %s, so cannot guard it", dir)
		}
		p.hide(dir, -1, "cordon cannot look into it")
	}
	p.protectItems()
	return p, p.addPrivate()
}

// isOtherRepository is false of a tree around the workspace, such as a home with dotfiles.
func (c Config) isOtherRepository(tree string) bool {
	has := func(name string) bool { return unix.Lstat(tree+"/"+name, new(unix.Stat_t)) == nil }
	w := c.Workspace
	return !linux.WithinAny(tree, w.Root, w.Git.Common) && !linux.Within(w.Root, tree) && (has(".git") || has("HEAD") && has("objects"))
}

// walk is needed for wildcards, and when an index cannot say what is nested.
func (p *Plan) walk() {
	root := p.config.Workspace.Root
	rules := slices.Concat(p.config.Hide, p.config.Protect)
	if len(p.scan.unindexed) > 0 || p.config.Thorough {
		rules = append(rules, pattern.Rule{Base: root, Glob: "**/.git"})
	}
	if !slices.ContainsFunc(rules, func(r pattern.Rule) bool { return r.Glob != "" }) {
		return
	}
	w := walk(rules, func(dir string) bool {
		return dir != p.config.Store.Dir() && (linux.Within(dir, root) || p.config.LeadsIn(dir))
	})
	if slices.ContainsFunc(rules, func(r pattern.Rule) bool { return r.Depth() < 0 && linux.Within(root, r.Base) }) {
		p.dirs = slices.DeleteFunc(w.dirs, func(dir string) bool { return !linux.Within(dir, root) })
	}
	p.scan.blocked = append(p.scan.blocked, w.blocked...)
	for _, m := range w.matches {
		p.Matches = append(p.Matches, m.path)
		if m.rule < len(p.config.Hide) {
			p.hide(m.path, m.rule, "")
		} else if m.rule < len(p.config.Hide)+len(p.config.Protect) {
			p.scan.add(m.path, plain, byProfile)
			p.scope.places = append(p.scope.places, filepath.Dir(m.path))
		}
	}
	slices.Sort(w.notable)
	for _, dir := range w.notable {
		if !linux.Within(dir, root) || p.scan.done["place"+dir] {
			continue
		}
		before := len(p.scan.items)
		p.scan.place(dir)
		// Only the places that hold something are watched.
		if len(p.scan.items) > before {
			p.scope.places = append(p.scope.places, dir)
		} else {
			delete(p.scan.watch, dir)
		}
	}
}

func (p *Plan) hide(path string, rule int, reason string) {
	file, err := p.scan.files.Resolve(path)
	switch {
	case errors.Is(err, fs.ErrPermission):
		p.scan.block(file.Path)
	case err != nil:
	case rule >= 0 && p.config.Hide[rule].DirOnly && !file.Mode.IsDir():
	case reason == ReasonEnv && !file.Mode.IsRegular():
	case len(file.Links) > 0 && linux.Within(p.config.Workspace.Root, file.Path):
		// A planted link must not hide the whole workspace.
	default:
		p.Protections = append(p.Protections, Protection{File: file, Hidden: true, Rule: rule, Reason: reason})
	}
}

// Unplanted says who on the host would run a file that does not exist yet, if a jail made it.
func (p *Plan) Unplanted(path string) (by string, ok bool) {
	if p.scope.protect.Covers(path, true) {
		return byProfile, true
	}
	if p.scope.expose.Covers(path, true) {
		return "", false
	}
	for _, dir := range p.scan.gitDirs {
		rest := strings.TrimPrefix(path, dir+"/")
		if rest == "commondir" || rest == "config.worktree" || strings.HasPrefix(rest, "hooks/") {
			return byGit, true
		}
	}
	rest, _ := filepath.Rel(p.config.Workspace.Root, path)
	by = RunBy(rest)
	return by, by != "" && filepath.IsLocal(rest)
}
