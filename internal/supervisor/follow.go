package supervisor

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"cordon/internal/fault"
	"cordon/internal/linux"
	"cordon/internal/spec"
	"cordon/internal/state/runlog"
	"cordon/internal/text"
	"cordon/internal/wire"
)

// follow runs from the command's start until all is torn down.
func (r *Run) follow() {
	defer close(r.finished)
	linux.GrowStack()
	go r.control.Serve(r.routes())
	stopBrowser := r.serveBrowser()
	stopServices := r.serveServices()
	r.watchLocalhost()
	r.watchLimits()
	exit, reported := r.awaitExit()
	stopBrowser()
	stopServices()
	if exit.TimedOut {
		r.limitHit("timeout", fmt.Sprintf("the command was stopped after %v", r.plan.Limits().Timeout))
	}
	if r.stopped.Load() {
		r.inform("the jail was ended by cordon stop")
	}
	initErr := r.tearDown(reported)
	r.findResume()
	r.outcome = r.judge(exit, reported, initErr)
	r.endRecord()
	r.tellWatchers()
	r.control.Close()
}

// awaitExit handles signals and events until init reports the command's end, or is gone.
func (r *Run) awaitExit() (exit spec.Event, reported bool) {
	events := make(chan spec.Event)
	go func() {
		defer close(events)
		var e spec.Event
		for !e.IsExit() && wire.Read(r.init.control, &e) == nil {
			events <- e
		}
	}()
	var signals chan os.Signal
	if r.job != nil {
		signals = r.job.Signals
	}
	for {
		select {
		case sig := <-signals:
			r.job.Handle(sig)
		case e, open := <-events:
			if !open || e.IsExit() {
				return e, open
			}
			r.handle(e)
		}
	}
}

func (r *Run) handle(e spec.Event) {
	switch {
	case e.Kind == spec.Failed:
		r.abort(r.diagnose(e))
	case e.Kind == spec.Warned:
		r.notify(e.Message)
	case e.Kind == spec.Mounted:
		r.init.mounted()
	case e.Kind == spec.JoinedEnded:
		r.joins.ended(e)
	case e.Kind == spec.RunsGit:
		// The guard may be waiting for an event that only this goroutine reads.
		go func() {
			r.resources.guard.MarkHidden()
			_ = r.init.send(spec.Request{Kind: spec.Proceed})
		}()
	case e.Kind == spec.Connects:
		go r.expectConnection(e.Socket.Addr)
	case e.Kind == spec.LacksSocket:
		r.socketLacked(e.Message)
	case e.Kind == spec.FoundSocket:
		r.socketFound(e.Message)
	case e.Kind == spec.Denied:
		r.denials = append(r.denials, e.Denial)
	case r.job == nil:
	case e.Kind == spec.Typed:
		r.job.Typed(e.Signal)
	case r.stopped.Load():
		// Suspended, this process could not finish the run.
	case e.Status.Stopped():
		r.job.Stopped(e.Status.StopSignal(), e.HoldsTerminal)
	default:
		r.job.Continued()
	}
}

// abort stops the jail because its protection has failed. It may be called from any goroutine.
func (r *Run) abort(reason error) {
	r.record.Note(runlog.Guard, "stopped the jail: "+reason.Error())
	r.aborted.CompareAndSwap(nil, &reason)
	r.init.hangUp()
}

// Signal signals the command. It fails if the jail has ended.
func (r *Run) Signal(sig unix.Signal) error {
	return r.init.send(spec.Request{Kind: spec.SignalCommand, Signal: sig})
}

// jobControl is the jail as a terminal.Job sees it.
type jobControl struct{ init *initProcess }

func (j jobControl) Signal(sig unix.Signal, group bool) {
	request := spec.Request{Kind: spec.SignalCommand, Signal: sig}
	if group {
		request.Kind = spec.SignalGroup
	}
	_ = j.init.send(request)
}

func (j jobControl) TakeTerminal() { _ = j.init.send(spec.Request{Kind: spec.TakeTerminal}) }

// guardedJail is the jail as the guard sees it. Without namespaces it has no mounts to put back.
type guardedJail struct{ run *Run }

func (g guardedJail) Protect(path string, masked bool) {
	if r := g.run; !r.config.LandlockOnly {
		r.record.Note(runlog.Guard, "protected "+path+" after a change on the host, or a new match")
		_ = r.init.send(r.currentPlan().Restore(path, masked))
	}
}

func (g guardedJail) MountPrivate(path, root string) <-chan struct{} {
	return g.run.init.mountPrivate(path, root)
}

func (g guardedJail) Say(line string) {
	if say := g.run.config.Progress; say != nil {
		say(text.Escape(line))
	}
}

func (g guardedJail) Pin(dir string) {
	if r := g.run; !r.config.LandlockOnly {
		_ = r.init.send(spec.Request{Kind: spec.PinPath, Path: r.currentPlan().InJail(dir)})
	}
}

func (g guardedJail) Abort(reason error) {
	if hint, _ := fault.Details(reason); hint == "" {
		reason = fault.New("the jail was stopped rather than left unguarded; check that path before you run git or an editor here",
			"guard the workspace: %w", reason)
	}
	g.run.abort(reason)
}
