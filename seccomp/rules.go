package seccomp

import (
	"slices"

	"cordon/seccomp/internal/tables"
)

// Condition holds when an argument, under Mask, equals Value.
type Condition struct {
	Arg         uint
	Mask, Value uint64
}

// Rule allows calls whose arguments meet every condition, or refuses them with EPERM.
type Rule struct {
	Calls []string
	Allow bool
	When  []Condition
}

// Rules describes the filter of a jail with namespaces, for runtimes that compile their
// own. No two rules overlap, so their order is of no account. All else is to get ENOSYS.
func (o Options) Rules() ([]Rule, error) {
	denied, err := expand(o.Deny, deniable)
	if err != nil {
		return nil, err
	}
	allowed, err := expand(o.Allow, allowable)
	if err != nil {
		return nil, err
	}
	rules, refusals := []Rule{{Allow: true}, {}}, map[string][]uint64{}
	for _, e := range tables.Exceptions() {
		if slices.Contains(denied, e.Call) {
			continue
		}
		r := Rule{Calls: []string{e.Call}, Allow: e.Allow}
		for _, m := range e.When {
			r.When = append(r.When, Condition(m))
		}
		rules = append(rules, r)
		if !e.Allow {
			refusals[e.Call] = append(refusals[e.Call], e.When[0].Value)
		}
	}
	for _, group := range tables.Groups {
		for _, call := range group.Calls() {
			byDefault := group.Class == tables.Required || group.Class == tables.Allowed
			refusedByDefault := group.Class == tables.Refused || group.Class == tables.Forbidden
			switch {
			case slices.Contains(denied, call), refusedByDefault && !slices.Contains(allowed, call):
				rules[1].Calls = append(rules[1].Calls, call)
			case refusals[call] != nil:
				// Only ioctl has refusals, and they are by its second argument.
				for _, c := range allBut(refusals[call], Condition{Arg: 1}, 1<<31) {
					rules = append(rules, Rule{[]string{call}, true, []Condition{c}})
				}
			case byDefault || group.Class == tables.Refused:
				rules[0].Calls = append(rules[0].Calls, call)
			}
		}
	}
	return rules, nil
}

// allBut covers the 32-bit values that begin as prefix does, except the given ones. "Not
// equal" would compare all 64 bits, and could name only one value.
func allBut(values []uint64, prefix Condition, nextBit uint64) []Condition {
	switch {
	case !slices.ContainsFunc(values, func(v uint64) bool { return v&prefix.Mask == prefix.Value }):
		return []Condition{prefix}
	case nextBit == 0:
		return nil
	}
	zero := Condition{prefix.Arg, prefix.Mask | nextBit, prefix.Value}
	one := Condition{prefix.Arg, prefix.Mask | nextBit, prefix.Value | nextBit}
	return append(allBut(values, zero, nextBit>>1), allBut(values, one, nextBit>>1)...)
}
