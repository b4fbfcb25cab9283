package plan

import (
	"cmp"
	"slices"
	"strings"

	"cordon/internal/fault"
	"cordon/internal/git/remote"
	"cordon/internal/proxy/endpoint"
	netpolicy "cordon/internal/proxy/policy"
	"cordon/internal/text"
	"cordon/profiles"
)

const gitHub = "github.com"

type apiGrants struct {
	// gitHubAliases are ssh's names for GitHub, in the remotes.
	gitHubAliases []string
}

func appendNew(list []string, s string) []string {
	if slices.Contains(list, s) {
		return list
	}
	return append(list, s)
}

// addAPIs comes after addNetwork, and before the secrets are planned.
func (g *grants) addAPIs() error {
	hasCircleCI := slices.Contains(g.policy.Builtins, "circleci")
	if projects := g.policy.CircleCI.Projects; len(projects) > 0 && !hasCircleCI {
		g.warn("%s (%s) has no effect without the profile circleci; add -p circleci", netpolicy.CircleCIKey, projects[0].Origin)
	}
	if hasCircleCI && g.network.Proxied() {
		g.addCircleCI()
	}
	const what = netpolicy.GitHubKey + " (-p github-pr)"
	switch {
	case !g.policy.GitHub.IsOn():
		return nil
	case !g.network.Proxied():
		return fault.New("use --net allowlist or public, or remove it",
			"%s needs the proxy, which the network mode %s does not have", what, g.network.Mode)
	}
	g.addGitHub()
	// Whatever the remotes are, which a jail can remove, env.pass hands over no token.
	for _, name := range []string{"GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"} {
		if _, isSecret := g.policy.Secrets[name]; !isSecret {
			g.withhold(g.host.User.Env[name])
		}
	}
	return g.network.Upstreams.Err()
}

func (g *grants) addCircleCI() {
	rules := netpolicy.CircleCI{Narrowed: true}
	for _, p := range g.ownProjects() {
		if provider := map[string]string{gitHub: "gh/", "bitbucket.org": "bb/"}[p.host]; provider != "" {
			rules.Projects = appendNew(rules.Projects, provider+p.name)
		}
	}
	rules.Projects = append(rules.Projects, g.policy.CircleCI.Projects.Values()...)
	// A jail cannot remove a remote, but it can bring one into doubt, and must gain nothing by that.
	inDoubt := false
	for _, e := range g.remotesReader().Entries() {
		inDoubt = inDoubt || e.Doubt != "" && !e.IsSubmodule
	}
	switch {
	case len(rules.Projects) > 0:
	case inDoubt:
		g.warn("the profile circleci can read no project, since a jail could have chosen the remotes; "+
			"approve them with cordon trust, or add the project's slug to %s", netpolicy.CircleCIKey)
	case g.isNested(g.host.Workspace.Root):
		g.warn("the profile circleci can read no project, since a jail could have made this directory, and no remote names one; "+
			"add the project's slug to %s", netpolicy.CircleCIKey)
	default:
		rules.AnyProject = true
		g.warn("the profile circleci can read every project that its token can, since no remote is on github.com or bitbucket.org; "+
			"to narrow it, add the project's slug to %s", netpolicy.CircleCIKey)
	}
	g.network.CircleCI = rules
	g.network.Intercepts = true
}

func (g *grants) addGitHub() {
	rules := &g.network.GitHub
	enterprise := strings.ToLower(g.host.User.Env["GH_HOST"])
	for _, p := range g.ownProjects() {
		if rules.Host == "" && (p.host == gitHub || p.host == enterprise) {
			rules.Host = p.host
		}
		if p.host == rules.Host {
			rules.Repositories = appendNew(rules.Repositories, p.name)
		}
		if p.host == rules.Host && p.alias != "" {
			g.gitHubAliases = appendNew(g.gitHubAliases, p.alias)
		}
	}
	// The rules bind even so, or a jail could lift them from the next one by removing the remote.
	rules.Host = cmp.Or(rules.Host, gitHub)
	g.bindOtherGitHub(gitHub)
	g.bindOtherGitHub(enterprise)
	g.network.Intercepts = true
	if len(rules.Repositories) == 0 {
		g.warn("%s allows nothing, since no remote that you set up is on github.com; add one outside the jail, "+
			"approve a jail's with cordon trust, or set GH_HOST to your enterprise's host", netpolicy.GitHubKey)
		return
	}
	for _, host := range append([]string{rules.API()}, rules.LogHosts()...) {
		rule, _ := endpoint.ParseRule(host + ":443")
		origin := because("for " + strings.Join(rules.Repositories, " and "))
		g.network.Rules.Allow = append(g.network.Rules.Allow, netpolicy.Rule{Rule: rule, Key: netpolicy.GitHubKey, Origin: origin})
	}
	if rules.Host != gitHub {
		g.env["GH_HOST"] = rules.Host
	}
	// gh would be denied these, now and then: its own repository, and a host for its statistics.
	g.env["GH_NO_UPDATE_NOTIFIER"] = "1"
	g.env["GH_TELEMETRY"] = cmp.Or(g.env["GH_TELEMETRY"], "false")
	g.addGitHubToken(*rules)
}

// bindOtherGitHub sees to it that the remotes, in choosing one host, do not free a token for the other.
func (g *grants) bindOtherGitHub(host string) {
	other := netpolicy.GitHub{Host: host}
	api, isHost := endpoint.ParseHost(other.API())
	if !isHost || host == g.network.GitHub.Host {
		return
	}
	isForAPI := func(e profiles.Entry) bool {
		rule, _ := endpoint.ParseRule(e.Value)
		return rule.Allows(endpoint.Endpoint{Host: api, Port: endpoint.HTTPS})
	}
	for _, s := range g.policy.Secrets {
		if slices.ContainsFunc(s.Hosts, isForAPI) {
			g.network.OtherGitHub = other
		}
	}
}

// addGitHubToken makes a secret of each variable that gh reads, or else of its login.
func (g *grants) addGitHubToken(rules netpolicy.GitHub) {
	variables := []string{"GH_TOKEN", "GITHUB_TOKEN"}
	if rules.IsServer() {
		variables = []string{"GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"}
	}
	entry := func(value string) profiles.Entry {
		return profiles.Entry{Value: value, Origin: profiles.GitHubOrigin()}
	}
	names := slices.DeleteFunc(slices.Clone(variables), func(name string) bool {
		s := g.policy.Secrets[name]
		return strings.TrimSpace(g.host.User.Env[name])+g.envKeys[name].value+s.File.Value == "" && len(s.Command) == 0
	})
	if len(names) == 0 {
		names = variables[:1]
		s := g.policy.Secrets[names[0]]
		s.Command = profiles.List{entry("gh"), entry("auth"), entry("token"), entry("--hostname"), entry(rules.Host)}
		s.Optional = cmp.Or(s.Optional, new(true))
		g.policy.Secrets[names[0]] = s
		if planned, _ := g.planSecret(names[0], s); planned.Missing != nil {
			g.warn("%s has no token, since %s is not set and gh is not on PATH; install gh, and run gh auth login",
				netpolicy.GitHubKey, names[0])
		}
	}
	for _, name := range names {
		s := g.policy.Secrets[name]
		isOther := func(e profiles.Entry) bool { return strings.TrimSuffix(e.Value, ":443") != rules.API() }
		if i := slices.IndexFunc(s.Hosts, isOther); i >= 0 {
			g.warn("the secret %s is also for %s (%s), where %s does not limit it; git needs no secret with --fetch or --push",
				name, s.Hosts[i].Value, s.Hosts[i].Origin, netpolicy.GitHubKey)
		}
		s.Hosts = append(s.Hosts, entry(rules.API()))
		g.policy.Secrets[name] = s
	}
}

// project is a repository on a forge, as OWNER/NAME. alias is ssh's name for the host, if the remote uses one.
type project struct{ host, name, alias string }

// ownProjects returns those of the remotes that the user set up or approved, with origin's first.
func (g *grants) ownProjects() (projects []project) {
	usual := map[string]string{"ssh.github.com": gitHub, "www.github.com": gitHub, "altssh.bitbucket.org": "bitbucket.org"}
	for _, e := range g.remotesReader().Entries() {
		u, _, err := remote.Parse(e.Address)
		if err != nil || e.Doubt != "" || e.IsSubmodule {
			continue
		}
		p := project{host: strings.ToLower(u.Host), name: u.Project()}
		if !u.IsWeb() {
			p.host = g.sshHostName(u.Host)
		}
		p.host = cmp.Or(usual[p.host], p.host)
		if !u.IsWeb() && p.host != strings.ToLower(u.Host) {
			p.alias = u.Host
		}
		owner, name, _ := strings.Cut(p.name, "/")
		if netpolicy.IsForgeName(owner) && netpolicy.IsForgeName(name) && !slices.Contains(projects, p) {
			projects = append(projects, p)
		}
	}
	return projects
}

// answerAliases comes after addServices. gh asks ssh -G which host a remote is on, and the jail has no ssh_config of the user's.
func (g *grants) answerAliases() {
	if len(g.gitHubAliases) == 0 || g.openerDir == "" {
		return
	}
	var answers string
	for _, alias := range g.gitHubAliases {
		answer := text.ShellWord("hostname " + g.network.GitHub.Host)
		answers += `[ "$*" != ` + text.ShellWord("-G "+alias) + " ] || { echo " + answer + "; exit; }\n"
	}
	if g.scripts == nil {
		g.scripts = map[string]string{}
	}
	g.addScript("ssh", answers+cmp.Or(g.scripts["ssh"], `own ssh "$@"`+"\n"))
}
