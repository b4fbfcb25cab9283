package plan

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"cordon/internal/linux"
	"cordon/internal/proxy/endpoint"
	"cordon/internal/state/runlog"
	"cordon/profiles"
)

// Setting is an entry of the policy that is not a path.
type Setting struct{ Key, Value, Origin string }

// Profiles names those that were merged, in order.
func (p *Plan) Profiles() []string { return slices.Clone(p.policy.Profiles) }

// Landlock returns the kernel's ABI, and what that or the lack of namespaces leaves open.
func (p *Plan) Landlock() (abi int, gaps []string) {
	if p.landlock != nil {
		return int(p.host.ABI), slices.Clone(p.landlock.gaps)
	}
	if p.OnGVisor() {
		return int(p.host.ABI), gVisorGaps()
	}
	return int(p.host.ABI), p.host.ABI.Gaps()
}

type keyedList struct {
	key     string
	entries profiles.List
}

func (p *Plan) pathLists() []keyedList {
	f := p.policy.Files
	return []keyedList{
		{"files.read", f.Read}, {"files.write", f.Write}, {"files.sockets", f.Sockets}, {"files.devices", f.Devices},
		{"files.cache", f.Cache}, {"files.state", f.State}, {"files.shared", f.Shared},
	}
}

func (p *Plan) otherLists() []keyedList {
	f, n := p.policy.Files, p.policy.Network
	return []keyedList{
		{"files.hide", f.Hide}, {"files.protect", f.Protect}, {"files.expose", f.Expose},
		{"network.allow", n.Allow}, {"network.deny", n.Deny}, {"network.host_ports", n.HostPorts}, {"network.publish", n.Publish},
		{"registries.publish", p.policy.Registries.Publish}, {"git.push", p.policy.Git.Push},
		{"circleci.projects", p.policy.CircleCI.Projects},
		{"env.pass", p.policy.Env.Pass}, {"syscalls.allow", p.policy.Syscalls.Allow}, {"syscalls.deny", p.policy.Syscalls.Deny},
	}
}

// scalarSettings have no origins, since the last one wins.
func (p *Plan) scalarSettings() []Setting {
	settings := []Setting{}
	add := func(set bool, key, value string) {
		if set {
			settings = append(settings, Setting{key, value, "the last profile or flag that sets it"})
		}
	}
	l := p.policy.Limits
	add(p.OnGVisor(), "runtime", "gvisor")
	add(p.Checkpoints(), "checkpoint", "true")
	add(p.network.Rules.Ask, "network.ask", "true")
	add(p.gitAccess.Fetch, "git.fetch", "true")
	add(p.policy.Git.Signs(), "git.sign", "true")
	add(p.policy.GitHub.IsOn(), "github.pull_requests", "true")
	add(l.Memory > 0, "limits.memory", fmt.Sprint(l.Memory))
	add(l.CPUs > 0, "limits.cpus", strconv.FormatFloat(l.CPUs, 'f', -1, 64))
	add(l.Processes > 0, "limits.processes", fmt.Sprint(l.Processes))
	add(l.Timeout > 0, "limits.timeout", l.Timeout.String())
	add(l.Tmp > 0, "limits.tmp", fmt.Sprint(l.Tmp))
	settings = append(settings, p.apiSettings()...)
	return settings
}

// Settings names the source of a secret's value, and never the value.
func (p *Plan) Settings() []Setting {
	lists := append(p.otherLists(), p.httpLists()...)
	for _, name := range slices.Sorted(maps.Keys(p.policy.Env.Set)) {
		e := p.policy.Env.Set[name]
		lists = append(lists, keyedList{"env.set", profiles.List{{Value: name + "=" + e.Value, Origin: e.Origin}}})
	}
	for _, name := range p.secretNames() {
		s, prefix := p.policy.Secrets[name], "secrets."+name+"."
		lists = append(lists,
			keyedList{prefix + "hosts", s.Hosts}, keyedList{prefix + "methods", s.Methods},
			keyedList{prefix + "paths", s.Paths}, keyedList{prefix + "headers", s.Headers},
			// The command's arguments may hold a value.
			keyedList{prefix + "command", s.Command[:min(1, len(s.Command))]})
		if s.File.Value != "" {
			lists = append(lists, keyedList{prefix + "file", profiles.List{s.File}})
		}
	}
	settings := append(p.scalarSettings(), p.remoteSettings()...)
	settings = append(settings, p.ceilingSettings()...)
	for _, l := range lists {
		for _, e := range l.entries {
			if rule, err := endpoint.ParseRule(e.Value); err == nil && strings.HasPrefix(l.key, "network.") {
				e.Value = rule.String()
			}
			settings = append(settings, Setting{l.key, e.Value, e.Origin.String() + p.ceilingRemark(l.key, e.Value)})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.envKeys)) {
		settings = append(settings, Setting{"secrets." + name + ".file", p.envKeys[name].path, "the nearest hidden .env that sets it"})
	}
	return settings
}

// Record names variables and secrets for the run's record, and holds none of their values.
func (p *Plan) Record() runlog.Start {
	start := runlog.Start{
		Isolation: p.Isolation(), Label: p.Label(), Network: string(p.network.Mode), Workspace: string(p.policy.Workspace),
		Command: slices.Clone(p.options.Args), Profiles: p.Profiles(),
	}
	for _, s := range p.scalarSettings() {
		start.Settings = append(start.Settings, s.Key+" "+s.Value)
	}
	lists := slices.Concat(p.pathLists(), p.otherLists(), p.httpLists())
	for _, name := range slices.Sorted(maps.Keys(p.policy.Env.Set)) {
		lists = append(lists, keyedList{"env.set", profiles.List{{Value: name, Origin: p.policy.Env.Set[name].Origin}}})
	}
	for _, name := range p.secretNames() {
		lists = append(lists, keyedList{"secrets." + name + ".hosts", p.policy.Secrets[name].Hosts})
	}
	for _, l := range lists {
		for _, e := range l.entries {
			if !e.Origin.Builtin() {
				start.Settings = append(start.Settings, l.key+" "+e.Value)
			}
		}
	}
	return start
}

// Doubts are for "cordon show": the patterns that match nothing, and the secrets that would stop a run.
func (p *Plan) Doubts() []string {
	lines := slices.Concat(p.unmatched(p.policy.Files.Hide, p.hide), p.unmatched(p.policy.Files.Protect, p.protect))
	for _, s := range p.network.Secrets {
		if s.Missing != nil {
			lines = append(lines, s.Missing.Error()+", so no run can start")
		}
	}
	return lines
}

func (p *Plan) unmatched(list profiles.List, ps patterns) (lines []string) {
	matched := map[string]bool{}
	for i, rule := range ps.rules {
		base, err := new(linux.Resolver).Resolve(rule.Base)
		found := slices.ContainsFunc(p.guard.Matches, func(path string) bool { return rule.Match(path, true) })
		if found || err == nil && rule.Match(base.Path, base.Mode.IsDir()) {
			matched[ps.entries[i].Value] = true
		}
	}
	for _, entry := range list {
		if !matched[entry.Value] {
			lines = append(lines, byEntry{ps.key, entry}.String()+", which matches nothing")
		}
	}
	return lines
}
