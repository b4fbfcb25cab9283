// Package tables is the syscall policy, as data. After changing it, run
// "make generate".
package tables

import "strings"

// Class says what a group's calls get, and what a profile may change.
type Class int

const (
	// Required calls are allowed. Init makes them between loading the filter
	// and execve, so a profile cannot deny them.
	Required Class = iota
	// Allowed calls work unless a profile denies them.
	Allowed
	// Checked calls work with the arguments in Exceptions, and are otherwise
	// refused. A profile can deny them but not widen them.
	Checked
	// Refused calls get EPERM unless a profile allows them.
	Refused
	// Forbidden calls get EPERM whatever a profile says.
	Forbidden
	// Absent calls get ENOSYS, as does every call that no group names.
	Absent
)

// Group is a set of syscalls that a profile can name as @Name.
type Group struct {
	Name  string
	Class Class
	calls string
}

// Calls returns the group's syscalls. Some exist on one architecture only.
func (g Group) Calls() []string { return strings.Fields(g.calls) }

// Groups holds each syscall at most once.
var Groups = []Group{
	{"core", Required, `
		read write close dup3 pipe2 fcntl ioctl execve exit exit_group wait4
		getpid gettid setpgid prlimit64 futex sched_yield nanosleep clock_gettime
		mmap munmap madvise sigaltstack tgkill restart_syscall
		rt_sigaction rt_sigprocmask rt_sigreturn epoll_pwait`},
	{"files", Allowed, `
		open openat openat2 creat close_range dup dup2 pipe lseek
		pread64 pwrite64 readv writev preadv pwritev preadv2 pwritev2
		sendfile splice tee vmsplice copy_file_range readahead fadvise64
		stat fstat lstat newfstatat statx statfs fstatfs cachestat
		access faccessat faccessat2 readlink readlinkat getdents getdents64
		getcwd chdir fchdir umask flock truncate ftruncate fallocate
		mkdir mkdirat rmdir mknod mknodat unlink unlinkat
		rename renameat renameat2 link linkat symlink symlinkat
		fsync fdatasync sync syncfs sync_file_range`},
	{"attributes", Allowed, `
		chmod fchmod fchmodat fchmodat2 chown fchown lchown fchownat
		utime utimes futimesat utimensat file_getattr file_setattr
		getxattr lgetxattr fgetxattr getxattrat listxattr llistxattr flistxattr listxattrat
		setxattr lsetxattr fsetxattr setxattrat removexattr lremovexattr fremovexattr removexattrat`},
	{"events", Allowed, `
		poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait2
		eventfd eventfd2 signalfd signalfd4
		inotify_init inotify_init1 inotify_add_watch inotify_rm_watch`},
	{"aio", Allowed, `io_setup io_destroy io_submit io_cancel io_getevents io_pgetevents`},
	{"memory", Allowed, `
		brk mprotect mremap msync mincore remap_file_pages memfd_create membarrier mseal
		mlock mlock2 munlock mlockall munlockall map_shadow_stack
		pkey_alloc pkey_free pkey_mprotect
		mbind get_mempolicy set_mempolicy set_mempolicy_home_node`},
	{"process", Allowed, `
		fork vfork execveat waitid pidfd_open prctl arch_prctl
		getppid getpgid getpgrp getsid setsid getrlimit setrlimit getrusage
		set_tid_address set_robust_list get_robust_list rseq rseq_slice_yield
		futex_wait futex_waitv futex_wake futex_requeue set_thread_area get_thread_area`},
	{"scheduling", Allowed, `
		getpriority setpriority ioprio_get ioprio_set getcpu
		sched_getaffinity sched_setaffinity sched_getattr sched_setattr
		sched_getparam sched_setparam sched_getscheduler sched_setscheduler
		sched_get_priority_max sched_get_priority_min sched_rr_get_interval`},
	// Only the user's own ids are mapped, so the setters have nowhere to go;
	// make and posix_spawn call them all the same.
	{"identity", Allowed, `
		getuid geteuid getresuid getgid getegid getresgid getgroups capget capset
		setuid setreuid setresuid setfsuid setgid setregid setresgid setfsgid setgroups`},
	{"signals", Allowed, `
		kill tkill pidfd_send_signal pause rt_sigpending rt_sigsuspend
		rt_sigtimedwait rt_sigqueueinfo rt_tgsigqueueinfo`},
	{"time", Allowed, `
		time times gettimeofday clock_getres clock_nanosleep alarm getitimer setitimer
		timer_create timer_delete timer_gettime timer_settime timer_getoverrun
		timerfd_create timerfd_gettime timerfd_settime`},
	{"system", Allowed, `uname sysinfo getrandom`},
	{"network", Allowed, `
		bind listen accept accept4 connect shutdown getsockname getpeername
		getsockopt setsockopt sendto sendmsg sendmmsg recvfrom recvmsg recvmmsg`},
	// PostgreSQL needs System V shared memory. The IPC namespace keeps it apart.
	{"ipc", Allowed, `
		shmget shmat shmdt shmctl semget semop semtimedop semctl msgget msgsnd msgrcv msgctl
		mq_open mq_unlink mq_timedsend mq_timedreceive mq_notify mq_getsetattr`},
	// Landlock and the PID namespace keep these to the jail's own processes.
	// The kernel makes the uprobe calls on behalf of a tracer on the host.
	{"debug", Allowed, `
		ptrace process_vm_readv process_vm_writev kcmp pidfd_getfd uprobe uretprobe`},
	{"sandbox", Allowed, `
		seccomp landlock_create_ruleset landlock_add_rule landlock_restrict_self`},

	{"sockets", Checked, `socket socketpair`},
	{"clone", Checked, `clone unshare`},
	{"personality", Checked, `personality`},

	// Operations submitted through a ring do not pass the filter.
	{"io_uring", Refused, `io_uring_setup io_uring_enter io_uring_register`},
	// Keyrings belong to the user, whatever the namespace (CVE-2024-42318).
	{"keyring", Refused, `add_key request_key keyctl`},
	{"bpf", Refused, `bpf`},
	{"perf", Refused, `perf_event_open`},
	{"userfaultfd", Refused, `userfaultfd`},
	{"handles", Refused, `name_to_handle_at open_by_handle_at`},
	{"fanotify", Refused, `fanotify_init fanotify_mark`},
	{"rare", Refused, `
		modify_ldt memfd_secret migrate_pages move_pages process_madvise process_mrelease
		adjtimex clock_adjtime`},

	{"mount", Forbidden, `
		mount umount2 pivot_root chroot setns open_tree open_tree_attr move_mount
		fsopen fsconfig fsmount fspick mount_setattr`},
	{"admin", Forbidden, `
		reboot kexec_load kexec_file_load init_module finit_module delete_module
		swapon swapoff acct quotactl quotactl_fd syslog vhangup iopl ioperm
		settimeofday clock_settime sethostname setdomainname`},

	// Its flags are behind a pointer, where the filter cannot read them, and
	// libc falls back to clone only on ENOSYS (CVE-2021-41133).
	{"clone3", Absent, `clone3`},
}

// Recent numbers the calls that libseccomp 2.5 may not know. The generator
// places them itself, so the filters do not depend on its patch level.
var Recent = []struct {
	Name      string
	Number    uint32
	AMD64Only bool
}{
	{"uretprobe", 335, true},
	{"uprobe", 336, true},
	{"cachestat", 451, false},
	{"fchmodat2", 452, false},
	{"map_shadow_stack", 453, false},
	{"futex_wake", 454, false},
	{"futex_wait", 455, false},
	{"futex_requeue", 456, false},
	{"mseal", 462, false},
	{"setxattrat", 463, false},
	{"getxattrat", 464, false},
	{"listxattrat", 465, false},
	{"removexattrat", 466, false},
	{"open_tree_attr", 467, false},
	{"file_getattr", 468, false},
	{"file_setattr", 469, false},
	{"rseq_slice_yield", 471, false},
}
