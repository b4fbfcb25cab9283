package plan

import (
	"errors"
	"fmt"
	"slices"

	"cordon/internal/fault"
	"cordon/internal/git"
	"cordon/internal/git/remote"
	"cordon/internal/proxy/endpoint"
	netpolicy "cordon/internal/proxy/policy"
	"cordon/internal/workspace/remotes"
)

type remoteGrants struct {
	gitAccess remote.Access
	gitKeys   *remote.Keys
	// gitSettings go at the end of the jail's global git config, and gitOverrides into its environment.
	gitSettings, gitOverrides git.Config
}

// Git returns the remotes that the jail may use through the supervisor, and the branches that it may push.
func (p *Plan) Git() remote.Access { return clone(p.gitAccess) }

// GitKeys finds the credentials for those remotes. It is nil unless Git().Fetch is true.
func (p *Plan) GitKeys() *remote.Keys { return p.gitKeys }

// setGit adds to the jail's global git config, which the repository's own outranks.
func (g *granted) setGit(settings ...git.Setting) { g.gitSettings = append(g.gitSettings, settings...) }

// overrideGit adds settings that outrank the repository's.
func (g *granted) overrideGit(settings ...git.Setting) {
	g.gitOverrides = append(g.gitOverrides, settings...)
}

func (g *grants) addRemotes() error {
	if !g.policy.Git.Fetches() {
		g.addGitLogins()
		return nil
	}
	if err := g.checkRemotesEnforced(); err != nil {
		return err
	}
	push := slices.Compact(slices.Sorted(slices.Values(g.policy.Git.Push.Values())))
	g.gitAccess = remote.Access{Fetch: true, Push: push}
	reader := g.remotesReader()
	g.listRemotes(reader.Entries())
	config := reader.Config()
	g.gitKeys = g.newGitKeys(config)
	g.addRewrites(config)
	g.addRepositoryCAs(config)
	for _, r := range g.gitAccess.Granted() {
		if r.IsWeb() {
			g.reachWebRemote(r)
		}
	}
	g.addGitLogins()
	if err := g.network.Upstreams.Err(); err != nil && g.network.Intercepts {
		return err
	}
	return checkPublished(&g.network.Rules)
}

func (g *grants) checkRemotesEnforced() error {
	what := "git.fetch (--fetch)"
	if len(g.policy.Git.Push) > 0 {
		what = "git.push (--push)"
	}
	if !g.network.Proxied() {
		return fault.New("use --net allowlist or public, or remove it",
			"%s needs the proxy, which the network mode %s does not have", what, g.network.Mode)
	}
	return nil
}

// listRemotes warns of the repository's own remotes that are refused. A submodule is named when git tries it.
func (g *grants) listRemotes(entries []remotes.Entry) {
	a := &g.gitAccess
	var lines []string
	for _, e := range entries {
		if e.Service == remote.ReceivePack && len(a.Push) == 0 {
			continue
		}
		err := a.Add(e.Use, g.whyRefused(e))
		if err != nil && !errors.Is(err, remote.ErrLocal) && !e.IsSubmodule {
			lines = append(lines, fmt.Sprintf("the remote %s is left out of git.fetch, since %v", e.Name, err))
		}
	}
	for _, r := range a.Remotes {
		if r.Refused != "" && !r.IsSubmodule {
			lines = append(lines, r.Refusal())
		}
	}
	if len(entries) == 0 {
		lines = append(lines, "git.fetch and git.push have no effect, since the workspace has no git remote; "+
			"add one with git remote add, outside the jail")
	}
	const maxLines = 5
	lines = slices.Compact(lines)
	if len(lines) > maxLines {
		lines = append(lines[:maxLines], fmt.Sprintf("%d more remotes are refused; cordon show lists them", len(lines)-maxLines))
	}
	for _, line := range lines {
		g.warn("%.600s", line)
	}
}

func (g *grants) whyRefused(e remotes.Entry) string {
	u, _, err := remote.Parse(e.Address)
	if err != nil {
		return ""
	}
	if rule := g.network.Rules.DenyRule(g.network.Rules.Through(u.Endpoint())); rule != nil {
		return rule.Explain() + ", which beats any grant"
	}
	if excess := g.remoteExcess(u); excess != nil {
		return excess.Why()
	}
	if e.Doubt != "" {
		return e.Doubt + "; to approve it, run cordon trust outside the jail, and start cordon again"
	}
	return ""
}

// reachWebRemote opens the way to the proxy, which then passes only git's requests.
func (g *grants) reachWebRemote(r remote.Remote) {
	to := r.Endpoint()
	rule := netpolicy.Rule{Rule: endpoint.Rule{Host: to.Host, Port: to.Port}, Key: netpolicy.GitKey, Origin: because(r.Title())}
	rules := &g.network.Rules
	if slices.ContainsFunc(rules.Allow, func(other netpolicy.Rule) bool { return other.Key == rule.Key && other.Rule == rule.Rule }) {
		return
	}
	rules.Allow = append(rules.Allow, rule)
	g.network.Intercepts = true
	// git-lfs asks for a login before it tries without. The supervisor puts the real one in its place.
	helper := credentialHelper(string(r.Scheme)+"://"+r.Authority(), "echo username=cordon; echo password=cordon")
	if !rules.OnlyGit(rules.Through(to)) {
		// The jail may have a token of its own for the host's other repositories, so its helpers come first.
		helper = helper[1:]
	}
	g.overrideGit(helper...)
}

// addRewrites gives the jail the user's insteadOf rules that it lacks, without their logins.
func (g *grants) addRewrites(config git.Effective) {
	isLeftOut := func(e git.Sourced) bool { return e.Trusted && e.Section == "url" && (!e.IsShareable() || e.File == "") }
	for _, e := range config.Where(isLeftOut) {
		if plain, _ := e.WithoutLogins(); plain.IsShareable() {
			g.setGit(plain)
		}
	}
}

// addRepositoryCAs lets the proxy verify a remote by the CA that the repository's config names for it.
func (g *grants) addRepositoryCAs(config git.Effective) {
	for _, e := range config.Where(func(e git.Sourced) bool { return e.Trusted && e.Section == "http" }) {
		if path := e.Path(g.host.User.Home); (e.Key == "sslcainfo" || e.Key == "sslcapath") && !slices.Contains(g.userGit.CAs, path) {
			g.userGit.CAs = append(g.userGit.CAs, path)
		}
	}
}
