package landlock

import (
	"errors"
	"os"
	"os/exec"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"

	"cordon/test/fixture"
)

// The main thread never ends, so no test may confine it.
func init() { runtime.LockOSThread() }

func TestEachABIClosesItsGap(t *testing.T) {
	for abi, want := range map[ABI]struct {
		gaps                        int
		truncation, scopes, sockets bool
	}{
		2: {gaps: 4}, 3: {3, true, false, false}, 4: {3, true, false, false}, 5: {2, true, false, false},
		6: {1, true, true, false}, 8: {1, true, true, false}, 9: {0, true, true, true}, 99: {0, true, true, true},
	} {
		if len(abi.Gaps()) != want.gaps || abi.Truncation() != want.truncation || abi.Scopes() != want.scopes || abi.Sockets() != want.sockets {
			t.Errorf("ABI %d has the gaps %q, and should be %+v", abi, abi.Gaps(), want)
		}
		// The kernel refuses a ruleset with a right that it does not know.
		handled := abi.handled()
		if (handled&WriteFile == WriteFile) != want.truncation || (handled&Connect != 0) != want.sockets || (handled&Ioctl != 0) != (abi >= 5) {
			t.Errorf("ABI %d handles %#x", abi, handled)
		}
	}
	if _, err := New(abiFloor - 1); err == nil {
		t.Error("a ruleset was made below the floor")
	}
}

// confined runs calls on a thread that is under the rules, and that ends afterwards.
func confined(t *testing.T, abi ABI, rules map[string]Access, calls func()) {
	ruleset, err := New(abi)
	fixture.Must(t, err)
	for path, access := range rules {
		fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
		fixture.Must(t, err)
		fixture.Must(t, ruleset.Allow(fd, access))
		unix.Close(fd)
	}
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		err := errors.Join(unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), ruleset.Enforce())
		if err == nil {
			calls()
		}
		done <- err
	}()
	fixture.Must(t, <-done)
}

func TestRulesOnTheRealKernel(t *testing.T) {
	newest, err := Detect()
	fixture.Must(t, err)
	other := exec.CommandContext(t.Context(), "sleep", "600")
	fixture.Must(t, other.Start())
	t.Cleanup(func() { _ = other.Wait() })
	for abi := abiFloor; abi <= newest; abi++ {
		dir := fixture.Dir(t)
		fixture.Sh(t, dir, "mkdir read write write/sub none; touch read/file write/file none/file none/single")
		read := func(path string) error {
			_, err := os.ReadFile(dir + path)
			return err
		}
		calls := []struct {
			name    string
			call    func() error
			allowed bool
		}{
			{"read a readable file", func() error { return read("/read/file") }, true},
			{"read a file that is granted alone", func() error { return read("/none/single") }, true},
			{"read its neighbour", func() error { return read("/none/file") }, false},
			{"write a readable file", func() error { return os.WriteFile(dir+"/read/file", nil, 0o644) }, false},
			{"truncate a readable file", func() error { return os.Truncate(dir+"/read/file", 0) }, !abi.Truncation()},
			{"link into a writable directory", func() error { return os.Link(dir+"/write/file", dir+"/write/sub/link") }, true},
			{"signal another process", func() error { return other.Process.Signal(unix.Signal(0)) }, !abi.Scopes()},
		}
		// A directory's rights on a file must be dropped, not refused.
		confined(t, abi, map[string]Access{dir + "/read": Read, dir + "/write": Write, dir + "/none/single": Write}, func() {
			for _, c := range calls {
				if err := c.call(); (err == nil) != c.allowed {
					t.Errorf("ABI %d: %s: %v", abi, c.name, err)
				}
			}
		})
		// The other threads are not confined.
		for _, c := range calls {
			if err := c.call(); err != nil && !c.allowed {
				t.Errorf("the control cannot %s: %v", c.name, err)
			}
		}
	}
}
