package doctor

import (
	"cmp"
	"errors"
	"strings"

	"cordon/internal/ceiling"
	"cordon/internal/fault"
	"cordon/jail"
)

// addCeiling reports the administrator's ceiling, if there is one. It returns false if that stops every run.
func (r *Report) addCeiling() bool {
	c, err := ceiling.Load()
	if err != nil {
		hint, _ := fault.Details(err)
		r.Checks = append(r.Checks, Check{Name: "ceiling", Needed: true, Detail: err.Error(), Hint: hint})
		return false
	}
	if c == nil {
		return true
	}
	if c.GVisor() != nil {
		r.Isolation = jail.IsolationGVisor
	}
	var keys []string
	for _, key := range c.Keys() {
		keys = append(keys, strings.TrimPrefix(key.Name, "ceiling."))
	}
	detail := ceiling.Path + " is in force, and sets " + cmp.Or(strings.Join(keys, ", "), "nothing")
	r.Checks = append(r.Checks, Check{Name: "ceiling", Needed: true, OK: true, Detail: detail})
	return true
}

// excuse marks a trial that the ceiling has refused, which says nothing about the host.
func (c *Check) excuse(err error) {
	if errors.Is(err, ceiling.ErrExceeded) {
		*c = Check{Name: c.Name, Detail: "not tried, since " + c.Detail}
	}
}
