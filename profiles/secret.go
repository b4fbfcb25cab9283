package profiles

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"cordon/internal/fault"
	"cordon/internal/pattern"
)

// Secret is a variable whose real value stays outside the jail. The jail gets a
// placeholder, which is replaced in the headers of HTTPS requests to Hosts.
type Secret struct {
	// Hosts are as in Network.Allow, and are allowed too.
	Hosts List
	// Methods and Paths limit the requests that may use it, unless they are empty.
	Methods, Paths List
	// Headers may carry it, besides those whose names say that they hold credentials.
	Headers List
	// Optional, if it points to true, lets a run go on when there is no value.
	Optional *bool
	// The value is in File, or is what Command prints, or else is the host's variable.
	File    Entry
	Command List
}

// lists returns the settings whose entries add up, by their keys in the secret's table.
func (s *Secret) lists() []keyedList {
	return []keyedList{
		{"hosts", &s.Hosts, checkHost},
		{"methods", &s.Methods, checkMethod},
		{"paths", &s.Paths, checkRequestPath},
		{"headers", &s.Headers, checkHeader},
	}
}

func (s Secret) merged(next Secret) Secret {
	more := next.lists()
	for i, l := range s.lists() {
		*l.entries = slices.Concat(*l.entries, *more[i].entries)
	}
	s.Optional = cmp.Or(next.Optional, s.Optional)
	if next.hasSource() {
		s.File, s.Command = next.File, next.Command
	}
	return s
}

func (s *Secret) hasSource() bool { return s.File.Value != "" || len(s.Command) > 0 }

func (p *Policy) readSecret(name string, v value) error {
	if err := checkEnvName(name); err != nil {
		return v.explain(err)
	}
	var s Secret
	fields := []field{
		{"optional", boolean(&s.Optional)},
		{"file", func(v value) error {
			s.File.Origin = v.at
			return str(&s.File.Value, pattern.CheckPath)(v)
		}},
		{"command", filledList(&s.Command, nil)},
	}
	for _, l := range s.lists() {
		fields = append(fields, field{string(l.key), filledList(l.entries, l.check)})
	}
	if err := table(fields...)(v); err != nil {
		return err
	}
	p.Secrets[name] = s
	return v.explain(s.checkSource())
}

// filledList is for lists whose absence means "any", which an empty one must not mean.
func filledList(into *List, check func(string) error) reader {
	return func(v value) error {
		if err := list(into, check)(v); err != nil || len(*into) > 0 {
			return err
		}
		return v.errorf("give it an entry, or remove the key", "%s is empty", v.name())
	}
}

func (s *Secret) checkSource() error {
	if s.File.Value != "" && len(s.Command) > 0 {
		return fault.New("keep one of the two", "it has both a file and a command")
	}
	return nil
}

// checkNoSources keeps a repository from having the host read or run anything. No
// approval lifts that.
func (f *file) checkNoSources() error {
	for _, profile := range slices.Sorted(maps.Keys(f.profiles)) {
		secrets := f.profiles[profile].policy.Secrets
		for _, name := range slices.Sorted(maps.Keys(secrets)) {
			if s := secrets[name]; s.hasSource() {
				return fault.New("move that key to [profile.default.secrets."+name+"] in your own ~/.config/cordon/profiles.toml",
					"%s: a project's file cannot say where the value of %s comes from", append(s.Command, s.File)[0].Origin, name)
			}
		}
	}
	return nil
}

func checkMethod(method string) error {
	if method == "" || strings.Trim(method, "ABCDEFGHIJKLMNOPQRSTUVWXYZ-") != "" {
		return fault.New(`write one method in capitals, such as "GET"`, "%q is not an HTTP method", method)
	}
	return nil
}

func checkRequestPath(path string) error {
	const maxBranches = 4 // Matching is exponential in these.
	const form = `write a pattern such as "/api/v2/project/*/pipeline" or "/api/**", with no host, query, or escape but %2F`
	unescaped := strings.ReplaceAll(path, "%2F", "")
	switch {
	case !strings.HasPrefix(path, "/") || strings.ContainsAny(unescaped, "?#%") || !doublestar.ValidatePattern(path):
		return fault.New(form, "%q is not a pattern for a request's path", path)
	case strings.Count(path, "{") > maxBranches || strings.Count(path, "**") > 2:
		return fault.New("split it into simpler patterns", "%q has too many braces or **", path)
	}
	return nil
}

func checkHeader(name string) error {
	if name == "" || strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
		return fault.New(`write only the name, such as "X-Team"`, "%q is not a header's name", name)
	}
	return nil
}
