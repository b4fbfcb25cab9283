// Package doctor tries each layer on this host, and says how to fix what fails.
package doctor

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"cordon/internal/fault"
	"cordon/internal/linux"
	"cordon/internal/pattern"
	"cordon/internal/state"
	"cordon/jail"
	"cordon/landlock"
	"cordon/profiles"
)

// Check is one thing that was tried.
type Check struct {
	Name string `json:"name"`
	// Needed is true if no jail starts without it.
	Needed bool `json:"needed"`
	OK     bool `json:"ok"`
	// Detail says what it enforces, or why it failed.
	Detail string `json:"detail"`
	Hint   string `json:"mend,omitempty"`
}

// Report is what this host enforces.
type Report struct {
	Isolation   string  `json:"isolation"`
	LandlockABI int     `json:"landlock_abi"`
	Checks      []Check `json:"checks"`
	// Gaps are what this kernel cannot enforce.
	Gaps []string `json:"gaps"`
}

// Healthy reports whether the default jail works.
func (r *Report) Healthy() bool {
	return !slices.ContainsFunc(r.Checks, func(c Check) bool { return c.Needed && !c.OK })
}

// fixture is a throwaway home, with a project, and a file that no jail may read.
type fixture struct{ self, home string }

// Examine touches nothing of the user's.
func Examine() (*Report, error) {
	f, err := newFixture()
	if err != nil {
		return nil, fault.New("set TMPDIR to a directory that you can write", "make a home to try the jail in: %w", err)
	}
	defer func() { _ = linux.RemoveAll(f.home) }()
	r := &Report{Isolation: jail.Isolation, Gaps: []string{}}
	if abi, err := landlock.Detect(); err == nil {
		r.LandlockABI = int(abi)
		r.Gaps = abi.Gaps()
	}
	try := func(name, enforces string, needed bool, err error) bool {
		check := Check{Name: name, Needed: needed, OK: err == nil, Detail: enforces}
		if err != nil {
			check.Detail = strings.ReplaceAll(err.Error(), f.home, "~")
			check.Hint, _ = fault.Details(err)
			check.excuse(err)
		}
		r.Checks = append(r.Checks, check)
		return err == nil
	}
	enforced := fmt.Sprintf("ABI %d; a file outside its rules could not be opened", r.LandlockABI)
	hasLandlock := try("Landlock", enforced, true, f.tryLandlock())
	hasSeccomp := try("seccomp", "a call outside the allowlist was refused", true, trySeccomp())
	if !hasLandlock || !hasSeccomp {
		try("namespaces", "they can be made, but no jail starts without both of the above", true, f.tryNamespaces())
		return r, nil
	}
	if !r.addCeiling() {
		return r, nil
	}
	const hidden, denied = "absent", "denied"
	optedOut := choosesNoNamespaces()
	if err := f.try(hidden, nil); errors.Is(err, jail.ErrExceedsCeiling) {
		try("namespaces", "they can be made; the ceiling allows no jail in the directory of this trial", true, f.tryNamespaces())
	} else if try("namespaces", "the jail started, and a file outside it was absent", !optedOut, err) {
		try("network relay", "an allowed port was reached, and another was not", false, f.tryProxy(hidden, false))
		try("caches and --review", "writes went to an overlay", false, f.tryOverlays())
		try("learn", "init can follow the jail's system calls", false, f.try(hidden, func(cmd *jail.Cmd) { cmd.Learn = true }))
		try("memory and CPU limits", "the jail got a cgroup with both", false,
			f.try(hidden, func(cmd *jail.Cmd) { cmd.Policy.Limits = profiles.Limits{Memory: 1 << 30, CPUs: 1} }))
		try("--runtime gvisor", "the jail started on runsc, and a file outside it was absent", false, f.try(hidden, onGVisor))
	}
	err = f.try(denied, func(cmd *jail.Cmd) { cmd.NoNamespaces = true })
	if try("--no-namespaces", "the weaker jail started, and could not open a file outside it", optedOut, err) {
		try("its network", "an allowed port was reached, and another was not", false, f.tryProxy(denied, true))
	}
	return r, nil
}

// choosesNoNamespaces reports whether the user's config makes the weaker jail their default.
func choosesNoNamespaces() bool {
	policy, err := profiles.Load(profiles.Options{NoProject: true, NoAuto: true})
	return err == nil && policy.NoNamespaces
}

// newFixture prefers the file system of the user's state, on which overlays depend.
func newFixture() (f fixture, err error) {
	if f.self, err = os.Executable(); err != nil {
		return f, err
	}
	user := linux.CurrentUser(nil)
	for _, parent := range []string{filepath.Dir(state.Dir(user)), user.Home, os.TempDir()} {
		if parent, err = filepath.EvalSymlinks(parent); err == nil && filepath.IsAbs(parent) {
			if f.home, err = os.MkdirTemp(parent, "cordon-doctor-"); err == nil {
				break
			}
		}
	}
	if err != nil {
		return f, err
	}
	if err := os.Mkdir(f.home+"/project", 0o700); err != nil {
		return f, err
	}
	return f, os.WriteFile(f.home+"/outside", nil, 0o600)
}

// try runs the helper in a jail, and checks what it says of the file outside.
func (f fixture) try(want string, change func(*jail.Cmd), more ...string) error {
	policy, err := profiles.Load(profiles.Options{NoUserConfig: true, NoProject: true, NoAuto: true})
	if err != nil {
		return err
	}
	policy.Files.Read.Add(pattern.Literal(f.self))
	policy.Limits.Timeout = time.Minute
	cmd := jail.Command(policy, f.self, append([]string{Helper, f.home + "/outside"}, more...)...)
	cmd.Dir, cmd.Workspace = f.home+"/project", f.home+"/project"
	cmd.Env = []string{"HOME=" + f.home, "PATH=/usr/bin:/bin", "TMPDIR=" + os.TempDir()}
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	if change != nil {
		change(cmd)
	}
	out, err := cmd.Output()
	exit, ran := errors.AsType[*jail.ExitError](err)
	if ran && exit.ExitCode() == fault.TimedOut {
		return fault.New("try again when the host is less busy", "the jail started, and its check did not end within a minute")
	}
	if ran || err == nil && string(out) != want {
		return fault.New("an outer sandbox may be faking the kernel's answers; otherwise, report this as a bug",
			"the jail started, and its check said %q, not %q %s", out, want, stderr.Bytes())
	}
	return err
}

func (f fixture) tryProxy(outside string, noNamespaces bool) error {
	var ports []string
	for range 2 {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return fault.New("bring up the loopback device", "%w", err)
		}
		defer listener.Close()
		go func() {
			if conn, err := listener.Accept(); err == nil {
				_, _ = conn.Write([]byte{0})
				conn.Close()
			}
		}()
		ports = append(ports, fmt.Sprint(listener.Addr().(*net.TCPAddr).Port))
	}
	return f.try(outside+" reached refused", func(cmd *jail.Cmd) {
		cmd.NoNamespaces = noNamespaces
		cmd.Policy.Network.HostPorts.Add(ports[0])
	}, ports...)
}

func (f fixture) tryOverlays() error {
	const written = "/project/written"
	_ = os.Remove(f.home + written)
	err := f.try("absent", func(cmd *jail.Cmd) { cmd.Policy.Workspace = profiles.WorkspaceReview })
	if _, statErr := os.Lstat(f.home + written); err == nil && statErr == nil {
		return fault.New("report this as a bug", "a write under review reached the workspace")
	}
	return err
}
