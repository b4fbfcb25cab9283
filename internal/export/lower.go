package export

import (
	"cmp"
	"io/fs"
	"maps"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"cordon/internal/fault"
	"cordon/internal/linux"
	"cordon/internal/plan"
	"cordon/internal/spec"
	"cordon/profiles"
)

// Lower returns the layout of a plan that needs no supervisor; see Narrow.
func Lower(p *plan.Plan, hostEnv map[string]string) (Layout, error) {
	if c := p.Ceiling(); c != nil && c.CheckExport() != nil {
		return Layout{}, c.CheckExport()
	}
	options, network := p.Options(), p.Network()
	if options.LandlockOnly || network.Proxied() || p.Reviewed() != nil {
		return Layout{}, fault.New("leave out --no-namespaces; the target makes its own", "this plan cannot be exported")
	}
	l := Layout{
		Dir: p.Dir(), Args: options.Args, Pins: p.Pins(), Limits: p.Limits(),
		HostNetwork: network.Mode == profiles.NetworkHost, Syscalls: p.Syscalls(),
	}
	// The target gives the command a session of its own.
	l.Syscalls.NoAsync = false

	env := p.Env()
	// Only a supervisor writes that file.
	delete(env, "CORDON_DENIALS")
	// An export cannot know what will run it.
	env["CORDON_ISOLATION"] = plan.Isolation
	for _, name := range slices.Sorted(maps.Keys(env)) {
		l.Env = append(l.Env, name+"="+env[name])
		if !p.SetsEnv(name) && env[name] == hostEnv[name] && plan.IsShellName(name) && name != "PWD" && name != "HOME" {
			l.Passed = append(l.Passed, name)
		}
	}
	nodes := p.Nodes()
	for _, n := range nodes {
		switch {
		case n.Kind == plan.Masked && linux.Within(n.Path, "/proc"):
			l.ProcHidden = append(l.ProcHidden, n.Path)
		case n.Kind == plan.ProcReadOnly:
			l.ProcSealed = append(l.ProcSealed, n.Path)
		case n.Kind == plan.Proc, linux.Within(n.Path, "/dev") && !n.Granted() && n.Kind != plan.Private:
			// Every target has a /proc and a /dev of its own.
		case n.Path == spec.DenialsPath:
		case n.Kind == plan.File && n.BlanksEnv():
			// Its text goes straight to where it is used.
		case n.HiddenFromRoot() && isClosedToRoot(n.Path):
			// runsc fails on a mount over what it cannot open.
		default:
			l.Entries = append(l.Entries, entryFor(n, nodes))
		}
	}
	return l, nil
}

// isClosedToRoot reports whether root needs its capabilities for a file that is not public.
func isClosedToRoot(path string) bool {
	var stat unix.Stat_t
	groups, err := os.Getgroups()
	if err != nil || unix.Lstat(path, &stat) != nil {
		return false
	}
	return stat.Uid != 0 && stat.Mode&0o007 == 0 && !slices.Contains(append(groups, os.Getegid()), int(stat.Gid))
}

func entryFor(n plan.Node, all []plan.Node) Entry {
	e := Entry{Path: n.Path, Dir: n.Dir, Mode: cmp.Or(uint32(n.Mode), 0o644), Data: string(n.Content) + string(n.Target)}
	e.Kind = map[plan.Kind]Kind{
		plan.Directory: Directory, plan.Link: Link, plan.File: File, plan.Replaced: File, plan.Private: Private,
		plan.State: Kept, plan.Cache: Kept, plan.Masked: Hidden,
		plan.HostRead: Read, plan.HostWrite: Write, plan.HostSocket: Socket, plan.HostDevice: Device,
	}[n.Kind]
	switch {
	case e.Kind == Kept:
		e.Mode = 0o700
	case n.Kind == plan.Replaced:
		from := slices.IndexFunc(all, func(own plan.Node) bool { return own.Path == string(n.From) })
		e.Data = string(all[from].Content)
		e.BlanksEnv = n.BlanksEnv()
	case e.Kind == Read:
		if info, err := os.Lstat(n.Path); err == nil && info.Mode().Type() == fs.ModeSymlink {
			e.Kind = ReadOnlyLink
		}
	}
	return e
}
