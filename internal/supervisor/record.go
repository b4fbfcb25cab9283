package supervisor

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"cordon/internal/fault"
	"cordon/internal/linux"
	"cordon/internal/state/runlog"
	"cordon/profiles"
)

// scalarSettings have no origins, since the last one wins.
func (p *Plan) scalarSettings() (settings []Setting) {
	l := p.policy.Limits
	for _, s := range []struct {
		key, value string
		set        bool
	}{
		{"checkpoint", "true", p.checkpoints()},
		{"limits.memory", fmt.Sprint(l.Memory), l.Memory > 0}, {"limits.cpus", strconv.FormatFloat(l.CPUs, 'f', -1, 64), l.CPUs > 0},
		{"limits.processes", fmt.Sprint(l.Processes), l.Processes > 0}, {"limits.timeout", l.Timeout.String(), l.Timeout > 0},
		{"limits.tmp", fmt.Sprint(l.Tmp), l.Tmp > 0},
	} {
		if s.set {
			settings = append(settings, Setting{s.key, s.value, "the last profile or flag that sets it"})
		}
	}
	return settings
}

// recordStart names variables and secrets, and holds none of their values.
func (p *Plan) recordStart() runlog.Start {
	s := runlog.Start{
		Isolation: Isolation, Label: p.Label(), Network: string(p.network.mode), Workspace: string(p.policy.Workspace),
		Command: p.spec.args, Profiles: p.policy.Profiles,
	}
	add := func(key string, entries profiles.List) {
		for _, e := range entries {
			if !e.Origin.Builtin() {
				s.Settings = append(s.Settings, key+" "+e.Value)
			}
		}
	}
	for _, setting := range p.scalarSettings() {
		s.Settings = append(s.Settings, setting.Key+" "+setting.Value)
	}
	for _, l := range slices.Concat(p.pathLists(), p.otherLists()) {
		add(l.key, l.entries)
	}
	for _, name := range slices.Sorted(maps.Keys(p.policy.Env.Set)) {
		add("env.set", profiles.List{{Value: name, Origin: p.policy.Env.Set[name].Origin}})
	}
	for _, name := range secretNames(p.policy) {
		add("secrets."+name+".hosts", p.policy.Secrets[name].Hosts)
	}
	return s
}

// endRecord takes the run's result.
func (s *supervisor) endRecord(result error) {
	status := 0
	if exit, ok := errors.AsType[*ExitError](result); ok {
		status = exit.ExitCode()
	} else if result != nil {
		_, status = fault.Details(result)
	}
	// Without a store at all, the guard has warned.
	if err := s.record.End(status); err != nil && !linux.Missing(err) {
		s.notify(fmt.Sprintf("the record of this run is not whole: %v", err))
	}
}

// limitHit tells of a limit, at the end and in the record.
func (s *supervisor) limitHit(key, what string) {
	s.record.Note(runlog.Limit, key)
	s.notify(what + " (limits." + key + ")")
}

func (s *supervisor) notify(line string) { *s.resources.notices = append(*s.resources.notices, line) }

func newRunID() string { return runlog.NewID(time.Now()) }
