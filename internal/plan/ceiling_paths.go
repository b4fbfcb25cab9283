package plan

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"cordon/internal/ceiling"
	"cordon/internal/fault"
	"cordon/internal/linux"
	"cordon/internal/text"
	"cordon/profiles"
)

// savedOrigin is how the entries of "cordon allow --save" name where they come from.
const savedOrigin = "cordon allow --save"

// pathExcess takes a real path.
func (g *grants) pathExcess(path string, kind Kind) *ceiling.Excess {
	switch kind {
	case HostWrite:
		return g.ceilingPaths.Write(path)
	case HostSocket:
		return g.ceilingPaths.Socket(path)
	case HostDevice:
		return g.ceilingPaths.Device(path)
	default:
		return g.ceilingPaths.Read(path)
	}
}

// boundPaths returns the workspace and the policy's paths, less what a built-in profile would read beyond the ceiling.
func (g *grants) boundPaths(all []pathGrant) (within []pathGrant, err error) {
	if g.host.Ceiling == nil {
		return all, nil
	}
	for _, p := range all {
		excess := g.pathExcess(p.Path, p.kind)
		if excess == nil && p.entry != nil && !p.builtin() && g.ceilingHides(p.File) {
			excess = g.host.Ceiling.Hiding()
		}
		if excess == nil && p.entry != nil && !p.builtin() && p.kind == HostWrite && g.ceilingProtects(p.File) {
			excess = g.host.Ceiling.Protecting()
		}
		switch {
		case excess == nil:
			within = append(within, p)
		case p.builtin() && p.kind == HostRead:
			g.leaveOut(LeftOut{File: p.Path, Why: excess.Why()})
		default:
			return nil, refusePath(p, excess)
		}
	}
	return within, nil
}

func refusePath(p pathGrant, excess *ceiling.Excess) error {
	verb, flag := "reading", "--read"
	switch p.kind {
	case HostWrite:
		verb, flag = "writing", "--write"
	case HostSocket, HostDevice:
		verb = "using"
	default:
	}
	if p.entry == nil {
		return excess.Refuse(verb+" the workspace "+p.Path, "work in a directory that is listed")
	}
	origin := p.entry.Origin
	instead := "remove " + p.entry.Value + " from " + origin.String()
	switch {
	case origin.String() == savedOrigin:
		instead = "run: cordon allow --forget " + flag + " " + text.ShellWord(p.Path)
	case origin.Builtin():
		instead = "leave out that profile"
	case !origin.InFile():
		instead = "leave it out"
	}
	return excess.Refuse(fmt.Sprintf("%s %s (%s)", verb, p.Path, origin), instead)
}

// mayOffer is for a path that nobody asked for by name. The three of the system's are often links out of /etc.
func (g *grants) mayOffer(spelled string, file linux.File) bool {
	if g.host.Ceiling == nil || slices.Contains(systemLinks(), spelled) {
		return true
	}
	excess := g.ceilingPaths.Read(file.Path)
	if excess != nil {
		g.leaveOut(LeftOut{File: file.Path, Why: excess.Why()})
	}
	return excess == nil
}

func systemLinks() []string { return []string{"/etc/hosts", "/etc/resolv.conf", "/etc/localtime"} }

// checkCopy is for a file that an agent's description has cordon copy into the jail. It could name any.
func (g *grants) checkCopy(file linux.File) error {
	if g.host.Ceiling == nil {
		return nil
	}
	excess := g.ceilingPaths.Read(file.Path)
	if g.ceilingHides(file) {
		excess = g.host.Ceiling.Hiding()
	}
	if excess != nil {
		return errors.New(excess.Why())
	}
	return nil
}

// boundView judges every mount of the host's files. A cache that cordon has chosen starts empty instead.
func (g *grants) boundView() error {
	var system []string
	for _, path := range systemLinks() {
		file, _ := g.resolve(path)
		system = append(system, file.Path)
	}
	for _, n := range g.view.sorted() {
		isHosts := n.Kind == Cache && n.HasLower || n.Kind > Cache && string(n.Host) == n.Path
		if !isHosts || !n.Granted() || n.Kind == HostRead && slices.Contains(system, n.Path) {
			continue
		}
		excess := g.pathExcess(n.Path, n.Kind)
		origin, isEntry := n.why.(profiles.Origin)
		switch {
		case excess == nil:
			continue
		case isEntry && !origin.Builtin() || n.Kind > HostRead:
			return excess.Refuse(fmt.Sprintf("granting %s (%s)", n.Path, n.why), "remove that entry")
		case n.Kind == Cache:
			n.HasLower = false
			g.view.put(n)
		default:
			delete(g.view.view, n.Path)
		}
		g.leaveOut(LeftOut{File: n.Path, Why: excess.Why()})
	}
	return nil
}

// protectCeiling is for every run, since a jail that root starts could otherwise write a ceiling where there is none.
func (r *restrictions) protectCeiling() error {
	if r.host.Ceiling == nil && !slices.ContainsFunc(r.writable, func(tree string) bool { return linux.Within(tree, "/etc") }) {
		return nil
	}
	dir, err := r.resolve(ceiling.Dir)
	file, _ := r.resolve(ceiling.Path)
	for _, granted := range r.writable {
		if linux.WithinAny(granted, dir.Path, file.Path) {
			return fault.New("remove that grant", "%s holds the administrator's ceiling, %s, and is never writable in a jail",
				granted, ceiling.Path)
		}
	}
	if err != nil {
		if !r.view.writes(dir.Path) || unix.Access(filepath.Dir(dir.Path), unix.W_OK) != nil {
			return nil //nolint:nilerr // It is missing, and the jail cannot make it.
		}
		// A mount needs a mount point.
		r.missingDirs = append(r.missingDirs, dir.Path)
		dir.Mode = fs.ModeDir
	}
	r.makeReadOnly(dir, cordonsOwn)
	if r.host.Ceiling != nil {
		r.makeReadOnly(file, cordonsOwn)
	}
	return nil
}
