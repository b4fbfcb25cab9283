package supervisor

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"cordon/internal/fault"
	"cordon/internal/linux"
	"cordon/internal/pattern"
	"cordon/internal/spec"
	"cordon/profiles"
)

// grant is a path from the policy, resolved.
type grant struct {
	linux.File
	kind mountKind
	// what names the grant in a message.
	what    func() string
	why     fmt.Stringer
	builtin bool
}

// addGrants adds the workspace and the policy's paths.
func (p *planner) addGrants() error {
	grants := p.workspaceGrants()
	p.untrusted = []string{p.workspace.Root, p.workspace.Git.Common}
	for _, list := range []struct {
		entries profiles.List
		kind    mountKind
	}{
		{p.policy.Files.Write, hostWrite}, {p.policy.Files.Read, hostRead},
		{p.policy.Files.Sockets, hostSocket}, {p.policy.Files.Devices, hostDevice},
	} {
		for _, entry := range list.entries {
			g, found, err := p.resolve(entry, list.kind)
			if err != nil {
				return err
			}
			if found {
				grants = append(grants, g)
			}
			if found && g.kind == hostWrite {
				p.untrusted = append(p.untrusted, g.Path)
			}
		}
	}
	for _, g := range grants {
		if err := cmp.Or(p.checkLinks(g, grants), p.checkTarget(g)); err == nil {
			p.add(g)
		} else if !g.builtin {
			return err
		}
	}
	return nil
}

func (p *planner) workspaceGrants() []grant {
	kind := hostRead
	var note because
	if p.plan.reviewed() != nil {
		kind, note = hostWrite, ", under review: changes wait for cordon apply"
	} else if p.policy.Workspace == profiles.WorkspaceWrite {
		kind = hostWrite
	}
	w := p.workspace
	what := func() string { return "the workspace" }
	grants := []grant{{File: linux.File{Path: w.Root, Mode: fs.ModeDir, Links: w.Links}, kind: kind, what: what, why: "it is the workspace" + note}}
	if w.Git.Rejected != nil {
		p.warn("%v; git will not work in the jail unless you grant its directory with --write", w.Git.Rejected)
	} else if w.Git.Common != "" && !linux.Within(w.Git.Common, w.Root) {
		// It pointed back, so the links on the way need no check.
		p.view.addLinks(w.Git.Links)
		grants = append(grants, grant{File: linux.File{Path: w.Git.Common, Mode: fs.ModeDir}, kind: kind, what: what,
			why: "it is the workspace's git directory" + note})
	}
	return grants
}

// resolve lets a profile name paths that only some machines have. A flag that
// names one is a typing mistake.
func (p *planner) resolve(entry profiles.Entry, kind mountKind) (g grant, found bool, err error) {
	g = grant{kind: kind, builtin: entry.Origin.Builtin(), why: entry.Origin}
	g.what = func() string { return entry.Origin.String() + ": " + entry.Value }
	path, err := pattern.ExpandPath(entry.Value, p.getenv)
	if err == nil {
		g.File, err = p.files.Resolve(linux.Join(p.workspace.Root, path))
	}
	switch absent := linux.Missing(err) || errors.Is(err, pattern.ErrUnset); {
	case err == nil:
		return g, true, nil
	case g.builtin:
	case absent && entry.Origin.InFile():
		p.warn("%s is not granted: %v", g.what(), err)
	default:
		return g, false, fault.New("check the path; what is granted must exist before the jail starts", "%s: %w", g.what(), err)
	}
	return g, false, nil
}

func (p *planner) getenv(name string) string { return cmp.Or(p.user.Getenv(name), p.goSettings[name]) }

// plantedLink returns a link on the way to file that a jail could have made.
func (p *planner) plantedLink(file linux.File) (linux.Link, bool) {
	i := slices.IndexFunc(file.Links, func(l linux.Link) bool { return linux.WithinAny(l.Path, p.untrusted...) })
	if i < 0 {
		return linux.Link{}, false
	}
	return file.Links[i], true
}

// checkLinks lets such a link lead only to what is granted without it
// (CVE-2024-42472).
func (p *planner) checkLinks(g grant, all []grant) error {
	l, planted := p.plantedLink(g.File)
	if !planted {
		return nil
	}
	for _, other := range all {
		covers := other.kind == g.kind || other.kind == hostWrite && g.kind == hostRead
		if _, doubtful := p.plantedLink(other.File); !doubtful && covers && linux.Within(g.Path, other.Path) {
			return nil
		}
	}
	return fault.New("remove the link, or, if you mean its target, grant that by its real path",
		"%s leads to %s through the link %s, which a jail could have made", g.what(), g.Path, l.Path)
}

func (p *planner) checkTarget(g grant) error {
	refuse := func(hint, reason string) error { return fault.New(hint, "%s %s", g.what(), reason) }
	inDev := linux.Within(g.Path, "/dev") && !linux.Within(g.Path, "/dev/shm")
	switch {
	case g.Path == "/":
		return refuse("name the directories that the command needs", "is the whole file system")
	case p.landlockOnly && g.kind == hostDevice && linux.WithinAny(g.Path, "/dev/pts", "/dev/ptmx"):
		p.warn("%s lets the jail read and write all of your terminals", g.what())
	case linux.WithinAny(g.Path, "/proc", "/dev/pts", "/dev/ptmx", spec.OwnDir), g.Path == "/dev":
		return refuse("remove it; single devices go in files.devices", "cannot be granted: the jail has its own")
	case linux.Within(g.Path, "/sys") && g.kind == hostWrite:
		return refuse("grant it for reading", "controls the kernel, and cannot be writable")
	case g.kind == hostSocket && g.Mode.Type() != fs.ModeSocket:
		return refuse("name the socket itself; files go in files.read or files.write", "is not a socket")
	case g.kind == hostDevice && g.Mode&fs.ModeDevice == 0 && (!inDev || !g.Mode.IsDir()):
		return refuse("name a device, or a directory of devices under /dev", "is not a device")
	case g.kind != hostSocket && g.Mode.Type() == fs.ModeSocket:
		return refuse("grant it in files.sockets", "is a socket")
	case g.kind != hostDevice && g.kind != hostSocket && (inDev || g.Mode&fs.ModeDevice != 0):
		return refuse("grant it in files.devices", "is a device, or holds devices")
	}
	return nil
}

func (p *planner) add(g grant) {
	// A variable in a built-in path may name anything.
	if g.builtin && (slices.Contains(p.homes, g.Path) || p.view[g.Path].kind == private) {
		return
	}
	if p.view.bind(g.File, g.kind, g.why); !g.builtin {
		p.chosen = append(p.chosen, g.Path)
	}
	if g.kind == hostWrite {
		p.writable = append(p.writable, g.Path)
	}
	switch {
	case slices.Contains(p.plan.reviewed(), g.Path):
		// It needs its own mount, inside a writable parent too.
		p.view.keep(g.Path)
	case g.kind == hostRead && g.Path == p.workspace.Root && p.policy.Workspace != profiles.WorkspaceWrite:
		// A read-only workspace stays so inside a writable parent.
		p.view.keep(g.Path)
	case g.kind == hostSocket:
		p.passSocketVariables(g.File)
	case g.kind == hostWrite && len(p.homes) > 0 && linux.Within(p.homes[0], g.Path):
		p.warn("your home directory is writable in the jail, with its keys and the files that your shell runs")
	}
}

// isSystem reports whether a path is visible without the user's having chosen it.
func (p *planner) isSystem(path string) bool {
	return p.view.shows(path) && !linux.WithinAny(path, p.chosen...)
}
