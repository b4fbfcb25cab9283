package supervisor

import (
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"cordon/internal/fault"
	"cordon/internal/linux"
	"cordon/internal/linux/apparmor"
	"cordon/internal/spec"
	"cordon/internal/text"
)

// diagnose adds the hint for a step that failed in init. Only the supervisor can still see the host.
func (r *Run) diagnose(e spec.Event) error {
	if e.Step == spec.StepFind || e.Step == spec.StepExec {
		return diagnoseCommand(e, r.config.Args[0], r.hintForMissing)
	}
	hint := hintFor(e)
	refused := slices.Contains([]unix.Errno{unix.EPERM, unix.EACCES, unix.ENOSPC, unix.EINVAL}, e.Errno)
	needsNamespaces := slices.Contains([]spec.Step{spec.StepNamespaces, spec.StepRoot, spec.StepProc}, e.Step)
	if self, err := os.Executable(); err == nil && isAppArmors(e) {
		hint = apparmorHint(self)
	} else if refused && needsNamespaces && !inJail() {
		hint += "; failing that, " + weakerJail
	}
	return fault.New(hint, "%s: %s", e.Step, e.Message)
}

const weakerJail = "--no-namespaces runs a weaker jail, as does namespaces = false at the top of ~/.config/cordon/profiles.toml"

func inJail() bool { return os.Getenv("CORDON_ISOLATION") != "" }

// isAppArmors is true of Ubuntu's refusal. It lets the namespace be made, and then withholds its capabilities.
func isAppArmors(e spec.Event) bool {
	early := slices.Contains([]spec.Step{spec.StepNamespaces, spec.StepRoot, spec.StepLoopback}, e.Step)
	return early && (e.Errno == unix.EPERM || e.Errno == unix.EACCES) && !inJail() &&
		linux.Sysctl("kernel/unprivileged_userns_clone") != "0" && apparmor.RestrictsNamespaces()
}

// apparmorHint ends with the command, so that it is easy to copy.
func apparmorHint(self string) string {
	who := "this one program"
	if !apparmor.OnlyRootWrites(self) {
		who = "this program, and any other that is put in its place"
	}
	return "AppArmor restricts user namespaces here (see docs/hosts.md, and cordon doctor --apparmor); " +
		weakerJail + "; to allow namespaces for " + who + ", run: " + apparmor.Command(self)
}

func hintFor(e spec.Event) string {
	denied := e.Errno == unix.EPERM || e.Errno == unix.EACCES
	namespaces := e.Step == spec.StepNamespaces
	switch {
	case namespaces && (e.Errno == unix.ENOSPC || e.Errno == unix.EUSERS):
		return "a limit on namespaces is 0 or used up; see sysctl user.max_user_namespaces and its neighbours, and raise it"
	case e.Errno == unix.EAGAIN || e.Errno == unix.ENOMEM || e.Errno == unix.EMFILE:
		return "the system is short of processes, memory or descriptors; see ulimit -a"
	case namespaces && e.Errno == unix.EINVAL:
		return "use a kernel built with user, PID, network, IPC and UTS namespaces"
	case namespaces && inJail():
		return "this is already a cordon jail, and jails do not nest; run the command directly"
	case namespaces && denied && linux.Sysctl("kernel/unprivileged_userns_clone") == "0":
		return "user namespaces are turned off here; an administrator can set sysctl kernel.unprivileged_userns_clone=1"
	case denied && (namespaces || e.Step == spec.StepRoot):
		return "a container, chroot or security policy forbids this here; docs/hosts.md has the options that allow it"
	case hintForStep(e.Step) != "":
		return hintForStep(e.Step)
	case e.Errno == unix.EACCES && os.Geteuid() == 0:
		return "in a jail, root has no power over other users' files; run cordon as their owner"
	case e.Step == spec.StepMount || e.Step == spec.StepDirectory:
		return "check that you may open that path, and that nothing is moving it; then run again"
	}
	return "cordon doctor checks what cordon needs from the host"
}

// hintForStep is for the steps that have one likely cause, whatever the errno.
func hintForStep(step spec.Step) string {
	return map[spec.Step]string{
		spec.StepScratch: "set TMPDIR to a directory that you can write",
		spec.StepNetwork: "an outer sandbox or this kernel refuses it; --net none runs without a network",
		spec.StepReview: "overlayfs takes no workspace with a mount inside it, and no state directory on NFS or on overlayfs " +
			"(set XDG_STATE_HOME); --checkpoint needs neither",
		spec.StepNotify: "an outer sandbox already uses seccomp notifications; " +
			"run it outside that, or without --review, learn, a network under --no-namespaces, and (as root) limits.processes",
		spec.StepGVisor:  "cordon doctor tries gVisor; it needs nested user namespaces, and ptrace",
		spec.StepLayers:  "overlayfs refused it; run with --no-auto, or remove it from files.cache",
		spec.StepRestore: "the jail was stopped rather than left unprotected; check that file, and run again",
		spec.StepProc: "a container that masks parts of /proc refuses a fresh one; start it with " +
			"--security-opt systempaths=unconfined (Docker) or unmask=ALL (Podman)",
		spec.StepSeccomp:  "use a kernel built with CONFIG_SECCOMP_FILTER, and let the seccomp syscall through any outer sandbox",
		spec.StepLandlock: "let the landlock_* syscalls through any outer sandbox; Landlock also allows only 16 nested sandboxes",
	}[step]
}

func (r *Run) hintForMissing() string {
	if path, missing := r.plan.FindOnHost(); missing == nil {
		return "it is on the host, outside the jail's view; add --read " + text.ShellWord(path)
	}
	return "check the name, and that it is on PATH"
}

func diagnoseCommand(e spec.Event, name string, hintForMissing func() string) error {
	err := &fault.Error{
		Cause:  fmt.Errorf("%s: %s", name, e.Message),
		Next:   "check that it is a program for this machine, and has execute permission",
		Status: fault.NotExecutable,
	}
	switch {
	case e.Step == spec.StepFind && e.Errno == unix.ENOENT:
		err.Cause = fmt.Errorf("%s: command not found", name)
		err.Next = hintForMissing()
		err.Status = fault.NotFound
	case e.Errno == unix.ENOENT:
		err.Cause = fmt.Errorf("%s: its interpreter or loader is not in the jail", name)
		err.Next = "check its #! line, and grant the interpreter with --read"
	case e.Errno == unix.EAGAIN:
		err.Next = "end some of the jail's processes, or raise limits.processes"
	case e.Errno == unix.EPERM:
		err.Next = "check that syscalls.deny leaves what starts a command, such as execve; cordon exec also needs setsid and chdir"
	case e.Errno == unix.E2BIG:
		err.Next = "shorten its arguments or its environment"
	}
	return err
}
