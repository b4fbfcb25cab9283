package profiles

import (
	"runtime"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"cordon/internal/state"
)

// noLimit is the value that lifts a limit which has a default.
const noLimit = "none"

// keyOverDefault is a grant that earlier releases did not ask about. Its value is that of a keyRaise.
const keyOverDefault key = "raises an agent's default limit:"

// hostDefaults leave a quarter of the memory to the user, and room for a parallel build's threads on every core.
func hostDefaults() Limits {
	const mebibyte = 1 << 20
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info)
	memory := int64(info.Totalram) * int64(info.Unit)
	return Limits{Memory: memory / 4 * 3 / mebibyte * mebibyte, Processes: max(4096, 256*int64(runtime.NumCPU()))}
}

// DefaultLimits are those that a policy with an agent's profile gets where its Limits say nothing.
// Unlike those, they hold only where the host can enforce them.
func (p *Policy) DefaultLimits() Limits {
	if len(p.Agents) == 0 {
		return Limits{}
	}
	return p.Limits.defaults()
}

func (l Limits) defaults() Limits {
	defaults := hostDefaults()
	if l.Memory > 0 || l.NoMemoryLimit {
		defaults.Memory = 0
	}
	if l.Processes > 0 || l.NoProcessLimit {
		defaults.Processes = 0
	}
	return defaults
}

// lifter returns the field that lifts a limit, or nil if it has no default.
func (l *Limits) lifter(name string) *bool {
	switch name {
	case "memory":
		return &l.NoMemoryLimit
	case "processes":
		return &l.NoProcessLimit
	}
	return nil
}

func (l Limits) lifts(name string) bool {
	lifted := l.lifter(name)
	return lifted != nil && *lifted
}

// raisedOverDefaults returns, as grants, what leaves an agent more than it would have with below alone.
// It does so whatever the command is, since that never changes what needs approval.
func (l Limits) raisedOverDefaults(below Limits) (raised []permission) {
	defaults := below.defaults().all()
	for i, one := range l.all() {
		if l.lifts(one.name) && !below.lifts(one.name) {
			raised = append(raised, permission{key: keyRaise, value: one.name + " " + noLimit})
		} else if held := defaults[i].value; held != 0 && one.value > held {
			raised = append(raised, permission{key: keyOverDefault, value: one.name + " " + strconv.FormatFloat(one.value, 'f', -1, 64)})
		}
	}
	return raised
}

// revokedRow marks a record whose limits are remembered only as restrictions.
func revokedRow() state.Row { return state.Row{"revoked"} }

// limitsRunUnder lets a project keep a limit that it had before there were defaults for it to exceed.
func (a approvals) limitsRunUnder(layerID string) (given []permission) {
	if slices.ContainsFunc(a.rows, func(row state.Row) bool { return slices.Equal(row, revokedRow()) }) {
		return nil
	}
	for _, c := range a.permissions("last", layerID) {
		if c.isLimit() {
			given = append(given, permission{key: keyOverDefault, value: string(c.key[len(keyLimits)+1:]) + " " + c.value})
		}
	}
	return given
}
