package export

import (
	"cordon/profiles"
)

// Narrow takes out of a policy what needs cordon's supervisor, before it is planned. It
// returns what no target does.
func Narrow(p *profiles.Policy) (lost []string) {
	lose := func(used bool, line string) {
		if used {
			lost = append(lost, line)
		}
	}
	n := &p.Network
	if n.Mode != profiles.NetworkHost {
		listed := len(n.Allow)+len(n.HostPorts)+len(n.Publish)+len(p.HTTP) > 0
		hasNetwork := n.Mode == profiles.NetworkPublic || n.Mode != profiles.NetworkNone && listed
		lose(hasNetwork, "hosts and ports cannot be allowed one by one, so there is no network")
		lose(hasNetwork && len(p.HTTP) > 0, "the http tables cannot be enforced, so their hosts are not reachable")
		lose(n.Ask != nil && *n.Ask, "nobody is asked about a host")
		*n = profiles.Network{Mode: profiles.NetworkNone}
	}
	lose(p.Git.Fetches(), "git.fetch and git.push need cordon's supervisor, so git gets none of your logins, and NO push is checked")
	p.Git.Fetch, p.Git.Push = nil, nil
	for name, s := range p.Secrets {
		// They stay in the policy, which then keeps their values and files out.
		s.Optional = new(true)
		p.Secrets[name] = s
	}
	lose(len(p.Secrets) > 0, "secrets are left out")
	if p.Workspace == profiles.WorkspaceReview {
		p.Workspace = profiles.WorkspaceRead
		lose(true, "there is no review, so the workspace is read-only")
	}
	lose(p.Git.Signs(), "commits are not signed")
	p.Git.Sign = nil
	lose(p.GitHub.IsOn(), "GitHub's API is not reachable, so gh cannot work on pull requests")
	p.GitHub.PullRequests = nil
	lose(p.Checkpoint != nil && *p.Checkpoint, "NO checkpoint is taken")
	lose(p.DefaultLimits() != profiles.Limits{}, "an agent's default limits on processes and memory are NOT applied; set them in a profile")
	lose(p.Runtime == profiles.RuntimeGVisor, "the runtime is NOT applied; only a bundle that you run with runsc is on gVisor")
	lose(p.Limits.Timeout > 0, "the timeout is NOT applied; use timeout(1)")
	return append(lost,
		"nothing watches the workspace: a new hook or .envrc is NOT held back, a new .env is not hidden, "+
			"and a file loses its protection if the host replaces it",
		"there is no Landlock, so under runc or bubblewrap a host's socket in a granted directory is reachable",
		"paths are as they are on this host now; export again when the tree or the profile changes",
	)
}
