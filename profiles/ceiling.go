package profiles

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"cordon/internal/fault"
	"cordon/internal/git/remote"
	"cordon/internal/pattern"
)

// Ceiling is an administrator's bound on every policy, as it was written. Package jail reads
// this machine's for each plan, and no program can give it another.
type Ceiling struct {
	// These list what a policy may grant at most.
	Modes, Hosts, HostPorts, Publish, RegistriesPublish CeilingKey
	Read, Write, Sockets, Devices, Expose               CeilingKey
	Env, Syscalls, Push                                 CeilingKey
	// These forbid what they name, if they are false.
	Fetch, Sign, PullRequests, NoNamespaces CeilingKey
	// Every run gets these.
	Checkpoint, Runtime, Hide, Protect, Deny, DenySyscalls CeilingKey
}

// CeilingKey is one key of a [Ceiling]. The zero value is a key that is absent.
type CeilingKey struct {
	Name   string
	Origin Origin
	// Entries has one entry if the key is not a list.
	Entries List
}

// IsSet tells an empty list, which allows nothing, from an absent one, which bounds nothing.
func (k CeilingKey) IsSet() bool { return k.Name != "" }

// Is reports whether the key was written as that value.
func (k CeilingKey) Is(value bool) bool {
	return len(k.Entries) == 1 && k.Entries[0].Value == strconv.FormatBool(value)
}

// ceilingField is a key, and how its entries are read.
type ceilingField struct {
	name  string
	key   *CeilingKey
	read  func(into *List, check func(string) error) reader
	check func(string) error
}

// fields are the ceiling's format.
func (c *Ceiling) fields() []ceilingField {
	return []ceilingField{
		{"modes", &c.Modes, list, func(mode string) error { return checkNetworkMode(NetworkMode(mode)) }},
		{"hosts", &c.Hosts, list, checkHost},
		{"host_ports", &c.HostPorts, numbers, checkPort},
		{"publish", &c.Publish, numbers, checkPort},
		{"registries_publish", &c.RegistriesPublish, list, checkHost},
		{"read", &c.Read, list, checkCeilingPath},
		{"write", &c.Write, list, checkCeilingPath},
		{"sockets", &c.Sockets, list, checkCeilingPath},
		{"devices", &c.Devices, list, checkCeilingPath},
		{"expose", &c.Expose, list, checkCeilingGlob},
		{"env", &c.Env, list, checkEnvPattern},
		{"syscalls", &c.Syscalls, list, checkAllowedSyscall},
		{"push", &c.Push, list, remote.CheckGlob},
		{"fetch", &c.Fetch, oneBoolean, nil},
		{"sign", &c.Sign, oneBoolean, nil},
		{"pull_requests", &c.PullRequests, oneBoolean, nil},
		{"no_namespaces", &c.NoNamespaces, oneBoolean, nil},
		{"checkpoint", &c.Checkpoint, oneBoolean, nil},
		{"runtime", &c.Runtime, oneString, func(name string) error { return Runtime(name).Check() }},
		{"hide", &c.Hide, list, checkCeilingGlob},
		{"protect", &c.Protect, list, checkCeilingGlob},
		{"deny", &c.Deny, list, checkHost},
		{"deny_syscalls", &c.DenySyscalls, list, checkDeniedSyscall},
	}
}

// Keys returns those that are set, in a fixed order.
func (c *Ceiling) Keys() (keys []CeilingKey) {
	for _, f := range c.fields() {
		if f.key.IsSet() {
			keys = append(keys, *f.key)
		}
	}
	return keys
}

// ParseCeiling checks the text of a ceiling's file. The name is for messages.
func ParseCeiling(name string, data []byte) (*Ceiling, error) {
	top, err := decodeTOML(&source{name: name, text: decodeText(data)})
	if err != nil {
		return nil, err
	}
	// The version comes first: a newer file's keys are not mistakes.
	if version := top.child("version"); version.raw != nil {
		if err := checkVersion(version); err != nil {
			return nil, err
		}
	}
	c := new(Ceiling)
	var fields []field
	for _, f := range c.fields() {
		fields = append(fields, field{f.name, func(v value) error {
			*f.key = CeilingKey{Name: "ceiling." + f.name, Origin: v.at}
			return f.read(&f.key.Entries, f.check)(v)
		}})
	}
	if err := table(field{"version", checkVersion}, field{"ceiling", table(fields...)})(top); err != nil {
		return nil, err
	}
	// A file that was cut short must not pass for one that bounds nothing.
	if top.child("ceiling").raw == nil {
		return nil, fault.New("add that table, or remove the file", "%s has no [ceiling] table", name)
	}
	return c, nil
}

func oneBoolean(into *List, _ func(string) error) reader {
	return func(v value) error {
		var b *bool
		if err := boolean(&b)(v); err != nil {
			return err
		}
		*into = List{{strconv.FormatBool(*b), v.at}}
		return nil
	}
}

func oneString(into *List, check func(string) error) reader {
	return func(v value) error {
		*into = List{{Origin: v.at}}
		return str(&(*into)[0].Value, check)(v)
	}
}

func checkCeilingGlob(glob string) error {
	if strings.Contains(strings.ReplaceAll(glob, "$$", ""), "$") {
		return fault.New("write the path in full, or from ~/; for a dollar sign, write $$",
			"%q has a variable, which any user could set", glob)
	}
	// Left in, one would make a pattern that hides nothing.
	if glob != strings.TrimFunc(glob, func(r rune) bool { return unicode.IsSpace(r) || lookalike(r) != "" }) {
		return fault.New("remove it", "%q starts or ends with a space, or with a character that is hard to see", glob)
	}
	return pattern.CheckGlob(glob)
}

func checkCeilingPath(path string) error {
	const form = `write an absolute path, one that starts with ~/, or "." for the workspace; * stands for any text in one name`
	if err := checkCeilingGlob(path); err != nil {
		return err
	}
	_, matchErr := filepath.Match(path, "")
	switch names := strings.Split(path, "/"); {
	case !slices.Contains([]string{"", "~", "."}, names[0]), slices.Contains(names, ".."):
		return fault.New(form, "%q has no fixed place", path)
	case strings.Contains(path, "**") || strings.Contains(path, "{") || matchErr != nil:
		return fault.New("a directory covers all that is beneath it; "+form, "%q is not a valid path for a ceiling", path)
	}
	return nil
}

// Base returns the built-in profile that every jail starts from.
func Base() (*Policy, error) {
	s := &Stack{builtins: map[string]*profile{}, used: map[*file]bool{}}
	return s.flattenNamed(builtinPrefix+"base", nil)
}
