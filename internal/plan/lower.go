package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cordon/internal/linux"
	"cordon/internal/spec"
	"cordon/internal/workspace/guard"
	"cordon/landlock"
	"cordon/profiles"
)

// Bindings are what the supervisor has taken or made on the host for one run of a Plan.
type Bindings struct {
	// Placeholders are by the secrets' names. A secret that has none is left out.
	Placeholders map[string]string
	// Conceal, if set, replaces the secrets' values in another variable.
	Conceal func(string) string
	// Contents are for the files that hold the run's CA, by path.
	Contents map[string]spec.Content
	// Uppers are the writable layers of caches and reviewed trees, by path. A cache that has none writes to memory.
	Uppers map[string]spec.HostPath
	Shared guard.Shared
	// Seeded are the Seeds that are in place already.
	Seeded      []Seed
	Terminal    spec.Terminal
	CountsForks bool
	// DefaultProcesses is the default limit, if it is in force. GroupCountsTasks is true if a cgroup limits them.
	DefaultProcesses int64
	GroupCountsTasks bool
}

// Lower returns what init is told.
func (p *Plan) Lower(b Bindings) *spec.Jail {
	limits := p.policy.Limits
	j := &spec.Jail{
		Base: p.lowerSettings(), ReportsBuilt: len(p.synced)+len(p.logins) > 0,
		Filter: slices.Clone(p.syscalls.filter), FilterLast: len(p.syscalls.options.Deny) > 0,
		NewKeyring: p.syscalls.newKeyring, Learn: p.options.Learn, RefusedCalls: slices.Clone(p.syscalls.refused),
		Timeout: limits.Timeout, CountsForks: b.CountsForks,
		Dir: p.dir, Args: slices.Clone(p.options.Args), Env: p.lowerEnv(b), Terminal: b.Terminal,
	}
	j.Processes, j.GroupCountsTasks = p.processLimit(b)
	if p.network.Proxied() {
		j.Sockets = p.network.Rules.SocketRequests()
		j.AnnouncesConnects = p.network.Rules.Ask
	}
	if l := p.landlock; l != nil {
		j.Scratch = p.scratch
		j.Kept = slices.Clone(l.kept)
		j.Rules = slices.Clone(l.rules)
		p.lowerBroker(j)
		for _, n := range l.files {
			j.Mounts = append(j.Mounts, p.lowerNode(n, b))
		}
	} else {
		j.Loopback = p.network.Mode != profiles.NetworkHost
		j.Rules = append([]spec.Rule{{Path: "/", Access: landlock.List}, {Path: spec.OwnDir, Access: landlock.ReadFile}}, p.rules...)
		j.Rules = append(j.Rules, p.neighbourRules()...)
		j.Mounts = p.lowerView(b)
		j.HandOver, _ = p.Areas()
		p.lowerPrivate(j, b.Shared)
		p.lowerGVisor(j)
	}
	// The jail may have changed such a file, and keeps its version.
	for _, s := range b.Seeded {
		writesIt := func(m spec.Mount) bool { return m.Kind == spec.MakeFile && (m.Path == s.Path || m.Path == s.Kept) }
		j.Mounts = slices.DeleteFunc(j.Mounts, writesIt)
	}
	return j
}

func (p *Plan) lowerSettings() spec.Base {
	base := spec.Base{UID: p.host.User.UID, GID: p.host.User.GID, ABI: p.host.ABI, TmpSize: "25%"}
	if size := p.policy.Limits.Tmp; size > 0 {
		base.TmpSize = fmt.Sprint(size)
	}
	return base
}

func (p *Plan) lowerEnv(b Bindings) []string {
	env := maps.Clone(p.env)
	if b.Conceal != nil {
		for name, value := range env {
			env[name] = b.Conceal(value)
		}
	}
	for _, s := range p.network.Secrets {
		if !s.InFile {
			delete(env, s.Name)
		}
	}
	maps.Copy(env, b.Placeholders)
	pairs := make([]string, 0, len(env))
	for _, name := range slices.Sorted(maps.Keys(env)) {
		pairs = append(pairs, name+"="+env[name])
	}
	return pairs
}

// lowerView puts every parent before its children, and cordon's own files first, since
// masks and replacements are made from them.
func (p *Plan) lowerView(b Bindings) []spec.Mount {
	nodes := p.view.sorted()
	mounts := make([]spec.Mount, 0, len(nodes)+len(p.pins))
	add := func(n Node) {
		m := p.lowerNode(n, b)
		m.Create = p.view.around(n.Path).Kind.isJails()
		// A directory cannot be renamed while it is a mount point anywhere in the
		// namespace. So the pins go on a copy of the tree, and the real one is mounted over
		// that. There they make no boundary for rename(2) to fail at.
		if dirs := p.pinsIn(n); len(dirs) > 0 {
			mounts = append(mounts, spec.Mount{Path: n.Path, Kind: spec.BindReadOnly, Host: n.Host, Dir: true, Create: m.Create})
			for _, dir := range dirs {
				mounts = append(mounts, spec.Mount{Path: dir, Kind: spec.Rebind, From: spec.MaskDir, Dir: true})
			}
			m.Create = false
		}
		mounts = append(mounts, m)
	}
	for _, n := range nodes {
		if linux.Within(n.Path, spec.OwnDir) {
			add(n)
		}
	}
	mounts = append(mounts,
		spec.Mount{Path: spec.MaskDir, Kind: spec.MakeDir, Dir: true, Create: true},
		spec.Mount{Path: spec.MaskFile, Kind: spec.MakeFile, Create: true})
	for _, n := range nodes {
		if !linux.Within(n.Path, spec.OwnDir) {
			add(n)
		}
	}
	return mounts
}

// pinsIn returns the pinned directories inside a writable tree, children first.
func (p *Plan) pinsIn(tree Node) (dirs []string) {
	if tree.Kind != HostWrite {
		return nil
	}
	for dir := range p.pins {
		if dir != tree.Path && p.view.at(dir).Path == tree.Path {
			dirs = append(dirs, dir)
		}
	}
	slices.Sort(dirs)
	slices.Reverse(dirs)
	return dirs
}

func (p *Plan) lowerNode(n Node, b Bindings) spec.Mount {
	m := spec.Mount{Path: n.Path, Dir: n.Dir, Access: n.access(), Mode: n.Mode, Host: n.Host, From: n.From, Target: n.Target}
	switch n.Kind {
	case Directory:
		m.Kind = spec.MakeDir
	case Link:
		m.Kind = spec.MakeLink
	case File:
		m.Kind = spec.MakeFile
		m.Mode = 0o644
		m.Content = cmp.Or(b.Contents[strings.TrimPrefix(n.Path, p.scratch)], n.Content) + n.placeholders(b)
	case Private:
		m.Kind = spec.Tmpfs
	case Proc:
		m.Kind = spec.Proc
	case Devpts:
		m.Kind = spec.Devpts
	case Masked, Replaced, ProcReadOnly:
		m.Kind = spec.Rebind
		m.From = n.rebindSource()
	case State, Cache:
		p.lowerStore(n, b, &m)
	case HostRead, HostSocket:
		m.Kind = spec.BindReadOnly
	case HostDevice:
		m.Kind = spec.BindDevice
	case HostWrite:
		m.Kind = spec.BindWritable
		// Without an upper layer init fails, rather than write to the workspace.
		if slices.Contains(p.Reviewed(), n.Path) {
			m.Kind = spec.ReviewOverlay
			m.Lower = []spec.HostPath{n.Host}
			m.Host = b.Uppers[n.Path]
		}
	}
	return m
}

func (n Node) rebindSource() spec.JailPath {
	switch {
	case n.Kind == Replaced:
		return n.From
	case n.Kind == ProcReadOnly:
		return spec.JailPath(n.Path)
	case n.Dir:
		return spec.MaskDir
	}
	return spec.MaskFile
}

// lowerStore takes the cheapest mount that will do: an overlay only if there is something to start from.
func (p *Plan) lowerStore(n Node, b Bindings, m *spec.Mount) {
	keptExists := n.HasLower
	if n.Kind == Cache {
		m.Host = b.Uppers[n.Path]
		keptExists = m.Host != ""
	}
	// What earlier runs kept is then one more layer to read.
	if p.options.Ephemeral {
		if keptExists {
			m.Lower = append(m.Lower, m.Host)
		}
		m.Host = ""
	}
	if n.Kind == Cache && n.HasLower {
		m.Lower = append(m.Lower, spec.HostPath(n.Path))
	}
	switch {
	case len(m.Lower) > 0:
		m.Kind = spec.Overlay
	case m.Host != "":
		m.Kind = spec.BindWritable
	default:
		m.Kind = spec.Tmpfs
		m.Mode = 0o700
	}
}
