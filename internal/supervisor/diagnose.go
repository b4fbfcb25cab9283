package supervisor

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"cordon/internal/fault"
	"cordon/internal/linux"
	"cordon/internal/spec"
	"cordon/internal/text"
)

// diagnose adds the mend for a failed step. It runs in the supervisor, which can
// still see the host.
func diagnose(e spec.Event, plan *Plan) error {
	if e.Step == spec.StepFind || e.Step == spec.StepExec {
		return diagnoseCommand(e, plan)
	}
	hint := hintFor(e)
	if refused := e.Errno == unix.EPERM || e.Errno == unix.EACCES || e.Errno == unix.ENOSPC || e.Errno == unix.EINVAL; refused &&
		slices.Contains([]spec.Step{spec.StepNamespaces, spec.StepRoot, spec.StepProc}, e.Step) && os.Getenv("CORDON_ISOLATION") == "" {
		hint += "; failing that, --no-namespaces runs a weaker jail"
	}
	return fault.New(hint, "%s: %s", e.Step, e.Message)
}

func hintFor(e spec.Event) string {
	denied := e.Errno == unix.EPERM || e.Errno == unix.EACCES
	switch {
	case e.Step == spec.StepNamespaces && (e.Errno == unix.ENOSPC || e.Errno == unix.EUSERS):
		return "a limit on namespaces is 0 or used up; see sysctl user.max_user_namespaces and its neighbours, and raise it"
	case e.Errno == unix.EAGAIN || e.Errno == unix.ENOMEM || e.Errno == unix.EMFILE:
		return "the system is short of processes, memory or descriptors; see ulimit -a"
	case e.Step == spec.StepNamespaces && e.Errno == unix.EINVAL:
		return "use a kernel built with user, PID, network, IPC and UTS namespaces"
	case e.Step == spec.StepNamespaces && os.Getenv("CORDON_ISOLATION") != "":
		return "this is already a cordon jail, and jails do not nest; run the command directly"
	case e.Step == spec.StepNamespaces && denied && linux.Sysctl("kernel/unprivileged_userns_clone") == "0":
		return "user namespaces are turned off here; an administrator can set sysctl kernel.unprivileged_userns_clone=1"
	case denied && (e.Step == spec.StepNamespaces || e.Step == spec.StepRoot || e.Step == spec.StepLoopback) &&
		linux.Sysctl("kernel/apparmor_restrict_unprivileged_userns") == "1":
		// Ubuntu lets the namespace be made, and then withholds its capabilities.
		return "AppArmor restricts user namespaces here; cordon doctor --apparmor prints a profile that allows them for this one program (see docs/hosts.md)"
	case denied && (e.Step == spec.StepNamespaces || e.Step == spec.StepRoot):
		return "a container, chroot or security policy forbids this here; docs/hosts.md has the options that allow it"
	case e.Step == spec.StepScratch:
		return "set TMPDIR to a directory that you can write"
	case e.Step == spec.StepNetwork:
		return "an outer sandbox or this kernel refuses it; --net none runs without a network"
	case e.Step == spec.StepReview:
		return "overlayfs takes no workspace with a mount inside it, and no state directory on NFS or on overlayfs (set XDG_STATE_HOME); --checkpoint needs neither"
	case e.Step == spec.StepNotify:
		return "an outer sandbox already uses seccomp notifications; run it outside that, or without --review, learn, and (as root) limits.processes"
	case e.Step == spec.StepLayers:
		return "overlayfs refused it; run with --no-auto, or remove it from files.cache"
	case e.Step == spec.StepRestore:
		return "the jail was stopped rather than left unprotected; check that file, and run again"
	case e.Step == spec.StepProc:
		return "a container that masks parts of /proc refuses a fresh one; start it with " +
			"--security-opt systempaths=unconfined (Docker) or unmask=ALL (Podman)"
	case e.Step == spec.StepSeccomp:
		return "use a kernel built with CONFIG_SECCOMP_FILTER, and let the seccomp syscall through any outer sandbox"
	case e.Step == spec.StepLandlock:
		return "let the landlock_* syscalls through any outer sandbox; Landlock also allows only 16 nested sandboxes"
	case e.Errno == unix.EACCES && os.Geteuid() == 0:
		return "in a jail, root has no power over other users' files; run cordon as their owner"
	case e.Step == spec.StepMount || e.Step == spec.StepDirectory:
		return "check that you may open that path, and that nothing is moving it; then run again"
	}
	return "cordon doctor checks what cordon needs from the host"
}

func diagnoseCommand(e spec.Event, plan *Plan) error {
	name := plan.spec.args[0]
	err := &fault.Error{
		Cause:  fmt.Errorf("%s: %s", name, e.Message),
		Next:   "check that it is a program for this machine, and has execute permission",
		Status: fault.NotExecutable,
	}
	switch {
	case e.Step == spec.StepFind && e.Errno == unix.ENOENT:
		err.Cause, err.Status = fmt.Errorf("%s: command not found", name), fault.NotFound
		err.Next = "check the name, and that it is on PATH"
		if path, lookErr := linux.LookPath(name, plan.workspace.Dir, plan.hostPath); lookErr == nil {
			if target, linkErr := filepath.EvalSymlinks(path); linkErr == nil {
				err.Next = "it is on the host, outside the jail's view; add --read " + text.ShellWord(target)
			}
		}
	case e.Errno == unix.ENOENT:
		err.Cause = fmt.Errorf("%s: its interpreter or loader is not in the jail", name)
		err.Next = "check its #! line, and grant the interpreter with --read"
	case e.Errno == unix.E2BIG:
		err.Next = "shorten its arguments or its environment"
	}
	return err
}
