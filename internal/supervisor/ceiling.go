package supervisor

import (
	"os"
	"slices"

	"cordon/internal/ceiling"
	"cordon/internal/plan"
	"cordon/internal/proxy/endpoint"
	"cordon/internal/proxy/githttp"
	"cordon/internal/proxy/mitm"
)

// boundedNetwork widens a running jail's network, as far as the administrator's ceiling.
type boundedNetwork struct{ run *Run }

func (n boundedNetwork) Allow(rule endpoint.Rule) error {
	if err := n.run.checkHost(rule); err != nil {
		return err
	}
	return n.run.proxy.Allow(rule)
}

func (n boundedNetwork) Publish(m endpoint.Mapping) error {
	if err := n.run.checkPublish(m); err != nil {
		return err
	}
	return n.run.proxy.Publish(m)
}

func (r *Run) checkHost(rule endpoint.Rule) error {
	c := r.plan.Ceiling()
	if err := c.CheckUnchanged(); err != nil || c == nil {
		return err
	}
	return c.CheckHost(rule)
}

func (r *Run) checkPublish(m endpoint.Mapping) error {
	c := r.plan.Ceiling()
	if err := c.CheckUnchanged(); err != nil || c == nil {
		return err
	}
	return c.CheckPublish(m)
}

// ceilingStages keep a secret for a forge from pushing what the ceiling does not allow. Git's own stage judges the remotes' hosts.
func (r *Run) ceilingStages(n plan.Network) []mitm.Stage {
	c := r.plan.Ceiling()
	if c == nil || c.Pushes() == nil {
		return nil
	}
	hasSecret := func(to endpoint.Endpoint) bool {
		isGated := r.gitStage != nil && r.gitStage.Claims(to)
		return !isGated && slices.ContainsFunc(n.Secrets, func(s plan.Secret) bool { return s.Covers(to) })
	}
	return []mitm.Stage{githttp.NoPushes{At: hasSecret, Why: c.Pushes().Why()}}
}

// makeOwnDir makes a directory that a mount is to protect. Every user must be able to see that the ceiling's is empty.
func makeOwnDir(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil || dir != ceiling.Dir {
		return err
	}
	return os.Chmod(dir, 0o755)
}
