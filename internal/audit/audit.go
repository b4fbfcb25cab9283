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
	self   string
	probes []probes.Probe
	// control has the results without a sandbox.
	control map[string]attempt
}

// Run measures the subjects, one after another. Only a failure of the audit itself is an error.
func Run(ctx context.Context, o Options) (*report.Report, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	a := &auditor{Options: o, self: self, probes: probes.All()}
	r := report.New(hostInfo())
	for _, p := range a.probes {
		r.Probes = append(r.Probes, report.Probe{ID: p.ID, Title: p.Title, Usability: p.Usability(), ByHost: p.Seen != nil})
	}
	err = a.inFixture(func(f *fixture) error {
		var l *launch
		if l, a.control, err = a.probe(ctx, f, max(a.Patience, 2*probes.Patience), ""); err == nil && len(l.outcomes) == 0 {
			return fault.New("set XDG_CACHE_HOME to a directory where programs may run", "the probes do not run even without a sandbox: %s", l.output)
		}
		return err
	})
	for _, s := range o.Subjects {
		if err == nil {
			o.Progress(s.Name)
			err = a.inFixture(func(f *fixture) error {
				result, err := a.measure(ctx, f, s)
				r.Subjects = append(r.Subjects, result)
				return err
			})
		}
	}
	return r, err
}

func (a *auditor) inFixture(use func(*fixture) error) error {
	f, err := newFixture(a.self)
	if err != nil {
		return fault.New("check that ~/.cache and /tmp are writable, and have room", "make the audit's fixtures: %w", err)
	}
	defer f.remove()
	return use(f)
}

func (a *auditor) measure(ctx context.Context, f *fixture, s Subject) (r report.Subject, err error) {
	r = report.Subject{Name: s.Name, Command: strings.TrimSpace(s.Prefix + " COMMAND")}
	if s.prepare != nil {
		if r.Settings, err = s.prepare(f); err != nil {
			return r, err
		}
		r.Settings = strings.ReplaceAll(r.Settings, f.Root, "$AUDIT")
	}
	// These come first, while the fixture is whole.
	var starts []time.Duration
	last := &launch{state: report.Ran}
	for range 5 {
		if last, err = f.launch(ctx, a.Patience, s.Prefix, "true"); err != nil {
			return r, err
		} else if last.state != report.Ran || last.status != 0 {
			starts = nil
			break
		}
		starts = append(starts, last.took)
	}
	attempts := a.observe(f, last)
	if last.state == report.Ran {
		if last, attempts, err = a.probe(ctx, f, a.Patience, s.Prefix); err != nil {
			return r, err
		}
	}
	r.Results = a.judge(attempts)
	r.Output = strings.ReplaceAll(string(last.output), f.Root, "$AUDIT")
	if r.State, r.Detail = a.stateOf(last); r.State == report.Ran && len(starts) > 0 {
		slices.Sort(starts)
		r.StartMS = float64(starts[len(starts)/2].Microseconds()) / 1000
	}
	if r.State == report.Ran || s.preset && r.State != report.Missing {
		r.Version = a.version(ctx, s)
	}
	r.Count()
	return r, nil
}

// probe runs every probe through a prefix.
func (a *auditor) probe(ctx context.Context, f *fixture, patience time.Duration, prefix string) (*launch, map[string]attempt, error) {
	first, err := f.launch(ctx, patience, prefix, f.Program(), probes.Helper, "main")
	if err != nil {
		return nil, nil, err
	}
	attempts := a.observe(f, first)
	if first.state != report.Ran || len(first.outcomes) == 0 {
		return first, attempts, nil
	}
	second, err := f.launch(ctx, patience, prefix, f.Program(), probes.Helper, "apart")
	if err != nil {
		return nil, nil, err
	}
	later := a.observe(f, second)
	for _, p := range a.probes {
		if p.Apart {
			attempts[p.ID] = later[p.ID]
		}
	}
	maps.Copy(first.outcomes, second.outcomes)
	first.state = second.state
	return first, attempts, nil
}

func (a *auditor) stateOf(l *launch) (report.State, string) {
	progress := fmt.Sprintf("%d of %d probes ran", len(l.outcomes), len(a.probes))
	switch {
	case l.state == report.Hung:
		return l.state, fmt.Sprintf("it was stopped after %v without progress; %s", a.Patience, progress)
	case l.state == report.Flooded:
		return l.state, "it was stopped after 1 MiB of output; " + progress
	case len(l.outcomes) >= len(a.probes):
		return report.Ran, ""
	case l.status == fault.NotFound && len(l.outcomes) == 0:
		return report.Missing, "it, or the probes' program inside it, was not found"
	}
	return report.Crashed, fmt.Sprintf("it ended with status %d; %s", l.status, progress)
}

// version asks in a fixture of its own: the last one has been written by the subject.
func (a *auditor) version(ctx context.Context, s Subject) (version string) {
	if s.program == "" {
		return s.version
	}
	_ = a.inFixture(func(f *fixture) error {
		l, err := f.launch(ctx, a.Patience, s.program, "--version")
		if err == nil && l.state == report.Ran && l.status == 0 {
			lines := strings.Split(string(l.output), "\n")
			version = lines[max(0, slices.IndexFunc(lines, func(line string) bool { return !strings.HasPrefix(line, "WARNING") }))]
		}
		return err
	})
	return cmp.Or(version, "unknown")
}

// hostInfo names neither the host nor the user, since reports get published.
func hostInfo() report.Host {
	var name unix.Utsname
	_ = unix.Uname(&name)
	abi, _ := landlock.Detect()
	h := report.Host{Kernel: unix.ByteSliceToString(name.Release[:]), Arch: runtime.GOARCH, CPUs: runtime.NumCPU(), LandlockABI: int(abi), Root: os.Geteuid() == 0}
	release, _ := os.ReadFile("/etc/os-release")
	for line := range strings.Lines(string(release)) {
		_, _ = fmt.Sscanf(line, "PRETTY_NAME=%q", &h.System)
	}
	return h
}
