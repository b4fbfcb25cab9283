package supervisor

import (
	"strconv"
	"time"

	"cordon/internal/spec"
	"cordon/landlock"
	"cordon/seccomp"
)

// jailSpec is the first message to init: all that it needs, with no choice left.
type jailSpec struct {
	uid, gid int
	mounts   []mount
	// scratch is set for a jail without namespaces, whose mounts are only files to make.
	scratch string
	// kept are the directories in the store that such a jail writes.
	kept []string
	// rules are the Landlock rules that belong to no mount.
	rules  []spec.Rule
	abi    landlock.ABI
	filter seccomp.Filter
	// filterLast is true if the filter may deny calls that init still needs.
	filterLast bool
	loopback   bool
	// sockets are the relay's first sockets.
	sockets    []spec.SocketRequest
	newKeyring bool
	// waits is true if the supervisor has files to put in once the root is built.
	waits bool

	// processes and timeout are 0 for no limit. tmpSize is an option of tmpfs.
	processes int
	timeout   time.Duration
	tmpSize   string
	// countsForks is the last resort for a limit on processes.
	countsForks bool
	// learn has init report what is denied. The filter then leaves refusedCalls to init.
	learn        bool
	refusedCalls []string

	dir       string
	args, env []string

	// terminal is the standard stream that is the controlling terminal, if any.
	terminal      int
	foreground    bool
	signalWatcher bool
}

func (s *jailSpec) lower() *spec.Jail {
	j := &spec.Jail{
		UID: s.uid, GID: s.gid, TmpSize: s.tmpSize, Scratch: s.scratch, Kept: s.kept, ReportsBuilt: s.waits, ABI: s.abi, Rules: s.rules,
		Filter: s.filter, FilterLast: s.filterLast, NewKeyring: s.newKeyring, Loopback: s.loopback, Sockets: s.sockets,
		Processes: s.processes, Timeout: s.timeout, CountsForks: s.countsForks, Learn: s.learn, RefusedCalls: s.refusedCalls,
		Dir: s.dir, Args: s.args, Env: s.env, Terminal: spec.Terminal{Stream: s.terminal, Foreground: s.foreground, WatchSignals: s.signalWatcher},
	}
	for _, m := range s.mounts {
		j.Mounts = append(j.Mounts, m.lowered())
	}
	return j
}

func (m mount) lowered() spec.Mount {
	to := spec.Mount{Path: m.path, Create: m.create, Dir: m.dir, Access: m.access, Mode: spec.Mode(m.mode())}
	for _, layer := range m.lower {
		to.Lower = append(to.Lower, spec.HostPath(layer))
	}
	to.Kind = map[mountKind]spec.MountKind{
		link: spec.MakeLink, textFile: spec.MakeFile, private: spec.Tmpfs, freshProc: spec.Proc, freshPts: spec.Devpts, rebind: spec.Rebind,
		ownState: spec.Overlay, hostCache: spec.Overlay, hostReview: spec.ReviewOverlay, hostRead: spec.BindReadOnly,
		hostWrite: spec.BindWritable, hostSocket: spec.BindReadOnly, hostDevice: spec.BindDevice,
	}[m.kind]
	switch m.kind {
	case locked:
		if !m.dir {
			to.Kind = spec.MakeFile
		}
	case link:
		to.Target = spec.LinkTarget(m.source)
	case textFile:
		to.Content = spec.Content(m.source)
	case private:
		mode, _ := strconv.ParseUint(m.source, 8, 32)
		to.Mode = spec.Mode(mode)
	case rebind:
		to.From = spec.JailPath(m.source)
	default:
		to.Host = spec.HostPath(m.source)
	}
	switch {
	case to.Kind != spec.Overlay || len(m.lower) > 0:
	case m.source == "":
		to.Kind, to.Mode = spec.Tmpfs, 0o700
	default:
		to.Kind = spec.BindWritable
	}
	return to
}
