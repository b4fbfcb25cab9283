package export

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/moby/sys/mountinfo"
	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"cordon/internal/fault"
	"cordon/internal/linux"
)

// RunscFlags are what gVisor needs to run a bundle, besides --network.
const RunscFlags = "--ignore-cgroups --oci-seccomp"

// bundle is an OCI bundle that is being written.
type bundle struct {
	*Layout
	// dir is a real path.
	dir  string
	spec specs.Spec
}

// OCI writes a bundle for rootless runc and runsc into dir, which must be new or empty.
// With terminal, the runtime gives the command a pty. It returns what the bundle lacks.
func OCI(l Layout, dir string, terminal bool) (lost []string, err error) {
	for _, word := range slices.Concat(l.Args, l.Env, []string{l.Dir, dir}) {
		if !utf8.ValidString(word) {
			name, _, _ := strings.Cut(word, "=")
			return nil, fault.New("rename it, or use export bwrap", "%s is not UTF-8, which a bundle cannot hold", name)
		}
	}
	if dir, err = emptyDir(dir); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(l.Entries, func(e Entry) bool { return e.Path == dir }) {
		return nil, fault.New("name a directory of its own", "%s is in the jail, so the command could change its own bundle", dir)
	}
	l.Entries = slices.Clone(l.Entries)
	if l.around(dir).Kind >= Read {
		l.hideBundle(dir)
	}
	b := &bundle{Layout: l.plain(), dir: dir}
	if err = b.write(terminal); err != nil {
		for _, entry := range linux.List(dir) {
			_ = linux.RemoveAll(dir + "/" + entry.Name())
		}
		return nil, fault.New("check that there is room, and export again", "write the bundle: %w", err)
	}
	return b.Lost, nil
}

// emptyDir returns the real path of a directory that holds nothing.
func emptyDir(dir string) (string, error) {
	// It will hold the values of variables.
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		cwd, _ := os.Getwd()
		dir, err = filepath.EvalSymlinks(linux.Join(cwd, dir))
	}
	switch {
	case err != nil:
		return "", fault.New("name a directory that you can create", "%w", err)
	case len(linux.List(dir)) > 0:
		return "", fault.New("name a new directory, or remove that one", "%s is not empty", dir)
	}
	return dir, nil
}

// hideBundle keeps the command from rewriting its own policy.
func (l *Layout) hideBundle(dir string) {
	if l.around(dir).Kind == Write {
		l.lose("the bundle is in a writable tree: it is hidden from its own command, but any other jail there can change it")
	}
	l.put(Entry{Kind: Hidden, Path: dir, Dir: true})
	l.Pins = slices.Clone(l.Pins)
	for ; dir != "/"; dir = filepath.Dir(dir) {
		l.Pins = append(l.Pins, dir)
	}
}

func (b *bundle) write(terminal bool) error {
	filter, notes, err := Seccomp(*b.Layout)
	if err != nil {
		return err
	}
	b.describeProcess(terminal)
	b.spec.Linux.Seccomp = filter
	b.Lost = append(b.Lost, notes...)
	b.lose("the command has uid 0, without capabilities, since runc maps no other; its files are still yours")
	if err := b.addInnerMounts(); err != nil {
		return err
	}
	if err := os.Mkdir(b.dir+"/files", 0o700); err != nil {
		return err
	}
	// The first entry is in the root, and so makes it.
	for i, e := range b.Entries {
		if err := b.add(e, b.dir+"/files/"+strconv.Itoa(i)); err != nil {
			return err
		}
	}
	if b.has(Kept) {
		b.lose("caches and state start empty, and are kept in the bundle")
	}
	if b.has(Socket) {
		b.lose("runsc reaches a granted socket only with --host-uds=open")
	}
	config, err := json.MarshalIndent(b.spec, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(b.dir+"/config.json", append(config, '\n'), 0o600)
}

func (b *bundle) describeProcess(terminal bool) {
	b.spec = specs.Spec{
		Version: "1.0.2",
		Root:    &specs.Root{Path: "rootfs", Readonly: true},
		Process: &specs.Process{
			Terminal: terminal, Args: b.Args, Env: b.Env, Cwd: b.Dir, NoNewPrivileges: true, Capabilities: &specs.LinuxCapabilities{},
		},
		Mounts: []specs.Mount{
			newMount("proc", "/proc", "nosuid", "nodev", "noexec"),
			newMount("tmpfs", "/dev", "nosuid", "mode=755", "size=64k"),
			newMount("devpts", "/dev/pts", "nosuid", "noexec", "newinstance", "ptmxmode=0666"),
		},
		Linux: &specs.Linux{
			MaskedPaths: b.ProcHidden, ReadonlyPaths: b.ProcSealed,
			UIDMappings: []specs.LinuxIDMapping{{HostID: uint32(os.Geteuid()), Size: 1}},
			GIDMappings: []specs.LinuxIDMapping{{HostID: uint32(os.Getegid()), Size: 1}},
		},
	}
	l := b.spec.Linux
	for _, kind := range []specs.LinuxNamespaceType{"user", "mount", "pid", "ipc", "uts", "cgroup", "network"} {
		if kind != specs.NetworkNamespace || !b.HostNetwork {
			l.Namespaces = append(l.Namespaces, specs.LinuxNamespace{Type: kind})
		}
	}
	limits := b.Limits
	if limits.Memory > 0 || limits.CPUs > 0 || limits.Processes > 0 {
		l.Resources = &specs.LinuxResources{}
		b.lose("limits on memory, CPU and processes need a cgroup that the runtime can use; runsc with --ignore-cgroups applies NONE")
	}
	if limits.Memory > 0 {
		l.Resources.Memory = &specs.LinuxMemory{Limit: &limits.Memory, Swap: &limits.Memory}
	}
	if limits.CPUs > 0 {
		const period = 100_000
		l.Resources.CPU = &specs.LinuxCPU{Quota: new(int64(limits.CPUs * period)), Period: new(uint64(period))}
	}
	if limits.Processes > 0 {
		l.Resources.Pids = &specs.LinuxPids{Limit: &limits.Processes}
	}
}

func newMount(kind, path string, options ...string) specs.Mount {
	return specs.Mount{Destination: path, Type: kind, Source: kind, Options: options}
}

// add makes an entry in the root, or mounts it. own is a free path for what it needs.
func (b *bundle) add(e Entry, own string) error {
	around := b.around(e.Path)
	if !utf8.ValidString(e.Path) {
		return fmt.Errorf("%s is not UTF-8, which a bundle cannot hold", e.Path)
	}
	if around.Kind == Directory && !linux.Within(e.Path, "/dev") {
		if err := makeInRoot(b.dir+"/rootfs"+e.Path, e); err != nil || !e.Kind.isMount() {
			return err
		}
	}
	switch e.Kind {
	case Directory, Private:
		options := []string{"nosuid", "nodev", fmt.Sprintf("mode=%o", e.Mode)}
		if b.Limits.Tmp > 0 {
			options = append(options, fmt.Sprint("size=", b.Limits.Tmp))
		}
		b.spec.Mounts = append(b.spec.Mounts, newMount("tmpfs", e.Path, options...))
	case Link:
		b.lose("the link %s is left out, since a bundle cannot put one in a private directory", e.Path)
	case File:
		b.bind(own, e.Path, "ro")
		return os.WriteFile(own, []byte(e.Data), 0o644)
	case Kept:
		b.bind(own, e.Path, "rw")
		return os.Mkdir(own, 0o700)
	case Hidden:
		b.bind(own, e.Path, "ro")
		if e.Dir {
			return os.Mkdir(own, 0)
		}
		return os.WriteFile(own, nil, 0)
	case Write:
		b.bind(e.Path, e.Path, "rw")
	case Device:
		device := specs.Mount{Destination: e.Path, Type: "bind", Source: e.Path, Options: []string{"rbind", "nosuid"}}
		b.spec.Mounts = append(b.spec.Mounts, device)
	default:
		b.bind(e.Path, e.Path, "ro")
	}
	return nil
}

func (b *bundle) bind(source, path, access string) {
	options := []string{"rbind", "nosuid", "nodev", access}
	// Flags that the host has set are locked, and must be repeated.
	var stat unix.Statfs_t
	_ = unix.Statfs(source, &stat)
	if stat.Flags&unix.ST_NOEXEC != 0 {
		options = append(options, "noexec")
	}
	if stat.Flags&unix.ST_RDONLY != 0 {
		options[3] = "ro"
	}
	b.spec.Mounts = append(b.spec.Mounts, specs.Mount{Destination: path, Type: "bind", Source: source, Options: options})
}

// addInnerMounts names the host's mounts inside read-only trees. runc would leave them
// writable, and runsc does not know the option that reaches them.
func (b *bundle) addInnerMounts() error {
	mounts, err := mountinfo.GetMounts(nil)
	for _, m := range mounts {
		named := slices.ContainsFunc(b.Entries, func(e Entry) bool { return e.Path == m.Mountpoint })
		if !named && b.around(m.Mountpoint).Kind == Read {
			b.put(Entry{Kind: Read, Path: m.Mountpoint, Dir: isDir(m.Mountpoint)})
		}
	}
	return err
}

// makeInRoot makes an entry, or the place to mount it on.
func makeInRoot(path string, e Entry) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	switch {
	case e.Kind == Link:
		return os.Symlink(e.Data, path)
	case e.Dir:
		return os.Mkdir(path, 0o755)
	}
	return os.WriteFile(path, []byte(e.Data), 0o644)
}
