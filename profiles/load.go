package profiles

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"cordon/internal/adapters/toolchain/survey"
	"cordon/internal/fault"
	"cordon/internal/git"
	"cordon/internal/linux"
	"cordon/internal/state"
	"cordon/internal/text"
	"cordon/internal/workspace"
)

// Options choose the profiles that make up a policy.
type Options struct {
	// Dir and Workspace find the workspace, as they do in jail.Cmd.
	Dir, Workspace string
	// Files are profile files to read after the user's and the project's.
	Files []string
	// Profiles are names to apply, in order.
	Profiles []string
	// NoUserConfig leaves out $XDG_CONFIG_HOME/cordon/profiles.toml, and the hosts and paths that
	// the user has saved for the project.
	NoUserConfig bool
	// NoProject leaves out the project's file, and with it whatever that forbids.
	// There need then be no workspace.
	NoProject bool
	// Command is the program that will run. If it is an agent, its profile is applied.
	Command string
	// NoAuto leaves out the toolchains' and the agent's profiles.
	NoAuto bool
}

// Load merges the built-in base, the toolchains in the workspace, the agent's profile, the default
// of the user's file, the project's and each of o.Files, and then each of o.Profiles.
// It fails if the project's profile needs an approval that the user has not given.
func Load(o Options) (*Policy, error) {
	s, err := Open(o)
	if err != nil {
		return nil, err
	}
	policy, err := s.Policy()
	if err != nil {
		return nil, err
	}
	if err := s.Accept(); err != nil {
		return nil, err
	}
	return policy, nil
}

// Stack is the profiles that bear on one workspace, parsed once. It is for programs
// that ask the user for approval; others need only [Load].
type Stack struct {
	site
	options Options
	store   state.Store
	// project is what approvals are bound to.
	project   string
	workspace workspace.Workspace
	// toolchains are those that were found there.
	toolchains []string
	// repository and main are the workspace's git directories, and its main checkout if it is a linked one.
	repository git.Layout
	main       string

	// files are in rising order of precedence.
	files    []*file
	builtins map[string]*profile
	used     map[*file]bool
	policy   *Policy
	// automatic is the policy before the first -p, with the toolchains whatever the
	// options say, so that a flag never changes what needs approval.
	automatic *Policy
	inUse     []layer
	approvals approvals
	// shadowed is a project file with profiles that is passed over for another.
	shadowed string
	// stalePaths has a warning for each saved path that is left out.
	stalePaths []string
}

// Open reads and merges the profiles. It changes nothing, and approves nothing.
func Open(o Options) (*Stack, error) {
	s, err := locate(o)
	if err != nil && !o.NoProject {
		return nil, err
	}
	if path := state.ConfigFile(s.user); path != "" && !o.NoUserConfig {
		if _, err := os.Lstat(path); !linux.Missing(err) {
			if err := s.readTrusted(path); err != nil {
				return nil, err
			}
			s.takeNamespaces()
		}
	}
	if !o.NoProject {
		if err := s.readProject(); err != nil {
			return nil, err
		}
	}
	for _, path := range o.Files {
		if err := s.readNamed(path); err != nil {
			return nil, err
		}
	}
	if err := s.checkNoNamespaces(); err != nil {
		return nil, err
	}
	var near []string
	s.toolchains, near = survey.Toolchains(s.workspace, s.store, s.user)
	if err := s.merge(s.toolchains, near); err != nil {
		return nil, err
	}
	if !o.NoProject && !o.NoUserConfig {
		if err := s.addSavedHosts(); err != nil {
			return nil, err
		}
		if err := s.addSavedPaths(); err != nil {
			return nil, err
		}
	}
	if slices.ContainsFunc(s.files, func(f *file) bool { return f.untrusted }) {
		if s.approvals, err = s.readApprovals(); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (s *Stack) addSavedHosts() error {
	rules, err := s.store.Hosts(s.project)
	for _, rule := range rules {
		s.policy.Network.Allow = append(s.policy.Network.Allow, Entry{rule, Origin{source: &source{name: "cordon allow --save"}}})
	}
	return err
}

func locate(o Options) (*Stack, error) {
	s := &Stack{options: o, builtins: map[string]*profile{}, used: map[*file]bool{}, policy: merged(), automatic: merged()}
	s.site = site{paths: new(linux.Resolver), user: linux.CurrentUser(nil), trustedTables: s.trustedTableHosts}
	s.store = state.Open(s.paths, s.user)
	w, err := workspace.Find(s.paths, s.user, o.Dir, o.Workspace)
	if err == nil {
		s.root = w.Root
		s.project = w.Project()
		s.workspace = w
		s.repository = w.Git
		s.main = w.Main
	}
	return s, err
}

// Root returns the real path of the workspace.
func (s *Stack) Root() string { return s.root }

// ProjectFiles are where a project keeps its profiles. The first that exists is read.
func ProjectFiles() []string { return []string{".cordon/profiles.toml", "profiles.toml"} }

// projectTree is the main checkout for a linked worktree that has no file of its own, as when git does not track it.
func (s *Stack) projectTree() string {
	has := func(tree string) bool {
		return slices.ContainsFunc(ProjectFiles(), func(name string) bool {
			_, err := os.Lstat(tree + "/" + name)
			return !linux.Missing(err)
		})
	}
	if s.main != "" && !has(s.root) && has(s.main) {
		return s.main
	}
	return s.root
}

func (s *Stack) readProject() error {
	tree := s.projectTree()
	apart, usual := tree+"/"+ProjectFiles()[0], tree+"/"+ProjectFiles()[1]
	info, usualErr := os.Lstat(usual)
	if _, err := os.Lstat(apart); !linux.Missing(err) {
		if usualErr == nil && info.Mode().IsRegular() {
			data, _ := linux.ReadFile(usual)
			if f, err := parse(&source{name: usual, text: decodeText(data)}); err == nil && len(f.profiles) > 0 {
				s.shadowed = usual
			}
		}
		return s.readUntrusted(tree, apart, "")
	}
	if !linux.Missing(usualErr) {
		return s.readUntrusted(tree, usual, "")
	}
	s.files = append(s.files, &file{source: &source{name: usual + " (missing)"}, untrusted: true})
	return nil
}

// readNamed trusts a -f file unless a jail in any of the project's checkouts could have written
// it, or redirected the way to it.
func (s *Stack) readNamed(path string) error {
	cwd, _ := os.Getwd()
	target, _ := s.paths.Resolve(linux.Join(cwd, path))
	inside := []string{target.Path}
	for _, link := range target.Links {
		inside = append(inside, link.Path)
	}
	trees := []string{s.root, s.main}
	for _, c := range s.repository.Linked() {
		trees = append(trees, c.Root)
	}
	for _, tree := range append(trees, s.repository.Common) {
		i := slices.IndexFunc(inside, func(p string) bool { return linux.Within(p, tree) })
		if i < 0 {
			continue
		}
		if slices.ContainsFunc(s.files, func(f *file) bool { return f.untrusted && f.source.name == target.Path }) {
			return nil
		}
		return s.readUntrusted(tree, linux.Join(cwd, path), "."+inside[i][len(tree):])
	}
	return s.readTrusted(path)
}

func (s *Stack) readUntrusted(tree, path, id string) error {
	target, err := s.paths.Resolve(path)
	if err == nil && !linux.Within(target.Path, tree) {
		return fault.New("remove the link, and give the real file to -f", "%s leads out of the workspace, to %s", path, target.Path)
	}
	var data []byte
	if err == nil {
		data, err = linux.ReadFile(target.Path)
		path = target.Path
	}
	f, err := s.add(path, data, err)
	if err != nil {
		return err
	}
	f.untrusted = true
	f.id = id
	if err := f.checkNoAgents(); err != nil {
		return err
	}
	return f.checkNoSources()
}

func (s *Stack) readTrusted(path string) error {
	data, err := readAny(path)
	cwd, _ := os.Getwd()
	s.policy.Sources = append(s.policy.Sources, linux.Join(cwd, path))
	_, err = s.add(path, data, err)
	return err
}

// readAny also takes a pipe, for -f <(...).
func readAny(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, linux.MaxFileSize+1))
	if len(data) > linux.MaxFileSize {
		return nil, linux.ErrTooLarge
	}
	return data, err
}

func (s *Stack) add(path string, data []byte, readErr error) (*file, error) {
	if errors.Is(readErr, linux.ErrTooLarge) {
		return nil, fault.New("check that this is the file you meant; a profile is a few kilobytes", "%s: %w", path, readErr)
	} else if readErr != nil {
		return nil, fault.New(missingFileHint(path), "read profile %s: %w", path, linux.Cause(readErr))
	}
	f, err := parse(&source{name: path, text: decodeText(data)})
	s.files = append(s.files, f)
	return f, err
}

func missingFileHint(path string) string {
	dir, name := filepath.Split(path)
	var names []string
	for _, entry := range linux.List(dir + ".") {
		names = append(names, entry.Name())
	}
	if near, ok := text.Nearest(name, names); ok && near != name {
		return `did you mean "` + dir + near + `"?`
	}
	return "check the path, and that you may read the file"
}
