package supervisor

import (
	"fmt"
	"math"
	"os"

	"golang.org/x/sys/unix"

	"cordon/internal/plan"
	"cordon/internal/spec"
	"cordon/internal/supervisor/cgroup"
	"cordon/profiles"
)

// enforcement is how this host can hold a jail to its limits.
type enforcement struct {
	// written is the cgroup that the policy's own limits need, and group is that with the defaults added.
	written, group cgroup.Limits
	// defaults are those that can be enforced. The errors say why the others cannot.
	defaults                profiles.Limits
	memoryErr, processesErr error
}

// chooseEnforcement changes nothing, and looks at the host's cgroups only if there are defaults.
func chooseEnforcement(p *plan.Plan, host *cgroup.Host) enforcement {
	limits := p.Limits()
	e := enforcement{defaults: p.DefaultLimits()}
	e.written = cgroup.Limits{MemoryBytes: limits.Memory, MilliCPUs: int64(math.Round(limits.CPUs * 1000))}
	if limits.Processes > 0 && isHostsRoot() && !p.OnGVisor() {
		e.written.Tasks = limits.Processes + spec.InitThreads
	}
	e.group = e.written
	e.group.Unasked = e.written.IsZero()
	add := func(more cgroup.Limits) error {
		err := host.Check(more)
		if err == nil {
			e.group = more
		}
		return err
	}

	if e.defaults.Memory > 0 {
		more := e.group
		more.MemoryBytes = e.defaults.Memory
		if e.memoryErr = add(more); e.memoryErr != nil {
			e.defaults.Memory = 0
		}
	}
	// A cgroup is the better of the two ways, since it counts the forks that it refuses.
	// But gVisor counts its own processes, and would crash at a limit of the host's.
	if why := whyNoRlimit(p); e.defaults.Processes > 0 && !p.OnGVisor() && (why != "" || !e.group.IsZero()) {
		more := e.group
		more.Tasks = max(cgroup.FitTasks(e.defaults.Processes+spec.InitThreads), spec.InitThreads+1)
		if err := add(more); err == nil {
			e.defaults.Processes = more.Tasks - spec.InitThreads
		} else if why != "" {
			e.processesErr = fmt.Errorf("%s it takes a cgroup: %w", why, err)
			e.defaults.Processes = 0
		}
	}
	return e
}

// whyNoRlimit is empty if RLIMIT_NPROC would count the jail's processes, and no others.
func whyNoRlimit(p *plan.Plan) string {
	switch {
	case p.Options().LandlockOnly:
		return "without namespaces"
	case isHostsRoot() && !p.OnGVisor():
		return "for root"
	}
	return ""
}

// applyLimits puts init, which has started nothing yet, under the limits that take a cgroup.
func (r *Run) applyLimits() error {
	r.checkDisks()
	host := &cgroup.Host{Init: r.init.cmd.Process.Pid}
	e := chooseEnforcement(r.plan, host)
	if e.group.MemoryBytes != e.written.MemoryBytes || e.group.Tasks != e.written.Tasks {
		r.applyDefaults(host, &e)
	}
	if r.group == nil {
		if err := r.applyWritten(host, e.written); err != nil {
			return err
		}
	}
	if r.group != nil && r.group.Notice != "" {
		r.warn(r.group.Notice)
	}
	r.limits.defaults = e.defaults
	r.bindings.DefaultProcesses = e.defaults.Processes
	r.bindings.GroupCountsTasks = r.group.LimitsTasks()
	return nil
}

// applyDefaults warns if it fails, since "cordon show" has said that it would not.
func (r *Run) applyDefaults(host *cgroup.Host, e *enforcement) {
	var err error
	if r.group, err = host.Confine(e.group); err == nil {
		return
	}
	r.warn(fmt.Sprintf("this run lacks the default limits that take a cgroup: %v", err))
	e.defaults.Memory = 0
	if whyNoRlimit(r.plan) != "" {
		e.defaults.Processes = 0
	}
}

func (r *Run) applyWritten(host *cgroup.Host, written cgroup.Limits) (err error) {
	if written.IsZero() {
		return nil
	}
	r.group, err = host.Confine(written)
	if err == nil || written.MemoryBytes > 0 || written.MilliCPUs > 0 {
		return err
	}
	r.bindings.CountsForks = true
	r.warn("root has no pids cgroup here, so limits.processes goes by seccomp, and a signal can make a fork fail; run as another user")
	return nil
}

// isHostsRoot reports whether the kernel lets this user off RLIMIT_NPROC. It goes by who
// owns the kernel's files, since a uid can be mapped to any other.
func isHostsRoot() bool {
	var stat unix.Stat_t
	return unix.Stat("/proc/version", &stat) != nil || int(stat.Uid) == os.Getuid()
}
