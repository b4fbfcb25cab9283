// Package agent knows how coding agents keep their settings and logins. What each may
// reach is in its built-in profile; this is the part that a profile cannot say.
package agent

import (
	"cmp"
	"slices"
	"strings"

	"cordon/internal/adapters/toolchain"
)

// Host is how an agent's files on the host are read. Paths are as in a profile.
type Host struct {
	// Read returns nothing for a file that is missing, or that a jail can write.
	Read func(path string) []byte
	Env  map[string]string
	// Project is the workspace, and Home the jail's home, both as real paths.
	Project, Home string
	// Main is the main checkout, if Project is a linked worktree.
	Main string
	// LoggedIn reports whether a shared file of the jails' holds anything.
	LoggedIn func(path string) bool
	// Given reports whether the policy has a value of its own for a key.
	Given func(name string) bool
	// Note tells the agent where it is.
	Note string
}

// Setup is what a jail needs for an agent, beyond the profile.
type Setup struct {
	// Files are written into the agent's state.
	Files []File
	// Brought are the host's, and read-only.
	Brought []Brought
	// Keys are those found in the host's files, by the name of their secret.
	Keys      map[string]string
	Endpoints []Endpoint
	Env       map[string]string
	// Step is what the user must do before the agent can work, if anything.
	Step     string
	Problems []error

	host Host
}

// File is written when its content has changed, so the jail's own changes last until then.
type File struct {
	// Path is relative to the jail's home.
	Path, Content string
	// Once is for a file that goes on to hold the jail's own records.
	Once bool
}

// Brought is a file or directory of the host's, at its usual place under the jail's home.
type Brought struct {
	From, To string
	// Each, if set, brings the entries that it matches one by one, but for Except, so that
	// the agent can add its own beside them.
	Each, Except string
}

// Endpoint is a server that the user has pointed the agent at, with the secrets for it.
type Endpoint struct {
	URL     string
	Secrets []string
}

// The agents' directories on the host.
const (
	claudeDir   = "${CLAUDE_CONFIG_DIR:-~/.claude}"
	claudeFile  = "${CLAUDE_CONFIG_DIR:-~}/.claude.json"
	codexDir    = "${CODEX_HOME:-~/.codex}"
	geminiDir   = "${GEMINI_CLI_HOME:-~}/.gemini"
	opencodeDir = "${XDG_CONFIG_HOME:-~/.config}/opencode"
	copilotDir  = "${COPILOT_HOME:-~/.copilot}"
	aiderFile   = "~/.aider.conf.yml"
)

// HostFile is one that an agent on the host obeys, or logs in with.
type HostFile struct {
	Path  string
	Login bool
}

// HostFiles names single files as well as their directories, since either may be a link.
func HostFiles() (files []HostFile) {
	for _, dir := range [][3]string{
		{claudeDir, "settings.json hooks skills commands agents", ".credentials.json"}, {codexDir, "config.toml skills", "auth.json"},
		{geminiDir, "settings.json skills commands", "oauth_creds.json .env"}, {opencodeDir, "opencode.json opencode.jsonc", ""},
		{copilotDir, "settings.json", "config.json"}, {claudeFile}, {"~/.agents", "skills"}, {aiderFile},
	} {
		files = append(files, HostFile{Path: dir[0]})
		for i, names := range dir[1:] {
			for name := range strings.FieldsSeq(names) {
				files = append(files, HostFile{dir[0] + "/" + name, i == 1})
			}
		}
	}
	return files
}

func adapters() map[string]func(*Setup) {
	return map[string]func(*Setup){
		"claude": (*Setup).claude, "codex": (*Setup).codex, "gemini": (*Setup).gemini,
		"opencode": (*Setup).opencode, "aider": (*Setup).aider, "copilot": (*Setup).copilot,
	}
}

// Is reports whether a command, or a built-in profile, of this name is an agent's.
func Is(name string) bool { return adapters()[name] != nil }

// Discover reads what the user has set up for an agent. It changes nothing.
func Discover(name string, h Host) *Setup {
	s := &Setup{Keys: map[string]string{}, Env: map[string]string{}, host: h}
	adapters()[name](s)
	return s
}

func (s *Setup) bring(from, to, names string) {
	for name := range strings.FieldsSeq(names) {
		name, each, _ := strings.Cut(name, "/")
		s.Brought = append(s.Brought, Brought{From: from + "/" + name, To: to + "/" + name, Each: each})
	}
}

// instruct puts the note after the first of the user's files that exists.
func (s *Setup) instruct(to string, from ...string) {
	var own string
	for _, path := range slices.Backward(from) {
		if text := s.host.Read(path); len(text) > 0 {
			own = string(text) + "\n\n"
		}
	}
	s.Files = append(s.Files, File{Path: to, Content: own + s.host.Note})
}

// key notes the first value that was found in a file. The host's variable comes first, as it does outside.
func (s *Setup) key(name string, values ...string) {
	if value := cmp.Or(values...); value != "" && s.value(name) == "" {
		s.Keys[name] = value
	}
}

func (s *Setup) value(name string) string {
	if value := strings.TrimSpace(s.host.Env[name]); value != "" {
		return value
	}
	return s.Keys[name]
}

func (s *Setup) hasKey(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return s.value(name) != "" || s.host.Given(name) })
}

func (s *Setup) endpoint(url string, secrets ...string) {
	if url != "" {
		s.Endpoints = append(s.Endpoints, Endpoint{toolchain.StripLogins(url), secrets})
	}
}

// endpointIn also passes the variable that holds the address.
func (s *Setup) endpointIn(variable string, secrets ...string) {
	if url := s.host.Env[variable]; url != "" {
		s.Env[variable] = toolchain.StripLogins(url)
		s.endpoint(url, secrets...)
	}
}

// needsLogin never offers to copy the host's: its refresh token works once, and the first
// side to use it would log the other out.
func (s *Setup) needsLogin(name, step string, onHost bool) {
	s.Step = name + " has no key or login in the jail"
	if onHost {
		s.Step = name + "'s login on the host stays there, since a copy would log you out"
	}
	s.Step += "; log in once, for all projects: " + step
}
