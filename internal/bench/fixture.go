package main

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

// fixture is a throwaway home, and the ordinary user whom it belongs to.
type fixture struct {
	dir, home, cordon string
	// self is a copy of this program that the user may run.
	self       string
	uid        int
	credential *syscall.Credential
}

func newFixture(binary string) (*fixture, error) {
	const nobody = 65534
	program, err := os.ReadFile(binary)
	self, selfErr := os.ReadFile("/proc/self/exe")
	if err := errors.Join(err, selfErr); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "cordon-bench")
	if err != nil {
		return nil, err
	}
	f := &fixture{dir: dir, home: dir + "/home", cordon: dir + "/cordon", self: dir + "/bench", uid: os.Geteuid()}
	if f.uid == 0 {
		f.uid, f.credential = nobody, &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	for _, name := range []string{"datasets", "go/pkg/mod", ".cache/go-build"} {
		err = errors.Join(err, os.MkdirAll(f.home+"/"+name, 0o755))
	}
	err = errors.Join(err,
		os.WriteFile(f.cordon, program, 0o755),
		os.WriteFile(f.self, self, 0o755),
		os.WriteFile(f.home+"/.gitconfig", []byte("[user]\n\tname = bench\n\temail = bench@example.com\n"), 0o644),
		f.own(dir),
	)
	if err != nil {
		f.remove()
	}
	return f, err
}

func (f *fixture) own(dir string) error {
	if f.credential == nil {
		return nil
	}
	return filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		return errors.Join(err, os.Lchown(path, f.uid, f.uid))
	})
}

func (f *fixture) remove() {
	// An overlay leaves a directory of mode 000.
	_ = exec.Command("chmod", "-R", "u+rwX", f.home+"/.local").Run()
	_ = os.RemoveAll(f.dir)
}

func (f *fixture) command(dir string, args ...string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Stderr = dir, os.Stderr
	cmd.Env = []string{"HOME=" + f.home, "PATH=/usr/local/bin:/usr/bin:/bin", "LANG=C.UTF-8", "BENCH_TOKEN=made-up-for-the-benchmark"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: f.credential, Setsid: true}
	return cmd
}
