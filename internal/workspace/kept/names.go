package kept

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/text"
)

// litter are the files that programs write for themselves at the top of a home.
var litter = []string{
	".*history*", ".*hist", ".lesshst*", ".viminfo*", ".wget-hsts", ".zcompdump*", ".rnd", ".sudo_as_admin_successful",
	".selected_editor", ".Xauthority", ".ICEauthority", ".claude.json*", ".yarnrc", ".v8flags*", ".babel.*.json", "*.lock",
}

// temporary are the usual names in /tmp. They matter only if the workspace lies right in it.
var temporary = []string{
	".*", "tmp*", "*.tmp", "*cache*", "go-build*", "go-link-*", "cc??????.*", "rustc??????", "hsperfdata_*", "pytest-of-*", "pip-*",
	"npm-*", "yarn--*", "jest_*", "tsx-*", "uv-*.lock", "claude-*", "codex-*", "gemini-*", "playwright*", "puppeteer*",
}

// rebuilt are directories that a tool can make again. They are the first to go when not all fits.
var rebuilt = []string{"node_modules", ".venv", "venv", "__pycache__", "target", ".gradle", ".next", ".tox", ".cache"}

func matchesAny(name string, patterns []string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := filepath.Match(pattern, name)
		return matched
	})
}

// String quotes the path if it could be taken for a part of the message.
func (it Item) String() string {
	const longest = 300
	name := it.Path
	if len(name) > longest {
		name = name[:longest/2] + "..." + name[len(name)-longest/2:]
	}
	if strings.ContainsAny(name, " \t\n;,") {
		name = text.ShellWord(name)
	}
	switch {
	case !it.Dir:
		return name
	case it.Files == 0:
		return name + "/"
	case it.Files == 1:
		return name + "/ (1 file)"
	}
	return fmt.Sprintf("%s/ (%d files)", name, it.Files)
}

// Describe names the first items, and counts the rest.
func Describe(items []Item) string {
	const most = 20
	var names []string
	for _, it := range items[:min(len(items), most)] {
		names = append(names, it.String())
	}
	if len(items) > most {
		names = append(names, fmt.Sprintf("and %d more", len(items)-most))
	}
	return strings.Join(names, ", ")
}
