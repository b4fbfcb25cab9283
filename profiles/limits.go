package profiles

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"cordon/internal/fault"
)

// Limits bound what a run may use. A field that is 0 sets none, which leaves an agent with [Policy.DefaultLimits].
type Limits struct {
	// Memory is in bytes, and needs cgroup v2, as CPUs does.
	Memory int64
	// CPUs is how many cores' time the jail may take.
	CPUs float64
	// Processes counts threads too.
	Processes int64
	Timeout   time.Duration
	// Tmp is the size in bytes of each private directory, such as /tmp and the home.
	// Without it, that is a quarter of the host's memory.
	Tmp int64
	// NoMemoryLimit and NoProcessLimit lift the defaults, and the limits of earlier profiles.
	NoMemoryLimit, NoProcessLimit bool
}

const keyLimits key = "limits"

// limit is one of the Limits, as a number that can be compared.
type limit struct {
	name        string
	value       float64
	least, most float64
	example     string
}

func (l Limits) all() []limit {
	const pebibyte = 1 << 50
	return []limit{
		{"memory", float64(l.Memory), 16 << 20, pebibyte, `a size from "16M" up, such as "4G"`},
		{"cpus", l.CPUs, 0.01, 1 << 16, "a number from 0.01 up, such as 2"},
		{"processes", float64(l.Processes), 1, 1 << 22, "a whole number from 1 up, such as 2048"},
		{"timeout", l.Timeout.Seconds(), 0.001, math.MaxInt32, `a time such as "90s", "10m" or "2h"`},
		{"tmp", float64(l.Tmp), 1 << 20, pebibyte, `a size from "1M" up, such as "4G"`},
	}
}

func (l Limits) check() error {
	for _, one := range l.all() {
		if one.value != 0 && !(one.value >= one.least && one.value <= one.most) {
			return fault.New("write "+one.example, "limits.%s is out of range", one.name)
		}
	}
	return nil
}

func (l *Limits) merge(next Limits) {
	if next.Memory != 0 || next.NoMemoryLimit {
		l.Memory, l.NoMemoryLimit = next.Memory, next.NoMemoryLimit
	}
	if next.Processes != 0 || next.NoProcessLimit {
		l.Processes, l.NoProcessLimit = next.Processes, next.NoProcessLimit
	}
	l.CPUs = cmp.Or(next.CPUs, l.CPUs)
	l.Timeout = cmp.Or(next.Timeout, l.Timeout)
	l.Tmp = cmp.Or(next.Tmp, l.Tmp)
}

func (l *Limits) reader() reader {
	var fields []field
	for i, one := range l.all() {
		fields = append(fields, field{one.name, func(v value) error {
			text, _ := v.raw.(string)
			whole, _ := v.raw.(int64)
			fraction, _ := v.raw.(float64)
			otherwise := ", or remove it for no limit"
			if lifted := l.lifter(one.name); lifted != nil {
				otherwise = `, or "none" for no limit; or remove it`
				if *lifted = strings.EqualFold(text, noLimit); *lifted {
					return nil
				}
			}
			switch one.name {
			case "memory":
				l.Memory = whole + parseSize(text)
			case "tmp":
				l.Tmp = whole + parseSize(text)
			case "cpus":
				l.CPUs = float64(whole) + fraction
			case "processes":
				l.Processes = whole
			default:
				l.Timeout, _ = time.ParseDuration(text)
			}
			if l.all()[i].value == 0 || l.check() != nil {
				return v.errorf("write "+one.example+otherwise, "%s is not valid", v.name())
			}
			return nil
		}})
	}
	return table(fields...)
}

// parseSize reads "4G", "1.5 GiB" or "512mb", in powers of 1024. It returns 0 for anything else.
func parseSize(text string) int64 {
	text = strings.TrimSuffix(strings.TrimSuffix(strings.ToUpper(text), "B"), "I")
	number := strings.TrimRight(text, "KMGT")
	n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	power := slices.Index([]string{"", "K", "M", "G", "T"}, text[len(number):])
	n *= math.Pow(1024, float64(power))
	if err != nil || power < 0 || !(n >= 0 && n < math.MaxInt64/2) {
		return 0
	}
	return int64(n)
}

// permissions has each limit as a restriction.
func (l Limits) permissions() (all []permission) {
	for _, one := range l.all() {
		if one.value != 0 {
			all = append(all, permission{key: keyLimits + "." + key(one.name), value: strconv.FormatFloat(one.value, 'f', -1, 64)})
		}
	}
	return all
}

func (c permission) isLimit() bool { return strings.HasPrefix(string(c.key), string(keyLimits)+".") }

func (c permission) amount() float64 {
	if c.value == noLimit {
		return math.Inf(1)
	}
	n, _ := strconv.ParseFloat(c.value, 64)
	return n
}

// raisedOver returns, as grants, the limits that are above those that held without them.
// The default for tmp depends on the host, so any size may be.
func (l Limits) raisedOver(below Limits) (raised []permission) {
	for i, one := range l.all() {
		if held := below.all()[i].value; one.value > held && (held != 0 || one.name == "tmp") {
			raised = append(raised, permission{key: keyRaise, value: one.name + " " + strconv.FormatFloat(one.value, 'f', -1, 64)})
		}
	}
	return append(raised, l.raisedOverDefaults(below)...)
}
