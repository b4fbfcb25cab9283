package profiles

import (
	"fmt"

	"cordon/internal/fault"
)

// formatVersion is the newest profile format that this build reads.
const formatVersion = 1

// file is a parsed profile file.
type file struct {
	source   *source
	profiles map[string]*profile
}

// profile is one [profile.NAME] table.
type profile struct {
	name        string
	description string
	extends     List
	policy      Policy
	file        *file
}

// parse checks the whole file, whichever of its profiles will be used.
func parse(s *source) (*file, error) {
	top, err := decodeTOML(s)
	if err != nil {
		return nil, err
	}
	// The version comes first: a newer file's keys are not mistakes.
	err = top.each(func(key string, v value) error {
		if key == "version" {
			return checkVersion(v)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	f := &file{source: s, profiles: map[string]*profile{}}
	return f, table(
		field{"version", checkVersion},
		field{"profile", func(v value) error { return v.each(f.add) }},
	)(top)
}

func checkVersion(v value) error {
	switch version, ok := v.raw.(int64); {
	case ok && version > formatVersion:
		return v.errorf("upgrade cordon", "the file has version %d, and this cordon reads up to version %d", version, formatVersion)
	case !ok || version < 1:
		return v.errorf(fmt.Sprintf("write version = %d", formatVersion), "version must be a whole number from 1 up")
	}
	return nil
}

func (f *file) add(name string, v value) error {
	if err := checkProfileName(name); err != nil {
		return v.explain(err)
	}
	p := &profile{name: name, file: f, policy: Policy{Profiles: []string{name}}}
	f.profiles[name] = p
	return p.reader()(v)
}

// reader is the profile format.
func (p *profile) reader() reader {
	policy := &p.policy
	return table(
		field{"description", str(&p.description, nil)},
		field{"extends", list(&p.extends, nil)},
		field{"workspace", str(&policy.Workspace, checkWorkspaceMode)},
		field{"checkpoint", unsupported[bool]},
		field{"files", table(
			field{"read", list(&policy.Files.Read, checkPath)},
			field{"write", list(&policy.Files.Write, checkPath)},
			field{"sockets", list(&policy.Files.Sockets, checkPath)},
			field{"devices", list(&policy.Files.Devices, checkPath)},
			field{"cache", unsupported[[]any]},
			field{"state", unsupported[[]any]},
			field{"shared", unsupported[[]any]},
			field{"hide", unsupported[[]any]},
			field{"protect", unsupported[[]any]},
			field{"expose", unsupported[[]any]},
		)},
		field{"network", table(
			field{"mode", str(&policy.Network.Mode, checkNetworkMode)},
			field{"allow", unsupported[[]any]},
			field{"deny", unsupported[[]any]},
			field{"host_ports", unsupported[[]any]},
			field{"publish", unsupported[[]any]},
		)},
		field{"env", table(
			field{"pass", list(&policy.Env.Pass, checkEnvPattern)},
			field{"set", func(v value) error { return v.each(policy.Env.set) }},
		)},
		field{"secrets", unsupported[map[string]any]},
		field{"syscalls", table(
			field{"allow", list(&policy.Syscalls.Allow, checkAllowedSyscall)},
			field{"deny", list(&policy.Syscalls.Deny, checkDeniedSyscall)},
		)},
		field{"limits", unsupported[map[string]any]},
	)
}

func (e *Env) set(name string, v value) error {
	if err := checkEnvName(name); err != nil {
		return v.explain(err)
	}
	entry := Entry{Origin: v.at}
	if err := str(&entry.Value, nil)(v); err != nil {
		return err
	}
	if e.Set == nil {
		e.Set = map[string]Entry{}
	}
	e.Set[name] = entry
	return nil
}

// Validate checks a policy that a program has changed, as loading checks a file.
func (p *Policy) Validate() error {
	if p.Workspace != "" {
		if err := checkWorkspaceMode(p.Workspace); err != nil {
			return err
		}
	}
	if p.Network.Mode != "" {
		if err := checkNetworkMode(p.Network.Mode); err != nil {
			return err
		}
	}
	for name := range p.Env.Set {
		if err := checkEnvName(name); err != nil {
			return err
		}
	}
	for _, c := range []struct {
		list  List
		check func(string) error
	}{
		{p.Files.Read, checkPath}, {p.Files.Write, checkPath}, {p.Files.Sockets, checkPath}, {p.Files.Devices, checkPath},
		{p.Env.Pass, checkEnvPattern}, {p.Syscalls.Allow, checkAllowedSyscall}, {p.Syscalls.Deny, checkDeniedSyscall},
	} {
		for _, entry := range c.list {
			if err := c.check(entry.Value); err != nil {
				hint, _ := fault.Details(err)
				return fault.New(hint, "%s: %w", entry.Origin, err)
			}
		}
	}
	return nil
}
