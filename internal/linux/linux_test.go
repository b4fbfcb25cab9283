package linux_test

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
	"cordon/test/fixture"
)

func TestLookPathIsAShells(t *testing.T) {
	dir := fixture.Dir(t)
	fixture.Sh(t, dir, "mkdir a b a/dir; touch a/both b/both a/plain b/dir here; chmod +x b/both b/dir here")
	for name, want := range map[string]string{
		"both": "/b/both", "dir": "/b/dir", "here": "/./here", "b/both": "/b/both",
		"plain": "permission denied", "a/dir": "permission denied", "absent": "no such file or directory",
	} {
		got, err := linux.LookPath(name, dir, dir+"/a:b:")
		if err != nil {
			got = err.Error()
		}
		if strings.TrimPrefix(got, dir) != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

func TestReadsCannotBeRedirectedOrStalled(t *testing.T) {
	dir := fixture.Dir(t)
	fixture.Sh(t, dir, "mkdir real; echo text >real/file; ln -s real dir; ln -s real/file link; mkfifo fifo; head -c 1048577 /dev/zero >large")
	for path, want := range map[string]error{
		"real/file": nil, "dir/file": unix.ELOOP, "link": unix.ELOOP, "fifo": linux.ErrNotRegular, "large": linux.ErrTooLarge,
	} {
		if data, err := linux.ReadFile(dir + "/" + path); !errors.Is(err, want) || err == nil && string(data) != "text\n" {
			t.Errorf("%s: got %.20q, %v", path, data, err)
		}
	}
}

func TestRemoveAllTakesAnyModeAndDepthAndFollowsNoLink(t *testing.T) {
	dir := fixture.Dir(t)
	fixture.Write(t, dir+"/outside/file", "kept")
	fixture.Write(t, dir+"/tree/"+strings.Repeat("d/", 300)+"file", "")
	fixture.Sh(t, dir, "mkdir -p tree/shut/in; ln -s ../outside tree/link; chmod 0 tree/shut/in tree/shut")
	fixture.Must(t, linux.RemoveAll(dir+"/tree"))
	fixture.Must(t, linux.RemoveAll(dir+"/absent/too"))
	if left := fixture.Run(t, dir, "", "find", "."); left != ".\n./outside\n./outside/file\n" {
		t.Errorf("left: %s", left)
	}
}

func TestAProcessCannotHideItsParentInItsName(t *testing.T) {
	sleep, err := exec.LookPath("sleep")
	fixture.Must(t, err)
	name := fixture.Dir(t) + "/a) S 1 (b"
	fixture.Must(t, os.Symlink(sleep, name))
	child := exec.CommandContext(t.Context(), name, "600")
	child.Args[0] = "sleep"
	fixture.Must(t, child.Start())
	t.Cleanup(func() { _ = child.Wait() })
	if pid := child.Process.Pid; linux.ParentPID(pid) != os.Getpid() || !linux.IsDescendant(pid) || linux.IsDescendant(os.Getppid()) {
		t.Errorf("its parent is %d, and this is %d", linux.ParentPID(pid), os.Getpid())
	}
}
