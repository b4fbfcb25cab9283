// Package agent works out what a coding agent's set-up on the host needs in a jail. It follows the
// description in the agent's profile. The files named after agents hold what a description cannot say.
package agent

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"cordon/internal/adapters/programs"
	"cordon/internal/credentials"
	"cordon/internal/linux"
	"cordon/profiles"
)

// Planner is the jail, as far as it has been planned.
type Planner interface {
	programs.View
	// Read returns nothing for a file that is missing, and an error for one that a jail can write.
	Read(path string) ([]byte, error)
	// Show grants a path read-only, and reports whether the jail has it. It adds a link at place, if that is another.
	Show(path, place string) bool
	// Link and MakeDir grant nothing. The directory is the jail's own, and empty.
	Link(place, target string)
	MakeDir(path string)
	// Shows reports whether the jail has what a path leads to. It grants nothing.
	Shows(path string) bool
	// Replace gives the jail another content for a file that it is shown.
	Replace(path, content string) bool
	// Bind keeps a value outside, and returns its placeholder.
	Bind(s credentials.Secret, origin, value string) (placeholder string, ok bool)
	// Locate returns the path by which the command knows a file in its home.
	Locate(path string) string
	// Approved reports whether the user has let a remote MCP server into this project's jails.
	Approved(server RemoteServer) bool
	// Held yields each file of the project that an earlier jail changed, and where this jail's version of it lies.
	Held() iter.Seq2[string, string]
	// Given reports whether the policy has a value of its own for a key.
	Given(name string) bool
	// Handed reports whether a flag hands the jail a variable's real value.
	Handed(name string) bool
}

// Host is what an agent's set-up is read against.
type Host struct {
	Planner
	User linux.User
	// Project is the workspace, and Home the jail's home, both as real paths.
	Project, Home string
	// Main is the main checkout, if Project is a linked worktree.
	Main string
	// Env and Secrets are the jail's so far, and Args its command. None is changed.
	Env     map[string]string
	Secrets map[string]profiles.Secret
	Args    []string
	// Builtin is true if the profile is cordon's own, and LoggedIn if the jail will be.
	Builtin, LoggedIn bool
	// Writes is true if the jail can change the workspace.
	Writes bool
	// HasTerminal is true if the command may be interactive.
	HasTerminal bool
	// LacksTmp is true of a jail that cannot write /tmp, and has only $TMPDIR.
	LacksTmp bool
	// Note tells the agent where it is.
	Note string
}

// Setup is what a jail needs for an agent, beyond the profile and what the Planner was asked for.
type Setup struct {
	Files []File
	// Keys are those found in the host's files, by the name of their secret. KeyCommands print others.
	Keys        map[string]string
	KeyCommands []KeyCommand
	Endpoints   []Endpoint
	Env         map[string]string
	// QuietHosts are the description's, and any that this set-up makes so.
	// QuietOnce are those that it asks for once, as it starts.
	QuietHosts, QuietOnce []string
	// Args is the command to run.
	Args []string
	// Remote are all of the user's remote MCP servers, and Logins those of the approved ones, by name.
	Remote []RemoteServer
	Logins map[string]profiles.Login
	// Needs are to be checked once the jail's variables and hosts are settled.
	Needs   []Need
	Notices []Notice
	// Step is what the user must do before the agent can work, if anything.
	Step string

	name  string
	agent profiles.Agent
	host  Host
	// dir is the agent's on the host, and jailDir in the jail.
	dir, jailDir string
	settings     []*settings
	// guarded is true if the user has a hook or a deny rule.
	guarded bool
	// hasProvider is true if the agent is pointed at a server that may need no key of the usual ones.
	hasProvider bool
	// plugins are the directories of those that come along. catalogues have each marketplace's, by name.
	plugins      map[string]bool
	catalogues   map[string]map[string]string
	hookServers  []hookServer
	listedLogins []any
	// where has the description's patterns.
	where patterns
	// variables are those that the settings give the agent, before any is left out.
	variables map[string]string
	// removed are the credentials that were taken out of the copies.
	removed []string
	// servers are the names of the MCP servers that come along.
	servers []string
	// private are the real paths of the files that hold credentials.
	private []string
	// granted has the outcome for each file that was asked for.
	granted map[string]error
	scripts map[string]*script
	// inspected counts the steps taken for the project's hooks.
	inspected int
	// bound are the names of the secrets that were made.
	bound []string
}

// Endpoint is a server that the user has pointed the agent at, with the secrets for it.
type Endpoint struct {
	URL     string
	Secrets []string
	// Header, if set, carries the secrets too.
	Header string
	// BindsOnly is true if the server is not to be allowed for its own sake.
	BindsOnly bool
}

// KeyCommand is a secret whose value a program on the host prints. It is for the hosts of the secret Like.
type KeyCommand struct {
	Name, Like string
	Args       []string
}

// Need is a variable, a URL or a real path without which a hook may not work.
type Need struct {
	Notice
	Variable, URL, Path string
}

// Discover reads what the user has set up for an agent. It changes nothing on the host.
func Discover(name string, a profiles.Agent, h Host) *Setup {
	s := &Setup{
		Keys: map[string]string{}, Env: map[string]string{}, Logins: map[string]profiles.Login{}, Args: slices.Clone(h.Args),
		name: name, agent: a, host: h, granted: map[string]error{}, variables: map[string]string{}, scripts: map[string]*script{},
		plugins: map[string]bool{}, catalogues: map[string]map[string]string{},
	}
	s.QuietHosts = slices.Clone(a.QuietHosts)
	s.dir = s.onHost(cmp.Or(a.Dir, "~"))
	s.jailDir = s.inJail(cmp.Or(a.Dir, "~"))
	for variable, path := range a.PathVariables {
		s.Env[variable] = s.inJail(path)
	}
	s.where = s.readPatterns()
	own := s.quirks()
	s.readSettings()
	own.before(s)
	s.findKeys()
	s.findEndpoints()
	// Before single files, which may lie inside what these bring.
	s.bring()
	s.bringPlugins()
	s.instruct()
	for _, f := range s.settings {
		s.clean(f)
	}
	s.dropOrphanServers()
	s.inspectOthers()
	s.inspectHeld()
	if a.LoginCommand != "" && !h.LoggedIn && !s.hasProvider && !s.hasKey(slices.Collect(maps.Keys(a.Keys))...) {
		s.needsLogin()
	}
	own.after(s)
	s.writeSettings()
	s.writeListedLogins()
	return s
}

// quirks run before the settings are judged, and after they have been cleaned.
type quirks struct{ before, after func(*Setup) }

func (s *Setup) quirks() quirks {
	none := func(*Setup) {}
	if q, ok := map[string]quirks{
		"claude":   {(*Setup).claudeBefore, (*Setup).claudeAfter},
		"codex":    {(*Setup).codexBefore, (*Setup).codexAfter},
		"gemini":   {none, (*Setup).geminiAfter},
		"opencode": {(*Setup).opencodeBefore, (*Setup).opencodeAfter},
		"aider":    {(*Setup).aiderBefore, (*Setup).aiderAfter},
	}[s.name]; ok && s.host.Builtin {
		return q
	}
	return quirks{none, none}
}

func (s *Setup) needsLogin() {
	s.Step = s.name + " has no key or login in the jail; log in once, for all projects: " + s.agent.LoginCommand
}
