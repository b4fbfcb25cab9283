package test

import (
	"runtime"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"
)

// invalid is no descriptor, pointer or flag set, so a call that gets past the
// filter fails in the kernel and does nothing.
const invalid = ^uint64(0)

func (w *world) syscall(args ...uint64) result {
	w.t.Helper()
	words := []string{"syscall"}
	for _, arg := range args {
		words = append(words, strconv.FormatUint(arg, 10))
	}
	return w.probe(words...)
}

// filtered checks that the filter gives an errno that the kernel would not.
func (w *world) filtered(errno string, args ...uint64) {
	w.t.Helper()
	w.syscall(args...).prints(errno)
	w.without(seccompLayer).syscall(args...).succeeds().omits(errno)
}

func TestGuarantee25TheJailCannotTypeIntoTheTerminal(t *testing.T) {
	w := newWorld(t)
	for _, request := range []uint64{unix.TIOCSTI, unix.TIOCLINUX, unix.TIOCSETD} {
		w.filtered("EPERM", unix.SYS_IOCTL, invalid, request)
		w.filtered("EPERM", unix.SYS_IOCTL, invalid, 1<<32|request)
	}
	w.syscall(unix.SYS_IOCTL, invalid, unix.TCGETS).prints("EBADF")

	// What was typed would be read by whoever has the terminal next.
	script := "cordon run -q probe type " + strconv.Itoa(1<<32|unix.TIOCSTI) + `; read line; echo "[$line]"`
	term := w.onTerminal(w.command("sh", "-c", script))
	term.expect("EPERM")
	term.send("mine\n")
	term.expect("[mine]")
	w.withProfile(`syscalls.allow = ["ioctl"]`).refuses("cannot be lifted")
}

func TestGuarantee28NoNewNamespacesOrMounts(t *testing.T) {
	w := newWorld(t)
	for _, flag := range []uint64{
		unix.CLONE_NEWUSER, unix.CLONE_NEWNS, unix.CLONE_NEWNET, unix.CLONE_NEWPID,
		unix.CLONE_NEWIPC, unix.CLONE_NEWUTS, unix.CLONE_NEWCGROUP,
	} {
		// Each comes with a flag that the kernel rejects first.
		w.filtered("EPERM", unix.SYS_CLONE, flag|unix.CLONE_THREAD)
		w.filtered("EPERM", unix.SYS_UNSHARE, flag|unix.CLONE_VFORK)
	}
	w.filtered("EPERM", unix.SYS_UNSHARE, unix.CLONE_NEWTIME|unix.CLONE_VFORK)
	w.syscall(unix.SYS_UNSHARE, unix.CLONE_FS).prints("ok")
	w.filtered("ENOSYS", unix.SYS_CLONE3)
	for _, call := range []uint64{unix.SYS_SETNS, unix.SYS_MOUNT, unix.SYS_UMOUNT2, unix.SYS_CHROOT, unix.SYS_OPEN_TREE, unix.SYS_MOUNT_SETATTR} {
		w.filtered("EPERM", call, invalid, invalid, invalid, invalid)
	}
	for _, name := range []string{"mount", "@mount", "clone3", "unshare"} {
		w.withProfile(`syscalls.allow = ["`+name+`"]`).refuses(":3:", "cannot")
	}
}

func TestGuarantee29ForeignABIsAreRefused(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("only on amd64 can a 64-bit program use another ABI; package seccomp tests the arm64 filter")
	}
	w := newWorld(t)
	const x32 = 0x40000000
	w.filtered("EPERM", x32|unix.SYS_GETPID)
	// The probe dies on a kernel that has no i386 entry at all.
	if w.bareProbe("i386").status == 0 {
		w.probe("i386").prints("EPERM")
		w.without(seccompLayer).probe("i386").prints("ok")
	}
}

func TestGuarantee30SyscallsAndSocketFamiliesAreAllowlisted(t *testing.T) {
	w := newWorld(t)
	for _, call := range []uint64{
		unix.SYS_IO_URING_ENTER, unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY,
		unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD, unix.SYS_NAME_TO_HANDLE_AT,
	} {
		w.filtered("EPERM", call, invalid, invalid, invalid, invalid, invalid)
	}
	// The kernel may refuse these with EPERM too.
	for _, call := range []uint64{unix.SYS_IO_URING_SETUP, unix.SYS_BPF, unix.SYS_OPEN_BY_HANDLE_AT} {
		w.syscall(call, invalid, invalid, invalid).prints("EPERM")
	}
	// The kernel has this call, and the tables do not.
	w.syscall(unix.SYS_STATMOUNT, invalid, invalid, invalid, invalid).prints("ENOSYS")
	w.syscall(9999).prints("ENOSYS")

	const badFlag = 1 << 30
	for _, s := range [][3]uint64{
		{unix.AF_VSOCK, unix.SOCK_STREAM}, {unix.AF_ALG, unix.SOCK_SEQPACKET}, {unix.AF_PACKET, unix.SOCK_RAW},
		{1<<32 | unix.AF_VSOCK, unix.SOCK_STREAM}, {unix.AF_NETLINK, unix.SOCK_RAW, unix.NETLINK_NETFILTER},
		{unix.AF_INET, unix.SOCK_STREAM, unix.IPPROTO_SCTP}, {unix.AF_INET, unix.SOCK_SEQPACKET},
	} {
		w.filtered("EPERM", unix.SYS_SOCKET, s[0], s[1]|badFlag, s[2])
	}
	for _, s := range [][2]uint64{{unix.AF_UNIX, unix.SOCK_SEQPACKET}, {unix.AF_INET, unix.SOCK_DGRAM}, {unix.AF_NETLINK, unix.SOCK_RAW}} {
		w.syscall(unix.SYS_SOCKET, s[0], s[1]|unix.SOCK_CLOEXEC).prints("ok")
	}
	w.probe("nest").prints("ok")
}

func TestProfileChangesSyscalls(t *testing.T) {
	w := newWorld(t)
	enter := []uint64{unix.SYS_IO_URING_ENTER, invalid}
	w.withProfile(`syscalls.allow = ["@io_uring"]`).syscall(enter...).succeeds().omits("EPERM")
	w.withProfile(`syscalls.deny = ["io_uring_enter"]`).withProfile(`syscalls.allow = ["@io_uring"]`).syscall(enter...).prints("EPERM")
	w.syscall(unix.SYS_PTRACE, invalid, invalid).prints("ESRCH")
	w.syscall(unix.SYS_SOCKETPAIR, unix.AF_UNIX, unix.SOCK_STREAM).prints("EFAULT")
	denied := w.withProfile(`syscalls.deny = ["@debug", "socketpair", "@sandbox", "faccessat"]`)
	denied.syscall(unix.SYS_PTRACE, invalid, invalid).prints("EPERM")
	denied.syscall(unix.SYS_SOCKETPAIR, unix.AF_UNIX, unix.SOCK_STREAM).prints("EPERM")
}

func TestAllowedKeyringIsNotTheUsersSession(t *testing.T) {
	w := newWorld(t).withProfile(`syscalls.allow = ["@keyring"]`)
	// The control shows that the join is made: when it fails, so does the run.
	w.failing(unix.EACCES, unix.SYS_KEYCTL).refuses("session key")
	w.syscall(unix.SYS_KEYCTL, unix.KEYCTL_GET_KEYRING_ID, invalid-2).prints("ok", "ENOSYS")
}
