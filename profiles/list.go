package profiles

import (
	"maps"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
)

// Summary describes one profile.
type Summary struct {
	Name, Description string
	// Source is the profile's file, or "builtin".
	Source string
	// Applied is true if a profile of this name is part of the policy.
	Applied bool
}

// List returns every profile that -p could name, the built-in ones first.
func (s *Stack) List() ([]Summary, error) {
	var list []Summary
	for _, name := range builtinNames() {
		p, err := s.find(Entry{Value: name}, nil)
		if err != nil {
			return nil, err
		}
		list = append(list, Summary{name, p.description, "builtin", slices.Contains(s.policy.Builtins, name)})
	}
	for _, f := range s.files {
		for _, name := range slices.Sorted(maps.Keys(f.profiles)) {
			list = append(list, Summary{name, f.profiles[name].description, f.source.name, slices.Contains(s.policy.Profiles, name)})
		}
	}
	return list, nil
}

// Text returns the profile that -p would take for name, as a file of its own.
func (s *Stack) Text(name string) (string, error) {
	p, err := s.find(Entry{Value: name}, s.files)
	if err != nil {
		return "", err
	}
	if p.file.source.builtin {
		return p.file.source.text, nil
	}
	var b strings.Builder
	encoder := toml.NewEncoder(&b)
	encoder.Indent = ""
	err = encoder.Encode(map[string]any{"version": formatVersion, "profile": map[string]any{p.name: p.table.raw}})
	return b.String(), err
}
