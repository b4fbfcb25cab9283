package plan

import (
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"golang.org/x/sys/unix"

	"cordon/internal/ceiling"
	"cordon/internal/fault"
	"cordon/internal/linux"
	"cordon/internal/linux/terminal"
	"cordon/internal/spec"
	"cordon/internal/state"
	"cordon/internal/text"
	"cordon/internal/workspace"
	"cordon/internal/workspace/history"
	"cordon/landlock"
	"cordon/profiles"
)

// Options are what a run chooses besides its policy.
type Options struct {
	Args []string
	// Ephemeral keeps none of the writes to caches and state.
	Ephemeral bool
	// Learn reports what the command is denied.
	Learn bool
	// LandlockOnly is a jail without namespaces.
	LandlockOnly bool
}

// Host is what planning takes from the machine, besides its files.
type Host struct {
	User      linux.User
	Files     *linux.Resolver
	Workspace workspace.Workspace
	Store     state.Store
	ABI       landlock.ABI
	Terminal  terminal.Terminal
	Name      string
	// Binaries are this program, the path that it was started by, and the cordon on PATH.
	Binaries []string
	// Nonce names a Landlock-only jail's temporary directory.
	Nonce string
	// Ceiling is the administrator's, or nil.
	Ceiling *ceiling.Ceiling
}

// ReadHost looks at this machine, for a run with the given environment, directory and
// workspace. Each of those may be left empty, for this process's.
func ReadHost(environ []string, dir, root string, tty terminal.Terminal) (h Host, err error) {
	h = Host{User: linux.CurrentUser(environ), Files: new(linux.Resolver), Terminal: tty, Nonce: rand.Text()[:10]}
	if h.Ceiling, err = ceiling.Load(); err != nil {
		return h, err
	}
	if h.ABI, err = landlock.Detect(); err != nil {
		return h, err
	}
	if h.Workspace, err = workspace.Find(h.Files, h.User, dir, root); err != nil {
		return h, err
	}
	if h.Binaries, err = ownBinaries(h.Files); err != nil {
		return h, fault.New("mount /proc", "find cordon's own binary: %w", err)
	}
	h.Store = state.Open(h.Files, h.User)
	h.Name, _ = os.Hostname()
	return h, nil
}

func ownBinaries(files *linux.Resolver) ([]string, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	paths := []string{self}
	for _, name := range slices.Compact([]string{os.Args[0], "cordon"}) {
		if path, err := files.LookPath(name); err == nil && path != self {
			cwd, _ := unix.Getwd()
			paths = append(paths, linux.Join(cwd, path))
		}
	}
	return paths, nil
}

// inputs is what every stage of planning shares.
type inputs struct {
	policy  profiles.Policy
	host    Host
	options Options
	// homes are the user's real homes.
	homes []string
	// scratch is the temporary directory of a Landlock-only jail.
	scratch string
	// untrusted are the trees that this jail or an earlier one could write.
	untrusted []string
	// envKeys are the secrets that take their values from .env files, by name.
	envKeys  map[string]envKey
	warnings []string
	leftOut  []LeftOut
}

func newInputs(policy *profiles.Policy, host Host, options Options) *inputs {
	in := &inputs{policy: clone(*policy), host: host, options: clone(options), homes: host.User.Homes(host.Files)}
	if in.policy.Secrets == nil {
		in.policy.Secrets = map[string]profiles.Secret{}
	}
	if options.LandlockOnly {
		in.scratch = filepath.Join(in.tempDir(), "cordon-"+host.Nonce)
	}
	return in
}

// tempDir passes over a TMPDIR that a jail could redirect, or that is too long.
func (in *inputs) tempDir() string {
	spelled := in.host.User.Env["TMPDIR"]
	dir, err := in.resolve(spelled)
	isPlain := err == nil && filepath.IsAbs(spelled) && len(dir.Links) == 0
	if !isPlain || crowdsOutSockets(dir.Path) || linux.Within(dir.Path, in.host.Workspace.Root) {
		dir, _ = in.resolve("/tmp")
	}
	return dir.Path
}

// Reviewed returns the trees that the jail writes only through an overlay.
func (in *inputs) Reviewed() []string {
	if in.policy.Workspace != profiles.WorkspaceReview {
		return nil
	}
	return history.Trees(in.host.Workspace)
}

// Checkpoints is false for a review, which changes nothing, and whose applying can be undone.
func (in *inputs) Checkpoints() bool {
	return in.policy.Checkpoint != nil && *in.policy.Checkpoint && in.policy.Workspace != profiles.WorkspaceReview
}

func (in *inputs) warn(format string, args ...any) {
	in.warnings = append(in.warnings, text.Escape(fmt.Sprintf(format, args...)))
}

func (in *inputs) resolve(path string) (linux.File, error) { return in.host.Files.Resolve(path) }

// ownFile is the path by which the command finds a file that cordon has made for it.
func (in *inputs) ownFile(name string) string { return in.scratch + spec.OwnDir + "/" + name }

// plantedLink returns a link on the way to file that a jail could have made.
func (in *inputs) plantedLink(file linux.File) (linux.Link, bool) {
	i := slices.IndexFunc(file.Links, func(l linux.Link) bool { return linux.WithinAny(l.Path, in.untrusted...) })
	if i < 0 {
		return linux.Link{}, false
	}
	return file.Links[i], true
}

// trusts reports whether no jail could have changed the file, or the way to it.
func (in *inputs) trusts(file linux.File) bool {
	_, planted := in.plantedLink(file)
	return !planted && !linux.WithinAny(file.Path, in.untrusted...)
}

// holdsHome reports whether dir is, or is above, one of the user's homes.
func (in *inputs) holdsHome(dir string) bool {
	return slices.ContainsFunc(in.homes, func(home string) bool { return linux.Within(home, dir) })
}

func (in *inputs) secretNames() []string { return slices.Sorted(maps.Keys(in.policy.Secrets)) }

// clone copies all that exported fields, slices, maps and pointers lead to. A Plan takes its
// inputs and hands out its parts this way, so that no caller can change it.
func clone[T any](value T) T {
	detach(reflect.ValueOf(&value).Elem())
	return value
}

func detach(v reflect.Value) {
	switch kind := v.Kind(); {
	case !v.CanSet() || v.IsZero():
	case kind == reflect.Struct:
		for i := range v.NumField() {
			detach(v.Field(i))
		}
	case kind == reflect.Slice:
		v.Set(reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v))
		for i := range v.Len() {
			detach(v.Index(i))
		}
	case kind == reflect.Pointer:
		v.Set(detached(v.Elem()).Addr())
	case kind == reflect.Map:
		own := reflect.MakeMap(v.Type())
		for key, value := range v.Seq2() {
			own.SetMapIndex(key, detached(value))
		}
		v.Set(own)
	}
}

func detached(v reflect.Value) reflect.Value {
	own := reflect.New(v.Type()).Elem()
	own.Set(v)
	detach(own)
	return own
}
