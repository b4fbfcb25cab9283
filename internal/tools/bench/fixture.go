package main

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
)

// fixture is a throwaway home, and the ordinary user whom it belongs to.
type fixture struct {
	dir, home, cordon string
	// path is PATH, and packages holds the peers from npm.
	path, packages string
	// self is a copy of this program that the user may run.
	self       string
	uid        int
	credential *syscall.Credential
}

func newFixture(binary, name string) (*fixture, error) {
	program, err := os.ReadFile(binary)
	self, selfErr := os.ReadFile("/proc/self/exe")
	if err := errors.Join(err, selfErr); err != nil {
		return nil, err
	}
	// Some peers treat /tmp in ways of their own.
	dir, err := os.MkdirTemp("/var/tmp", "cordon-bench")
	if err != nil {
		return nil, err
	}
	f := &fixture{dir: dir, home: dir + "/home", cordon: dir + "/cordon", self: dir + "/bench", uid: os.Geteuid(), path: "/usr/local/bin:/usr/bin:/bin"}
	if f.uid == 0 {
		account, err := user.Lookup(name)
		if err != nil {
			f.remove()
			return nil, err
		}
		f.uid, _ = strconv.Atoi(account.Uid)
		gid, _ := strconv.Atoi(account.Gid)
		f.credential = &syscall.Credential{Uid: uint32(f.uid), Gid: uint32(gid)}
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
		return errors.Join(err, os.Lchown(path, f.uid, int(f.credential.Gid)))
	})
}

func (f *fixture) remove() {
	// An overlay leaves a directory of mode 000.
	_ = exec.Command("chmod", "-R", "u+rwX", f.home).Run()
	_ = os.RemoveAll(f.dir)
}

func (f *fixture) command(dir string, args ...string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Stderr = dir, os.Stderr
	cmd.Env = []string{"HOME=" + f.home, "PATH=" + f.path, "LANG=C.UTF-8", "BENCH_TOKEN=made-up-for-the-benchmark"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: f.credential, Setsid: true}
	return cmd
}
