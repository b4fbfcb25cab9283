package proxy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"cordon/internal/proxy/endpoint"
	"cordon/internal/proxy/policy"
	"cordon/internal/state/runlog"
	"cordon/internal/text"
)

// denial is something that the jail tried, and why it did not work.
type denial struct {
	subject, why string
	// hint is the rule that would allow it, if one would.
	hint endpoint.Rule
	// failure is true if the rules allowed it.
	failure bool
	// quiet is the rule by which only the run's record is to have it.
	quiet *policy.Rule
	// registry is true if "cordon init" would allow it.
	registry bool
	// saidAt is when the user was told, if that was before the end.
	saidAt time.Time
}

func (d *denial) Error() string {
	if d.failure {
		return "could not reach " + d.subject + ": " + d.why
	}
	return "denied " + d.subject + ": " + d.why
}

// deniedBy takes the entry of network.deny, or nil if nothing allows the endpoint.
func deniedBy(rule *policy.Rule, to endpoint.Endpoint) *denial {
	switch {
	case rule != nil && rule.Key == policy.QuietKey:
		d := deniedBy(nil, to)
		d.quiet = rule
		return d
	case rule != nil:
		return &denial{subject: to.String(), why: rule.Explain()}
	case to.Host.Name == "" && policy.ScopeOf(to.Host.Addr, nil) == policy.ScopeNowhere:
		return &denial{subject: to.String(), why: "it is no host's address"}
	}
	return &denial{subject: to.String(), why: "no rule allows it", hint: to.Rule()}
}

func unreachable(to endpoint.Endpoint, err error) *denial {
	if d, ok := errors.AsType[*denial](err); ok {
		return d
	}
	return &denial{subject: to.String(), why: cause(err), failure: true}
}

// cause leaves out the addresses of the host and its resolver.
func cause(err error) string {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	if dns, ok := errors.AsType[*net.DNSError](err); ok && dns.IsNotFound {
		return "the host's resolver knows no such name"
	} else if ok {
		return "the host's resolver did not answer"
	}
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() || errors.Is(err, context.DeadlineExceeded) {
		return "it did not answer in time"
	}
	return err.Error()
}

// denials tells of each denial once: as it happens in the jail, and outside then or at the end.
type denials struct {
	// file is opened for the first line, which most runs never have.
	file   func() io.Writer
	record func(kind runlog.Kind, subject string, detail ...string)
	// These four may be nil.
	ceiling    policy.Ceiling
	gitAdviser func() func(endpoint.Endpoint) (advice string, onlyGit bool)
	say        func(line string) (said bool)
	isRegistry func(endpoint.Host) bool

	mu sync.Mutex
	// standing has every line so far, and whether it still stands.
	standing map[string]bool
	list     []*denial
	extra    int
	// hushed counts the denials under each rule that is quiet once.
	hushed map[endpoint.Rule]int
	// said are the hosts whose denial the user has been told of.
	said    []string
	refused []endpoint.Rule
	closing bool
}

func (ds *denials) add(d *denial) {
	const maxText = 600
	ds.dropHintBeyondCeiling(d)
	ds.advise(d)
	d.subject, d.why = d.subject[:min(len(d.subject), maxText)], d.why[:min(len(d.why), maxText)]
	kind := runlog.Denied
	if d.failure {
		kind = runlog.Failed
	}
	ds.record(kind, d.subject, d.why)
	ds.mu.Lock()
	defer ds.mu.Unlock()
	if ds.keepsQuiet(d) {
		return
	}
	line := d.Error()
	if _, told := ds.standing[line]; told {
		ds.standing[line] = true
		return
	}
	if len(ds.list) == maxDenials {
		ds.extra++
		if ds.extra == 1 {
			ds.write(fmt.Sprintf("this list is full, at %d; later denials are only counted", maxDenials))
		}
		return
	}
	ds.standing[line] = true
	ds.list = append(ds.list, d)
	d.registry = d.hint != (endpoint.Rule{}) && !d.hint.Host.IsLoopback() && ds.isRegistry != nil && ds.isRegistry(d.hint.Host)
	ds.write(d.forJail())
	ds.sayFirst(d)
}

func (ds *denials) keepsQuiet(d *denial) bool {
	const queriesInLookUp = 2 // One for each family of addresses.
	if d.quiet == nil || !d.quiet.Once {
		return d.quiet != nil
	}
	if ds.hushed == nil {
		ds.hushed = map[endpoint.Rule]int{}
	}
	ds.hushed[d.quiet.Rule]++
	return ds.hushed[d.quiet.Rule] <= queriesInLookUp
}

// DeniedRules returns, after Close, the rules that would have allowed what was denied.
func (p *Proxy) DeniedRules() (rules []endpoint.Rule) {
	for _, d := range p.denials.list {
		if d.hint != (endpoint.Rule{}) {
			rules = append(rules, d.hint)
		}
	}
	return rules
}

// DenialCount is the number of different denials that still stand.
func (p *Proxy) DenialCount() int {
	ds := &p.denials
	ds.mu.Lock()
	defer ds.mu.Unlock()
	count := ds.extra
	for _, d := range ds.list {
		if !d.failure && ds.standing[d.Error()] {
			count++
		}
	}
	return count
}

// portHint is for a look-up, which does not say what it is for.
func portHint(d *denial) string {
	if d.hint.Host.Name != "" && d.subject == d.hint.String() && d.hint.Port == 0 {
		return " (add :PORT unless it is 80 or 443)"
	}
	return ""
}

func (ds *denials) write(line string) {
	_, _ = io.WriteString(ds.file(), text.Escape(line)+"\n")
}

// retract leaves out of the summary what has worked since, or been allowed.
func (ds *denials) retract(over func(*denial) bool) {
	ds.mu.Lock()
	defer ds.mu.Unlock()
	for _, d := range ds.list {
		if over(d) {
			ds.standing[d.Error()] = false
		}
	}
}

func (ds *denials) allowed(what string) {
	ds.mu.Lock()
	defer ds.mu.Unlock()
	ds.write("the user has allowed " + what)
}

// summary is short, whatever the jail did. Of what has just been said, it repeats only the fix.
func (ds *denials) summary() (lines []string) {
	const maxLines = 10
	ds.mu.Lock()
	defer ds.mu.Unlock()
	standing := slices.DeleteFunc(slices.Clone(ds.list), func(d *denial) bool { return !ds.standing[d.Error()] })
	values := map[string][]string{}
	var flags []string
	listed := standing[:min(len(standing), maxLines)]
	for _, d := range listed {
		isFresh := time.Since(d.saidAt) < freshTime
		if !isFresh {
			lines = append(lines, d.forUser())
		}
		if d.hint == (endpoint.Rule{}) {
			continue
		}
		m := policy.HintFor(d.hint)
		if !slices.Contains(values[m.Key], m.Value) {
			values[m.Key] = append(values[m.Key], m.Value)
		}
		if isFresh && !slices.Contains(flags, m.Flag) {
			flags = append(flags, m.Flag)
		}
	}
	if more := len(standing) - len(listed) + ds.extra; more > 0 {
		const format = "and %d more; while a jail runs, the file $CORDON_DENIALS in it lists up to %d"
		lines = append(lines, fmt.Sprintf(format, more, maxDenials))
	}
	if slices.ContainsFunc(listed, func(d *denial) bool { return d.registry && time.Since(d.saidAt) < freshTime }) {
		lines = append(lines, "to allow this project's package registries, run: cordon init")
	}
	var lead string
	if len(flags) > 0 {
		lead = "to allow the hosts above, run with " + strings.Join(flags, " ") + "; "
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		lines = append(lines, fmt.Sprintf("%sor in a profile: %s = [%s]", lead, key, strings.Join(values[key], ", ")))
		lead = ""
	}
	return lines
}
