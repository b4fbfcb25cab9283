package plan

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"path/filepath"
	"strconv"

	"cordon/internal/adapters/agent"
	"cordon/internal/credentials"
	"cordon/internal/linux"
	"cordon/internal/spec"
	"cordon/internal/workspace/held"
	"cordon/profiles"
)

// agentPlanner is what an agent's adapter may ask of the plan.
type agentPlanner struct{ *grants }

// Offer is for what a hook's or a server's installation needs.
func (g agentPlanner) Offer(path string) (linux.File, bool) { return g.offer(path, agentsOwn) }

// Read allows for Claude Code's records, which grow with every project.
func (g agentPlanner) Read(path string) ([]byte, error) {
	const limit = 64 << 20
	if !filepath.IsAbs(path) {
		return nil, nil
	}
	file, err := g.resolve(path)
	switch {
	case linux.Missing(err):
		return nil, nil
	case err != nil:
		return nil, err
	case !g.trusts(file):
		return nil, errors.New("a jail can write it, so it may not choose what a jail gets; run in another directory, or move the file")
	case g.holdsSecrets(file) || linux.WithinAny(file.Path, "/proc", "/sys", "/dev"):
		return nil, errors.New("it lies among keys or devices; move it")
	case !file.Mode.IsRegular():
		return nil, errors.New("it is not a file; replace it")
	}
	if err := g.checkCopy(file); err != nil {
		return nil, err
	}
	data, err := linux.ReadUpTo(file.Path, limit)
	if err != nil {
		return nil, fmt.Errorf("%w; check that you may read it", linux.Cause(err))
	}
	return data, nil
}

func (g agentPlanner) Shows(path string) bool {
	file, err := g.resolve(path)
	return err == nil && g.view.shows(file.Path)
}

// Show puts a file at its real path, with a link to that where the agent looks.
func (g agentPlanner) Show(path, place string) bool {
	g.offer(path, agentsOwn)
	file, err := g.resolve(path)
	if err != nil || !filepath.IsAbs(path) || !g.view.shows(file.Path) {
		return false
	}
	// What a jail can write is not offered, and is in view all the same.
	g.view.addLinks(file.Links)
	if place != "" {
		g.Link(place, file.Path)
	}
	return true
}

func (g agentPlanner) Link(place, target string) {
	place = g.statePath(place).Path
	if place == target || g.view.through(place) != place {
		return
	}
	if isDir(target) {
		// Init would move the link aside to make room for those under it.
		maps.DeleteFunc(g.view.view, func(under string, n Node) bool {
			return n.Kind == Link && under != place && linux.Within(under, place)
		})
	}
	g.view.putNew(symlink(place, target))
}

func (g agentPlanner) MakeDir(path string) {
	dir := g.statePath(path)
	if linux.Within(dir.Path, g.home) && g.view.through(dir.Path) == dir.Path {
		g.view.addLinks(dir.Links)
		g.view.putNew(ownerDir(dir.Path))
	}
}

func (g agentPlanner) Replace(path, content string) bool {
	if _, ok := g.Peek(path); !ok || g.options.LandlockOnly {
		return false
	}
	g.replacedFiles++
	own := spec.OwnDir + "/agent-" + strconv.Itoa(g.replacedFiles)
	g.view.put(textFile(own, content))
	g.replace(path, spec.JailPath(own), "the jail's version holds no credentials")
	return true
}

func (g agentPlanner) Bind(s credentials.Secret, origin, value string) (string, bool) {
	return g.bindSecret(s, origin, value)
}

// Locate foresees where a jail without namespaces has its home and state.
func (g agentPlanner) Locate(path string) string {
	if !g.options.LandlockOnly {
		return path
	}
	return landlockLowering{&Plan{inputs: *g.inputs, granted: g.granted}, g.view.view}.locate(path)
}

func (g agentPlanner) Approved(server agent.RemoteServer) bool {
	approved, err := g.host.Store.ApprovesServer(g.host.Workspace.Project(), server.Name, server.URL)
	if err != nil {
		g.warn("the approvals of MCP servers cannot be read, so none counts: %v; give them again with cordon trust --mcp", err)
	}
	return approved
}

func (g agentPlanner) Held() iter.Seq2[string, string] {
	return func(yield func(path, private string) bool) {
		if g.options.LandlockOnly || g.policy.Workspace != profiles.WorkspaceWrite {
			return
		}
		// The guard reports a record that cannot be read.
		record, err := held.Open(g.host.Store, g.host.Workspace.Root).Read()
		if err != nil {
			return
		}
		for _, item := range record.Held() {
			if !yield(item.Path, record.Files()+item.Path) {
				return
			}
		}
	}
}

func (g agentPlanner) Given(name string) bool { return g.givesKey(name) }

func (g agentPlanner) Handed(name string) bool { return g.passedByFlag(name) }
