package supervisor

import (
	"crypto/rand"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/fault"
	"cordon/internal/linux"
	"cordon/internal/spec"
	"cordon/profiles"
	"cordon/seccomp"
)

// landlockPlan belongs to a jail without namespaces. Such a jail is planned as any other, and
// the mounts then become Landlock rules and links; see plan_bare_files.go.
type landlockPlan struct {
	// gaps say what is weaker.
	gaps []string
	// caches is the directory in the store that holds them, if there are any.
	caches string
}

func needsNamespaces(what, instead string) error {
	return fault.New(instead+"; cordon doctor says how to get namespaces here", "%s cannot be enforced with --no-namespaces", what)
}

// beginLandlockOnly refuses what has no meaning without namespaces, and names the temporary directory.
func (p *planner) beginLandlockOnly() error {
	switch limits := p.policy.Limits; {
	case p.policy.Workspace == profiles.WorkspaceReview:
		return needsNamespaces("a review", "use --checkpoint")
	case p.learn:
		return fault.New("learn on a host with namespaces, or use cordon why", "learn cannot tell what was denied with --no-namespaces")
	case limits.Processes > 0:
		return needsNamespaces("limits.processes", "remove it")
	case limits.Tmp > 0:
		return needsNamespaces("limits.tmp", "remove it")
	case len(p.policy.Files.Sockets) > 0 && !p.abi.Sockets():
		e := p.policy.Files.Sockets[0]
		return needsNamespaces(fmt.Sprintf("on Landlock ABI %d, %s", p.abi, byEntry{"files.sockets", e}), "remove it")
	}
	dir, err := p.files.Resolve(p.user.Env["TMPDIR"])
	if err != nil || !filepath.IsAbs(p.user.Env["TMPDIR"]) || len(dir.Links) > 0 || linux.Within(dir.Path, p.workspace.Root) {
		dir, _ = p.files.Resolve("/tmp")
	}
	p.plan.landlockOnly, p.plan.spec.scratch = &landlockPlan{}, filepath.Join(dir.Path, "cordon-"+rand.Text()[:10])
	return nil
}

// ownFile is the path by which the command finds a file that cordon has made for it.
func (p *planner) ownFile(name string) string { return p.plan.spec.scratch + spec.OwnDir + "/" + name }

// landlockOnlyNetwork returns none or host.
func (p *planner) landlockOnlyNetwork() (profiles.NetworkMode, error) {
	const instead = "choose --net none, or --net host for the whole network"
	n := &p.plan.network
	switch {
	case n.mode == profiles.NetworkPublic:
		return "", needsNamespaces("the network mode public", instead)
	case n.mode == profiles.NetworkAllowlist && len(n.rules.Allow)+len(n.rules.Publish) > 0:
		return "", needsNamespaces("a list of hosts or ports", instead)
	case n.mode == profiles.NetworkAllowlist:
		return profiles.NetworkNone, nil
	case n.mode == profiles.NetworkHost && len(n.rules.Deny) > 0:
		return "", needsNamespaces(byEntry{"network.deny", p.policy.Network.Deny[0]}.String()+", which", "remove it, or choose --net none")
	}
	return n.mode, nil
}

// restrictLandlockOnly has the filter shut off what namespaces would have kept apart.
func (p *planner) restrictLandlockOnly(o *seccomp.Options) error {
	o.Deny = append(o.Deny, "@ipc")
	o.NoInternet = p.plan.network.mode != profiles.NetworkHost
	o.NoUnixSockets, o.NoTruncate, o.SharedProcesses = !p.abi.Sockets(), !p.abi.Truncation(), true
	if o.Allows("io_uring_setup") {
		return needsNamespaces("a filter that allows io_uring, which gets around it,", "remove @io_uring from syscalls.allow")
	}
	if slices.ContainsFunc(keyringCalls, o.Allows) {
		return needsNamespaces("a keyring of the jail's own", "remove @keyring from syscalls.allow")
	}
	return nil
}

// landlockOnlyGaps takes the paths whose covers were dropped.
func (p *planner) landlockOnlyGaps(dropped []string) []string {
	const maxNamed = 12
	gaps := []string{
		"the host's processes and addresses are visible, and yours can be reniced",
		"any file's name and size can be learned, and the mode, times and attributes of any of yours changed",
	}
	if !p.abi.Scopes() {
		gaps = append(gaps, "your processes can be killed, and the jail can outlive cordon by killing it")
	}
	if p.abi.Sockets() {
		gaps = append(gaps, "host programs can connect to its abstract sockets")
	}
	for i, path := range dropped {
		dropped[i] = strings.TrimPrefix(path, p.workspace.Root+"/")
	}
	if slices.Sort(dropped); len(dropped) > maxNamed {
		dropped = append(dropped[:maxNamed], fmt.Sprintf("and %d more", len(dropped)-maxNamed))
	}
	named := "built-in hide and protect rules are dropped"
	if len(dropped) > 0 {
		named += " (" + strings.Join(dropped, ", ") + ")"
	}
	return append(gaps, named)
}
