package plan

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/fault"
	"cordon/internal/linux"
	"cordon/profiles"
)

// This file says what a jail without namespaces cannot do. lower_landlock.go does the rest.

func needsNamespaces(what, instead string) error {
	return fault.New(instead+"; cordon doctor says how to get namespaces here", "%s %w", what, errNeedsNamespaces)
}

// checkLandlockOnly refuses what has no meaning without namespaces.
func (in *inputs) checkLandlockOnly() error {
	switch sockets := in.policy.Files.Sockets; {
	case in.policy.Workspace == profiles.WorkspaceReview:
		return needsNamespaces("a review", "use --checkpoint")
	case in.options.Learn:
		return fault.New("learn on a host with namespaces, or use cordon why", "learn cannot tell what was denied with --no-namespaces")
	case in.policy.Limits.Processes > 0:
		return needsNamespaces("limits.processes", "remove it")
	case in.policy.Limits.Tmp > 0:
		return needsNamespaces("limits.tmp", "remove it")
	case in.isBrokered():
	case len(sockets) > 0 && !in.host.ABI.Sockets():
		what := fmt.Sprintf("with the host's network, on Landlock ABI %d, %s", in.host.ABI, byEntry{"files.sockets", sockets[0]})
		return needsNamespaces(what, "remove it, or choose --net allowlist or public")
	case len(in.policy.Network.Deny) > 0:
		what := "with the host's network, " + byEntry{"network.deny", in.policy.Network.Deny[0]}.String() + ", which"
		return needsNamespaces(what, "remove it, or choose --net allowlist or public")
	}
	return nil
}

// checkPatterns refuses the user's own restrictions where Landlock cannot apply them.
func (p *Plan) checkPatterns(writable []string) error {
	for i, r := range p.protect.rules {
		above := r.Glob != "" && slices.ContainsFunc(writable, func(dir string) bool { return linux.Within(dir, r.Base) })
		if above || linux.WithinAny(r.Base, writable...) {
			return needsNamespaces(p.protect.reason(i).String()+", which in a writable tree", "remove it")
		}
	}
	for i, r := range p.hide.rules {
		// Only what is there now can be left out of a grant, and only a read-only one.
		if linux.WithinAny(r.Base, writable...) || p.view.shows(r.Base) || r.Glob != "" && p.view.leadsIn(r.Base) {
			return needsNamespaces(p.hide.reason(i).String()+", which",
				"remove it; only an exact path that exists, in a tree that is not writable, can be hidden")
		}
	}
	return nil
}

// enforceableView returns the view without what takes away inside a writable tree, which
// Landlock cannot do. It fails if the user asked for that, or if the next jail depends on it.
func (p *Plan) enforceableView() (v view, dropped []string, err error) {
	var writable []string
	for path, n := range p.view {
		if n.Kind == HostWrite {
			writable = append(writable, path)
		}
	}
	if err := p.checkPatterns(writable); err != nil {
		return nil, nil, err
	}
	v = maps.Clone(p.view)
	for _, n := range p.view.sorted() {
		inWritable := linux.WithinAny(filepath.Dir(n.Path), writable...)
		inHosts := v.shows(filepath.Dir(n.Path))
		origin, _ := n.why.(profiles.Origin)
		switch {
		case n.why == withoutCredentials:
			return nil, nil, needsNamespaces("keeping the login in "+n.Path+" outside", "move it to a credential helper")
		case n.Kind == State && inHosts:
			return nil, nil, needsNamespaces("keeping "+n.Path+" apart inside a granted directory",
				"remove it from files.state, or narrow the grant")
		case n.Kind == Cache && inHosts:
			if inWritable && !origin.Builtin() {
				return nil, nil, needsNamespaces("keeping "+n.Path+" apart inside a writable directory", "remove it from files.cache")
			}
		case !inWritable || n.Kind == HostWrite || n.Kind == HostSocket || n.Kind == HostDevice || !n.Kind.isMount():
		case n.why == cordonsOwn || n.Kind == Private || n.Path == p.host.Workspace.Root:
			return nil, nil, needsNamespaces("protecting "+n.Path+" inside a writable directory", "move it out, or narrow the grant")
		default:
			delete(v, n.Path)
			if !linux.WithinAny(n.Path, dropped...) {
				dropped = append(dropped, n.Path)
			}
		}
	}
	return v, dropped, p.checkEnvKeys(dropped)
}

// checkEnvKeys refuses a secret that the jail could read at its source.
// Of an agent's own key, which the user has not asked to hide, it warns.
func (p *Plan) checkEnvKeys(dropped []string) error {
	for _, name := range slices.Sorted(maps.Keys(p.envKeys)) {
		path := p.envKeys[name].path
		isUsers := slices.ContainsFunc(p.policy.Secrets[name].Hosts, func(e profiles.Entry) bool { return !e.Origin.Builtin() })
		instead := "export " + name + ", and take it out of that file"
		switch {
		case !linux.WithinAny(path, dropped...):
		case isUsers:
			return needsNamespaces("hiding "+path+", which has the secret "+name+",", instead)
		default:
			p.warn("without namespaces the jail can read the real %s in %s; %s", name, path, instead)
		}
	}
	return nil
}

// landlockOnlyGaps says what is weaker. It takes the paths whose protection was dropped.
func (p *Plan) landlockOnlyGaps(dropped []string) []string {
	const maxNamed = 12
	gaps := []string{
		"the host's processes and addresses are visible, and yours can be reniced",
		"any file's name and size can be learned, and the mode, times and attributes of any of yours changed",
	}
	if !p.host.ABI.Scopes() {
		gaps = append(gaps, "your processes can be killed, and the jail can outlive cordon by killing it")
	}
	if p.isBrokered() {
		gaps = append(gaps, "host programs can connect to its servers, whose ports are the host's")
	} else if p.host.ABI.Sockets() {
		gaps = append(gaps, "host programs can connect to its abstract sockets")
	}
	var names []string
	for _, path := range dropped {
		names = append(names, strings.TrimPrefix(path, p.host.Workspace.Root+"/"))
	}
	slices.Sort(names)
	if len(names) > maxNamed {
		names = append(names[:maxNamed], fmt.Sprintf("and %d more", len(names)-maxNamed))
	}
	last := "built-in hide and protect rules are dropped"
	if len(names) > 0 {
		last += " (" + strings.Join(names, ", ") + ")"
	}
	return append(gaps, last)
}
