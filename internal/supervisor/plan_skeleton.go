package supervisor

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"cordon/internal/linux"
	"cordon/internal/spec"
	"cordon/landlock"
)

// privateDirs start empty, and are gone at exit.
var privateDirs = []struct{ path, mode string }{
	{"/tmp", "1777"}, {"/var/tmp", "1777"}, {"/dev/shm", "1777"}, {"/run", "755"},
}

// addSkeleton adds what every jail has, whatever its policy.
func (p *planner) addSkeleton() {
	for _, dir := range privateDirs {
		// On some systems one of these is a link to another.
		file, _ := p.files.Resolve(dir.path)
		p.view.addLinks(file.Links)
		p.view.put(mount{path: file.Path, kind: private, source: dir.mode, dir: true})
	}
	p.view.put(mount{path: "/proc", kind: freshProc, dir: true})
	// An ordinary user may change the sysctls of the jail's own namespaces, and
	// sees the names of their keys. Root needs more; see hideFromRoot.
	for _, name := range []string{"sys", "sysrq-trigger", "irq", "bus"} {
		if file, err := p.files.Resolve("/proc/" + name); err == nil {
			p.makeProcReadOnly(file)
		}
	}
	if _, err := p.files.Resolve("/proc/keys"); err == nil {
		p.view.mask("/proc/keys", false, because("it lists your keys"))
	}

	for _, name := range []string{"null", "zero", "full", "random", "urandom", "tty"} {
		p.view.put(mount{path: "/dev/" + name, kind: hostDevice, source: "/dev/" + name})
	}
	p.view.put(mount{path: "/dev/pts", kind: freshPts, dir: true})
	// ttyname(3) looks here when the terminal is not in /dev/pts.
	if p.terminal.Device != "" {
		p.view.put(mount{path: "/dev/console", kind: hostDevice, source: p.terminal.Device})
	}
	p.view.addLinks([]linux.Link{
		{Path: "/dev/ptmx", Target: "pts/ptmx"},
		{Path: "/dev/fd", Target: "/proc/self/fd"},
		{Path: "/dev/stdin", Target: "/proc/self/fd/0"},
		{Path: "/dev/stdout", Target: "/proc/self/fd/1"},
		{Path: "/dev/stderr", Target: "/proc/self/fd/2"},
	})
	if file, err := p.files.Resolve("/var/run"); err == nil {
		p.view.addLinks(file.Links)
	}
	p.view.put(mount{path: spec.OwnDir, kind: directory, dir: true})
	p.plan.spec.rules = []spec.Rule{{Path: "/", Access: landlock.List}, {Path: spec.OwnDir, Access: landlock.ReadFile}}
}

// makeProcReadOnly makes a part of the jail's /proc read-only.
func (p *planner) makeProcReadOnly(file linux.File) {
	p.view.put(mount{path: file.Path, kind: rebind, source: file.Path, dir: file.Mode.IsDir()})
}

// addHome gives the jail an empty home at the real one's path, unless the policy
// grants the real one.
func (p *planner) addHome() {
	const substitute = "/run/home"
	spelled := cmp.Or(p.user.Home, "/")
	file, err := p.files.Resolve(spelled)
	exists := err == nil && file.Mode.IsDir()
	// Service accounts have homes such as /, /usr/sbin and /dev/null.
	if there := p.view[file.Path]; file.Path == "/" || there.kind.isMount() && !linux.WithinAny(file.Path, p.chosen...) && there.kind != private ||
		!exists && (err == nil || p.view.at(file.Path).kind != private) {
		spelled, file = substitute, linux.File{Path: substitute}
	}
	if !linux.WithinAny(file.Path, p.chosen...) {
		p.view.putNew(mount{path: file.Path, kind: private, source: "700", dir: true})
	}
	p.view.addLinks(file.Links)
	p.home, p.env["HOME"] = file.Path, spelled
	p.addAccount(spelled)
}

// addAccount makes /etc/passwd agree with HOME, since ssh and Java go by the former.
// That also lists a user whom the host knows through LDAP or systemd-homed, which the
// jail cannot ask.
func (p *planner) addAccount(home string) {
	name := cmp.Or(p.user.AccountName, p.user.Env["USER"], "user")
	file, err := p.files.Resolve("/etc/passwd")
	if p.user.AccountHome == home || err != nil || !p.isSystem(file.Path) || strings.ContainsAny(name+home, ":\n") {
		return
	}
	entry := fmt.Sprintf("%s:x:%d:%d::%s:/bin/sh\n", name, p.user.UID, p.user.GID, home)
	p.view.put(mount{path: spec.OwnDir + "/passwd", kind: textFile, source: entry + p.user.Passwd})
	p.view.put(mount{path: file.Path, kind: rebind, source: spec.OwnDir + "/passwd"})
}

// addRuntimeDir gives the jail its own XDG_RUNTIME_DIR, if the host has one.
func (p *planner) addRuntimeDir() {
	dir := "/run/user/" + strconv.Itoa(p.user.UID)
	if p.user.Env["XDG_RUNTIME_DIR"] != "" && p.view.at(dir).kind == private {
		p.view.putNew(mount{path: dir, kind: ownerDir, dir: true})
		p.env["XDG_RUNTIME_DIR"] = dir
	}
}
