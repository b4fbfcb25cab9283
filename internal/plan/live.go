package plan

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"cordon/internal/fault"
	"cordon/internal/linux"
	"cordon/internal/pattern"
	"cordon/internal/spec"
	"cordon/internal/workspace/guard"
	"cordon/profiles"
)

// This file grants a path to a running jail. It plans the jail again as if the flag had been given,
// and takes from that plan what lies under the path. live_place.go says where that can go.

// PathRequest is a --read or a --write.
type PathRequest struct {
	// Pattern is the path as a policy spells it.
	Pattern string
	Write   bool
}

// Widening is what it takes to grant a path to a running jail.
type Widening struct {
	// Plan is the jail's from then on.
	Plan *Plan
	// Path is the real one.
	Path string
	// Tree is nil if the jail has the access already. It may still lack the Grant's links.
	Tree  *spec.Tree
	Grant spec.Grant
	// Vacant are the jail's own directories that the tree would cover, each with the only names that it may hold.
	Vacant map[string][]string
	// OwnDirs are as in Needs, and Writable as in Plan.
	OwnDirs, Writable []string
	Guard             guard.Addition
	// Warnings are those that the flag would add, and what differs from it.
	Warnings []string
}

// RestartError is about a path that only a new jail can have.
type RestartError struct{ Reason string }

func (e *RestartError) Error() string { return e.Reason }

func needsRestart(format string, args ...any) error {
	return &RestartError{fmt.Sprintf(format, args...)}
}

// liveGrants is what a running jail has been given since its start.
type liveGrants struct {
	// first is the plan that it started with, and so has its Landlock rules. It is nil in that plan.
	first    *Plan
	requests []PathRequest
	// linked are the granted paths that are links in the jail, each to its linkedPlace.
	linked []string
}

// Requests returns the paths that the jail has been granted since its start.
func (p *Plan) Requests() []PathRequest { return slices.Clone(p.live.requests) }

// Widen takes the policy and the options that the first plan was made from. It changes nothing.
func (p *Plan) Widen(policy *profiles.Policy, options Options, request PathRequest) (*Widening, error) {
	if err := p.host.Ceiling.CheckUnchanged(); err != nil {
		return nil, err
	}
	fresh, file, err := p.planAgain(policy, options, request)
	if err != nil {
		return nil, err
	}
	if err := fresh.withMounts().checkGives(file.Path, request.Write); err != nil {
		return nil, err
	}
	w := &widening{Widening: Widening{Path: file.Path}, old: p, fresh: fresh, file: file}
	has := p.withMounts().hasAlready(fresh.withMounts(), file.Path, request.Write)
	switch {
	case p.landlock != nil && has:
		w.Plan = p
		return &w.Widening, nil
	case p.landlock != nil:
		return nil, needsRestart("a jail without namespaces has only Landlock, whose rules cannot be added to")
	}
	w.begin(request)
	if !has {
		if err := w.addTree(); err != nil {
			return nil, err
		}
	}
	if err := w.addLinks(); err != nil {
		return nil, err
	}
	return &w.Widening, nil
}

// withMounts returns the plan as it would be with namespaces.
func (p *Plan) withMounts() *Plan {
	if p.landlock != nil {
		return p.landlock.from
	}
	return p
}

// planAgain keeps the workspace as it was found at the start, since the jail has been able to change what points to it.
func (p *Plan) planAgain(original *profiles.Policy, options Options, request PathRequest) (*Plan, linux.File, error) {
	host := p.host
	host.Files = new(linux.Resolver)
	resolve := func(spelled string) (linux.File, error) {
		path, err := pattern.ExpandPath(spelled, p.getenv(host.User))
		if err != nil {
			return linux.File{}, err
		}
		return host.Files.Resolve(linux.Join(host.Workspace.Root, path))
	}
	file, err := resolve(request.Pattern)
	if err != nil {
		return nil, file, fault.New("check the path; what is granted must exist on the host", "%w", err)
	}

	policy := clone(*original)
	files := &policy.Files
	for _, r := range append(p.Requests(), request) {
		if r.Write {
			files.Write.Add(r.Pattern)
		} else {
			files.Read.Add(r.Pattern)
		}
	}
	// A flag's path that the host has removed since must not stand in the way of this one.
	for _, list := range []*profiles.List{&files.Read, &files.Write, &files.Sockets, &files.Devices} {
		*list = slices.DeleteFunc(*list, func(e profiles.Entry) bool {
			_, err := resolve(e.Value)
			return linux.Missing(err)
		})
	}
	fresh, err := New(&policy, host, options)
	return fresh, file, err
}

// checkGives fails if a restriction overrules the grant, as it would the flag.
func (p *Plan) checkGives(path string, write bool) error {
	g := p.Explain(path)
	switch {
	case g.Access == AccessWrite || !write && g.Access != AccessHidden && p.view.shows(path):
		return nil
	case g.Access == AccessRead:
		return fault.New(g.Change, "it stays read-only: %s", g.Origin)
	}
	return fault.New(g.Change, "it stays %s: %s", g.Access, g.Origin)
}

// hasAlready reports whether the flag would add nothing.
func (p *Plan) hasAlready(fresh *Plan, top string, write bool) bool {
	if !p.view.writes(top) && (write || !p.view.shows(top)) {
		return false
	}
	for path, n := range p.view {
		// What has gone from the workspace has no mask in the new plan, and no grant lifts one there.
		if !linux.Within(path, top) || p.inWorkspace(path) {
			continue
		}
		if _, err := fresh.resolve(path); err == nil && n.Kind == Masked && fresh.view.shows(path) {
			return false
		}
		if write && n.Kind == HostRead && fresh.view.writes(path) {
			return false
		}
	}
	return true
}

func (p *Plan) inWorkspace(path string) bool {
	return linux.WithinAny(path, p.host.Workspace.Root, p.host.Workspace.Git.Common)
}

// widening fills in a Widening.
type widening struct {
	Widening
	// old is the running jail's plan, and fresh what the flag would have given.
	old, fresh *Plan
	file       linux.File
}

func (w *widening) begin(request PathRequest) {
	next := new(*w.old)
	next.view = maps.Clone(w.old.view)
	if next.live.first == nil {
		next.live.first = w.old
	}
	next.live.requests = append(w.old.Requests(), request)
	next.warnings = slices.Clone(w.old.warnings)
	for _, warning := range w.fresh.warnings {
		if !slices.Contains(next.warnings, warning) {
			next.warnings = append(next.warnings, warning)
			w.Warnings = append(w.Warnings, warning)
		}
	}
	w.Plan = next
}

func (w *widening) isUnder(path string) bool { return linux.Within(path, w.Path) }

func (w *widening) addTree() error {
	if err := w.checkCovered(); err != nil {
		return err
	}
	nodes, err := w.takeNodes()
	if err != nil {
		return err
	}
	for _, n := range nodes {
		if n.Kind == HostWrite {
			w.Writable = append(w.Writable, n.Path)
		}
	}
	if err := w.place(); err != nil {
		return err
	}
	w.Tree = w.lowerTree(nodes)
	w.OwnDirs = slices.DeleteFunc(slices.Clone(w.fresh.missingDirs), func(dir string) bool { return !w.isUnder(dir) })

	next := w.Plan
	next.untrusted = slices.Concat(w.old.untrusted, w.Writable)
	protected := next.Protected()
	maps.DeleteFunc(protected, func(path string, _ bool) bool { return !w.isUnder(path) })
	w.Guard = guard.Addition{Plan: w.fresh.guard, Top: w.Path, Protected: protected}
	if _, err := w.fresh.resolve(w.Path + "/.git"); err == nil && w.fresh.view.writes(w.Path+"/.git") {
		w.Warnings = append(w.Warnings, w.Path+" is a repository of its own: its git hooks and settings are read-only in this jail, "+
			"which can change the other files there that the host runs, such as .envrc")
	}
	return nil
}

// takeNodes puts the fresh plan's nodes under the path in place of the old ones. It returns them, with parents first.
func (w *widening) takeNodes() (nodes []Node, err error) {
	view := w.Plan.view
	maps.DeleteFunc(view, func(path string, _ Node) bool { return w.isUnder(path) })
	// The fresh plan has no mount here if it lies in a larger one that it would add.
	view[w.Path] = hostNode(w.Path, w.file.Mode.IsDir(), w.fresh.view.at(w.Path).Kind, nil)
	for path, n := range w.fresh.view {
		switch {
		case !w.isUnder(path):
		case n.hides():
			// The blank version of a .env file would lie among the jail's own files, which are read-only by now.
			view[path] = Node{Path: path, Kind: Masked, Dir: n.Dir, why: n.why}
		case n.Kind >= HostRead:
			view[path] = n
		default:
			return nil, needsRestart("the jail would need its own %s", path)
		}
	}
	if view[w.Path].Kind < HostRead {
		return nil, needsRestart("it lies in one of the jail's caches")
	}
	return slices.DeleteFunc(view.sorted(), func(n Node) bool { return !w.isUnder(n.Path) }), nil
}

// lowerTree pins a directory by mounting it on itself. The start's way needs a second copy of the tree,
// without masks, which a running jail could reach before it was covered.
func (w *widening) lowerTree(nodes []Node) *spec.Tree {
	all := view{}
	for dir := range w.fresh.pins {
		if w.isUnder(dir) && w.Plan.view.writes(dir) {
			all[dir] = hostNode(dir, true, HostWrite, nil)
		}
	}
	for _, n := range nodes {
		all[n.Path] = n
	}
	user := w.old.host.User
	t := &spec.Tree{UID: user.UID, GID: user.GID, Path: w.Path, Mounts: []spec.Mount{
		{Path: spec.MaskDir, Kind: spec.MakeDir, Dir: true, Create: true},
		{Path: spec.MaskFile, Kind: spec.MakeFile, Create: true},
	}}
	for _, n := range all.sorted() {
		m := w.fresh.lowerNode(n, Bindings{})
		m.Access = 0
		m.Create = n.Path == w.Path
		t.Mounts = append(t.Mounts, m)
	}
	return t
}

// addLinks makes the path work as it was spelled.
func (w *widening) addLinks() error {
	view := w.Plan.view
	for _, l := range w.file.Links {
		link := symlink(l.Path, l.Target)
		if !view.around(l.Path).Kind.isJails() || view[l.Path].Target == link.Target {
			continue
		}
		if inner := w.old.view.under(l.Path); len(inner) > 0 {
			return needsRestart("its link %s would take the place of the jail's %s; its real path, %s, needs no link",
				l.Path, inner[0].Path, w.Path)
		}
		view[l.Path] = link
		w.makePlace(spec.Place{Path: l.Path, Target: link.Target})
	}
	return nil
}

func (w *widening) makePlace(p spec.Place) {
	p.On = spec.JailPath(w.old.view.at(filepath.Dir(p.Path)).Path)
	w.Grant.Places = append(w.Grant.Places, p)
}
