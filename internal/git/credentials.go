package git

import (
	"slices"
	"strings"
)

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
		authority, _, _ := strings.Cut(rest, "/")
		authority, _, _ = strings.Cut(authority, " ")
		login, _, hasUser := strings.Cut(authority, "@")
		if hasUser && (strings.Contains(login, ":") || !strings.HasSuffix(scheme, "ssh")) {
			return true
		}
		text = rest
	}
}
