package supervisor

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
	"cordon/internal/state/runlog"
	"cordon/internal/text"
	"cordon/profiles"
)

// watchedLimits is what follows a jail's use of the host.
type watchedLimits struct {
	// defaults are those in force.
	defaults profiles.Limits
	disks    disks
	alerts   alerts
	stop     func()
}

// watchLimits waits a moment, so that a short run pays for none of it.
func (r *Run) watchLimits() {
	const delay = 100 * time.Millisecond
	ctx, cancel := context.WithCancel(context.Background())
	r.limits.alerts.ended = ctx
	timer := time.AfterFunc(delay, func() {
		go r.watchDisks(ctx)
		if r.group != nil {
			go every(ctx, func() time.Duration { r.checkGroup(); return time.Second })
		}
		if !r.group.LimitsTasks() {
			r.watchTasks(ctx)
		}
	})
	r.limits.stop = func() {
		timer.Stop()
		cancel()
	}
}

// every calls look, which returns how long to wait until the next time.
func every(ctx context.Context, look func() time.Duration) {
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-time.After(look()):
		}
	}
}

// endLimits takes a last look, and puts all that was found in the summary.
func (r *Run) endLimits() {
	if r.limits.stop != nil {
		r.limits.stop()
		r.limits.alerts.goQuiet()
		r.checkGroup()
		r.lookAtDisks()
	}
	r.limits.disks.close()
	r.notify(r.limits.alerts.lines()...)
}

func (r *Run) checkGroup() {
	if kills := r.group.Kills(); kills > 0 {
		line := fmt.Sprintf("the jail ran out of memory, and the kernel killed %d of its processes (limits.memory)", kills)
		if limit := r.limits.defaults.Memory; limit > 0 {
			line += "; an agent's default is " + text.Size(uint64(limit)) + howToRaise("memory", `a larger size, or to "none"`)
		}
		r.reached("memory", line)
	}
	if r.group.RefusedForks() > 0 {
		r.reachedProcesses("has reached")
	}
}

func howToRaise(key, value string) string {
	return "; to raise it, set limits." + key + " in ~/.config/cordon/profiles.toml to " + value
}

func (r *Run) processLimit() int64 {
	return cmp.Or(r.plan.Limits().Processes, r.limits.defaults.Processes)
}

func (r *Run) reachedProcesses(how string) {
	line := fmt.Sprintf("the jail %s its limit of %d processes and threads, at which no more can start (limits.processes)",
		how, r.processLimit())
	switch {
	case r.limits.defaults.Processes == 0:
	case r.config.LandlockOnly:
		line += "; that is an agent's default" + howToRaise("processes", `"none"`)
	default:
		line += "; that is an agent's default" + howToRaise("processes", `a larger number, or to "none"`)
	}
	r.reached("processes", line)
}

func (r *Run) reached(key, line string) {
	r.record.Note(runlog.Limit, key)
	r.alert(key, line)
}

// watchTasks counts the jail's tasks, since the kernel keeps no trace of a fork that RLIMIT_NPROC
// refuses. Many programs end at the first, so nine tenths of the limit counts as reaching it.
func (r *Run) watchTasks(ctx context.Context) {
	// A small limit is reached between any two looks.
	const least, slow, fast = 1024, 100 * time.Millisecond, 5 * time.Millisecond
	limit := int(r.processLimit())
	if limit < least {
		return
	}
	ctx, done := context.WithCancel(ctx)
	defer done()
	var counted, previous int
	var hostThen uint16
	var countedAt time.Time
	every(ctx, func() time.Duration {
		// The host's total costs one call, so the jail is counted only when that suggests it.
		var host unix.Sysinfo_t
		_ = unix.Sysinfo(&host)
		guess := counted + int(int16(host.Procs-hostThen))
		if guess >= limit*9/10 || time.Since(countedAt) > 2*time.Second {
			counted, hostThen, countedAt = countTasks(r.init.cmd.Process.Pid), host.Procs, time.Now()
			guess = counted
		}
		if counted >= limit*9/10 {
			r.reachedProcesses("is at or near")
			done()
		}
		rising := guess > previous
		previous = guess
		if rising && guess > limit/16 || guess > limit/2 {
			return fast
		}
		return slow
	})
}

// countTasks reads the jail's own /proc, which the jail cannot replace.
func countTasks(init int) (tasks int) {
	proc := "/proc/" + strconv.Itoa(init) + "/root/proc/"
	for _, entry := range linux.List(proc) {
		var stat unix.Stat_t
		if _, err := strconv.Atoi(entry.Name()); err == nil && unix.Stat(proc+entry.Name()+"/task", &stat) == nil {
			// A directory has two links, and one for each in it.
			tasks += int(stat.Nlink) - 2
		}
	}
	return tasks
}

// settings are for the run's record.
func (l *watchedLimits) settings() (settings []string) {
	if l.defaults.Memory > 0 {
		settings = append(settings, fmt.Sprint("limits.memory ", l.defaults.Memory))
	}
	if l.defaults.Processes > 0 {
		settings = append(settings, fmt.Sprint("limits.processes ", l.defaults.Processes))
	}
	return settings
}
