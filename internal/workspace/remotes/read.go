package remotes

import (
	"path/filepath"
	"slices"
	"sync"

	"cordon/internal/git"
	"cordon/internal/git/commits"
	"cordon/internal/git/remote"
	"cordon/internal/linux"
	"cordon/internal/state"
	"cordon/internal/workspace"
)

// Reader finds a workspace's remotes, without running git.
type Reader struct {
	User      linux.User
	Workspace workspace.Workspace
	Store     state.Store
	// Untrusted are the trees that a jail can write, besides the workspace's.
	Untrusted []string
}

// Entry is a use of an address, by the repository or one of its submodules.
type Entry struct {
	remote.Use
	// Doubt says why it needs the user's approval. It is empty if it needs none, or has it.
	Doubt string
}

// maxRepositories bounds the submodules whose own configurations are read.
const maxRepositories = 500

// repository is the workspace's, or a submodule's.
type repository struct {
	layout git.Layout
	// tree is the work tree, and name the submodule's.
	tree, name string
	config     git.Effective
	// configs are the main files of those around it, and then its own.
	configs []string
}

// usualConfig also stands for whichever repository a jail points .git at.
func (r Reader) usualConfig() string { return r.Workspace.Root + "/.git/config" }

func (r Reader) mainConfig() string {
	if r.Workspace.Git.Common == "" {
		return r.usualConfig()
	}
	return r.Workspace.Git.Common + "/config"
}

func (r Reader) locator() git.Locate {
	w := r.Workspace
	trees := append([]string{w.Root, w.Git.Common, w.Main}, r.Untrusted...)
	files := new(linux.Resolver)
	return func(path string) (linux.File, bool, error) {
		file, err := files.Resolve(path)
		planted := slices.ContainsFunc(file.Links, func(l linux.Link) bool { return linux.WithinAny(l.Path, trees...) })
		return file, !planted && !linux.WithinAny(file.Path, trees...), err
	}
}

// Config returns the settings that git would use in the workspace.
func (r Reader) Config() git.Effective { return r.configOf(r.Workspace.Git, r.locator()) }

func (r Reader) configOf(l git.Layout, locate git.Locate) git.Effective {
	return git.ReadEffective(r.User, locate, l, sync.OnceValue(func() string {
		refs, _ := commits.ReadCheckouts(l)
		branch, _ := refs.Head(l.Dir).Target()
		return branch
	}))
}

func everything(git.Sourced) bool { return true }

// repositories returns the workspace's first, and then its submodules', at any depth.
func (r Reader) repositories() []repository {
	if r.Workspace.Git.Common == "" {
		return nil
	}
	locate := r.locator()
	configs := slices.Compact([]string{r.usualConfig(), r.mainConfig()})
	all := []repository{{layout: r.Workspace.Git, tree: r.Workspace.Root, configs: configs}}
	for i := 0; i < len(all); i++ {
		all[i].config = r.configOf(all[i].layout, locate)
		for _, use := range remote.Uses(all[i].config.Where(everything)) {
			if module, ok := all[i].module(use, locate); ok && len(all) < maxRepositories {
				all = append(all, module)
			}
		}
	}
	return all
}

func (repo repository) module(use remote.Use, locate git.Locate) (repository, bool) {
	if !use.IsSubmodule {
		return repository{}, false
	}
	dir := repo.layout.Dir + "/modules/" + use.Name
	// A name may hold "..", and a link may lead to another repository.
	if file, _, err := locate(dir + "/config"); err != nil || file.Path != dir+"/config" {
		return repository{}, false
	}
	module := repository{layout: git.Layout{Dir: dir, Common: dir}, name: use.Name}
	module.configs = append(slices.Clone(repo.configs), dir+"/config")
	if tree := module.layout.Config().Get("core.worktree"); tree != "" {
		module.tree = filepath.Clean(linux.Join(dir, tree))
	}
	return module, true
}

// uses leaves out pushing to a submodule.
func (repo repository) uses(keep func(git.Sourced) bool) (uses []remote.Use) {
	for _, use := range remote.Uses(repo.config.Where(keep)) {
		if repo.name != "" && !use.IsSubmodule {
			use.Name, use.IsSubmodule = repo.name, true
		}
		if !use.IsSubmodule || use.Service == remote.UploadPack {
			uses = append(uses, use)
		}
	}
	return uses
}

// unregistered returns the submodules as .gitmodules has them.
func (repo repository) unregistered() []remote.Use {
	named, _ := git.ReadConfig(repo.tree + "/.gitmodules")
	config := repo.config.Where(func(e git.Sourced) bool { return e.Section == "url" })
	var base string
	if uses := repo.uses(everything); len(uses) > 0 {
		base = uses[0].Spelled
	}
	for _, e := range named {
		if e.Section == "submodule" && e.Key == "url" {
			e.Value = remote.Relative(base, e.Value)
			config = append(config, e)
		}
	}
	return remote.Uses(config)
}

func (r Reader) digests() (digests []string) {
	for _, repo := range r.repositories() {
		for _, use := range repo.uses(everything) {
			digests = append(digests, addressDigest(use))
		}
	}
	return digests
}

// Files returns every configuration file that git reads for the repository or its submodules.
func (r Reader) Files() (files []string) {
	for _, repo := range r.repositories() {
		for _, e := range repo.config {
			if e.File != "" && !slices.Contains(files, e.File) {
				files = append(files, e.File)
			}
		}
	}
	return files
}

// Entries returns every use, those of the workspace's own remotes first.
func (r Reader) Entries() (entries []Entry) {
	const maxEntries = 4000
	j := r.newJudge()
	for _, repo := range r.repositories() {
		usersOwn := map[remote.Use]bool{}
		for _, use := range repo.uses(j.isUsers) {
			usersOwn[use] = true
		}
		for _, use := range repo.uses(everything) {
			entries = append(entries, Entry{use, j.doubt(repo, use, usersOwn[use])})
		}
		for _, use := range repo.unregistered() {
			entries = append(entries, Entry{use, "only .gitmodules names it, which a jail can edit"})
		}
		if len(entries) > maxEntries {
			entries = entries[:maxEntries]
			break
		}
	}
	return j.settle(entries)
}

// Pending returns what needs approval, once each, and without what the supervisor could not reach anyway.
func (r Reader) Pending() []Entry {
	seen := map[string]bool{}
	return slices.DeleteFunc(r.Entries(), func(e Entry) bool {
		_, _, err := remote.Parse(e.Address)
		isRepeat := seen[addressDigest(e.Use)]
		seen[addressDigest(e.Use)] = true
		return e.Doubt == "" || err != nil || isRepeat
	})
}
