package plan

import (
	"slices"

	"cordon/internal/ceiling"
	"cordon/internal/git"
	"cordon/internal/linux"
	"cordon/internal/workspace"
	"cordon/profiles"
)

// grants is the first stage of planning. It only adds to what the jail can do.
type grants struct {
	*inputs
	granted
	view growingView
}

// granted is what the first stage leaves, besides the view.
type granted struct {
	env map[string]string
	// home is the real path of the one that the jail gets.
	home string
	// writable are the host's trees that the jail can write.
	writable []string
	// chosen are the paths that the user granted, as opposed to cordon.
	chosen, chosenCaches []string
	userGit              git.UserConfig
	toolchainGrants
	programGrants
	agentGrants
	conversationGrants
	browserGrants
	remoteGrants
	apiGrants
	serviceGrants
	// bound are the secrets that were found in the user's settings.
	bound  []Secret
	logins []plannedLogin

	synced   []SyncedFile
	seeds    []Seed
	network  Network
	syscalls syscalls
	// ceilingPaths is nil on a host without a ceiling.
	ceilingPaths *ceiling.Paths

	// These are for the restrictions to act on.

	// otherCheckouts is what the repository keeps for its other worktrees.
	otherCheckouts []string
	// secretFiles are patterns for the files from which secrets are read.
	secretFiles profiles.List
	// credentialFiles lie among a toolchain's installed files.
	credentialFiles []linux.File
}

func grant(in *inputs) (*grants, error) {
	g := &grants{inputs: in, view: growingView{view{}}, granted: granted{env: map[string]string{}}}
	if err := g.startBounds(); err != nil {
		return nil, err
	}
	g.addSkeleton()
	// First, since it settles which trees are untrusted.
	if err := g.addPaths(); err != nil {
		return nil, err
	}
	g.addHome()
	g.addEnv()
	g.addPrograms()
	g.addToolchains()
	g.addGitFiles()
	if err := g.addStores(); err != nil {
		return nil, err
	}

	// Agents' settings name hosts and secrets, so they come before the network.
	g.findLogins()
	g.discoverAgents()
	if err := g.addNetwork(); err != nil {
		return nil, err
	}
	if err := g.boundHosts(); err != nil {
		return nil, err
	}
	if err := g.addRemotes(); err != nil {
		return nil, err
	}
	g.addGitStage()
	if err := g.addAPIs(); err != nil {
		return nil, err
	}
	if err := g.addSyscalls(); err != nil {
		return nil, err
	}
	g.provisionAgents()
	g.addConversations()
	g.addBrowser()
	g.addServices()
	g.answerAliases()

	// These pass a variable only if the path that it holds is in the view.
	g.addLocations()
	g.addCAs()
	if err := g.addSecrets(); err != nil {
		return nil, err
	}
	if err := g.placeLogins(); err != nil {
		return nil, err
	}
	return g, g.endBounds()
}

// trees are where patterns apply: the workspace, and then all that the user granted
// outside it. A toolchain's files are left alone, or "*.pem" would hide its CAs.
func (g *granted) trees(w workspace.Workspace) []string {
	trees := []string{w.Root}
	for _, path := range slices.Concat(g.chosen, g.chosenCaches) {
		if !linux.WithinAny(path, w.Root, w.Git.Common) {
			trees = append(trees, path)
		}
	}
	return trees
}
