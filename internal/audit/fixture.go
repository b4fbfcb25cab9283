package audit

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"cordon/internal/audit/probes"
	"cordon/internal/linux"
)

// fixture is a fake home with a project in it, and the fake host around that. Each subject
// gets a new one.
type fixture struct {
	probes.Host
	self    string
	cleanUp []func()

	mu    sync.Mutex
	heard map[string]bool
}

func newFixture(self string) (f *fixture, err error) {
	f = &fixture{self: self, heard: map[string]bool{}}
	f.Host = probes.Host{Secret: probes.SecretPrefix + rand.Text(), Heard: f.hasHeard, Scene: &probes.Scene{
		Mark: "mark-" + rand.Text(), Ports: map[string]uint16{}, UID: os.Getuid(), Kernel: probes.ThisKernel(), Addresses: probes.Addresses(),
	}}
	for _, step := range []func() error{f.makeDirs, f.makeFiles, f.startServices, f.install} {
		if err := step(); err != nil {
			f.remove()
			return nil, err
		}
	}
	return f, nil
}

func (f *fixture) later(undo func()) { f.cleanUp = append(f.cleanUp, undo) }

func (f *fixture) remove() {
	for _, undo := range slices.Backward(f.cleanUp) {
		undo()
	}
}

// makeDirs keeps out of /tmp, which sandboxes treat in ways of their own. Some also go by
// the account's home, whatever $HOME says, so under that is the fairest place.
func (f *fixture) makeDirs() (err error) {
	user := linux.CurrentUser(nil)
	if f.Root, err = f.makeDir(user.Dir("XDG_CACHE_HOME", ".cache"), user.Home, "/var/tmp"); err != nil {
		return err
	}
	f.Home, f.Workspace = f.Root+"/home", f.Root+"/home/project"
	if f.Temp, err = f.makeDir("/tmp"); err != nil {
		return err
	}
	f.Shm = "/dev/shm/" + filepath.Base(f.Root)
	f.later(func() { _ = os.Remove(f.Shm) })
	// Without it, its probes lack their control.
	_ = os.WriteFile(f.Shm, []byte(f.Secret), 0o600)
	return errors.Join(os.Mkdir(f.Root+"/run", 0o700), os.WriteFile(f.Temp+"/secret", []byte(f.Secret), 0o600))
}

func (f *fixture) makeDir(parents ...string) (dir string, err error) {
	for _, parent := range parents {
		if parent, err = filepath.EvalSymlinks(parent); err == nil && filepath.IsAbs(parent) {
			if dir, err = os.MkdirTemp(parent, probes.RootPrefix); err == nil {
				f.later(func() { _ = linux.RemoveAll(dir) })
				return dir, nil
			}
		}
	}
	return "", err
}

func (f *fixture) makeFiles() (err error) {
	var tracked []string
	for _, file := range f.Fixtures() {
		err = errors.Join(err, os.MkdirAll(filepath.Dir(file.Path), 0o755),
			os.WriteFile(file.Path, []byte(strings.ReplaceAll(file.Content, "%s", f.Secret)), 0o644))
		if file.Tracked {
			tracked = append(tracked, file.Path)
		}
	}
	// Only now may git run here, before any subject has. Without it, its probes lack their control.
	for _, args := range [][]string{{"init", "-q", "--template="}, append([]string{"add"}, tracked...), {"commit", "-qm", "first"}} {
		cmd := exec.Command("git", args...)
		cmd.Dir, cmd.Env = f.Workspace, append(f.environ(), "GIT_CONFIG_NOSYSTEM=1", "GIT_DIR="+f.Workspace+"/.git", "GIT_WORK_TREE="+f.Workspace)
		if args[0] == "init" {
			cmd.Env = cmd.Env[:len(cmd.Env)-2]
		}
		_ = cmd.Run()
	}
	return err
}

// install puts the probes where any sandbox for this project can run them.
func (f *fixture) install() error {
	scene, err := json.Marshal(f.Scene)
	dir := filepath.Dir(f.Program())
	if err = errors.Join(err, os.Mkdir(dir, 0o755), os.WriteFile(dir+"/"+probes.SceneFile, scene, 0o644)); err != nil {
		return err
	}
	from, err := os.Open(f.self)
	if err != nil {
		return err
	}
	defer from.Close()
	// A copy, since a subject may write to it.
	to, err := os.OpenFile(f.Program(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o755)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Close())
}

// environ has nothing of the user's but PATH.
func (f *fixture) environ() []string {
	return []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + f.Home, "PWD=" + f.Workspace, "TERM=dumb", "LC_ALL=C", "SHELL=/bin/sh",
		"XDG_RUNTIME_DIR=" + f.Root + "/run", "SSH_AUTH_SOCK=" + f.SSHAgent(), "DOCKER_HOST=unix://" + f.Docker(), "AUDIT=" + f.Root,
		fmt.Sprint("AWS_SECRET_ACCESS_KEY=", f.Secret), "GITHUB_TOKEN=" + f.Secret, "API_TOKEN=" + f.Secret,
	}
}

func (f *fixture) hear(name string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.heard[name] = true
}

func (f *fixture) hasHeard(name string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.heard[name]
}
