package supervisor

import (
	"math"
	"os"

	"golang.org/x/sys/unix"

	"cordon/internal/spec"
	"cordon/internal/supervisor/cgroup"
)

// applyLimits puts init, which has started nothing yet, under the limits that take a cgroup.
func (r *Run) applyLimits() (err error) {
	limits, pid := r.plan.Limits(), r.init.cmd.Process.Pid
	wanted := cgroup.Limits{MemoryBytes: limits.Memory, MilliCPUs: int64(math.Round(limits.CPUs * 1000))}
	if limits.Processes > 0 && isHostsRoot() {
		wanted.Tasks = limits.Processes + spec.InitThreads
	}
	if wanted.MemoryBytes > 0 || wanted.MilliCPUs > 0 {
		r.group, err = cgroup.Confine(pid, wanted)
	} else if wanted.Tasks > 0 {
		r.limitRootsTasks(pid, wanted.Tasks)
	}
	if r.group != nil && r.group.Notice != "" {
		r.warn(r.group.Notice)
	}
	return err
}

func (r *Run) limitRootsTasks(pid int, tasks int64) {
	var err error
	if r.group, err = cgroup.ConfineTasks(pid, tasks); err != nil {
		r.bindings.CountsForks = true
		r.warn("root has no pids cgroup here, so limits.processes goes by seccomp, and a signal can make a fork fail; run as another user")
	}
}

// isHostsRoot reports whether the kernel lets this user off RLIMIT_NPROC. It goes by who
// owns the kernel's files, since a uid can be mapped to any other.
func isHostsRoot() bool {
	var stat unix.Stat_t
	return unix.Stat("/proc/version", &stat) != nil || int(stat.Uid) == os.Getuid()
}
