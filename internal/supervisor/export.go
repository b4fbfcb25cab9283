package supervisor

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/export"
	"cordon/internal/fault"
	"cordon/internal/linux"
	"cordon/profiles"
)

// Layout describes the plan for "cordon export". Its type is cordon's own, and may change.
func (p *Plan) Layout(hostEnv map[string]string) (export.Layout, error) {
	l := export.Layout{
		Dir: p.spec.dir, Args: p.spec.args, Pins: slices.Sorted(maps.Keys(p.pins)), Limits: p.policy.Limits,
		HostNetwork: p.network.mode == profiles.NetworkHost, Syscalls: p.syscalls,
	}
	if p.landlockOnly != nil || p.network.proxied() || p.reviewed() != nil {
		return l, fault.New("leave out --no-namespaces; the target makes its own", "this plan cannot be exported")
	}
	// The target gives the command a session of its own.
	l.Syscalls.NoAsync = false
	for _, pair := range p.spec.env {
		name, value, _ := strings.Cut(pair, "=")
		_, set := p.policy.Env.Set[name]
		if l.Env = append(l.Env, pair); !set && value == hostEnv[name] && isShellName(name) && name != "PWD" && name != "HOME" {
			l.Passed = append(l.Passed, name)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(p.view)) {
		switch m := p.view[path]; {
		case m.masks() && linux.Within(path, "/proc"):
			l.ProcHidden = append(l.ProcHidden, path)
		case m.kind == rebind && linux.Within(path, "/proc"):
			l.ProcSealed = append(l.ProcSealed, path)
		case m.kind == locked, m.kind == freshProc, m.kind == freshPts, linux.Within(path, "/dev") && m.why == nil && m.kind != private:
			// Every target has a /dev of its own.
		case m.why == rootsOwn && isClosedToRoot(path):
			// runsc fails on a mount over what it cannot open.
		default:
			l.Entries = append(l.Entries, p.entry(m))
		}
	}
	return l, nil
}

// isClosedToRoot reports whether root needs its capabilities for a file that is not public.
func isClosedToRoot(path string) bool {
	var stat unix.Stat_t
	groups, err := os.Getgroups()
	return errors.Join(err, unix.Lstat(path, &stat)) == nil && stat.Uid != 0 && stat.Mode&0o007 == 0 &&
		!slices.Contains(append(groups, os.Getegid()), int(stat.Gid))
}

func isShellName(name string) bool {
	return strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789_") == "" && name != "" && name[0] > '9'
}

func (p *Plan) entry(m mount) export.Entry {
	e := export.Entry{Path: m.path, Dir: m.dir, Mode: m.mode()}
	switch m.kind {
	case link:
		e.Kind, e.Data = export.Link, m.source
	case textFile:
		e.Kind, e.Data = export.File, m.source
	case private:
		mode, _ := strconv.ParseUint(m.source, 8, 32)
		e.Kind, e.Mode = export.Private, uint32(mode)
	case ownState, hostCache:
		e.Kind, e.Mode = export.Kept, 0o700
	case rebind:
		if e.Kind, e.Data = export.File, p.view[m.source].source; m.masks() {
			e.Kind = export.Hidden
		}
	case hostRead:
		e.Kind = export.Read
		if file, _ := p.files.Resolve(m.path); len(file.Links) > 0 || file.Mode&fs.ModeSymlink != 0 {
			e.Kind = export.FrozenLink
		}
	case hostWrite:
		e.Kind = export.Write
	case hostSocket:
		e.Kind = export.Socket
	case hostDevice:
		e.Kind = export.Device
	default:
		e.Kind = export.Directory
	}
	return e
}
