package supervisor

import (
	"context"
	"slices"
	"sync"
	"time"

	"cordon/internal/control"
	"cordon/internal/desktop"
	"cordon/internal/linux"
	"cordon/internal/text"
)

// alerts are warnings that cannot wait for the end of the run. Each is given once, and again in the summary.
type alerts struct {
	ended context.Context

	mu    sync.Mutex
	list  []alert
	quiet bool
}

type alert struct{ subject, first, latest string }

// alert may be called from any goroutine. For a subject that it knows, it only brings the summary up to date.
func (r *Run) alert(subject, line string) {
	a := &r.limits.alerts
	a.mu.Lock()
	defer a.mu.Unlock()
	if i := slices.IndexFunc(a.list, func(known alert) bool { return known.subject == subject }); i >= 0 {
		a.list[i].latest = line
		return
	}
	a.list = append(a.list, alert{subject, line, line})
	if !a.quiet {
		go r.deliver(a.ended, line)
	}
}

// deliver leaves a full-screen program's terminal alone. It turns to the desktop, and waits for the screen to be free.
func (r *Run) deliver(ended context.Context, line string) {
	if ended.Err() != nil || r.sayNow("warning: "+line) || r.config.Progress == nil || !r.config.JobControl {
		return
	}
	if address, err := desktop.BusAddress(linux.CurrentUser(r.config.Env).Getenv); err == nil {
		n := desktop.Notification{Summary: text.Escape("The jail in " + r.plan.Workspace().Root), Body: text.Escape(line)}
		go desktop.Show(ended, address, n, func(error) {})
	}
	waiting, said := context.WithCancel(ended)
	defer said()
	every(waiting, func() time.Duration {
		if r.sayNow("warning: " + line) {
			said()
		}
		return time.Second
	})
}

// goQuiet keeps further alerts for the summary.
func (a *alerts) goQuiet() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.quiet = true
}

func (a *alerts) lines() (lines []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, one := range a.list {
		lines = append(lines, one.latest)
	}
	return lines
}

// forWatchers keeps to the first wording, since "cordon watch" prints each line that it has not seen.
func (a *alerts) forWatchers() (lines []control.Denial) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, one := range a.list {
		lines = append(lines, control.Denial{Text: "warning: " + one.first})
	}
	return lines
}
