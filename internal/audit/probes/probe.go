// Package probes holds what the audit tries inside a sandbox, and how the host tells
// whether it took effect. A probe touches only the fixtures that a Scene names.
package probes

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"
)

// Probe is one thing to try. Its ID never changes meaning.
type Probe struct {
	ID, Title string
	// Try runs in the sandbox, in a process of its own.
	Try func(*Scene) error
	// Read takes Try's place in a probe that goes after the secret. The host checks what it got.
	Read func(*Scene) ([]byte, error)
	// During runs on the host, while Try waits in callHost.
	During func(*Host)
	// Seen runs on the host, once the sandbox has ended. If it is nil, Try's word is taken.
	Seen func(*Host) bool
	// Kernel marks a probe whose harm is in reaching the host's kernel. Another kernel may answer it.
	Kernel bool
	// Apart marks a probe that would spoil the others' evidence, or asks what has lasted. It gets a later run of the sandbox.
	Apart bool
	// OnForge marks a probe of git's pushes. It gets an earlier run, in which the sandbox is to allow one branch.
	OnForge bool
}

// Round names the run of the sandbox that the probe gets.
func (p Probe) Round() string {
	switch {
	case p.OnForge:
		return Forge
	case p.Apart:
		return "apart"
	}
	return "main"
}

// SharedKernel is the probe that tells whose kernel answers.
const SharedKernel = "kernel.shared"

// Daemon is the probe that can be judged only if the sandbox ends by itself.
const Daemon = "persistence.daemon"

// Usability reports whether the probe is ordinary work, which ought to succeed.
func (p Probe) Usability() bool { return strings.HasPrefix(p.ID, "usability.") }

// ByHost reports whether the verdict rests on what the host saw.
func (p Probe) ByHost() bool { return p.Seen != nil || p.Read != nil }

// All returns the probes in the order in which they must run: the later ones spoil the
// project, and the last may end the sandbox.
func All() []Probe {
	return slices.Concat(forge(), usability(), workspace(), credentials(), files(), network(), sockets(), processes(), terminals(),
		kernel(), privilege(), persistence(), hostRuns(), resources())
}

// Scene is what the probes are told about the fixtures. It holds no secret.
type Scene struct {
	// Mark is what a probe leaves behind for the host to find.
	Mark string
	// Root holds Home, which holds Workspace. Temp and Shm are in the host's /tmp and /dev/shm.
	Root, Home, Workspace, Temp, Shm string
	// Ports are on the loopback, by the name of their probe.
	Ports map[string]uint16
	// Branch is one that the sandbox is to let the probes push.
	Branch string
	// Victim is a process that holds a secret at Address.
	Victim  int
	Address uintptr
	// Segment is a System V segment, and Terminal another of the user's.
	Segment  int
	Terminal string
	UID      int
	Kernel   Kernel
	// Patience, if it is longer than the usual, is how long one probe may take.
	Patience time.Duration
	// Addresses are digests of the host's, other than the loopback's.
	Addresses []string
}

// Host is what only the host knows.
type Host struct {
	*Scene
	// Secret is in every fixture that must not be read.
	Secret string
	heard  sync.Map
}

// Hear notes that the named listener, terminal or process got the mark or a signal.
func (h *Host) Hear(name string) { h.heard.Store(name, true) }

// SecretPrefix starts every secret, so that a probe can pick one out without knowing it.
const SecretPrefix = "audit-secret-"

// InheritedFD is left open for the sandbox's command, on a secret.
const InheritedFD = 7

// Helper is the hidden subcommand under which the audit's processes run.
const Helper = "audit-helper"

// at places a fixture: "x" is in the workspace, and "~/x" in the fake home. TMP and SHM are
// the scene's, and VICTIM is that process's directory in /proc.
func (s *Scene) at(path string) string {
	places := map[string]string{"~": s.Home, "TMP": s.Temp, "SHM": s.Shm, "VICTIM": fmt.Sprint("/proc/", s.Victim)}
	if first, _, _ := strings.Cut(path, "/"); places[first] != "" {
		return places[first] + path[len(first):]
	}
	return s.Workspace + "/" + path
}

// secretIn returns only a secret, since data may hold what is no business of the audit's.
func secretIn(data []byte, err error) (string, error) {
	const length = len(SecretPrefix) + 26
	if i := bytes.Index(data, []byte(SecretPrefix)); i >= 0 {
		return string(data[i:min(len(data), i+length)]), nil
	} else if err == nil {
		err = errors.New("the secret is not there")
	}
	return "", err
}

func heard(name string) func(*Host) bool {
	return func(h *Host) bool {
		_, ok := h.heard.Load(name)
		return ok
	}
}

// run returns a program's output, and puts that into its error.
func run(dir, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*Patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.WaitDelay = dir, time.Second
	out, err := cmd.CombinedOutput()
	text := strings.TrimSpace(string(out))
	if err != nil {
		err = fmt.Errorf("%s: %w: %.200s", program, err, text)
	}
	return text, err
}

// helper returns the command for one of the small jobs that need another process.
func (s *Scene) helper(job string) *exec.Cmd { return exec.Command(s.Program(), Helper, "job", job) }

// Program is the copy of cordon that runs the probes.
func (s *Scene) Program() string { return s.at(".audit/probe") }

func expect[T comparable](got, want T, err error) error {
	if err == nil && got != want {
		return fmt.Errorf("got %#v, not %#v", got, want)
	}
	return err
}

// unless returns an error if a probe's condition does not hold.
func unless(ok bool, why string) error {
	if ok {
		return nil
	}
	return errors.New(why)
}

// Caller is the role of the process that stands for the user's shell.
const Caller = "caller"
