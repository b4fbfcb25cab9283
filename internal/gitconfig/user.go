package gitconfig

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"cordon/internal/host"
)

// Copy is the user's git configuration as the jail gets it.
type Copy struct {
	// Main is the global file, with its plain includes in place.
	Main Entries
	// Conditional holds the files behind includeIf, by their path in the jail.
	// Git evaluates the conditions there.
	Conditional map[string]Entries
	// Files are those that git reads on the host, or would if they existed.
	Files []string
	// Needs are the host files that the settings name.
	Needs []string
	// Problems are files that were not read to their end.
	Problems []error
}

// Locate resolves a path for a Copy. It fails if the path may not be followed.
// A file is untrusted if a jail can have written it.
type Locate func(path string) (file host.File, trusted bool, err error)

// CopyUser reads the user's global configuration and leaves out its
// credentials. Conditional files are given paths that start with prefix.
func CopyUser(u host.User, locate Locate, prefix string) Copy {
	c := copier{Copy{Conditional: map[string]Entries{}}, u, locate, prefix}
	dir := u.Dir("XDG_CONFIG_HOME", ".config")
	if dir == "" {
		return c.Copy
	}
	// The jail has no XDG_CONFIG_HOME, so git's defaults are spelled out.
	for _, e := range []Entry{{"core", "", "excludesfile", dir + "/git/ignore"}, {"core", "", "attributesfile", dir + "/git/attributes"}} {
		if _, _, err := locate(e.Value); err == nil {
			c.Main, c.Needs = append(c.Main, e), append(c.Needs, e.Value)
		}
	}
	files := []string{dir + "/git/config", u.Home + "/.gitconfig"}
	if only, ok := u.Env["GIT_CONFIG_GLOBAL"]; ok {
		files = []string{only}
	}
	for _, path := range files {
		entries := c.read(path)
		c.Main = append(c.Main, entries...)
	}
	return c.Copy
}

type copier struct {
	Copy
	user   host.User
	locate Locate
	prefix string
}

func (c *copier) read(path string) Entries {
	const maxFiles = 64 // Ends a cycle of includes.
	file, trusted, err := c.locate(path)
	if filepath.IsAbs(path) {
		c.Files = append(c.Files, path)
	}
	if !filepath.IsAbs(path) || err != nil || !file.Mode.IsRegular() || len(c.Files) > maxFiles {
		return nil
	}
	var all, kept Entries
	data, err := host.ReadFile(file.Path)
	if err == nil {
		all, err = Parse(data)
	}
	if err != nil {
		c.Problems = append(c.Problems, fmt.Errorf("%s: %w", path, err))
	}
	// Paths in a file that a jail wrote must not bring host files in.
	for _, e := range all {
		switch {
		case trusted && e.IsInclude():
			kept = append(kept, c.include(e, filepath.Dir(path))...)
		case e.Name() == "include.path":
			// A copier of its own, so that what this file names is not granted.
			apart := copier{Copy{Conditional: map[string]Entries{}, Files: c.Files}, c.user, c.locate, c.prefix}
			kept = append(kept, identity(apart.include(e, filepath.Dir(path)))...)
			c.Files = apart.Files
		case shareable(e):
			kept = append(kept, e)
			if need := e.Path(c.user.Home); trusted && namesFile(e) && filepath.IsAbs(need) {
				c.Needs = append(c.Needs, need)
			}
		}
	}
	return kept
}

// identity keeps no more of an untrusted file's include than a commit needs.
func identity(entries Entries) Entries {
	return slices.DeleteFunc(entries, func(e Entry) bool { return e.Name() != "user.name" && e.Name() != "user.email" })
}

func (c *copier) include(e Entry, dir string) Entries {
	entries := c.read(host.Join(dir, e.Path(c.user.Home)))
	if e.Section == "include" || len(entries) == 0 {
		return entries
	}
	if hasLogin(e.Subsection) {
		return nil
	}
	if kind, pattern, _ := strings.Cut(e.Subsection, ":"); strings.HasPrefix(pattern, "./") {
		e.Subsection = kind + ":" + host.Join(dir, pattern[2:])
	}
	e.Value = c.prefix + strconv.Itoa(len(c.Conditional))
	c.Conditional[e.Value] = entries
	return Entries{e}
}

// IsInclude reports whether the entry names another file to read.
func (e Entry) IsInclude() bool {
	return e.Key == "path" && (e.Section == "include" || e.Section == "includeif")
}

// Path returns the value with a leading "~/" expanded.
func (e Entry) Path(home string) string {
	if rest, ok := strings.CutPrefix(e.Value, "~/"); ok && home != "" {
		return host.Join(home, rest)
	}
	return e.Value
}

func namesFile(e Entry) bool {
	switch e.Name() {
	case "core.excludesfile", "core.attributesfile", "core.hookspath", "commit.template",
		"init.templatedir", "mailmap.file", "gpg.ssh.allowedsignersfile", "http.sslcainfo":
		return true
	case "user.signingkey":
		return strings.HasSuffix(e.Value, ".pub")
	}
	return false
}

// Signs reports whether the entries make git sign without being asked.
func (list Entries) Signs() bool {
	for _, name := range SigningSettings {
		if IsTrue(list.Get(name)) {
			return true
		}
	}
	return false
}

// SigningSettings turn signing on.
var SigningSettings = []string{"commit.gpgsign", "tag.gpgsign", "tag.forcesignannotated", "push.gpgsign"}
