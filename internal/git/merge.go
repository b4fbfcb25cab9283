package git

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
)

// Remote is an address of a remote.
type Remote struct{ Name, URL string }

// Merged is the outcome of MergeConfig.
type Merged struct {
	// Private and Host are the new texts. Each is the very input if nothing changed in it.
	Private, Host []byte
	// Base is the base for the next merge. It is Host, but for the settings that both sides
	// changed. With Host itself as the base, the jail's value would then replace the user's.
	Base []byte
	// Remotes are those that Host has gained, once for each address.
	Remotes []Remote
	// Held names the settings in which Private still differs from Host.
	Held []string
}

// MergeConfig brings the user's changes into a jail's private copy of a repository's config,
// and the jail's harmless changes into the host's. base is the host's text when the two
// were last merged. removable says whether a remote is one that a jail added.
func MergeConfig(base, private, host []byte, removable func(remote string) bool) (Merged, error) {
	m := merger{removable: removable}
	var err error
	if m.private, err = parseDocument(private); err != nil {
		return Merged{}, fmt.Errorf("the jail's git config: %w", err)
	}
	if m.host, err = parseDocument(host); err != nil {
		return Merged{}, fmt.Errorf("the host's git config: %w", err)
	}
	if bytes.Equal(private, host) {
		return Merged{Private: private, Host: host, Base: host}, nil
	}
	if bytes.Equal(private, base) {
		return Merged{Private: host, Host: host, Base: host}, nil
	}
	// What a damaged base lacks counts as new on both sides.
	old, _ := parseDocument(base)
	incoming, outgoing, conflicts := m.compare(old)
	carried, refused := m.judge(outgoing)
	result := Merged{
		Private: m.private.with(incoming, m.host),
		Host:    m.host.with(carried, m.private),
		Remotes: m.gained(carried),
		Held:    slices.Sorted(slices.Values(append(refused, conflicts...))),
	}
	merged, err := parseDocument(result.Host)
	if err != nil {
		return Merged{}, fmt.Errorf("the merged git config: %w", err)
	}
	result.Base = merged.with(conflicts, old)
	return result, nil
}

// WithoutWorkTree also carries the removal of core.worktree, unless the user has changed that. It is for a
// submodule, whose .git file says the same. "submodule deinit" removes it, and "sparse-checkout" moves it.
func (m Merged) WithoutWorkTree() Merged {
	const name = "core.worktree"
	private, privateErr := parseDocument(m.Private)
	host, hostErr := parseDocument(m.Host)
	base, baseErr := parseDocument(m.Base)
	if errors.Join(privateErr, hostErr, baseErr) != nil || private.values[name] != nil || !host.values[name].equal(base.values[name]) {
		return m
	}
	m.Host = host.with([]string{name}, private)
	m.Base = base.with([]string{name}, private)
	m.Held = slices.DeleteFunc(slices.Clone(m.Held), func(held string) bool { return held == name })
	return m
}

// WithFileModeOf returns a config with the core.filemode of another. It leaves one that cannot be parsed as it is.
func WithFileModeOf(text, other []byte) []byte {
	const name = "core.filemode"
	d, err := parseDocument(text)
	from, otherErr := parseDocument(other)
	if err != nil || otherErr != nil || d.values[name].equal(from.values[name]) {
		return text
	}
	return d.with([]string{name}, from)
}

type merger struct {
	private, host *document
	removable     func(remote string) bool
}

// compare sorts the names that differ by who changed them: the user, the jail, or both.
func (m merger) compare(base *document) (incoming, outgoing, conflicts []string) {
	onlyHost := slices.DeleteFunc(slices.Clone(m.host.names), func(name string) bool { return m.private.values[name] != nil })
	for _, name := range slices.Concat(m.private.names, onlyHost) {
		switch old, private, host := base.values[name], m.private.values[name], m.host.values[name]; {
		case private.equal(host):
		case private.equal(old):
			incoming = append(incoming, name)
		case host.equal(old):
			outgoing = append(outgoing, name)
		default:
			conflicts = append(conflicts, name)
		}
	}
	return incoming, outgoing, conflicts
}

// judge divides the jail's changes into those that the host gets and the rest.
func (m merger) judge(outgoing []string) (carried, refused []string) {
	hostSections, privateSections := m.host.sections(), m.private.sections()
	remotes := m.remoteChanges(outgoing, hostSections)
	isRemote := func(name string) bool {
		return remotes[name] == readdressed || remotes[name] != removed && m.host.values[urlOf(name)] != nil
	}
	allows := func(name string) bool {
		old, wanted := m.host.values[name], m.private.values[name]
		e := slices.Concat(wanted, old)[0].Setting
		if e.Section == "remote" && e.hasSubsection() {
			switch change := remotes[e.Subsection]; {
			case change == removed:
				return len(wanted) == 0
			case change == kept, change == unmoved && !hostSections[e.section()]:
				return false
			case e.leads():
				return (!hostSections[e.section()] || m.isRemovable(e.Subsection)) && wanted.harmless(nil)
			}
		}
		switch {
		case len(wanted) > 0:
			return wanted.harmless(isRemote) && (!e.leads() || len(old) == 0)
		case e.isSafeguard():
			return old.all(func(e Setting) bool { return !IsTrue(e.Value) })
		case e.hasSubsection() && (e.Section == "branch" || e.Section == "submodule") && !privateSections[e.section()]:
			// "branch -d" and "submodule deinit" take the whole section, with other tools' keys.
			return true
		}
		return !e.leads() && old.harmless(func(string) bool { return true })
	}
	for _, name := range outgoing {
		if allows(name) {
			carried = append(carried, name)
		} else {
			refused = append(refused, name)
		}
	}
	return carried, refused
}

// remoteChange is what becomes of a remote on the host.
type remoteChange int

const (
	unmoved     remoteChange = iota
	readdressed              // It is new, or a jail's own with a new address.
	removed
	kept // The jail removed it, and the host keeps its whole section.
)

func (m merger) remoteChanges(outgoing []string, hostSections map[Setting]bool) map[string]remoteChange {
	changes := map[string]remoteChange{}
	for _, name := range outgoing {
		wanted := m.private.values[name]
		e := slices.Concat(wanted, m.host.values[name])[0].Setting
		if e.pattern() != "remote.*.url" {
			continue
		}
		switch jails := !hostSections[e.section()] || m.isRemovable(e.Subsection); {
		case len(wanted) == 0 && jails:
			changes[e.Subsection] = removed
		case len(wanted) == 0:
			changes[e.Subsection] = kept
		case jails && wanted.harmless(nil):
			changes[e.Subsection] = readdressed
		}
	}
	return changes
}

func (m merger) isRemovable(remote string) bool { return m.removable != nil && m.removable(remote) }

func urlOf(remote string) string { return "remote." + remote + ".url" }

func (m merger) gained(carried []string) (remotes []Remote) {
	for _, name := range carried {
		for _, s := range m.private.values[name] {
			if s.Section == "remote" && s.leads() {
				remotes = append(remotes, Remote{s.Subsection, s.Value})
			}
		}
	}
	return remotes
}

func (v values) harmless(isRemote func(name string) bool) bool {
	return v.all(func(e Setting) bool { return e.isHarmless(isRemote) })
}

// sections returns those that have a setting.
func (d *document) sections() map[Setting]bool {
	sections := map[Setting]bool{}
	for _, list := range d.values {
		sections[list[0].section()] = true
	}
	return sections
}
