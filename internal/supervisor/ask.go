package supervisor

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"

	"cordon/internal/control"
	"cordon/internal/desktop"
	"cordon/internal/linux"
	"cordon/internal/plan"
	"cordon/internal/proxy"
	"cordon/internal/proxy/endpoint"
	"cordon/internal/proxy/policy"
	"cordon/internal/spec"
	"cordon/internal/text"
)

// expectConnection answers spec.Connects.
func (r *Run) expectConnection(to netip.AddrPort) {
	answer := spec.RefuseConnect
	if r.proxy.Expect(to) {
		answer = spec.LetConnect
	}
	_ = r.init.send(spec.Request{Kind: answer})
}

// asking puts the proxy's questions before the user, anywhere but on the jail's own terminal.
type asking struct {
	showing sync.WaitGroup
	// toldOfDesktop says once why notifications do not work.
	toldOfDesktop sync.Once
}

// The keys of a notification's buttons.
const (
	allowOnce   = "once"
	allowAlways = "always"
	refuse      = "refuse"
)

func (r *Run) raise(q proxy.Question) { r.asking.showing.Go(func() { r.showQuestion(q) }) }

func (r *Run) showQuestion(q proxy.Question) {
	seconds, command := proxy.AnswerTime.Seconds(), policy.HintFor(q.Rule).Command
	r.sayNow(fmt.Sprintf("a connection to %s waits for up to %.0f seconds; to decide, run in another terminal: cordon watch, or %s",
		q.Rule, seconds, command))
	trouble := func(err error) {
		r.asking.toldOfDesktop.Do(func() { r.tell(err.Error() + "; cordon watch shows what --ask asks") })
	}
	address, err := desktop.BusAddress(linux.CurrentUser(r.config.Env).Getenv)
	if err != nil {
		trouble(fmt.Errorf("no notification can be shown: %w", err))
		return
	}
	// The host is in the body too, since a long summary is cut short.
	body := fmt.Sprintf("The jail in %s wants to connect to %s. With no answer in %.0f seconds, it is denied. You can also run: %s",
		r.plan.Workspace().Root, q.Rule, seconds, command)
	key := desktop.Show(q.Closed, address, desktop.Notification{
		Summary: "Allow " + q.Rule.String() + "?", Body: text.Escape(body), Lifetime: proxy.AnswerTime,
		Buttons: []desktop.Button{
			{Key: allowOnce, Label: "Allow once"}, {Key: allowAlways, Label: "Allow always"}, {Key: refuse, Label: "Refuse"},
		},
	}, trouble)
	if err := r.carryOut(key, q.Rule); err != nil {
		r.tell(fmt.Sprintf("warning: could not allow %s: %v", q.Rule, err))
	}
}

func (r *Run) carryOut(key string, rule endpoint.Rule) error {
	if err := r.checkHost(rule); err != nil && (key == allowOnce || key == allowAlways) {
		return err
	}
	switch key {
	case refuse:
		r.proxy.Refuse(rule)
	case allowOnce:
		return r.proxy.Allow(rule)
	case allowAlways:
		// Saved first, since the command may end as soon as it is let through.
		if err := r.plan.Store().SetHost(r.plan.Workspace().Project(), rule.String(), true); err != nil {
			return errors.Join(err, r.proxy.Allow(rule))
		}
		others := slices.DeleteFunc(control.Find(r.controlDir()), func(j control.Jail) bool { return j.ID == r.id })
		err := r.proxy.Allow(rule)
		_, othersErr := control.Send(others, control.AllowRequest(rule))
		return cmp.Or(err, othersErr)
	}
	return nil
}

// report is for "cordon watch".
func (r *Run) report() control.Report {
	w := r.plan.Workspace()
	report := control.Report{ID: r.id, Root: w.Root, Project: w.Project(), Denials: r.deniedSockets()}
	report.Denials = append(report.Denials, r.limits.alerts.forWatchers()...)
	if r.proxy == nil {
		return report
	}
	for _, d := range r.proxy.Denials() {
		shown := control.Denial{Text: d.Text, Offered: d.Offered, Registry: d.Registry, Deadline: d.Deadline}
		if d.Rule != (endpoint.Rule{}) {
			shown.Rule = d.Rule.String()
		}
		report.Denials = append(report.Denials, shown)
	}
	for _, line := range r.proxy.Announced() {
		report.Denials = append(report.Denials, control.Denial{Text: line})
	}
	return report
}

func (r *Run) deniedSockets() (list []control.Denial) {
	r.sockets.mu.Lock()
	defer r.sockets.mu.Unlock()
	for _, s := range r.sockets.onHost {
		if !s.isJails {
			why := ": the host's socket is not granted; to allow it, start the jail again with " + plan.SocketFlag(s.path)
			list = append(list, control.Denial{Text: "denied " + s.path + why})
		}
	}
	return list
}

func (r *Run) refuseHost(rule endpoint.Rule) {
	if r.proxy != nil {
		r.proxy.Refuse(rule)
	}
}

// tellWatchers is for when the jail has ended, and its denials are all known.
func (r *Run) tellWatchers() {
	if r.sockets.count() > 0 || r.proxy != nil && r.proxy.DenialCount() > 0 {
		control.TellWatchers(r.plan.Store().WatchersDir(), r.report())
	}
}
