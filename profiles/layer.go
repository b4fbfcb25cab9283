package profiles

import (
	"slices"
	"strconv"
	"strings"

	"cordon/internal/state"
)

// layer is one profile of an untrusted file, as it applies in a stack. It has no
// permissions if the file lacks that profile, so deleting one is a change like any other.
type layer struct {
	name string
	file *file
	// permissions leave out the grants that the stack has without this layer.
	permissions []permission
	// displaced are the permissions of a trusted profile with the same name.
	displaced []permission
	// result is the permissions of the stack with this layer on top.
	result []permission
}

// newLayer lays next over below. trusted is what the name would mean without the file.
func (s site) newLayer(f *file, name string, below, next, trusted *Policy) layer {
	var without, with Policy
	without.merge(below)
	without.merge(trusted)
	with.merge(below)
	with.merge(next)
	if len(next.Profiles) == 0 {
		with.merge(trusted)
	}
	permissions := s.permissions(next)
	// Reading in the workspace is a given, and base's variables are not this file's.
	held := append(s.permissions(&without), permission{key: keyRead, value: "."})
	permissions = slices.DeleteFunc(permissions, func(c permission) bool {
		isOwn := func(e Entry) bool { return e.Value == c.value && !e.Origin.Builtin() }
		return c.key == keyPass && !slices.ContainsFunc(next.Env.Pass, isOwn)
	})
	l := layer{name: name, file: f, permissions: beyond(permissions, held), displaced: s.permissions(trusted), result: s.permissions(&with)}
	// A mode that grants nothing over the one below still holds back a wider one.
	if mode := next.Network.Mode; mode == NetworkAllowlist || mode == NetworkPublic {
		l.permissions = append(l.permissions, permission{key: keyCeiling, value: string(mode)})
	}
	if next.Workspace == WorkspaceReview {
		l.permissions = append(l.permissions, permission{key: keyAtMost, value: string(WorkspaceReview)})
	}
	l.permissions = append(l.permissions, next.Limits.raisedOver(without.Limits)...)
	return l
}

// id names the layer in a record.
func (l layer) id() string { return l.file.id + "#" + l.name }

// digest identifies this version of the layer.
func (l layer) digest() string {
	var b strings.Builder
	for _, c := range l.permissions {
		b.WriteString(string(c.key) + strconv.Quote(c.value))
	}
	for _, c := range l.lost(l.displaced) {
		b.WriteString("-" + string(c.key) + strconv.Quote(c.value))
	}
	return state.Digest(b.String())
}

// lost returns those of the permissions that no longer keep back what they did.
func (l layer) lost(permissions []permission) []permission {
	return slices.DeleteFunc(slices.Clone(permissions), func(c permission) bool { return c.holdsIn(l.result) })
}

// widening lists how the layer is wider than one that had the permissions last.
func (l layer) widening(last, displacedBefore []permission) []string {
	var changes []string
	for _, c := range beyond(l.permissions, last) {
		if c.grants() {
			changes = append(changes, "+ "+c.String())
		}
	}
	for _, c := range l.lost(last) {
		changes = append(changes, "- "+c.String())
	}
	for _, c := range l.lost(l.displaced) {
		if !slices.ContainsFunc(displacedBefore, c.same) {
			changes = append(changes, "- "+c.String()+", which your own profile of this name has")
		}
	}
	return changes
}

// kept returns what to remember of the layer. A restriction that the file dropped
// while another profile happened to hold it stays, for when that one no longer does.
func (l layer) kept(last []permission) []permission {
	kept := slices.Clone(l.permissions)
	for _, c := range last {
		if !c.grants() && c.holdsIn(l.result) && !c.holdsIn(l.permissions) && !slices.ContainsFunc(kept, c.same) {
			kept = append(kept, c)
		}
	}
	return kept
}
