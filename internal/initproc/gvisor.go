package initproc

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/opencontainers/runc/libcontainer/utils"
	"golang.org/x/sys/unix"

	"cordon/internal/initproc/netns"
	"cordon/internal/initproc/notify"
	"cordon/internal/linux"
	"cordon/internal/spec"
	"cordon/internal/wire"
)

// On gVisor, init builds the same jail and starts runsc in it. For each command it forks a stand-in,
// which it treats as that command. Package gvisor has the stand-in, and all that runs on gVisor.

// guest is init's socket to the first process on gVisor. It is nil on the host's kernel.
type guest struct{ socket *os.File }

// send never waits, since the guest could refuse to read.
func (g *guest) send(r spec.GuestRequest, fds ...int) error {
	if g == nil {
		return nil
	}
	var rights []byte
	if len(fds) > 0 {
		rights = unix.UnixRights(fds...)
	}
	return unix.Sendmsg(int(g.socket.Fd()), wire.Encode(&r), rights, nil, unix.MSG_NOSIGNAL|unix.MSG_DONTWAIT)
}

// signalGuest spares runsc, whose end would leave the commands no time for theirs.
func (p *process) signalGuest(sig unix.Signal) {
	_ = p.guest.send(spec.GuestRequest{Kind: spec.GuestSignalAll, Signal: sig})
	if sig == unix.SIGCONT && !p.outlived.Load() {
		_ = unix.Kill(p.command, sig)
	}
}

// startOnGVisor is the rest of startCommand.
func (p *process) startOnGVisor(root *newRoot) (pid int, err error) {
	if err := netns.Build(&p.jail); err != nil {
		return 0, err
	}
	if err := p.finishRoot(root); err != nil {
		return 0, err
	}
	if err := buildGuestRoot(); err != nil {
		return 0, spec.StepMount.Failed(err)
	}
	if err := p.startRunsc(); err != nil {
		return 0, spec.StepGVisor.Failed(err)
	}
	if err := p.awaitSupervisor(); err != nil {
		return 0, err
	}
	p.joined.fork = p.forkStandIn
	return p.forkStandIn(firstCommand(&p.jail, p.prepareGroup()))
}

// buildGuestRoot makes a copy of the root that gets each later mount, as do runsc's copies of that.
func buildGuestRoot() error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SHARED, ""); err != nil {
		return err
	}
	if err := unix.Mount("", spec.BundleDir, "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	if err := unix.Mount("/", spec.GuestRoot, "", unix.MS_REC|unix.MS_BIND, ""); err != nil {
		return err
	}
	if err := unix.Mount("", spec.GuestRoot, "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return err
	}
	// gVisor has its own of the first two. None of these is left to its kernel to keep closed.
	for _, dir := range []string{"/proc", "/dev", spec.BundleDir, spec.PrivateDir} {
		err := unix.Mount(spec.MaskDir, spec.GuestRoot+dir, "", unix.MS_BIND, "")
		if err != nil && !linux.Missing(err) {
			return fmt.Errorf("mask %s: %w", dir, err)
		}
	}
	return nil
}

// startRunsc gives it a user namespace of its own. There it is root, as it must be, and has no power over the jail's mounts or network.
func (p *process) startRunsc() error {
	ours, theirs, err := utils.NewSockPair("guest")
	if err != nil {
		return err
	}
	defer theirs.Close()
	log, err := os.OpenFile(spec.RunscLog, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	args := append([]string{"runsc"}, p.jail.GVisor.Args...)
	if hasDirectFS() {
		args = slices.Insert(args, 1, noDirectFS)
	}
	attr := &syscall.ProcAttr{Dir: "/", Files: []uintptr{theirs.Fd(), log.Fd(), log.Fd()}, Sys: &syscall.SysProcAttr{
		Setsid: true, Cloneflags: unix.CLONE_NEWUSER | unix.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: p.jail.UID, Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: p.jail.GID, Size: 1}},
	}}
	// Only then can the child's maps be written. No command runs yet.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 1, 0, 0, 0); err != nil {
		return err
	}
	forked := make(chan error)
	go func() {
		// The thread ends here, with what it has applied to itself.
		runtime.LockOSThread()
		forked <- p.forkRunsc(args, attr)
	}()
	if err := <-forked; err != nil {
		return err
	}
	p.guest = &guest{ours}
	return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)
}

// With directfs, gVisor's kernel changes files from a namespace that has none of the jail's mounts. The
// host's kernel would then let it rename a mount point, such as .git.
const noDirectFS = "--directfs=false"

// hasDirectFS is false only for a runsc that says so.
func hasDirectFS() bool {
	said := new(strings.Builder)
	probe := exec.Cmd{Path: spec.Runsc, Args: []string{"runsc", noDirectFS, "--version"}, Env: []string{}, Stderr: said}
	probe.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER}
	return probe.Run() == nil || !strings.Contains(said.String(), "not defined: -directfs")
}

func (p *process) forkRunsc(args []string, attr *syscall.ProcAttr) error {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	// runsc makes each connection and each rename for the command, so init can still see those.
	table := notify.Table{}
	table.AddGoferRenames(p.notifications())
	if p.jail.AnnouncesConnects {
		table.AddConnects(p.announceConnect)
	}
	if len(table) > 0 {
		listener, err := notify.Install(table.FilterForRunsc())
		if err == nil {
			go table.Serve(listener, &p.handling)
		} else if p.jail.NeedsNotifications() {
			return spec.StepNotify.Failed(err)
		}
	}
	_, err := syscall.ForkExec(spec.Runsc, args, attr)
	return err
}

// forkStandIn returns when the command runs.
func (p *process) forkStandIn(c command) (pid int, err error) {
	j := &p.jail
	wanted := spec.GuestCommand{
		Sandbox: j.GVisor.Args[len(j.GVisor.Args)-1], UID: j.UID, GID: j.GID, Processes: j.Processes, Filter: j.Filter,
		Dir: j.Dir, Args: c.args, Env: c.env, Pipes: c.pipes,
	}
	if c.dir == "" {
		wanted.PipeDir = j.GVisor.PipeDir
	} else if wanted.Dir, err = os.Readlink(c.dir); err != nil {
		return 0, spec.StepDirectory.Failed(err)
	}
	ours, theirs, err := utils.NewSockPair("stand-in")
	if err != nil {
		return 0, err
	}
	defer ours.Close()
	pid, err = p.forkWithSession(c, theirs)
	if err != nil {
		return 0, spec.StepGVisor.Failed(err)
	}
	_ = wire.Write(ours, &wanted)
	var answer spec.Event
	if err := wire.Read(ours, &answer); err != nil {
		return 0, spec.StepGVisor.Failed(runscsComplaint())
	} else if answer.Kind != spec.Started {
		return 0, answer.Err()
	}
	return pid, nil
}

// forkWithSession closes control.
func (p *process) forkWithSession(c command, control *os.File) (pid int, err error) {
	defer control.Close()
	session, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	defer linux.CloseAll(session[:])
	if p.guest.send(spec.GuestRequest{Kind: spec.GuestSession}, session[0]) != nil {
		return 0, runscsComplaint()
	}
	files := c.files()
	if len(files) == spec.SessionFD {
		files = append(files, 0)
	}
	files[spec.ControlFD] = control.Fd()
	files[spec.SessionFD] = uintptr(session[1])
	// With no ids mapped there, execve leaves it no capabilities.
	c.sys.Cloneflags = unix.CLONE_NEWUSER
	return syscall.ForkExec(spec.GuestBinary, spec.RoleStandIn.Args(), &syscall.ProcAttr{Env: os.Environ(), Files: files, Sys: c.sys})
}

func runscsComplaint() error {
	log, _ := linux.ReadFile(spec.RunscLog)
	first, _, _ := strings.Cut(strings.TrimSpace(string(log)), "\n")
	return fmt.Errorf("runsc has ended: %.500q", first)
}

// BecomeGuestCommand runs on gVisor, on a locked thread. It applies the layers there, and returns only if it fails.
func BecomeGuestCommand(c *spec.GuestCommand) error {
	if err := unix.Chdir(c.Dir); err != nil {
		return spec.StepDirectory.Failed(fmt.Errorf("%s: %w", c.Dir, err))
	}
	// Only root has capabilities by now, and so the right to do this. It fails after the last one.
	for capability := uintptr(0); unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0) == nil; {
		capability++
	}
	var none [2]unix.CapUserData
	if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]); err != nil {
		return spec.StepPrivileges.Failed(err)
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return spec.StepPrivileges.Failed(err)
	}
	path, err := findCommand(c.Args[0], ".", c.Env)
	if err != nil {
		return err
	}
	if limit := uint64(c.Processes); limit > 0 {
		if err := unix.Setrlimit(unix.RLIMIT_NPROC, &unix.Rlimit{Cur: limit, Max: limit}); err != nil {
			return spec.StepLimits.Failed(err)
		}
	}
	if err := c.Filter.Load(); err != nil {
		return spec.StepSeccomp.Failed(err)
	}
	return execute(".", path, c.Args, func(path string, args []string) error { return syscall.Exec(path, args, c.Env) })
}
