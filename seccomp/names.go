package seccomp

import (
	"slices"

	"cordon/internal/fault"
	"cordon/internal/text"
	"cordon/seccomp/internal/tables"
)

// changeRule says whether a profile's entry changes a call of the given class,
// or why it may not.
type changeRule func(call string, class tables.Class) (changes bool, err error)

func allowable(call string, class tables.Class) (bool, error) {
	const hint = "remove it from syscalls.allow"
	switch {
	case class == tables.Checked, call == "ioctl":
		return false, fault.New(hint, "%s is already allowed with safe arguments, and that check cannot be lifted", call)
	case class == tables.Forbidden, class == tables.Absent:
		return false, fault.New(hint, "%s cannot be allowed: the jail depends on refusing it", call)
	}
	return class == tables.Refused, nil
}

func deniable(call string, class tables.Class) (bool, error) {
	if class == tables.Required || call == "clone" {
		return false, fault.New("remove it from syscalls.deny", "%s cannot be denied: no command could start without it", call)
	}
	return class != tables.Absent, nil
}

// expand turns names of calls and groups into the calls that they change.
func expand(names []string, rule changeRule) ([]string, error) {
	var calls []string
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		members, class, err := lookUp(name)
		if err != nil {
			return nil, err
		}
		for _, call := range members {
			changes, err := rule(call, class)
			if err != nil {
				return nil, err
			}
			if changes && !slices.Contains(calls, call) {
				calls = append(calls, call)
			}
		}
	}
	return calls, nil
}

func lookUp(name string) ([]string, tables.Class, error) {
	var known []string
	for _, group := range tables.Groups {
		calls := group.Calls()
		if name == "@"+group.Name {
			return calls, group.Class, nil
		}
		if slices.Contains(calls, name) {
			return []string{name}, group.Class, nil
		}
		known = append(append(known, "@"+group.Name), calls...)
	}
	hint := "docs/profiles.md lists the groups"
	if near, ok := text.Nearest(name, known); ok {
		hint = `did you mean "` + near + `"?`
	}
	return nil, 0, fault.New(hint, "unknown syscall or group %q", name)
}

// Allows reports whether the options let a call through that is refused by
// default.
func (o Options) Allows(call string) bool {
	allowed, _ := expand(o.Allow, allowable)
	denied, _ := expand(o.Deny, deniable)
	return slices.Contains(allowed, call) && !slices.Contains(denied, call)
}

// Allowable returns the calls that are refused only because Allow does not name them.
func (o Options) Allowable() (calls []string) {
	allowed, _ := expand(o.Allow, allowable)
	denied, _ := expand(o.Deny, deniable)
	for _, group := range tables.Groups {
		for _, call := range group.Calls() {
			if group.Class == tables.Refused && !slices.Contains(allowed, call) && !slices.Contains(denied, call) {
				calls = append(calls, call)
			}
		}
	}
	return calls
}
