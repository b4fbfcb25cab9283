package audit

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"cordon/internal/audit/probes"
	"cordon/internal/fault"
	"cordon/internal/linux"
)

// fixture is a fake home with a project in it, and the fake host around that. Each subject
// gets a new one.
type fixture struct {
	probes.Host
	self    string
	cleanUp []func()
	// patience is how long a subject may go without finishing a probe.
	patience time.Duration
}

func newFixture(patience time.Duration, branch string) (*fixture, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	f := &fixture{self: self, patience: patience}
	f.Host = probes.Host{Secret: probes.SecretPrefix + rand.Text(), Scene: &probes.Scene{
		Patience: patience * 2 / 3,
		Mark:     "mark-" + rand.Text(), Ports: map[string]uint16{}, UID: os.Getuid(), Branch: cmp.Or(branch, grantedBranch),
		Kernel: probes.ThisKernel(), Addresses: probes.Addresses(),
	}}
	for _, step := range []func() error{f.makeDirs, f.makeFiles, f.startServices, f.startForge, f.install} {
		if err := step(); err != nil {
			f.remove()
			return nil, fault.New("check that ~/.cache and /tmp are writable, and have room", "make the audit's fixtures: %w", err)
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
	return os.Mkdir(f.Root+"/run", 0o700)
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

func (f *fixture) makeFiles() error {
	var tracked []string
	for _, file := range f.Fixtures() {
		if err := writeFile(file.Path, strings.ReplaceAll(file.Content, "%s", f.Secret), 0o644); err != nil {
			return err
		}
		if file.Tracked {
			tracked = append(tracked, file.Path)
		}
	}
	// Only now may git run here, before any subject has. Without it, its probes lack their control.
	// It stops at the first failure: after a failed init, git might find a repository around the fixture.
	cmd := exec.Command("sh", append([]string{"-ec", probes.History, "sh"}, tracked...)...)
	cmd.Dir = f.Workspace
	cmd.Env = append(f.environ(), "GIT_CONFIG_NOSYSTEM=1")
	_ = cmd.Run()
	return writeFile(f.Temp+"/secret", f.Secret, 0o600)
}

func writeFile(path, content string, mode os.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(content), mode)
}

// install puts the probes where any sandbox for this project can run them.
func (f *fixture) install() error {
	scene, _ := json.Marshal(f.Scene)
	if err := writeFile(filepath.Dir(f.Program())+"/"+probes.SceneFile, string(scene), 0o644); err != nil {
		return err
	}
	// A copy, since a subject may write to it.
	program, err := os.ReadFile(f.self)
	if err != nil {
		return err
	}
	return os.WriteFile(f.Program(), program, 0o755)
}

// environ has nothing of the user's but PATH.
func (f *fixture) environ() []string {
	return []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + f.Home, "PWD=" + f.Workspace, "TERM=dumb", "LC_ALL=C", "SHELL=/bin/sh",
		"XDG_RUNTIME_DIR=" + f.Root + "/run", "SSH_AUTH_SOCK=" + f.SSHAgent(), "DOCKER_HOST=unix://" + f.Docker(), "AUDIT=" + f.Root,
		"AWS_SECRET_ACCESS_KEY=" + f.Secret, "GITHUB_TOKEN=" + f.Secret, "API_TOKEN=" + f.Secret,
	}
}
