package plan

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"cordon/internal/spec"
	"cordon/internal/text"
)

// lowerGVisor adds runsc and its bundle to the jail's mounts, which gVisor gets as they are.
func (p *Plan) lowerGVisor(j *spec.Jail) {
	if !p.OnGVisor() {
		return
	}
	j.GVisor.Args = []string{
		"--root=" + spec.RunscState, "--rootless", "--ignore-cgroups",
		// The "host" is the jail, whose only way out is the proxy.
		"--network=host",
		// Writes go straight to the jail's mounts, and each look-up goes there too. A cached
		// file would still be writable after the guard has put a read-only mount on it.
		"--overlay2=none", "--file-access=shared", "--file-access-mounts=shared", "--dcache=0",
		"--host-uds=none", "--host-fifo=open",
		"run", "--bundle=" + spec.BundleDir, "cordon-" + p.host.Nonce,
	}
	j.GVisor.PipeDir = p.openerDir
	j.Mounts = append(j.Mounts,
		spec.Mount{Path: filepath.Dir(spec.PinCheck), Kind: spec.Tmpfs, Mode: 0o700, Dir: true, Create: true},
		spec.Mount{Path: spec.PinCheck, Kind: spec.Rebind, From: spec.MaskDir, Dir: true, Create: true},
		spec.Mount{Path: spec.GuestBinary, Kind: spec.BindReadOnly, Host: spec.HostPath(p.host.Binaries[0]), Create: true},
		spec.Mount{Path: spec.BundleDir, Kind: spec.Tmpfs, Mode: 0o700, Dir: true, Create: true},
		spec.Mount{Path: spec.Runsc, Kind: spec.BindReadOnly, Host: p.runsc, Create: true},
		spec.Mount{Path: spec.BundleDir + "/config.json", Kind: spec.MakeFile, Mode: 0o600, Content: p.bundle(), Create: true},
		spec.Mount{Path: spec.GuestRoot, Kind: spec.MakeDir, Mode: 0o700, Dir: true, Create: true},
		// The kernel lets runsc mount a /proc only if there is one without masks.
		spec.Mount{Path: spec.BundleDir + "/proc", Kind: spec.Proc, Dir: true, Create: true})
}

// hostMkfifo has the host's kernel make the named pipes, and waits for them.
const hostMkfifo = `mkfifo() {
	for fifo; do
		case $fifo in /*) echo "${fifo##*/}" >%s ;; *) continue ;; esac
		waited=0
		until [ -p "$fifo" ]; do
			[ $((waited += 1)) -le 500 ] && sleep 0.01 || return
		done
	done
}
`

// script fits one that speaks to the supervisor through named pipes.
func (p *Plan) script(content string) spec.Content {
	if p.OnGVisor() {
		interpreter, rest, _ := strings.Cut(content, "\n")
		content = interpreter + "\n" + fmt.Sprintf(hostMkfifo, text.ShellWord(p.openerDir+"/"+spec.PipeRequests)) + rest
	}
	return spec.Content(content)
}

// bundle holds nothing of the command's, which the guest's init is told later.
func (p *Plan) bundle() spec.Content {
	config := specs.Spec{
		Version: "1.0.2", Hostname: p.host.Name, Root: &specs.Root{Path: spec.GuestRoot}, Linux: &specs.Linux{},
		Process: &specs.Process{
			Args: spec.RoleInit.Args(), Env: []string{"GOMAXPROCS=1", "TZ=", "HOME=/"}, Cwd: "/",
			NoNewPrivileges: true, Capabilities: &specs.LinuxCapabilities{},
		},
		Mounts: []specs.Mount{
			// Or gVisor would put its own there.
			{Destination: "/tmp", Type: "bind", Source: spec.GuestRoot + "/tmp", Options: []string{"rbind"}},
			{Destination: "/dev/shm", Type: "tmpfs", Source: "tmpfs", Options: []string{"mode=1777", fmt.Sprint("size=", p.tmpBytes())}},
		},
	}
	// To gVisor, all other groups are this one. It must not refuse what the host's kernel would allow them.
	if groups, _ := os.Getgroups(); len(groups) > 0 {
		const unmapped = 65534
		config.Process.User.AdditionalGids = []uint32{unmapped}
	}
	data, _ := json.Marshal(config)
	return spec.Content(data)
}

// tmpBytes is Base.TmpSize for a kernel that takes no percentage.
func (p *Plan) tmpBytes() int64 {
	if size := p.policy.Limits.Tmp; size > 0 {
		return size
	}
	var host unix.Sysinfo_t
	_ = unix.Sysinfo(&host)
	return int64(host.Totalram) * int64(host.Unit) / 4
}
