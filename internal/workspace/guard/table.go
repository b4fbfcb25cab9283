// Package guard keeps a jail from leaving anything in the workspace that the host
// would run unasked, and finds the files that it must not see.
//
// What exists at the start is protected: the jail masks it, or mounts it read-only. What
// appears later is quarantined by renaming it. The jail can write every path that this
// package reads, so none is opened through a link.
package guard

import (
	"maps"
	"slices"
	"strings"
)

// Who runs a file.
const (
	byGit    = "git"
	byShell  = "your shell"
	byEditor = "an editor"
	byAgent  = "an agent"
	// byProfile marks what a profile protects.
	byProfile = "files.protect"
)

// guarded lists the files that a program on the host runs, or takes commands from,
// because of where they are. Each may be in any directory. Git's own directory is
// in gitFiles.
var guarded = []struct{ path, by string }{
	{".husky", byGit},
	{".pre-commit-config.yaml", byGit},
	{"lefthook.yml", byGit},
	{"lefthook.yaml", byGit},
	{"lefthook-local.yml", byGit},
	{".lefthook.yml", byGit},
	{".lefthook-local.yml", byGit},
	{".lefthook", byGit},

	{".envrc", byShell},
	{".envrc.local", byShell},
	{".rvmrc", byShell},
	{".autoenv.zsh", byShell},
	{"mise.toml", byShell},
	{"mise.local.toml", byShell},
	{".mise.toml", byShell},
	{".mise.local.toml", byShell},
	{".mise/config.toml", byShell},
	{"mise/config.toml", byShell},
	{".config/mise.toml", byShell},
	{".config/mise", byShell},

	{".vscode/tasks.json", byEditor},
	{".vscode/settings.json", byEditor},
	{".vscode/launch.json", byEditor},
	{".vscode/mcp.json", byEditor},
	{"*.code-workspace", byEditor},
	{".devcontainer", byEditor},
	{".devcontainer.json", byEditor},
	{".idea", byEditor},
	{".zed", byEditor},
	{".helix", byEditor},
	{".exrc", byEditor},
	{".vimrc", byEditor},
	{".nvimrc", byEditor},
	{".nvim.lua", byEditor},
	{".lazy.lua", byEditor},
	{".dir-locals.el", byEditor},
	{".dir-locals-2.el", byEditor},

	{".mcp.json", byAgent},
	{".claude/settings.json", byAgent},
	{".claude/settings.local.json", byAgent},
	{".claude/hooks", byAgent},
	{".claude/commands", byAgent},
	{".claude/agents", byAgent},
	{".claude/skills", byAgent},
	{".codex", byAgent},
	{".gemini/settings.json", byAgent},
	{".gemini/commands", byAgent},
	{".cursor/mcp.json", byAgent},
	{".cursor/hooks.json", byAgent},
	{".cursor/hooks", byAgent},
	{".windsurf/hooks.json", byAgent},
	{".github/hooks", byAgent},
	{".opencode", byAgent},
	{"opencode.json", byAgent},
	{"opencode.jsonc", byAgent},
	{".aider.conf.yml", byAgent},
}

// gitFiles are guarded in each git directory, along with the hooks directory and
// the files that its configuration names.
var gitFiles = []struct {
	name string
	kind kind
}{
	{"config", gitConfig},
	{"config.worktree", gitConfig},
	{"commondir", commonDir},
}

// dependencies hold other people's packages, which often ship editor settings and
// sample .env files. Only git's files are guarded beneath them.
var dependencies = []string{"/node_modules/", "/site-packages/"}

// Paths returns the table, for tests and the manual.
func Paths() []string {
	paths := make([]string, len(guarded))
	for i, g := range guarded {
		paths[i] = g.path
	}
	return paths
}

// notable reports whether a name can start a guarded path. A walk asks this of
// every file, so it lets too much through rather than be slow.
func notable(name []byte) bool {
	switch name[0] {
	case '.':
		return true
	case 'H', 'l', 'm', 'o':
		for _, start := range []string{"HEAD", "lefthook", "mise", "opencode"} {
			if hasEnds(name, start, "") {
				return true
			}
		}
	}
	return hasEnds(name, "", ".code-workspace")
}

func hasEnds(name []byte, prefix, suffix string) bool {
	return len(name) >= len(suffix) && string(name[len(name)-len(suffix):]) == suffix &&
		len(name) >= len(prefix) && string(name[:len(prefix)]) == prefix
}

func setOf(paths []string) map[string]bool {
	set := make(map[string]bool, len(paths))
	for _, path := range paths {
		set[path] = true
	}
	return set
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func inDependency(dir string) bool {
	return slices.ContainsFunc(dependencies, func(d string) bool { return strings.Contains(dir+"/", d) })
}
