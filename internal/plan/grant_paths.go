package plan

import (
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

// pathGrant is the workspace, or a path from the policy, resolved.
type pathGrant struct {
	linux.File
	kind Kind
	why  fmt.Stringer
	// entry is nil for the workspace.
	entry *profiles.Entry
}

// String names the grant in a message.
func (p pathGrant) String() string {
	if p.entry == nil {
		return "the workspace"
	}
	return p.entry.Origin.String() + ": " + p.entry.Value
}

func (p pathGrant) builtin() bool { return p.entry != nil && p.entry.Origin.Builtin() }

// addPaths adds the workspace and the policy's paths.
func (g *grants) addPaths() error {
	all := g.workspaceGrants()
	g.untrusted = []string{g.host.Workspace.Root, g.host.Workspace.Git.Common, g.host.Workspace.Main}
	files := g.policy.Files
	for _, list := range []struct {
		entries profiles.List
		kind    Kind
	}{{files.Write, HostWrite}, {files.Read, HostRead}, {files.Sockets, HostSocket}, {files.Devices, HostDevice}} {
		for i := range list.entries {
			p, found, err := g.resolveEntry(&list.entries[i], list.kind)
			if err != nil {
				return err
			}
			if found {
				all = append(all, p)
			}
			if found && p.kind == HostWrite {
				g.untrusted = append(g.untrusted, p.Path)
			}
		}
	}
	all, err := g.boundPaths(all)
	if err != nil {
		return err
	}
	for _, p := range all {
		if err := g.check(p, all); err == nil {
			g.addPath(p)
		} else if !p.builtin() {
			return err
		}
	}
	return nil
}

func (g *grants) workspaceGrants() []pathGrant {
	kind := HostRead
	if g.policy.Workspace == profiles.WorkspaceWrite || g.Reviewed() != nil {
		kind = HostWrite
	}
	var note because
	if g.Reviewed() != nil {
		note = ", under review: changes wait for cordon apply"
	}
	w := g.host.Workspace
	list := []pathGrant{{File: linux.File{Path: w.Root, Mode: fs.ModeDir, Links: w.Links}, kind: kind, why: "it is the workspace" + note}}
	if w.Git.Rejected != nil {
		g.warn("%v; git will not work in the jail unless you grant its directory with --write", w.Git.Rejected)
	} else if w.Git.Common != "" && !linux.Within(w.Git.Common, w.Root) {
		// It pointed back, so the links on the way need no check.
		g.view.addLinks(w.Git.Links)
		dir := linux.File{Path: w.Git.Common, Mode: fs.ModeDir}
		list = append(list, pathGrant{File: dir, kind: kind, why: "it is the workspace's git directory" + note})
	}
	return list
}

// resolveEntry lets a profile name paths that only some machines have. A flag that
// names one is a typing mistake.
func (g *grants) resolveEntry(entry *profiles.Entry, kind Kind) (p pathGrant, found bool, err error) {
	p = pathGrant{kind: kind, why: entry.Origin, entry: entry}
	path, err := pattern.ExpandPath(entry.Value, g.getenv(g.host.User))
	if err == nil {
		p.File, err = g.resolve(linux.Join(g.host.Workspace.Root, path))
	}
	switch absent := linux.Missing(err) || errors.Is(err, pattern.ErrUnset); {
	case err == nil:
		return p, true, nil
	case p.builtin():
	case absent && entry.Origin.InFile():
		g.warn("%s is not granted: %v", p, err)
	default:
		return p, false, fault.New("check the path; what is granted must exist before the jail starts", "%s: %w", p, err)
	}
	return p, false, nil
}

func (g *grants) check(p pathGrant, all []pathGrant) error {
	// A link that a jail could have made may lead only to what is granted without it (CVE-2024-42472).
	grantsAnyway := func(other pathGrant) bool {
		_, doubtful := g.plantedLink(other.File)
		asMuch := other.kind == p.kind || other.kind == HostWrite && p.kind == HostRead
		return !doubtful && asMuch && linux.Within(p.Path, other.Path)
	}
	if l, planted := g.plantedLink(p.File); planted && !slices.ContainsFunc(all, grantsAnyway) {
		return fault.New("remove the link, or, if you mean its target, grant that by its real path",
			"%s leads to %s through the link %s, which a jail could have made", p, p.Path, l.Path)
	}

	refuse := func(hint, reason string) error { return fault.New(hint, "%s %s", p, reason) }
	inDev := linux.Within(p.Path, "/dev") && !linux.Within(p.Path, "/dev/shm")
	switch {
	case p.Path == "/":
		return refuse("name the directories that the command needs", "is the whole file system")
	case g.options.LandlockOnly && p.kind == HostDevice && linux.WithinAny(p.Path, "/dev/pts", "/dev/ptmx"):
		g.warn("%s lets the jail read and write all of your terminals", p)
	case linux.WithinAny(p.Path, "/proc", "/dev/pts", "/dev/ptmx", spec.OwnDir), p.Path == "/dev":
		return refuse("remove it; single devices go in files.devices", "cannot be granted: the jail has its own")
	case linux.Within(p.Path, "/sys") && p.kind == HostWrite:
		return refuse("grant it for reading", "controls the kernel, and cannot be writable")
	case p.kind == HostSocket && p.Mode.Type() != fs.ModeSocket:
		return refuse("name the socket itself; files take --read or --write, or go in files.read or files.write", "is not a socket")
	case p.kind == HostDevice && p.Mode&fs.ModeDevice == 0 && (!inDev || !p.Mode.IsDir()):
		return refuse("name a device, or a directory of devices under /dev", "is not a device")
	case p.kind != HostSocket && p.Mode.Type() == fs.ModeSocket:
		return refuse("grant it with --socket, or in files.sockets", "is a socket")
	case p.kind != HostDevice && p.kind != HostSocket && (inDev || p.Mode&fs.ModeDevice != 0):
		return refuse("grant it in files.devices", "is a device, or holds devices")
	}
	return nil
}

func (g *grants) addPath(p pathGrant) {
	// A variable in a built-in path may name anything.
	if p.builtin() && (slices.Contains(g.homes, p.Path) || g.view.view[p.Path].Kind == Private) {
		return
	}
	g.view.bind(p.File, p.kind, p.why)
	if !p.builtin() {
		g.chosen = append(g.chosen, p.Path)
	}
	if p.kind == HostWrite {
		g.writable = append(g.writable, p.Path)
	}
	switch {
	case slices.Contains(g.Reviewed(), p.Path):
		// It needs its own mount, inside a writable parent too.
		g.view.keep(p.Path)
	case p.kind == HostRead && p.Path == g.host.Workspace.Root && g.policy.Workspace != profiles.WorkspaceWrite:
		// A read-only workspace stays so inside a writable parent.
		g.view.keep(p.Path)
	case p.kind == HostSocket:
		g.passSocketVariables(p.File)
	case p.kind == HostWrite && len(g.homes) > 0 && linux.Within(g.homes[0], p.Path):
		g.warn("your home directory is writable in the jail, with its keys and the files that your shell runs")
	}
}

// isSystem reports whether a path is visible without the user's having chosen it.
func (g *grants) isSystem(path string) bool {
	return g.view.shows(path) && !linux.WithinAny(path, g.chosen...)
}
