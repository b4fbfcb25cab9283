package supervisor

import (
	"fmt"
	"strconv"

	"cordon/internal/plan"
	"cordon/internal/supervisor/cgroup"
)

// Limit is a limit whose force depends on the host. jail.Limit describes the fields.
type Limit struct {
	Key, Value        string
	Default, Enforced bool
	Detail            string
}

// ExplainLimits says which limits a run would have on this host, by the choices that a run makes.
func ExplainLimits(p *plan.Plan) (list []Limit) {
	host := new(cgroup.Host)
	e := chooseEnforcement(p, host)
	written, defaults := p.Limits(), p.DefaultLimits()
	var refusal error
	if written.Memory > 0 || written.CPUs > 0 {
		if err := host.Check(e.written); err != nil {
			refusal = fmt.Errorf("no run can start: %w", err)
		}
	}
	add := func(key, value string, isDefault bool, how string, err error) {
		if err != nil {
			how = err.Error()
		}
		list = append(list, Limit{"limits." + key, value, isDefault, err == nil, how})
	}
	const byGroup = "by a cgroup"
	lifted := fmt.Errorf("a profile sets it to %q", "none")

	switch {
	case written.Processes > 0 && e.written.Tasks == 0:
		add("processes", fmt.Sprint(written.Processes), false, "by RLIMIT_NPROC", nil)
	case written.Processes > 0 && host.Check(e.written) != nil:
		add("processes", fmt.Sprint(written.Processes), false, "by counting forks through seccomp", nil)
	case written.Processes > 0:
		add("processes", fmt.Sprint(written.Processes), false, byGroup, nil)
	case written.NoProcessLimit:
		add("processes", "none", false, "", lifted)
	case defaults.Processes > 0 && e.group.Tasks == 0:
		add("processes", fmt.Sprint(defaults.Processes), true, "by RLIMIT_NPROC", e.processesErr)
	case defaults.Processes > 0:
		add("processes", fmt.Sprint(e.defaults.Processes), true, byGroup, nil)
	}
	switch {
	case written.Memory > 0:
		add("memory", fmt.Sprint(written.Memory), false, byGroup, refusal)
	case written.NoMemoryLimit:
		add("memory", "none", false, "", lifted)
	case defaults.Memory > 0:
		add("memory", fmt.Sprint(defaults.Memory), true, byGroup, e.memoryErr)
	}
	if written.CPUs > 0 {
		add("cpus", strconv.FormatFloat(written.CPUs, 'f', -1, 64), false, byGroup, refusal)
	}
	return list
}
