package supervisor

import (
	"context"
	"os"
	"os/signal"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/fault"
	"cordon/internal/linux/terminal"
	"cordon/internal/spec"
	"cordon/internal/wire"
)

// launch hands init the plan, and waits until the command runs. If a write to init fails,
// init is gone, and the next read tells more.
func (r *Run) launch(base *spec.Base) error {
	r.chooseConversations()
	r.announce()
	foreground := r.config.JobControl && r.tty.LendNow()
	r.bindings.Terminal = spec.Terminal{Stream: r.tty.Stream, Foreground: foreground, WatchSignals: r.tty.Shared}
	r.credentials.bundling.Wait()
	r.bindings.Contents = r.credentials.bundles
	jail := r.plan.Lower(r.bindings)
	jail.Without(base)
	r.plan.AddOpener(jail)
	r.plan.AddServices(jail)
	r.conversations.prepare(jail)
	jail.Pipes = r.init.pipes
	r.joins.env = jail.Env
	r.joins.dir = jail.Dir
	_ = wire.Write(r.init.control, jail)

	// This overlaps the mounts. Init starts nothing until it is told to proceed.
	if r.config.JobControl {
		r.job = terminal.NewJob(r.tty, jobControl{r.init}, foreground)
		started := r.allowInterrupt()
		defer started()
	}
	r.startProxy()
	r.lendGivenTerminals()
	r.listen()
	r.mayHaveRun = true
	if !jail.ReportsBuilt {
		_ = wire.Write(r.init.control, &spec.Request{Kind: spec.Proceed})
	}

	record := r.plan.Record()
	record.Settings = append(record.Settings, r.limits.settings()...)
	err := r.awaitCommand()
	r.stampConversations()
	if err != nil {
		return err
	}
	r.init.commandRuns()
	r.resources.mounted()
	r.record.Begin(record)
	return nil
}

func (r *Run) awaitCommand() error {
	for {
		var e spec.Event
		if wire.Read(&r.init.events, &e) != nil {
			return fault.New("look above for a message from init; the system may be out of memory or processes",
				"init ended while starting the command")
		}
		switch e.Kind {
		case spec.Built:
			if err := r.resources.startSyncing(r.init.cmd.Process.Pid, r.config.Options); err != nil {
				return err
			}
			if err := r.copyConversations(); err != nil {
				return err
			}
			_ = wire.Write(r.init.control, &spec.Request{Kind: spec.Proceed})
		case spec.Started:
			return nil
		case spec.Failed:
			r.mayHaveRun = false
			return r.diagnose(e)
		default:
			// The command runs a moment before init says so.
			r.handle(e)
		}
	}
}

// allowInterrupt lets a signal end a start that has stalled, as on a dead mount. In one
// that has not, the job keeps the signal for the command.
func (r *Run) allowInterrupt() (started func()) {
	done := make(chan struct{})
	timer := time.AfterFunc(time.Second, func() {
		signals := slices.DeleteFunc([]os.Signal{unix.SIGINT, unix.SIGTERM, unix.SIGHUP}, signal.Ignored)
		ctx, stop := signal.NotifyContext(context.Background(), signals...)
		defer stop()
		select {
		case <-done:
		case <-ctx.Done():
			const hint = "if it hangs again, check for a stalled mount among the grants"
			r.abort(fault.New(hint, "interrupted while the jail was being built"))
			r.init.stop()
		}
	})
	return func() {
		timer.Stop()
		close(done)
	}
}
