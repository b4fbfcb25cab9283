package profiles

import (
	"embed"
	"errors"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"cordon/internal/fault"
	"cordon/internal/host"
	"cordon/internal/store"
	"cordon/internal/text"
)

//go:embed builtin/*.toml
var builtins embed.FS

const (
	defaultProfile = "default"
	builtinPrefix  = "builtin:"
)

// Options choose the profiles that make up a policy.
type Options struct {
	// Files are profile files to read after the user's own.
	Files []string
	// Profiles are names to apply, in order.
	Profiles []string
	// NoUserConfig leaves out $XDG_CONFIG_HOME/cordon/profiles.toml.
	NoUserConfig bool
}

// Load merges the built-in base, the default profile of the user's file and of
// each of o.Files, and then each of o.Profiles.
func Load(o Options) (*Policy, error) {
	l := loader{used: map[*file]bool{}}
	if path := store.ConfigFile(host.CurrentUser(nil)); path != "" && !o.NoUserConfig {
		if _, err := os.Lstat(path); !host.Missing(err) {
			if err := l.read(path); err != nil {
				return nil, err
			}
		}
	}
	firstNamed := len(l.files)
	for _, path := range o.Files {
		if err := l.read(path); err != nil {
			return nil, err
		}
	}
	if err := l.applyLayers(o.Profiles); err != nil {
		return nil, err
	}
	for _, f := range l.files[firstNamed:] {
		if names := slices.Sorted(maps.Keys(f.profiles)); !l.used[f] && len(names) > 0 {
			return nil, fault.New("choose one with -p: "+strings.Join(names, ", "),
				"%s has no default profile, so it would have no effect", f.source.name)
		}
	}
	return &l.policy, nil
}

type loader struct {
	// files are in rising order of precedence.
	files  []*file
	policy Policy
	used   map[*file]bool
}

func (l *loader) read(path string) error {
	data, err := readProfile(path)
	if errors.Is(err, host.ErrTooLarge) {
		return fault.New("check that this is the file you meant; a profile is a few kilobytes", "%s: %w", path, err)
	} else if err != nil {
		return fault.New("check the path, and that you may read the file", "read profile %s: %w", path, host.Cause(err))
	}
	f, err := parse(&source{name: path, text: decodeText(data)})
	l.files = append(l.files, f)
	return err
}

// readProfile also takes a pipe, for -f <(...).
func readProfile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, host.MaxFileSize+1))
	if len(data) > host.MaxFileSize {
		return nil, host.ErrTooLarge
	}
	return data, err
}

func (l *loader) applyLayers(names []string) error {
	base, err := l.find(Entry{Value: builtinPrefix + "base"}, nil)
	if err != nil {
		return err
	}
	layers := []*profile{base}
	for _, f := range l.files {
		if p := f.profiles[defaultProfile]; p != nil {
			layers = append(layers, p)
		}
	}
	for _, name := range names {
		p, err := l.find(Entry{Value: name}, l.files)
		if err != nil {
			return err
		}
		layers = append(layers, p)
	}
	for _, p := range layers {
		if err := l.apply(p, nil, map[*profile]bool{}); err != nil {
			return err
		}
	}
	return nil
}

// apply merges what p extends, each profile once, and then p.
func (l *loader) apply(p *profile, chain []string, entered map[*profile]bool) error {
	chain, entered[p] = append(chain, p.name), true
	// A file sees itself and the files before it, so that a later one cannot
	// change what the user's own profiles mean.
	visible := l.files[:slices.Index(l.files, p.file)+1]
	for _, entry := range p.extends {
		parent, err := l.find(entry, visible)
		if err != nil {
			return err
		}
		open, seen := entered[parent]
		if open {
			return fault.New("remove one of these; to extend a built-in profile of the same name, write builtin:NAME",
				"%s: profiles extend each other in a cycle: %s -> %s", entry.Origin, strings.Join(chain, " -> "), parent.name)
		}
		if !seen {
			if err := l.apply(parent, chain, entered); err != nil {
				return err
			}
		}
	}
	entered[p], l.used[p.file] = false, true
	l.policy.merge(&p.policy)
	return nil
}

func (l *loader) find(wanted Entry, files []*file) (*profile, error) {
	name, onlyBuiltin := strings.CutPrefix(wanted.Value, builtinPrefix)
	if onlyBuiltin {
		files = nil
	}
	for _, f := range slices.Backward(files) {
		if p := f.profiles[name]; p != nil {
			return p, nil
		}
	}
	if data, err := builtins.ReadFile("builtin/" + name + ".toml"); err == nil {
		f, err := parse(&source{name: builtinPrefix + name, text: string(data), builtin: true})
		if err != nil {
			return nil, err
		}
		return f.profiles[name], nil
	}
	known := builtinNames()
	for _, f := range files {
		known = slices.AppendSeq(known, maps.Keys(f.profiles))
	}
	slices.Sort(known)
	return nil, fault.New(text.Suggest(name, slices.Compact(known)), "%s: no profile is named %q", wanted.Origin, wanted.Value)
}

func builtinNames() []string {
	entries, _ := builtins.ReadDir("builtin")
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = strings.TrimSuffix(entry.Name(), ".toml")
	}
	return names
}
