//go:build peers

package test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/user"
	"strconv"
	"strings"
	"testing"

	docker "github.com/moby/profiles/seccomp"
	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
)

// containerTests are the Landlock-only tests that need no namespaces, not even for a control.
var containerTests = []string{
	"PeersInsideAContainer", "NoNamespacesFiles", "NoNamespacesSockets", "NoNamespacesProcesses", "NoNamespacesKeepsStateAndCheckpoints",
	"NoNamespacesOpensOnlyItsOwnTerminals", "NoNamespacesHasItsOwnSharedMemory", "NoNamespacesTemporaryFiles",
}

// TestPeersDockersDefaults runs this binary's own tests under runc.
func TestPeersDockersDefaults(t *testing.T) {
	for name, uid := range map[string]uint32{"root": 0, "user": 1000} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t).withPath("/usr/sbin")
			config := w.container(uid, "/tests", "-test.v", "-test.run", "^Test("+strings.Join(containerTests, "|")+")$")
			text, err := json.Marshal(config)
			must(t, err)
			w.write(w.root+"/config.json", string(text))
			cmd := w.command("sh", "-c", `runc --root "$0/state" run --bundle "$0" "${0##*/}"`, w.root)
			r := w.finish(cmd)
			for _, test := range containerTests {
				if !strings.Contains(r.stdout, "--- PASS: Test"+test+" ") {
					t.Fatalf("Test%s did not pass:\n%s%s", test, r.stdout, r.stderr)
				}
			}
			r.succeeds()
		})
	}
}

// container has Docker's seccomp profile, capabilities and masks, the host's /usr and /etc, and no network but its loopback.
func (w *world) container(uid uint32, args ...string) *specs.Spec {
	var capabilities []string
	for name := range strings.FieldsSeq("CHOWN DAC_OVERRIDE FSETID FOWNER MKNOD NET_RAW SETGID SETUID SETFCAP SETPCAP " +
		"NET_BIND_SERVICE SYS_CHROOT KILL AUDIT_WRITE") {
		capabilities = append(capabilities, "CAP_"+name)
	}
	s := &specs.Spec{
		Version: "1.0.2", Root: &specs.Root{Path: w.root + "/rootfs"}, Mounts: w.containerMounts(),
		Process: &specs.Process{
			Args: args, Cwd: "/", User: specs.User{UID: uid, GID: uid},
			Env:          []string{"PATH=/usr/bin:/bin", "CORDON_TEST_BINARIES=/usr/local/bin", "CORDON_TEST_CONTAINER=1"},
			Capabilities: &specs.LinuxCapabilities{Bounding: capabilities, Permitted: capabilities, Effective: capabilities},
		},
		Linux: &specs.Linux{
			Namespaces: []specs.LinuxNamespace{{Type: "mount"}, {Type: "pid"}, {Type: "network"}, {Type: "ipc"}, {Type: "uts"}},
			MaskedPaths: strings.Fields("/proc/acpi /proc/asound /proc/interrupts /proc/kcore /proc/keys /proc/latency_stats " +
				"/proc/sched_debug /proc/scsi /proc/timer_list /proc/timer_stats /sys/devices/virtual/powercap /sys/firmware"),
			ReadonlyPaths: strings.Fields("/proc/bus /proc/fs /proc/irq /proc/sys /proc/sysrq-trigger"),
		},
	}
	if os.Getuid() != 0 {
		s.Linux.Namespaces = append(s.Linux.Namespaces, specs.LinuxNamespace{Type: "user"})
		s.Linux.UIDMappings = w.idMappings("/etc/subuid", os.Getuid())
		s.Linux.GIDMappings = w.idMappings("/etc/subgid", os.Getgid())
	}
	var err error
	s.Linux.Seccomp, err = docker.GetDefaultProfile(s)
	must(w.t, err)
	return s
}

func (w *world) containerMounts() []specs.Mount {
	self, err := os.Executable()
	must(w.t, err)
	w.write(w.root+"/hosts", "127.0.0.1 localhost api.test other.test\n")
	w.write(w.root+"/resolv.conf", "")
	for _, dir := range []string{"bin", "sbin", "lib", "lib64"} {
		w.symlink("usr/"+dir, w.root+"/rootfs/"+dir)
	}
	var mounts []specs.Mount
	for _, m := range [][3]string{
		{"/proc", "proc", "nosuid noexec nodev"}, {"/dev", "tmpfs", "nosuid mode=755"},
		{"/dev/pts", "devpts", "nosuid noexec newinstance ptmxmode=0666 mode=0620 gid=5"}, {"/dev/shm", "tmpfs", "nosuid noexec nodev mode=1777"},
		{"/sys", "sysfs", "nosuid noexec nodev ro"}, {"/tmp", "tmpfs", "mode=1777"},
	} {
		mounts = append(mounts, specs.Mount{Destination: m[0], Type: m[1], Source: m[1], Options: strings.Fields(m[2])})
	}
	for _, m := range [][2]string{
		{"/usr", "/usr"}, {"/etc", "/etc"}, {"/etc/hosts", w.root + "/hosts"}, {"/etc/resolv.conf", w.root + "/resolv.conf"},
		{"/usr/local/bin", binDir}, {"/tests", self},
	} {
		mounts = append(mounts, specs.Mount{Destination: m[0], Type: "bind", Source: m[1], Options: []string{"rbind", "ro"}})
	}
	return mounts
}

// idMappings makes the user root, and takes the other ids from those that are delegated to them.
func (w *world) idMappings(file string, own int) []specs.LinuxIDMapping {
	me, err := user.Current()
	must(w.t, err)
	text, err := os.ReadFile(file)
	must(w.t, err)
	_, entry, _ := strings.Cut("\n"+string(text), "\n"+me.Username+":")
	first, _, _ := strings.Cut(entry, ":")
	start, err := strconv.ParseUint(first, 10, 32)
	if err != nil {
		w.t.Fatalf("%s has no ids for %s", file, me.Username)
	}
	return []specs.LinuxIDMapping{{HostID: uint32(own), Size: 1}, {ContainerID: 1, HostID: uint32(start), Size: 2000}}
}

func TestPeersInsideAContainer(t *testing.T) {
	if os.Getenv("CORDON_TEST_CONTAINER") == "" {
		t.Skip("TestPeersDockersDefaults runs it")
	}
	a := newAPI(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "served") })
	// The container's own /etc/hosts has the names.
	a.names = ""
	a.bareProbe("syscall", strconv.Itoa(unix.SYS_PIDFD_GETFD), "9999").prints("EPERM")
	a.refuses("create namespaces", "container", "--no-namespaces", "namespaces = false")

	a.bare("git init -q").succeeds()
	a.write(a.home+"/.config/cordon/profiles.toml", "namespaces = false\n")
	jail := a.withSecret().withFlags("--checkpoint")
	jail.sh("env; probe get https://" + a.host + " 'Authorization=Bearer $TOKEN'").shows("served").omits(token)
	a.saw(token)
	for _, address := range []string{"other.test:" + a.port, "127.0.0.1:" + a.port} {
		a.bareProbe("dial", "tcp", address).prints("ok")
		jail.probe("get", "https://"+address).omits("served")
	}
	jail.probe("dial", "tcp", "127.0.0.1:"+a.port).omits("ok")
	a.withFlags("--allow", a.host).probe("get", "https://"+a.host).shows("served")
	jail.sh("probe loop tcp 127.0.0.1:0; probe loop unix $TMPDIR/own; probe pty name; probe read " + a.key).prints("ok\nok\nok\nEACCES")
	a.bare("cordon doctor").shows("--no-namespaces")

	term := a.onTerminal(jail.jailed("sh", "-c", `echo ready; read word; script -qec "echo inner-$word" /dev/null`))
	term.expect("ready")
	term.enter("typed")
	term.expect("inner-typed")
}
