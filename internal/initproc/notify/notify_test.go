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
		fd, installErr := table.Install()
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
