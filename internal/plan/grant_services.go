package plan

import (
	"maps"
	"slices"

	"cordon/internal/git"
	"cordon/internal/service"
	"cordon/internal/spec"
)

// serviceGrants are the jail's ways to have the supervisor run ssh and sign. Like the opener,
// beside which they lie, they are no part of the view.
type serviceGrants struct {
	// scripts are the bodies of the jail's programs, by name.
	scripts map[string]string
	// usersGit is the user's git configuration on the host, as the run begins. ownGit is the
	// repository's, or nil if a jail could have written it.
	usersGit, ownGit git.Config
	signsOutside     bool
	// ownKeys names the ssh keys that the policy grants, if any.
	ownKeys string
}

func (g *grants) addServices() {
	usesSSH := slices.ContainsFunc(g.gitAccess.Remotes, isSSH)
	if g.gitAccess.Fetch {
		g.ownKeys = g.findOwnKeys()
	}
	if len(g.gitAccess.Push) > 0 {
		g.warnOfOwnKeys()
	}
	if !usesSSH && !g.policy.Git.Signs() && !g.hasBareGPGAgent() {
		return
	}
	if g.openerDir == "" {
		g.warn("git cannot sign, or reach a remote over ssh, unless /run or /dev/shm is the jail's own; grant less of one of them")
		return
	}
	g.scripts = map[string]string{}
	g.usersGit, g.ownGit = g.hostGitConfig()
	if w := g.host.Workspace; g.isNested(w.Root) || g.isNested(w.Project()) {
		g.distrustOwnGit()
	}
	if usesSSH {
		g.addGitSSH()
	}
	g.addSigning()
}

func (g *grants) distrustOwnGit() {
	for _, name := range []string{"core.sshcommand", "user.signingkey", "gpg.format"} {
		if g.ownGit.Get(name) != "" {
			g.leaveOutOwnGit(name, "a jail could have written this repository")
		}
	}
	g.ownGit = nil
}

func (g *grants) leaveOutOwnGit(name, why string) {
	why += "; set it in your global git config, as with includeIf"
	g.leaveOut(LeftOut{File: g.host.Workspace.Git.Common + "/config", Setting: name, Why: why})
}

// addScript returns the program's path.
func (g *grants) addScript(name, body string) string {
	g.scripts[name] = body
	return g.openerDir + "/" + name
}

// HasServices reports whether the jail has programs that ask the supervisor, in OpenerDir.
func (p *Plan) HasServices() bool { return len(p.scripts) > 0 }

// AddServices gives a jail those programs.
func (p *Plan) AddServices(j *spec.Jail) {
	if !p.HasServices() {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(p.scripts)) {
		path := p.openerDir + "/" + name
		content := p.script(service.Script(p.openerDir, p.scripts[name]))
		j.Mounts = append(j.Mounts, spec.Mount{Path: path, Kind: spec.MakeFile, Mode: 0o755, Content: content, Create: true})
	}
}
