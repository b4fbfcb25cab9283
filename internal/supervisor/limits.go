package supervisor

import (
	"math"
	"os"

	"golang.org/x/sys/unix"

	"cordon/internal/spec"
	"cordon/internal/supervisor/cgroup"
)

// confine puts init, which has started nothing yet, under the limits that take a cgroup.
func (s *supervisor) confine(plan *Plan) (err error) {
	limits, pid := plan.policy.Limits, s.init.PID()
	if pid == 0 {
		return nil // Init is gone, which launch reports. To a cgroup, 0 means the caller.
	}
	wanted := cgroup.Limits{MemoryBytes: limits.Memory, MilliCPUs: int64(math.Round(limits.CPUs * 1000))}
	if limits.Processes > 0 && isHostsRoot() {
		wanted.Tasks = limits.Processes + spec.InitThreads
	}
	if wanted.MemoryBytes > 0 || wanted.MilliCPUs > 0 {
		s.group, err = cgroup.Confine(pid, wanted)
		return err
	}
	if wanted.Tasks == 0 {
		return nil
	}
	if s.group, err = cgroup.ConfineTasks(pid, wanted.Tasks); err != nil {
		plan.spec.countsForks = true
		plan.warnings = append(plan.warnings, "root has no pids cgroup here, so limits.processes goes by seccomp, and a signal can make a fork fail; run as another user")
	}
	return nil
}

// isHostsRoot is whom the kernel lets off RLIMIT_NPROC. It goes by who owns the kernel's
// files, since a uid can be mapped to any other.
func isHostsRoot() bool {
	var stat unix.Stat_t
	return unix.Stat("/proc/version", &stat) != nil || int(stat.Uid) == os.Getuid()
}
