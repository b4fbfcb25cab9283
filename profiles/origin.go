package profiles

import (
	"fmt"
	"slices"

	"github.com/BurntSushi/toml"
)

// Origin is where an entry was written. The zero value means a flag or a Go
// program.
type Origin struct {
	source *source
	key    toml.Key
}

// source is a profile file's name and text.
type source struct {
	name    string
	text    string
	builtin bool
}

// AgentOrigin is that of a host that an agent's profile takes from the user's settings for it.
func AgentOrigin(agent string) Origin {
	return Origin{source: &source{name: "your settings for " + agent, builtin: true}}
}

// Builtin reports whether the entry comes from one of cordon's own profiles.
func (o Origin) Builtin() bool { return o.source != nil && o.source.builtin }

// InFile reports whether the entry comes from a profile, built in or not.
func (o Origin) InFile() bool { return o.source != nil }

// String returns the file and line, or the built-in profile's name.
func (o Origin) String() string {
	switch {
	case o.source == nil:
		return "command line"
	case o.source.builtin, o.key == nil && o.source.text == "":
		return o.source.name
	}
	return fmt.Sprintf("%s:%d", o.source.name, o.source.line(o.key))
}

// line parses the file again, so that a run pays for positions only when it
// prints one. The library tells a key's position only in a decoding error.
func (s *source) line(key toml.Key) int {
	var table map[string]toml.Primitive
	meta, err := toml.Decode(s.text, &table)
	if err != nil || len(key) == 0 {
		return 1
	}
	// A table that is only implied has no position, so take its first key's.
	for _, written := range meta.Keys() {
		if len(written) >= len(key) && slices.Equal(written[:len(key)], key) {
			key = written
			break
		}
	}
	for _, name := range key[:len(key)-1] {
		parent := table[name]
		table = nil
		if meta.PrimitiveDecode(parent, &table) != nil {
			return 1
		}
	}
	return s.lineOfError(meta.PrimitiveDecode(table[key[len(key)-1]], new(undecodable)))
}

type undecodable struct{}

func (*undecodable) UnmarshalTOML(any) error { return toml.ParseError{} }
