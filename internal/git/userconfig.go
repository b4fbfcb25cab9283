package git

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"cordon/internal/linux"
)

// UserConfig is the user's git configuration as the jail gets it.
type UserConfig struct {
	// Main is the global file, with its plain includes in place.
	Main Config
	// Conditional holds the files behind includeIf, by their path in the jail.
	// Git evaluates the conditions there.
	Conditional map[string]Config
	// Files are those that git reads on the host, or would if they existed.
	Files []string
	// Needs are the host files that the settings name.
	Needs []string
	// Problems are files that were not read to their end.
	Problems []error
}

// Locate resolves a path for CopyUserConfig. It fails if the path may not be followed.
// A file is untrusted if a jail can have written it.
type Locate func(path string) (file linux.File, trusted bool, err error)

// CopyUserConfig reads the user's global configuration and leaves out its
// credentials. Conditional files are given paths that start with prefix.
func CopyUserConfig(u linux.User, locate Locate, prefix string) UserConfig {
	c := copier{UserConfig{Conditional: map[string]Config{}}, u, locate, prefix}
	dir := u.Dir("XDG_CONFIG_HOME", ".config")
	if dir == "" {
		return c.UserConfig
	}
	// The jail has no XDG_CONFIG_HOME, so git's defaults are spelled out.
	for _, e := range []Setting{
		{Section: "core", Key: "excludesfile", Value: dir + "/git/ignore"},
		{Section: "core", Key: "attributesfile", Value: dir + "/git/attributes"},
	} {
		if _, _, err := locate(e.Value); err == nil {
			c.Main = append(c.Main, e)
			c.Needs = append(c.Needs, e.Value)
		}
	}
	files := []string{dir + "/git/config", u.Home + "/.gitconfig"}
	if only, ok := u.Env["GIT_CONFIG_GLOBAL"]; ok {
		files = []string{only}
	}
	for _, path := range files {
		c.Main = append(c.Main, c.read(path)...)
	}
	return c.UserConfig
}

type copier struct {
	UserConfig
	user   linux.User
	locate Locate
	prefix string
}

func (c *copier) read(path string) Config {
	const maxFiles = 64 // Ends a cycle of includes.
	file, trusted, err := c.locate(path)
	if filepath.IsAbs(path) {
		c.Files = append(c.Files, path)
	}
	if !filepath.IsAbs(path) || err != nil || !file.Mode.IsRegular() || len(c.Files) > maxFiles {
		return nil
	}
	var kept Config
	all, err := ReadConfig(file.Path)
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
			apart := copier{UserConfig{Conditional: map[string]Config{}, Files: c.Files}, c.user, c.locate, c.prefix}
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
func identity(entries Config) Config {
	return slices.DeleteFunc(entries, func(e Setting) bool { return e.Name() != "user.name" && e.Name() != "user.email" })
}

func (c *copier) include(e Setting, dir string) Config {
	entries := c.read(linux.Join(dir, e.Path(c.user.Home)))
	if e.Section == "include" || len(entries) == 0 {
		return entries
	}
	if hasLogin(e.Subsection) {
		return nil
	}
	if kind, pattern, _ := strings.Cut(e.Subsection, ":"); strings.HasPrefix(pattern, "./") {
		e.Subsection = kind + ":" + linux.Join(dir, pattern[2:])
	}
	e.Value = c.prefix + strconv.Itoa(len(c.Conditional))
	c.Conditional[e.Value] = entries
	return Config{e}
}

// IsInclude reports whether the entry names another file to read.
func (e Setting) IsInclude() bool {
	return e.Name() == "include.path" || e.Section == "includeif" && e.Subsection != "" && e.Key == "path"
}

// Path returns the value without the mark ":(optional)", and with a leading "~/" expanded.
func (e Setting) Path(home string) string {
	path := strings.TrimPrefix(e.Value, ":(optional)")
	if rest, ok := strings.CutPrefix(path, "~/"); ok && home != "" {
		return linux.Join(home, rest)
	}
	return path
}

func namesFile(e Setting) bool {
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
func (list Config) Signs() bool {
	return slices.ContainsFunc(SigningSettings, func(name string) bool { return IsTrue(list.Get(name)) })
}

// SigningSettings turn signing on.
var SigningSettings = []string{"commit.gpgsign", "tag.gpgsign", "tag.forcesignannotated", "push.gpgsign"}

// sections are those that shape local work. The rest stay outside: other tools
// keep tokens in sections of their own, under any name.
var sections = []string{
	"add", "advice", "alias", "am", "apply", "author", "blame", "branch", "checkout", "clean", "clone",
	"color", "column", "commit", "committer", "completion", "core", "delta", "diff", "difftool",
	"feature", "fetch", "filter", "format", "fsck", "gc", "gpg", "grep", "help", "i18n", "index", "init",
	"interactive", "lfs", "log", "mailmap", "merge", "mergetool", "notes", "pack", "pager", "pretty",
	"protocol", "pull", "push", "rebase", "remote", "rerere", "revert", "safe", "sequence", "stash",
	"status", "submodule", "tag", "trailer", "transfer", "url", "user", "versionsort", "worktree",
}

var (
	httpKeys = []string{"postbuffer", "version", "lowspeedlimit", "lowspeedtime", "sslcainfo", "sslcapath"}
	// These reach for the host's keys and daemons.
	hostOnly    = []string{"core.askpass", "core.sshcommand", "core.gitproxy", "core.fsmonitor"}
	secretKeys  = []string{"token", "secret", "password", "passphrase", "apikey", "api-key"}
	secretTexts = []string{
		"authorization:", "bearer ", "token=", "token:", "password=", "secret=", "api_key=",
		"ghp_", "gho_", "ghs_", "github_pat_", "glpat-",
	}
)

// shareable reports whether a setting may enter the jail.
func shareable(e Setting) bool {
	known := slices.Contains(sections, e.Section) || e.Section == "http" && slices.Contains(httpKeys, e.Key)
	text := strings.ToLower(e.Subsection + " " + e.Value)
	return known && !slices.Contains(hostOnly, e.Name()) &&
		!containsAny(e.Key, secretKeys) && !containsAny(text, secretTexts) && !hasLogin(text)
}

func containsAny(s string, parts []string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(s, part) })
}

// hasLogin reports whether text holds a URL with a password, or with a user
// name that may be a token: anything but ssh's.
func hasLogin(text string) bool {
	for {
		scheme, rest, found := strings.Cut(text, "://")
		if !found {
			return false
		}
		authority := rest[:strings.IndexAny(rest+"/", "/ ")]
		login, _, hasUser := strings.Cut(authority, "@")
		if hasUser && (strings.Contains(login, ":") || !strings.HasSuffix(scheme, "ssh")) {
			return true
		}
		text = rest
	}
}
