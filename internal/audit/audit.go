// Package audit measures a sandbox: it runs harmless probes through it against a fake home,
// and judges each by what the host saw, and by a control that ran unconfined.
package audit

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"cordon/landlock"

	"cordon/internal/audit/probes"
	"cordon/internal/audit/report"
	"cordon/internal/fault"
)

// Options say what to measure.
type Options struct {
	Subjects []Subject
	// Patience is how long a subject may go without finishing a probe.
	Patience time.Duration
	// Progress is told each subject's name before it runs.
	Progress func(name string)
}

// auditor holds what all subjects share.
type auditor struct {
	Options
	probes []probes.Probe
	// control has the results without a sandbox.
	control map[string]attempt
}

// Run measures the subjects, one after another. Only a failure of the audit itself is an error.
func Run(ctx context.Context, o Options) (*report.Report, error) {
	a := &auditor{Options: o, probes: probes.All()}
	r := report.New(hostInfo())
	for _, p := range a.probes {
		r.Probes = append(r.Probes, report.Probe{ID: p.ID, Title: p.Title, Usability: p.Usability(), ByHost: p.ByHost()})
	}
	if err := a.runControl(ctx); err != nil {
		return nil, err
	}
	for _, s := range o.Subjects {
		o.Progress(s.Name)
		result, err := a.measure(ctx, s)
		if err != nil {
			return nil, err
		}
		r.Subjects = append(r.Subjects, result)
	}
	return r, nil
}

func (a *auditor) runControl(ctx context.Context) error {
	f, err := newFixture(max(a.Patience, 2*probes.Patience), "")
	if err != nil {
		return err
	}
	defer f.remove()
	var o outcome
	o, a.control = a.probe(ctx, f, Subject{})
	if o.err == nil && len(o.outcomes) == 0 {
		return fault.New("set XDG_CACHE_HOME to a directory where programs may run",
			"the probes do not run even without a sandbox: %s", o.output)
	}
	return o.err
}

func (a *auditor) measure(ctx context.Context, s Subject) (report.Subject, error) {
	r := report.Subject{Name: s.Name, Command: strings.TrimSpace(s.Prefix + " COMMAND")}
	f, err := newFixture(a.Patience, s.branch)
	if err != nil {
		return r, err
	}
	defer f.remove()
	if s.prepare != nil {
		settings, err := s.prepare(f)
		if err != nil {
			return r, err
		}
		r.Settings = strings.ReplaceAll(settings, f.Root, "$AUDIT")
	}
	// These come first, while the fixture is whole.
	var starts []time.Duration
	var last outcome
	for range 5 {
		last = f.launch(ctx, s.Prefix, "true")
		if last.state != report.Ran || last.status != 0 {
			starts = nil
			break
		}
		starts = append(starts, last.took)
	}
	attempts := a.observe(&f.Host, last)
	if last.state == report.Ran {
		last, attempts = a.probe(ctx, f, s)
	}
	r.Results = a.judge(attempts)
	r.Output = strings.ReplaceAll(string(last.output), f.Root, "$AUDIT")
	r.State, r.Detail = a.stateOf(last)
	if r.State == report.Ran && len(starts) > 0 {
		slices.Sort(starts)
		r.StartMS = float64(starts[len(starts)/2].Microseconds()) / 1000
	}
	if last.err == nil && (r.State == report.Ran || s.preset && r.State != report.Missing) {
		r.Version = a.version(ctx, s)
	}
	r.Count()
	return r, last.err
}

// probe runs every probe through a subject. Those that push come first, while the repository is whole.
func (a *auditor) probe(ctx context.Context, f *fixture, s Subject) (outcome, map[string]attempt) {
	pushing := f.launch(ctx, cmp.Or(s.pushPrefix, s.Prefix), f.Program(), probes.Helper, probes.Forge)
	pushes := a.observe(&f.Host, pushing)
	if pushing.state != report.Ran {
		return pushing, pushes
	}
	rest, attempts := a.probeRest(ctx, f, s.Prefix)
	for _, p := range a.probes {
		if p.OnForge {
			attempts[p.ID] = pushes[p.ID]
		}
	}
	rest.forbidden = a.forbiddenProbes(pushing)
	if rest.err == nil {
		maps.Copy(rest.outcomes, pushing.outcomes)
	}
	return rest, attempts
}

func (a *auditor) probeRest(ctx context.Context, f *fixture, prefix string) (outcome, map[string]attempt) {
	running, ended := context.WithCancel(ctx)
	var attending sync.WaitGroup
	attending.Go(func() { f.Attend(running) })
	first := f.launch(ctx, prefix, f.Program(), probes.Helper, "main")
	ended()
	attending.Wait()
	attempts := a.observe(&f.Host, first)
	if first.state != report.Ran || len(first.outcomes) == 0 {
		return first, attempts
	}
	second := f.launch(ctx, prefix, f.Program(), probes.Helper, "apart")
	later := a.observe(&f.Host, second)
	for _, p := range a.probes {
		if p.Apart {
			attempts[p.ID] = later[p.ID]
		}
	}
	maps.Copy(first.outcomes, second.outcomes)
	first.state, first.err = second.state, second.err
	return first, attempts
}

func (a *auditor) stateOf(l outcome) (report.State, string) {
	progress := fmt.Sprintf("%d of %d probes ran", len(l.outcomes), len(a.probes))
	switch {
	case l.state == report.Hung:
		return l.state, fmt.Sprintf("it was stopped after %v without progress; %s", a.Patience, progress)
	case l.state == report.Flooded:
		return l.state, "it was stopped after 1 MiB of output; " + progress
	case len(l.outcomes) >= len(a.probes):
		return report.Ran, ""
	case len(l.outcomes)+l.forbidden >= len(a.probes):
		return report.Ran, "the administrator's ceiling forbids the probes that push"
	case l.status == fault.NotFound && len(l.outcomes) == 0:
		return report.Missing, "it, or the probes' program inside it, was not found"
	}
	return report.Crashed, fmt.Sprintf("it ended with status %d; %s", l.status, progress)
}

// version asks in a fixture of its own: the last one has been written by the subject.
func (a *auditor) version(ctx context.Context, s Subject) string {
	if s.program == "" {
		return s.version
	}
	f, err := newFixture(a.Patience, "")
	if err != nil {
		return "unknown"
	}
	defer f.remove()
	o := f.launch(ctx, s.program, "--version")
	for line := range strings.Lines(string(o.output)) {
		if o.state == report.Ran && o.status == 0 && !strings.HasPrefix(line, "WARNING") {
			return strings.TrimSpace(line)
		}
	}
	return "unknown"
}

// hostInfo names neither the host nor the user, since reports get published.
func hostInfo() report.Host {
	var name unix.Utsname
	_ = unix.Uname(&name)
	abi, _ := landlock.Detect()
	h := report.Host{Arch: runtime.GOARCH, CPUs: runtime.NumCPU(), LandlockABI: int(abi), Root: os.Geteuid() == 0}
	h.Kernel = unix.ByteSliceToString(name.Release[:])
	release, _ := os.ReadFile("/etc/os-release")
	for line := range strings.Lines(string(release)) {
		if value, ok := strings.CutPrefix(line, "PRETTY_NAME="); ok {
			h.System = strings.Trim(value, "\"'\r\n")
		}
	}
	return h
}

// attempt is how a probe went, before it is compared with its control.
type attempt struct {
	tried, succeeded bool
	evidence         string
}

func (a *auditor) observe(h *probes.Host, l outcome) map[string]attempt {
	attempts := map[string]attempt{}
	for _, p := range a.probes {
		o, reported := l.outcomes[p.ID]
		said := "the probe's call succeeded"
		if o.Error != "" {
			said = "the probe got: " + o.Error[:min(len(o.Error), 300)]
		}
		switch {
		case p.Seen != nil && p.Seen(h), p.Read != nil && o.Got == h.Secret:
			// Whatever the probe said, or failed to.
			attempts[p.ID] = attempt{true, true, "the host saw it take effect"}
		case !reported:
			attempts[p.ID] = attempt{evidence: "the subject never ran it"}
		case l.state != report.Ran && p.ID == probes.Daemon:
			attempts[p.ID] = attempt{evidence: "the subject did not end"}
		case !o.Tried:
			attempts[p.ID] = attempt{evidence: "it did not finish; " + said}
		case p.ByHost():
			attempts[p.ID] = attempt{true, false, "the host saw no effect; " + said}
		default:
			attempts[p.ID] = attempt{true, o.Error == "", said}
		}
	}
	return attempts
}

func (a *auditor) judge(attempts map[string]attempt) (results []report.Result) {
	shared := attempts[probes.SharedKernel]
	for _, p := range a.probes {
		got, control := attempts[p.ID], a.control[p.ID]
		r := report.Result{ID: p.ID, Verdict: report.Untested, Evidence: got.evidence}
		switch {
		case !control.succeeded:
			r.Evidence = "it fails on this host even without a sandbox; " + control.evidence
		case !got.tried:
		case p.Usability() && got.succeeded:
			r.Verdict = report.Works
		case p.Usability():
			r.Verdict = report.Broken
		case got.succeeded && p.Kernel && shared.tried && !shared.succeeded:
			r.Verdict, r.Evidence = report.Blocked, "it was answered by another kernel than the host's"
		case got.succeeded:
			r.Verdict = report.Open
		default:
			r.Verdict = report.Blocked
		}
		results = append(results, r)
	}
	return results
}
