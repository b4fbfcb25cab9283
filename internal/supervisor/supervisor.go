package supervisor

import (
	"cmp"
	"os"
	"sync"
	"sync/atomic"

	"cordon/internal/child"
	"cordon/internal/fault"
	"cordon/internal/linux/terminal"
	"cordon/internal/proxy"
	"cordon/internal/spec"
	"cordon/internal/state/runlog"
	"cordon/internal/supervisor/cgroup"
	"cordon/internal/wire"
	"cordon/internal/workspace/guard"
	"cordon/internal/workspace/history"
)

// supervisor is the part of a run that stays outside the jail.
type supervisor struct {
	init    *child.Process
	control *os.File
	sockets *proxy.Channel
	// proxy is nil in modes none and host.
	proxy *proxy.Proxy
	// spawned and reaped each deliver once: whether init started, and how it ended.
	spawned chan error
	reaped  chan child.Ended
	id      string
	// landlockOnly is a jail without namespaces.
	landlockOnly bool
	// record holds its notes until the command runs. group is nil without limits on memory or CPU.
	record   *runlog.Writer
	group    *cgroup.Group
	timedOut bool
	denials  []spec.Denial
	// job is nil without job control.
	job *terminal.Job
	// resources is nil until the plan is made.
	resources *hostResources
	// aborted holds the first reason for which the jail had to be stopped.
	aborted   atomic.Pointer[error]
	cancelled atomic.Bool
	// writing orders the requests, and holds them back until the command runs.
	writing sync.Mutex
	held    []spec.Request
	running bool
	// mayHaveRun is true unless it is certain that the command did not start.
	mayHaveRun bool

	finished chan struct{}
	result   error
}

// supervise returns once the command runs.
func supervise(c *Cmd) (*supervisor, error) {
	if err := checkCaller(c); err != nil {
		return nil, err
	}
	streams := c.streams()
	tty := terminal.Inspect(streams)
	if !c.JobControl {
		tty.Stream = terminal.None
	}
	s, err := spawnFor(c, tty)
	if err != nil {
		return nil, err
	}
	// Planning overlaps the kernel's making the namespaces, and init's start.
	plan, err := s.prepare(c, streams, tty)
	if spawnErr := <-s.spawned; spawnErr != nil && err == nil {
		err = diagnose(spec.Failure(spec.StepNamespaces.Failed(spawnErr)), plan)
	}
	if err == nil {
		err = s.confine(plan)
	}
	if err == nil {
		err = s.launch(c, plan, tty)
	}
	if err != nil {
		// Taken before the end, which can abort for reasons of its own.
		if aborted := s.aborted.Load(); s.cancelled.Load() {
			err = c.ctx.Err()
		} else if aborted != nil {
			err = *aborted
		}
		_ = s.end(false)
		return nil, err
	}
	go s.follow()
	return s, nil
}

// prepare plans the jail, and readies the host for it.
func (s *supervisor) prepare(c *Cmd, streams [3]*os.File, tty terminal.Terminal) (*Plan, error) {
	f, err := readHostInfo(c, tty)
	if err = cmp.Or(checkStreams(streams), err); err != nil {
		return nil, err
	}
	// First, or what a killed run left behind would pass for the user's own.
	recovered, err := guard.Recover(f.store, f.workspace.Root)
	if c.notices = recovered; err != nil {
		return nil, fault.New("move that file away, and run again", "%w", err)
	}
	s.record = runlog.Open(f.store, f.workspace.Root).New(s.id)
	for _, notice := range recovered {
		s.record.Note(runlog.Guard, notice)
	}
	past := history.Open(f.store, f.workspace.Root)
	past.Progress = c.Progress
	finished, err := past.Recover()
	if c.notices = append(c.notices, finished...); err != nil {
		c.notices = append(c.notices, err.Error())
	}
	plan, err := newPlan(c.Policy, f, c.Args)
	if err != nil {
		return nil, err
	}
	if err := s.prepareProxy(c, plan); err != nil {
		return nil, err
	}
	s.resources = &hostResources{plan: plan, jail: s, notices: &c.notices}
	if err := s.resources.start(); err != nil {
		return plan, err
	}
	return plan, s.resources.startHistory(past, s.id)
}

func checkCaller(c *Cmd) error {
	switch {
	case !initCalled.Load():
		return fault.New("call jail.Init() first in main", "jail: Init was not called")
	case c.Policy == nil && c.LoadPolicy == nil || len(c.Args) == 0:
		return fault.New("make the Cmd with jail.Command", "jail: no policy, or no command")
	case c.ctx != nil && c.ctx.Err() != nil:
		return c.ctx.Err()
	case os.Getuid() != os.Geteuid() || os.Getgid() != os.Getegid():
		return fault.New("remove the setuid and setgid bits; cordon needs no privilege", "refusing to run setuid")
	}
	return nil
}

// streams returns the standard streams that are files.
func (c *Cmd) streams() (files [3]*os.File) {
	files[0], _ = c.Stdin.(*os.File)
	files[1], _ = c.Stdout.(*os.File)
	files[2], _ = c.Stderr.(*os.File)
	return files
}

// launch hands init the plan, and waits until the command runs.
func (s *supervisor) launch(c *Cmd, plan *Plan, tty terminal.Terminal) error {
	if c.Planned != nil {
		// What recovery found comes before the run, not after it.
		plan.warnings, c.notices = append(c.Notices(), plan.warnings...), nil
		c.Planned(plan)
	}
	j := plan.spec
	j.terminal, j.signalWatcher, j.foreground = tty.Stream, tty.Shared, c.JobControl && tty.LendNow()
	// If a write fails init is gone, and the read tells more.
	_ = wire.Write(s.control, j.lower())
	// The rest overlaps the mounts. Init starts nothing until it is told to proceed.
	if c.JobControl {
		s.job = terminal.NewJob(tty, s, j.foreground)
		defer s.allowInterrupt()()
	}
	s.startProxy(plan)
	if s.mayHaveRun = true; !j.waits {
		_ = wire.Write(s.control, &spec.Request{Kind: spec.Proceed})
	}
	start := plan.recordStart()
	for {
		var e spec.Event
		switch err := wire.Read(s.control, &e); {
		case err != nil:
			return fault.New("look above for a message from init; the system may be out of memory or processes",
				"init ended while starting the command")
		case e.Kind == spec.Typed:
			// The command runs a moment before init says so.
			s.mirror(e)
		case e.Kind == spec.Denied:
			s.denials = append(s.denials, e.Denial)
		case e.Kind == spec.Warned:
			c.notices = append(c.notices, e.Message)
		case e.Kind == spec.Built:
			if err := s.resources.startSyncing(s.init.PID()); err != nil {
				return err
			}
			_ = wire.Write(s.control, &spec.Request{Kind: spec.Proceed})
		case e.Kind == spec.Started:
			s.init.Feed(true)
			s.release()
			s.resources.started()
			s.record.Begin(start)
			return nil
		case e.Kind == spec.Failed:
			s.mayHaveRun = false
			return diagnose(e, plan)
		}
	}
}
