package profiles

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"cordon/internal/fault"
)

// formatVersion is the newest profile format that this build reads.
const formatVersion = 1

// file is a parsed profile file.
type file struct {
	source   *source
	profiles map[string]*profile
	// untrusted is true for a file that a jail can write. Its id tells it from the
	// workspace's other such files, and is empty for the project's own.
	untrusted bool
	id        string
	// namespaces is the key at the top of the file.
	namespaces   *bool
	namespacesAt Origin
}

// profile is one [profile.NAME] table.
type profile struct {
	name        string
	description string
	extends     List
	policy      *Policy
	file        *file
	// table is the profile as it was written.
	table value
}

// ErrForeign means that a file is TOML, but holds nothing of cordon's.
var ErrForeign = errors.New("nothing in this file is cordon's, so it may be another tool's")

// parse checks the whole file, whichever of its profiles will be used.
func parse(s *source) (*file, error) {
	top, err := decodeTOML(s)
	if err != nil {
		return nil, err
	}
	f := &file{source: s, profiles: map[string]*profile{}}
	// The version comes first: a newer file's keys are not mistakes.
	if version := top.child("version"); version.raw != nil {
		err = checkVersion(version)
	}
	if err == nil {
		err = table(field{"version", checkVersion}, field{"namespaces", f.readNamespaces},
			field{"profile", func(v value) error { return v.each(f.add) }})(top)
	}
	if err != nil && !isOurs(top) {
		hint, _ := fault.Details(err)
		hint += "; if another tool owns that name, keep cordon's in .cordon/profiles.toml, which cordon init creates"
		return nil, fault.New(hint, "%w; %w", err, ErrForeign)
	}
	return f, err
}

// isOurs is true for a file that has a one-digit version, or a [profile.NAME] with one of our keys.
func isOurs(top value) bool {
	if version, _ := top.child("version").raw.(int64); version >= 1 && version <= 9 {
		return true
	}
	profiles, _ := top.child("profile").raw.(map[string]any)
	known := (&profile{policy: merged()}).fields()
	for _, raw := range profiles {
		if slices.ContainsFunc(known, func(f field) bool { return value{raw: raw}.child(f.key).raw != nil }) {
			return true
		}
	}
	return false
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
	if err := checkNamespacesIsNotIn(v); err != nil {
		return err
	}
	p := &profile{name: name, file: f, table: v, policy: merged()}
	p.policy.Profiles = []string{name}
	if f.source.builtin {
		p.policy.Builtins = []string{name}
	}
	f.profiles[name] = p
	return table(p.fields()...)(v)
}

// fields are the profile format.
func (p *profile) fields() []field {
	policy := p.policy
	return []field{
		{"description", str(&p.description, nil)},
		{"extends", list(&p.extends, nil)},
		{"runtime", str(&policy.Runtime, checkProfileRuntime)},
		{"workspace", str(&policy.Workspace, checkWorkspaceMode)},
		{"checkpoint", boolean(&policy.Checkpoint)},
		{"files", policy.section("files")},
		{"network", policy.section("network", field{"mode", str(&policy.Network.Mode, checkNetworkMode)},
			field{"ask", boolean(&policy.Network.Ask)})},
		{"env", policy.section("env", field{"set", func(v value) error { return v.each(policy.Env.set) }})},
		{"secrets", func(v value) error { return v.each(policy.readSecret) }},
		{"http", func(v value) error { return v.each(policy.readHTTPTable) }},
		{"registries", policy.section("registries")},
		{"git", policy.section("git", field{"fetch", boolean(&policy.Git.Fetch)}, field{"sign", boolean(&policy.Git.Sign)})},
		{"github", policy.section("github", field{"pull_requests", boolean(&policy.GitHub.PullRequests)})},
		{"circleci", policy.section("circleci")},
		{"agent", p.readAgent},
		{"syscalls", policy.section("syscalls")},
		{"limits", policy.Limits.reader()},
	}
}

// section reads the table that holds the lists under name, and the other fields.
func (p *Policy) section(name string, fields ...field) reader {
	return func(v value) error {
		for _, l := range p.lists() {
			read := list
			switch l.key {
			case keyHostPorts:
				read = numbers
			case keyPublish:
				read = numbersOrPairs
			default:
			}
			if key, ok := strings.CutPrefix(string(l.key), name+"."); ok {
				fields = append(fields, field{key, read(l.entries, l.check)})
			}
		}
		return table(fields...)(v)
	}
}

func (e *Env) set(name string, v value) error {
	if err := checkEnvName(name); err != nil {
		return v.explain(err)
	}
	entry := Entry{Origin: v.at}
	if err := str(&entry.Value, nil)(v); err != nil {
		return err
	}
	e.Set[name] = entry
	return nil
}
