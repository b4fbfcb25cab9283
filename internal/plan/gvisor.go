package plan

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"cordon/internal/fault"
	"cordon/internal/linux"
	"cordon/internal/spec"
	"cordon/internal/workspace/remotes"
	"cordon/profiles"
	"cordon/seccomp"
)

// IsolationGVisor names the boundary of a jail whose commands run on gVisor's kernel.
const IsolationGVisor = "gvisor"

// GetRunsc says how to get gVisor.
const GetRunsc = "install gVisor: sudo apt install runsc on Debian and Ubuntu, or see https://gvisor.dev/docs/user_guide/install/"

// OnGVisor reports whether the command runs on gVisor's kernel.
func (in *inputs) OnGVisor() bool { return in.policy.Runtime == profiles.RuntimeGVisor }

// Isolation names the boundary that this jail gives.
func (in *inputs) Isolation() string {
	if in.OnGVisor() {
		return IsolationGVisor
	}
	return Isolation
}

// boundary begins the label.
func (in *inputs) boundary() string {
	if in.OnGVisor() {
		return "gvisor jail, on gVisor's kernel but with the host's TCP/IP stack, not a VM"
	}
	return Isolation + " jail, weaker than a VM"
}

// gVisorGaps take the place of Landlock's.
func gVisorGaps() []string {
	return []string{
		"Landlock is not applied, since runsc must make mounts",
		"TCP and UDP sockets are the host kernel's",
	}
}

// refuseOnGVisor offers the host's kernel only if the ceiling would allow that.
func (in *inputs) refuseOnGVisor(problem, instead string) error {
	if excess := in.host.Ceiling.GVisor(); excess != nil {
		return excess.Refuse(problem+", and a run without gVisor", instead)
	}
	return fault.New(instead+"; or run without gVisor, with --runtime native", "%s", problem)
}

func (in *inputs) notOnGVisor(what, instead string) error {
	return in.refuseOnGVisor(what+" cannot be enforced on gVisor", instead)
}

// checkGVisor refuses the settings that gVisor cannot enforce.
func (in *inputs) checkGVisor() error {
	allowed := seccomp.Options{Allow: in.policy.Syscalls.Allow.Values()}
	switch {
	case !in.OnGVisor():
	case in.options.LandlockOnly:
		return in.refuseOnGVisor("gVisor cannot run without namespaces",
			"leave out --no-namespaces, or namespaces = false (cordon doctor says how to get namespaces here)")
	case in.options.Learn:
		return in.refuseOnGVisor("learn cannot tell what was denied on gVisor", "use cordon why")
	case len(allowed.Allowable()) != len(seccomp.Options{}.Allowable()):
		return in.notOnGVisor("syscalls.allow, whose calls its kernel lacks,", "remove that")
	}
	return nil
}

// fitGVisor refuses the grants that gVisor cannot pass on, and finds runsc.
func (p *Plan) fitGVisor() (err error) {
	if !p.OnGVisor() {
		return nil
	}
	for _, n := range p.view.sorted() {
		switch {
		case !n.Granted() || !n.Kind.fromHost():
		case n.Kind == HostSocket:
			return p.notOnGVisor("a grant of only the socket "+n.Path, "remove it, and use --host-port if the server can listen on TCP")
		case n.Kind == HostDevice:
			return p.notOnGVisor("the grant of the device "+n.Path, "remove it")
		case linux.WithinAny(n.Path, "/dev", "/proc", "/sys") && slices.Contains(p.trees(p.host.Workspace), n.Path):
			return p.notOnGVisor("the grant of "+n.Path+", where it has files of its own,", "move it elsewhere")
		}
	}
	p.runsc, err = p.findRunsc()
	return err
}

// findRunsc passes over each place that a jail could have written. The usual two come last, for a PATH that lacks them.
func (p *Plan) findRunsc() (spec.HostPath, error) {
	var passedOver string
	for _, dir := range slices.Concat(filepath.SplitList(p.host.User.Env["PATH"]), []string{"/usr/local/bin", "/usr/bin"}) {
		file, err := p.resolve(filepath.Join(dir, "runsc"))
		switch {
		case !filepath.IsAbs(dir) || err != nil || !file.Mode.IsRegular() || file.Mode&0o111 == 0:
		case !p.trusts(file) || p.wasJails(file):
			passedOver = cmp.Or(passedOver, file.Path)
		default:
			return spec.HostPath(file.Path), nil
		}
	}
	if passedOver != "" {
		return "", fault.New(GetRunsc, "the only runsc is %s, which a jail could have changed", passedOver)
	}
	if excess := p.host.Ceiling.GVisor(); excess != nil {
		return "", fault.New(GetRunsc, "the administrator's %s needs runsc, which is not on PATH", excess)
	}
	return "", fault.New(GetRunsc, "the runtime gvisor needs runsc, which is not on PATH")
}

// wasJails reports whether an earlier jail could have made the file, or a link on the way to it. What a jail makes is the user's.
func (p *Plan) wasJails(file linux.File) bool {
	paths := []string{file.Path}
	for _, link := range file.Links {
		paths = append(paths, link.Path)
	}
	return slices.ContainsFunc(paths, func(path string) bool {
		info, err := os.Lstat(path)
		return err != nil || int(info.Sys().(*syscall.Stat_t).Uid) == p.host.User.UID && remotes.WasWritable(p.host.Store, path)
	})
}
