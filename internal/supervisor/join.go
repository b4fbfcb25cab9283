package supervisor

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/control"
	"cordon/internal/fault"
	"cordon/internal/linux"
	"cordon/internal/spec"
	"cordon/internal/state/runlog"
)

// joins are the commands of "cordon exec" that have not ended.
type joins struct {
	// env and dir are the first command's.
	env []string
	dir string

	mu      sync.Mutex
	last    spec.JoinID
	waiting map[spec.JoinID]chan spec.Event
}

func (j *joins) add() (spec.JoinID, <-chan spec.Event) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.waiting == nil {
		j.waiting = map[spec.JoinID]chan spec.Event{}
	}
	j.last++
	j.waiting[j.last] = make(chan spec.Event, 1)
	return j.last, j.waiting[j.last]
}

func (j *joins) ended(e spec.Event) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if waiter := j.waiting[e.Joined]; waiter != nil {
		waiter <- e
	}
	delete(j.waiting, e.Joined)
}

// joiner is the jail as "cordon exec" sees it.
type joiner struct{ run *Run }

// NewTerminal makes one in the jail's own /dev/pts, so that it has a name there.
func (j joiner) NewTerminal() (int, error) {
	// Both directories are mounts that the jail cannot change.
	dir := "/dev/pts"
	if j.run.config.LandlockOnly {
		dir = "/dev"
	}
	fd, err := j.run.openInJail(dir)
	if err != nil {
		return -1, fmt.Errorf("make a terminal: %w", err)
	}
	defer unix.Close(fd)
	master, err := unix.Openat(fd, "ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, fmt.Errorf("make a terminal: %w", err)
	}
	return master, nil
}

// Run implements control.Executor.
func (j joiner) Run(ctx context.Context, c control.Command, streams [3]int, signals <-chan unix.Signal) (unix.WaitStatus, error) {
	r := j.run
	join, err := j.prepare(c)
	if err != nil {
		linux.CloseAll(streams[:])
		return 0, err
	}
	if c.Terminal >= 0 || c.Shown != 0 {
		giveBack, err := r.lendTerminal(c.Shown)
		if err != nil {
			linux.CloseAll(streams[:])
			return 0, err
		}
		defer giveBack()
	}
	var ended <-chan spec.Event
	join.ID, ended = r.joins.add()
	err = r.init.sendFiles(spec.Request{Kind: spec.JoinCommand, Join: join}, streams[:]...)
	linux.CloseAll(streams[:])
	if err != nil {
		return 0, control.ErrJailEnded
	}
	// Only the program: a harness sends thousands, and their arguments may hold anything.
	r.record.Note(runlog.Exec, join.Args[0])

	e, err := j.await(ctx, join.ID, ended, signals)
	switch {
	case err != nil || e.Step == "":
		return e.Status, err
	case e.Step == spec.StepFind || e.Step == spec.StepExec:
		return 0, diagnoseCommand(e, join.Args[0], func() string {
			return "check the name, and that it is on the jail's PATH; cordon allow --read PATH grants a program of the host's"
		})
	case e.Step == spec.StepDirectory:
		return 0, fault.New("run this from a directory that the jail has", "%s: %s", e.Step, e.Message)
	}
	return 0, fault.New(hintFor(e), "%s: %s", e.Step, e.Message)
}

func (j joiner) prepare(c control.Command) (spec.Join, error) {
	r := j.run
	join := spec.Join{Dir: r.joins.dir, Args: c.Args, Env: slices.Clone(r.joins.env), Terminal: c.Terminal}
	if err := r.plan.Ceiling().CheckUnchanged(); err != nil {
		return join, err
	}
	if linux.Within(c.Dir, r.plan.Workspace().Root) {
		join.Dir = c.Dir
	}
	for _, pair := range append([]string{"PWD=" + join.Dir}, c.Env...) {
		name, _, _ := strings.Cut(pair, "=")
		if len(r.config.Policy.Secrets[name].Hosts) > 0 {
			const hint = "leave it out; the command gets the jail's placeholder"
			return join, fault.New(hint, "%s is a secret, whose value stays outside", name)
		}
		join.Env = append(slices.DeleteFunc(join.Env, isVariable(name)), pair)
	}
	if len(join.Args) == 0 {
		join.Args = []string{"sh"}
		if i := slices.IndexFunc(join.Env, isVariable("SHELL")); i >= 0 {
			join.Args[0] = strings.TrimPrefix(join.Env[i], "SHELL=")
		}
	}
	return join, nil
}

func isVariable(name string) func(pair string) bool {
	prefix := name + "="
	return func(pair string) bool { return strings.HasPrefix(pair, prefix) }
}

// await passes signals on. A command whose client is gone is hung up on, and then killed.
func (j joiner) await(ctx context.Context, id spec.JoinID, ended <-chan spec.Event, signals <-chan unix.Signal) (spec.Event, error) {
	const grace = 2 * time.Second
	send := func(sig unix.Signal) {
		_ = j.run.init.send(spec.Request{Kind: spec.SignalJoined, Signal: sig, Join: spec.Join{ID: id}})
	}
	var tooLate <-chan time.Time
	for {
		select {
		case e := <-ended:
			return e, nil
		case sig, open := <-signals:
			if !open {
				sig = unix.SIGHUP
				signals = nil
				tooLate = time.After(grace)
			}
			send(sig)
		case <-tooLate:
			send(unix.SIGKILL)
		case <-ctx.Done():
			if len(ended) > 0 {
				return <-ended, nil
			}
			return spec.Event{}, control.ErrJailEnded
		}
	}
}
