package notify

import (
	"errors"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"cordon/internal/spec"
	"cordon/test/fixture"
)

// under runs calls on a thread that has the table installed, and that ends afterwards.
func under(t *testing.T, table Table, calls func()) {
	listener, done := make(chan int), make(chan error)
	go func() { table.Serve(<-listener, new(sync.Mutex)) }()
	go func() {
		runtime.LockOSThread()
		err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
		fd, installErr := Install(table.Filter())
		if err == nil && installErr == nil {
			listener <- fd
			calls()
		}
		done <- errors.Join(err, installErr)
	}()
	fixture.Must(t, <-done)
}

// The main thread never ends, so no test may run on it.
func init() { runtime.LockOSThread() }

func TestDenialsAreReportedOnce(t *testing.T) {
	dir := fixture.Dir(t)
	fixture.Write(t, dir+"/there", "")
	denials := make(chan spec.Denial, 100)
	table := Table{}
	table.AddDenials([]string{"getpriority"}, func(d spec.Denial) { denials <- d })
	under(t, table, func() {
		for range 2 {
			if err := unix.Access(dir+"/there", unix.R_OK); err != nil {
				t.Errorf("the call did not go on: %v", err)
			}
			_, _ = unix.Open(dir+"/absent", unix.O_RDONLY, 0)
			_ = unix.Mkdir(dir+"/new", 0o755)
			if _, err := unix.Getpriority(unix.PRIO_PROCESS, 0); !errors.Is(err, unix.EPERM) {
				t.Errorf("the call was not refused: %v", err)
			}
		}
	})
	want := []spec.Denial{{Use: spec.UseRead, Subject: dir + "/absent"}, {Use: spec.UseSyscall, Subject: "getpriority"}}
	if len(denials) != len(want) || <-denials != want[0] || <-denials != want[1] {
		t.Errorf("%d denials are left over, or they are not %v", len(denials), want)
	}
}

// The kernel's own refusal of a second listener lasts only as long as the first is open.
func TestASecondListenerIsRefusedByTheFilter(t *testing.T) {
	// With no program the kernel says EFAULT, before it looks for another listener.
	ask := func(flags uintptr) unix.Errno {
		_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, 0)
		return errno
	}
	if errno := ask(unix.SECCOMP_FILTER_FLAG_NEW_LISTENER); errno != unix.EFAULT {
		t.Fatalf("the control gets %v", errno)
	}
	under(t, Table{}, func() {
		if listener, plain := ask(unix.SECCOMP_FILTER_FLAG_NEW_LISTENER), ask(0); listener != unix.EBUSY || plain != unix.EFAULT {
			t.Errorf("a listener gets %v, and a plain filter %v", listener, plain)
		}
	})
}

func TestAPathAtTheEndOfMemoryIsRead(t *testing.T) {
	page := os.Getpagesize()
	memory, err := unix.Mmap(-1, 0, 2*page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	fixture.Must(t, err)
	fixture.Must(t, unix.Mprotect(memory[page:], unix.PROT_NONE))
	copy(memory[page-4:], "a/b\x00")
	call := Call{PID: uint32(os.Getpid()), Argument: [6]uint64{7, uint64(uintptr(unsafe.Pointer(&memory[page-4])))}}
	if start, path := call.Path(0, 1); path != "a/b" || !strings.HasSuffix(start, "/fd/7") {
		t.Errorf("got %q from %q", path, start)
	}
}

func TestConditionsPickTheCallsThatInitGets(t *testing.T) {
	answer := func(errno unix.Errno) Handler { return func(Call) unix.Errno { return errno } }
	table := Table{}
	table.AddIf("getpriority", Condition{argument: 1, mask: 0xf0, value: 0x30}, answer(unix.EDOM))
	table.AddIf("getpriority", Condition{argument: 5, mask: ^uint32(0), value: 7}, answer(unix.ERANGE))
	table.AddIf("getpgid", Condition{argument: 1, except: []uint32{0x30, 0x40}}, answer(unix.EFBIG))
	table.Add("getsid", answer(unix.ENOTTY))
	// No process has this id, and getpriority has no such kind, so the kernel's own answers are errors too.
	const invalid = 1 << 30
	cases := map[[3]uintptr]unix.Errno{
		{unix.SYS_GETPRIORITY, 0x30, 0}: unix.EDOM, {unix.SYS_GETPRIORITY, 1<<32 | 0xf3f, 7}: unix.EDOM,
		{unix.SYS_GETPRIORITY, 0x70, 7}: unix.ERANGE, {unix.SYS_GETPRIORITY, 0, 1<<32 | 7}: unix.ERANGE,
		{unix.SYS_GETPRIORITY, 0x70, 0}: unix.EINVAL, {unix.SYS_GETPRIORITY, 7, 0x30}: unix.EINVAL,
		{unix.SYS_GETPRIORITY, 0x30 << 32, 7 << 32}: unix.EINVAL, {unix.SYS_GETPRIORITY, 0, unix.SYS_GETSID}: unix.EINVAL,
		{unix.SYS_GETSID, 0, 0}: unix.ENOTTY, {unix.SYS_GETPGID, 0x30, 7}: unix.ESRCH,
		{unix.SYS_GETPGID, 0x40, 0}: unix.ESRCH, {unix.SYS_GETPGID, 0x41, 0}: unix.EFBIG,
	}
	call := func(c [3]uintptr) unix.Errno {
		_, _, errno := unix.Syscall6(c[0], invalid, c[1], 0, 0, 0, c[2])
		return errno
	}
	under(t, table, func() {
		for c, want := range cases {
			if got := call(c); got != want {
				t.Errorf("%#x gets %v, want %v", c, got, want)
			}
		}
	})

	// With the listener closed, the kernel fails just those calls that its filter would pass on.
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		_ = unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
		listener, err := Install(table.Filter())
		if err == nil {
			err = unix.Close(listener)
		}
		for c, want := range cases {
			if got := call(c); (got == unix.ENOSYS) == (want == unix.EINVAL || want == unix.ESRCH) {
				t.Errorf("with no listener, %#x gets %v", c, got)
			}
		}
		done <- err
	}()
	fixture.Must(t, <-done)
}
