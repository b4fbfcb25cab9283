package ceiling

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/linux"
	"cordon/internal/pattern"
	"cordon/profiles"
)

// Place is what gives meaning to a ceiling's paths in one run.
type Place struct {
	Files *linux.Resolver
	User  linux.User
	// Workspace holds the real paths that "." stands for: the work tree, and its git directory.
	Workspace []string
}

// home is the account's, since $HOME is the user's to set. Only an account that /etc/passwd lacks has nothing else.
func (p Place) home() string {
	file, _ := p.Files.Resolve(cmp.Or(p.User.AccountHome, p.User.Home, "/nonexistent"))
	return file.Path
}

// Paths is the ceiling's lists of paths in one run. Each method takes a real path.
type Paths struct {
	read, write, sockets, devices globs
	system                        []string
}

// globs are the real paths that a key names. A * in one stands for any text in one name.
type globs struct {
	key   profiles.CeilingKey
	paths []string
}

// Paths resolves the lists.
func (c *Ceiling) Paths(place Place) *Paths {
	w := c.written
	p := &Paths{read: place.globs(w.Read), write: place.globs(w.Write), sockets: place.globs(w.Sockets), devices: place.globs(w.Devices)}
	for _, e := range c.base.Files.Read {
		if file, err := place.Files.Resolve(e.Value); err == nil {
			p.system = append(p.system, file.Path)
		}
	}
	return p
}

func (p Place) globs(key profiles.CeilingKey) globs {
	g := globs{key: key}
	for _, e := range key.Entries {
		first, rest, _ := strings.Cut(strings.ReplaceAll(e.Value, "$$", "$"), "/")
		switch first {
		case ".":
			for _, tree := range p.Workspace {
				g.paths = append(g.paths, filepath.Join(pattern.Escape(tree), rest))
			}
		case "~":
			g.paths = append(g.paths, filepath.Join(pattern.Escape(p.home()), rest))
		default:
			g.paths = append(g.paths, p.throughRootsLinks(filepath.Clean("/"+rest)))
		}
	}
	return g
}

// throughRootsLinks follows such links as /var/run. One that a user could have made would let them move the ceiling.
func (p Place) throughRootsLinks(glob string) string {
	isUsers := func(l linux.Link) bool { return checkOnlyRootWrites(l.Path) != nil }
	for dir := glob; dir != "/"; dir = filepath.Dir(dir) {
		file, err := p.Files.Resolve(dir)
		if err == nil && !strings.ContainsAny(dir, `*?[\`) && !slices.ContainsFunc(file.Links, isUsers) {
			return filepath.Join(pattern.Escape(file.Path), glob[len(dir):])
		}
	}
	return glob
}

func (g globs) covers(path string) bool {
	for ; ; path = filepath.Dir(path) {
		for _, glob := range g.paths {
			if matches, _ := filepath.Match(glob, path); matches {
				return true
			}
		}
		if path == "/" {
			return false
		}
	}
}

// judge names the real paths in an excess, since a link or another home may be the reason for it.
func (g globs) judge(path string) *Excess {
	if !g.key.IsSet() || g.covers(path) {
		return nil
	}
	return &Excess{g.key, g.paths}
}

// Read allows the system's directories, and what may be written.
func (p *Paths) Read(path string) *Excess {
	if linux.WithinAny(path, p.system...) || p.write.covers(path) {
		return nil
	}
	return p.read.judge(path)
}

// Write judges the reading that comes with it too.
func (p *Paths) Write(path string) *Excess { return cmp.Or(p.write.judge(path), p.Read(path)) }

// Socket judges a socket that is granted by name.
func (p *Paths) Socket(path string) *Excess { return p.sockets.judge(path) }

// Device judges a device, or a directory of them.
func (p *Paths) Device(path string) *Excess { return p.devices.judge(path) }

// Hidden returns the patterns that every run hides.
func (c *Ceiling) Hidden(user linux.User) profiles.List {
	return inEachHome(c.written.Hide.Entries, user)
}

// Hiding is the excess of a grant of what those match.
func (c *Ceiling) Hiding() *Excess { return beyond(c.written.Hide) }

// Protected returns the patterns that every run keeps read-only.
func (c *Ceiling) Protected(user linux.User) profiles.List {
	return inEachHome(c.written.Protect.Entries, user)
}

// Protecting is the excess of a grant to write what those match.
func (c *Ceiling) Protecting() *Excess { return beyond(c.written.Protect) }

// inEachHome adds, for each pattern under ~, one under the account's home, which $HOME may not name.
func inEachHome(entries profiles.List, user linux.User) profiles.List {
	list := slices.Clone(entries)
	for _, e := range entries {
		if rest, ok := strings.CutPrefix(e.Value, "~"); ok && user.AccountHome != "" && user.AccountHome != user.Home {
			list = append(list, profiles.Entry{Value: pattern.Literal(pattern.Escape(user.AccountHome)) + rest, Origin: e.Origin})
		}
	}
	return list
}
