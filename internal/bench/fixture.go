package main

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

// fixture is a throwaway home with a git project in it.
type fixture struct {
	dir, home, project, cordon string
	uid                        int
	credential                 *syscall.Credential
}

func newFixture(binary string) (*fixture, error) {
	const nobody = 65534
	program, err := os.ReadFile(binary)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "cordon-bench")
	if err != nil {
		return nil, err
	}
	f := &fixture{dir: dir, home: dir + "/home", project: dir + "/home/project", cordon: dir + "/cordon", uid: os.Geteuid()}
	err = errors.Join(
		os.MkdirAll(f.project, 0o755),
		os.WriteFile(f.cordon, program, 0o755),
		os.WriteFile(f.home+"/.gitconfig", []byte("[user]\n\tname = bench\n\temail = bench@example.com\n"), 0o644),
		f.command("git", "init", "-q", "--initial-branch=main").Run(),
	)
	if err == nil && f.uid == 0 {
		f.uid, f.credential = nobody, &syscall.Credential{Uid: nobody, Gid: nobody}
		err = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
			return errors.Join(err, os.Lchown(path, nobody, nobody))
		})
	}
	if err != nil {
		f.remove()
	}
	return f, err
}

func (f *fixture) remove() { _ = os.RemoveAll(f.dir) }

func (f *fixture) command(args ...string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Stderr = f.project, os.Stderr
	cmd.Env = []string{"HOME=" + f.home, "PATH=/usr/local/bin:/usr/bin:/bin", "LANG=C.UTF-8"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: f.credential, Setsid: true}
	return cmd
}
