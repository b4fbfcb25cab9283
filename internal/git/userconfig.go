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
	// Included holds the files that the repository's own config includes, by their path on the host.
	Included map[string]Config
	// Files are those that git reads on the host, or would if they existed.
	Files []string
	// Runs is what those and the system's make git run, whether or not the jail gets the setting.
	Runs []Target
	// Needs are the host files that the settings name.
	Needs []string
	// CAs are the files and directories of certificates among those.
	CAs []string
	// Scripts are what the hooks, filters and drivers may run.
	Scripts []string
	// Hooks are the paths that the hooks need, whether or not they may be granted.
	Hooks []string
	// LostSafeguards names the safeguards among the settings that were left out.
	LostSafeguards []string
	// Problems are files that were not read to their end.
	Problems []error
}

// Locate resolves a path for CopyUserConfig. It fails if the path may not be followed.
// A file is untrusted if a jail can have written it.
type Locate func(path string) (file linux.File, trusted bool, err error)

// Repository is what CopyUserConfig needs to know of the workspace's. It may be empty.
type Repository struct {
	Layout
	// Shows reports whether the jail has the host's file at a real path.
	Shows func(path string) bool
	// IsUsers is false if a jail can have written the repository's config.
	IsUsers func() bool
}

// CopyUserConfig reads the user's global configuration and leaves out its
// credentials. Conditional files are given paths that start with prefix.
func CopyUserConfig(u linux.User, locate Locate, prefix string, repo Repository) UserConfig {
	c := copier{UserConfig{Conditional: map[string]Config{}, Included: map[string]Config{}}, u, locate, prefix}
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
	for _, path := range globalConfigs(u) {
		c.Main = append(c.Main, c.read(path)...)
	}
	if path := systemConfig(u.Env); path != "" {
		system := c.apart()
		system.read(path)
		c.Runs = system.Runs
	}
	if repo.Common != "" {
		// The guard finds these by itself, and must not take them for global files.
		global, runs := c.Files, c.Runs
		c.Files = nil
		c.copyIncludes(repo.Common+"/config", repo, repo.IsUsers)
		c.copyIncludes(repo.Dir+"/config.worktree", repo, repo.IsUsers)
		c.Files, c.Runs = global, runs
	}
	return c.UserConfig
}

type copier struct {
	UserConfig
	user   linux.User
	locate Locate
	prefix string
}

// maxFiles ends a cycle of includes.
const maxFiles = 64

func (c *copier) read(path string) Config {
	if !filepath.IsAbs(path) {
		return nil
	}
	c.Files = append(c.Files, path)
	file, trusted, err := c.locate(path)
	if err != nil && !linux.Missing(err) {
		c.Problems = append(c.Problems, fmt.Errorf("%s: %w", path, err))
	}
	if err != nil || !file.Mode.IsRegular() || len(c.Files) > maxFiles {
		return nil
	}
	all, err := ReadConfig(file.Path)
	if err != nil {
		c.Problems = append(c.Problems, fmt.Errorf("%s: %w", path, err))
	}
	// Git refuses to work while a hook has an event and no command.
	lostHooks := map[Setting]bool{}
	for _, e := range all {
		if e.Section == "hook" && !e.IsShareable() {
			lostHooks[e.section()] = true
		}
	}
	var kept Config
	for _, e := range all {
		c.Runs = append(c.Runs, e.Runs(c.user.Home)...)
		switch {
		case trusted && e.IsInclude():
			kept = append(kept, c.include(e, filepath.Dir(path))...)
		case e.Name() == "include.path":
			kept = append(kept, c.identityIn(linux.Join(filepath.Dir(path), e.Path(c.user.Home)))...)
		case e.IsInclude():
			c.identityIn(linux.Join(filepath.Dir(path), e.Path(c.user.Home))) // Only to say what is lost.
		case e.IsShareable() && !lostHooks[e.section()]:
			kept = append(kept, e)
			c.noteFiles(e, trusted)
		default:
			c.lose(e)
		}
	}
	return kept
}

// noteFiles keeps the paths in a file that a jail wrote from bringing host files in.
func (c *copier) noteFiles(e Setting, trusted bool) {
	if need := e.Path(c.user.Home); trusted && namesFile(e) && filepath.IsAbs(need) {
		c.Needs = append(c.Needs, need)
		if e.Section == "http" {
			c.CAs = append(c.CAs, need)
		}
	}
	if !slices.Contains([]string{"hook", "filter", "diff", "merge"}, e.Section) && e.Name() != "core.hookspath" {
		return
	}
	for _, target := range e.Runs(c.user.Home) {
		if !filepath.IsAbs(target.Path) {
			continue
		}
		if trusted && !target.Dir {
			c.Scripts = append(c.Scripts, target.Path)
		}
		if e.Section == "hook" || target.Dir {
			c.Hooks = append(c.Hooks, target.Path)
		}
	}
}

// lose notes a setting that is left out, if it is there to stop a mistake.
func (c *copier) lose(e Setting) {
	// Hook scripts keep their switches in "hooks", and git-secrets its patterns in "secrets".
	if slices.Contains([]string{"hook", "hooks", "filter", "secrets", "protocol"}, e.Section) ||
		slices.Contains([]string{"hookspath", "excludesfile", "pushinsteadof", "pinnedpubkey"}, e.Key) ||
		e.isSafeguard() && IsTrue(e.Value) {
		// Not its name: the subsection can hold a login.
		c.LostSafeguards = append(c.LostSafeguards, e.pattern())
	}
}

// apart returns a copier of its own, so that what a file names is not granted.
func (c *copier) apart() *copier {
	return &copier{UserConfig{Conditional: map[string]Config{}, Files: c.Files, Runs: c.Runs}, c.user, c.locate, c.prefix}
}

// identityIn takes no more than a commit needs from a file that an untrusted one includes.
func (c *copier) identityIn(path string) (identity Config) {
	apart := c.apart()
	for _, e := range apart.read(path) {
		if e.Name() == "user.name" || e.Name() == "user.email" {
			identity = append(identity, e)
		} else {
			c.lose(e)
		}
	}
	c.Files, c.Runs = apart.Files, apart.Runs
	c.LostSafeguards = append(c.LostSafeguards, apart.LostSafeguards...)
	return identity
}

// copyIncludes copies the files that one of the repository's own includes, and that the jail lacks.
func (c *copier) copyIncludes(path string, repo Repository, trusted func() bool) {
	entries, _ := ReadConfig(path)
	for _, e := range entries {
		if !e.IsInclude() || len(c.Files) > maxFiles {
			continue
		}
		spelled := linux.Join(filepath.Dir(path), e.Path(c.user.Home))
		file, isUsers, err := c.locate(spelled)
		if err != nil || !file.Mode.IsRegular() {
			continue
		}
		var copied Config
		switch shown := repo.Shows(file.Path); {
		case shown && len(file.Links) == 0:
			c.Files = append(c.Files, spelled)
			c.copyIncludes(file.Path, repo, func() bool { return isUsers && trusted() })
			continue
		case trusted():
			copied = c.read(spelled)
		default:
			copied = c.identityIn(spelled)
		}
		if len(copied) == 0 {
			continue
		}
		// Which of the two git opens depends on whether the jail has the links between them.
		c.Included[filepath.Clean(spelled)] = copied
		c.Included[file.Path] = copied
	}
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
		"init.templatedir", "mailmap.file", "gpg.ssh.allowedsignersfile":
		return true
	case "user.signingkey":
		return strings.HasSuffix(e.Value, ".pub")
	}
	// These may be for one URL.
	return e.Section == "http" && (e.Key == "sslcainfo" || e.Key == "sslcapath")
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
	"feature", "fetch", "filter", "format", "fsck", "gc", "gpg", "grep", "help", "hook", "i18n", "index", "init",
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

// IsShareable reports whether the setting may enter the jail.
func (e Setting) IsShareable() bool {
	known := slices.Contains(sections, e.Section) || e.Section == "receive" && e.isSafeguard() ||
		e.Section == "http" && slices.Contains(httpKeys, e.Key)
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
