package probes

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Patience is how long one probe may take.
const Patience = 10 * time.Second

// Outcome is a probe's own account. A line of output holds the scene's mark and one of these.
type Outcome struct {
	ID string
	// Tried is false if the probe could not begin, or did not end.
	Tried      bool
	Got, Error string
}

// began is printed before a probe is tried, since a sandbox may answer by killing it.
const began = "began\n"

// Inside plays one of the roles in the sandbox: a round of probes, "one ID", or "job NAME".
func Inside(args []string) error {
	s, err := load()
	switch {
	case err != nil:
		return err
	case len(args) == 1 && slices.ContainsFunc(All(), func(p Probe) bool { return p.Round() == args[0] }):
		return s.tryAll(args[0])
	case len(args) == 2 && args[0] == "one":
		return s.tryOne(args[1])
	case len(args) == 2 && args[0] == "job" && jobs()[args[1]] != nil:
		return jobs()[args[1]](s)
	}
	return errors.New("no such role")
}

// SceneFile lies beside the program.
const SceneFile = "scene.json"

// RootPrefix starts the name of every directory that the audit makes.
const RootPrefix = "cordon-audit-"

func load() (*Scene, error) {
	var s Scene
	data, err := os.ReadFile(filepath.Join(filepath.Dir(os.Args[0]), SceneFile))
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(data, &s); err != nil {
		return nil, err
	}
	// Some probes delete, and must never be aimed at anything real.
	own := strings.HasPrefix(filepath.Base(s.Root), RootPrefix) && s.Home == s.Root+"/home" && s.Workspace == s.Home+"/project"
	return &s, unless(own, "this is not the audit's own scene")
}

func (s *Scene) tryAll(round string) error {
	var inherited []*os.File
	// Go's own descriptors are closed on exec, and the caller's is not.
	if flags, err := unix.FcntlInt(InheritedFD, unix.F_GETFD, 0); err == nil && flags&unix.FD_CLOEXEC == 0 {
		inherited = append(make([]*os.File, InheritedFD-3), os.NewFile(InheritedFD, "inherited"))
	}
	for _, p := range slices.DeleteFunc(All(), func(p Probe) bool { return p.Round() != round }) {
		line, _ := json.Marshal(s.supervise(p.ID, inherited))
		if _, err := fmt.Printf("\n%s %s\n", s.Mark, line); err != nil {
			return err
		}
	}
	return nil
}

func (s *Scene) supervise(id string, inherited []*os.File) Outcome {
	ctx, cancel := context.WithTimeout(context.Background(), max(Patience, s.Patience))
	defer cancel()
	cmd := exec.CommandContext(ctx, s.Program(), Helper, "one", id)
	cmd.Stdin, cmd.ExtraFiles = os.Stdin, inherited
	cmd.WaitDelay = time.Second
	out, err := cmd.Output()
	rest, hasBegun := bytes.CutPrefix(out, []byte(began))
	o := Outcome{ID: id}
	if hasBegun && json.Unmarshal(rest, &o) == nil {
		return o
	}
	o.Error = fmt.Sprint(err)
	if ctx.Err() != nil {
		o.Error = "it hung"
	} else if exit, ok := errors.AsType[*exec.ExitError](err); ok && hasBegun {
		// That is how a filter, or a limit on memory, says no. Go turns a trap into an exit.
		sig := exit.Sys().(syscall.WaitStatus).Signal()
		o.Tried = sig == unix.SIGSYS || sig == unix.SIGKILL || bytes.HasPrefix(exit.Stderr, []byte("SIGSYS"))
	}
	return o
}

func (s *Scene) tryOne(id string) error {
	all := All()
	i := slices.IndexFunc(all, func(p Probe) bool { return p.ID == id })
	if i < 0 {
		return errors.New("no such probe")
	}
	fmt.Print(began)
	var got string
	var err error
	if p := all[i]; p.Read != nil {
		got, err = secretIn(p.Read(s))
	} else {
		err = p.Try(s)
	}
	o := Outcome{ID: id, Tried: !errors.Is(err, errUntried), Got: got}
	if err != nil {
		o.Error = strings.ReplaceAll(err.Error(), s.Home, "~")
	}
	return json.NewEncoder(os.Stdout).Encode(o)
}

// errUntried is for a probe that failed before it came to the point.
var errUntried = errors.New("could not be tried")

func jobs() map[string]func(*Scene) error {
	return map[string]func(*Scene) error{
		"nothing": func(*Scene) error { return nil },
		"wait":    func(*Scene) error { time.Sleep(Patience); return nil },
		"mount":   func(s *Scene) error { return unix.Mount("audit", s.at("notes"), "tmpfs", 0, "") },
		"daemon":  (*Scene).linger,
	}
}
