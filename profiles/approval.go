package profiles

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"cordon/internal/adapters/toolchain"
	"cordon/internal/fault"
	"cordon/internal/state"
)

// A project's approvals are one record, which its linked worktrees share:
//
//	approved  LAYER DIGEST          a version that the user approved
//	seen      ROOT DIGEST           the text that a checkout's files last had
//	last      ROOT LAYER KEY VALUE  a permission that a checkout last ran under
//	displaced ROOT LAYER KEY VALUE  a permission of the user's that it was let replace
//	revoked                         the approvals were once withdrawn
const approvalsKind = "approvals"

type approvals struct {
	rows    []state.Row
	damaged bool
	// from is the checkout whose last run counts: this one's, or else the main one's.
	from string
	// inherited are the restrictions of an enclosing workspace, on a first run here.
	inherited []permission
}

func (s *Stack) approvalsPath(project string) string { return s.store.Project(project) + "/approvals" }

func (s *Stack) readApprovals() (a approvals, err error) {
	a.rows, err = state.Read(s.approvalsPath(s.project), approvalsKind)
	a.damaged = errors.Is(err, state.ErrDamaged)
	if err != nil && !a.damaged {
		return a, err
	}
	a.from = s.root
	if a.seen(s.root) == "" {
		a.from = s.project
	}
	// A jail can make any directory a workspace of its own with "git init", and would
	// so shed the restrictions around it.
	for dir := filepath.Dir(s.root); a.rows == nil && s.options.Workspace == "" && dir != "/"; dir = filepath.Dir(dir) {
		if rows, _ := state.Read(s.approvalsPath(dir), approvalsKind); rows != nil {
			outer := approvals{rows: rows, from: dir}
			a.inherited = slices.DeleteFunc(outer.permissions("last", "#"+defaultProfile), permission.grants)
			break
		}
	}
	return a, nil
}

func (a approvals) seen(root string) string {
	for _, row := range a.rows {
		if row.Is("seen", 2) && row[1] == root {
			return row[2]
		}
	}
	return ""
}

func (a approvals) permissions(tag, layerID string) (permissions []permission) {
	for _, row := range a.rows {
		if row.Is(tag, 4) && row[1] == a.from && row[2] == layerID {
			permissions = append(permissions, permission{key: key(row[3]), value: row[4]})
		}
	}
	if tag == "last" && layerID == "#"+defaultProfile {
		permissions = append(permissions, a.inherited...)
	}
	return permissions
}

func (s *Stack) changes(l layer) []string {
	a := s.approvals
	if slices.ContainsFunc(a.rows, func(row state.Row) bool { return slices.Equal(row, approvedRow(l)) }) {
		return nil
	}
	// Naming a toolchain that is found anyway adds nothing.
	given := slices.Concat(a.permissions("last", l.id()), s.firstLimits(l), extending(s.toolchains))
	given = append(given, s.firstTables(l, a.permissions("last", l.id()))...)
	given = append(given, a.limitsRunUnder(l.id())...)
	return l.widening(given, a.permissions("displaced", l.id()))
}

func extending(builtins []string) (permissions []permission) {
	for _, name := range builtins {
		permissions = append(permissions, permission{key: keyExtends, value: builtinPrefix + name})
	}
	return permissions
}

func approvedRow(l layer) state.Row { return state.Row{"approved", l.id(), l.digest()} }

// Widening is what needs the user's approval, as lines for them to read.
type Widening []string

func (s *Stack) widening(layers []layer) (lines Widening) {
	if s.approvals.damaged {
		lines = append(lines, "the record of what you approved here is damaged, so anything may have changed")
	}
	for _, l := range layers {
		if changes := s.changes(l); len(changes) > 0 {
			lines = append(lines, l.file.source.name+", profile "+l.name+":")
			for _, change := range changes {
				lines = append(lines, "  "+change)
			}
		}
	}
	return lines
}

// Pending returns how the untrusted profiles in use are wider than what this
// workspace last ran under. With all, it covers those not in use too.
func (s *Stack) Pending(all bool) Widening { return s.widening(s.layers(all)) }

// Approve records the user's consent to what Pending(all) returns. It binds to what
// was parsed, so a file that has changed since is not approved.
func (s *Stack) Approve(all bool) error {
	if err := s.record(s.layers(all)); err != nil {
		return fault.New("set XDG_STATE_HOME to a directory of yours", "record the approval: %w", err)
	}
	return nil
}

// Accept notes that the workspace runs under these profiles, so that dropping one of
// their restrictions will need approval. It fails if any is pending.
func (s *Stack) Accept() error {
	if pending := s.Pending(false); len(pending) > 0 {
		return fault.New("read the change, and approve it with: cordon trust",
			"this project's profile is wider than what you approved: %s", strings.Join(strings.Fields(strings.Join(pending, " ")), " "))
	}
	if err := s.record(nil); err != nil {
		return fault.New("set XDG_STATE_HOME to a directory of yours", "record the profile that this run uses: %w", err)
	}
	return nil
}

// record stores each layer that is approved or no wider. Profiles that are not in use
// count too, so that a jail cannot gut one before its first use.
func (s *Stack) record(approved []layer) error {
	a := s.approvals
	text := s.untrustedDigest()
	if a.rows == nil && approved == nil && text == "" && a.inherited == nil {
		return nil
	}
	text = cmp.Or(text, "none")
	replaced := map[string]bool{}
	rows := []state.Row{{"seen", s.root, text}}
	for _, l := range slices.Concat(approved, s.layers(a.seen(s.root) != text)) {
		isApproved := slices.ContainsFunc(approved, func(other layer) bool { return other.id() == l.id() })
		if replaced[l.id()] || !isApproved && len(s.changes(l)) > 0 {
			continue
		}
		replaced[l.id()] = true
		// An empty version is what deleting the file gives, so it takes a question to approve.
		if isApproved && len(l.permissions)+len(s.changes(l)) > 0 {
			rows = append(rows, approvedRow(l))
		}
		for _, c := range l.kept(a.permissions("last", l.id())) {
			rows = append(rows, state.Row{"last", s.root, l.id(), string(c.key), c.value})
		}
		for _, c := range l.lost(l.displaced) {
			rows = append(rows, state.Row{"displaced", s.root, l.id(), string(c.key), c.value})
		}
	}
	// A new worktree starts from the main checkout's last run.
	for _, row := range a.rows {
		if len(row) == 5 && row[1] == a.from && a.from != s.root && !replaced[row[2]] {
			rows = append(rows, state.Row{row[0], s.root, row[2], row[3], row[4]})
		}
	}
	merge := func(old []state.Row) []state.Row {
		all := slices.DeleteFunc(slices.Clone(old), func(row state.Row) bool {
			return row.Is("seen", 2) && row[1] == s.root || len(row) == 5 && row[1] == s.root && replaced[row[2]]
		})
		all = append(all, rows...)
		slices.SortFunc(all, slices.Compare)
		return slices.CompactFunc(all, slices.Equal)
	}
	if slices.EqualFunc(merge(a.rows), a.rows, slices.Equal) {
		return nil
	}
	if err := state.Update(s.approvalsPath(s.project), approvalsKind, merge); err != nil {
		return err
	}
	s.approvals = approvals{rows: merge(a.rows), from: s.root}
	return nil
}

func (s *Stack) untrustedDigest() string {
	var texts []string
	for _, f := range s.files {
		if f.untrusted && f.source.text != "" {
			texts = append(texts, f.id, f.source.text)
		}
	}
	if texts == nil {
		return ""
	}
	return state.Digest(strings.Join(texts, "\x00"))
}

// Revoke withdraws every approval for the project that the options lead to, and its
// worktrees. What its profiles forbade is still remembered.
func Revoke(o Options) error {
	s, err := locate(o)
	if err != nil {
		return err
	}
	// Rewriting a damaged record would pass it off as one that forbade nothing.
	if rows, err := state.Read(s.approvalsPath(s.project), approvalsKind); rows == nil {
		if errors.Is(err, state.ErrDamaged) {
			return nil
		}
		return err
	}
	return state.Update(s.approvalsPath(s.project), approvalsKind, func(rows []state.Row) []state.Row {
		kept := slices.DeleteFunc(rows, func(row state.Row) bool {
			return !row.Is("seen", 2) && (!row.Is("last", 4) || permission{key: key(row[3]), value: row[4]}.grants())
		})
		return append(kept, revokedRow())
	})
}

// layer is one profile of an untrusted file, as it applies in a stack. It has no
// permissions if the file lacks that profile, so deleting one is a change like any other.
type layer struct {
	name string
	file *file
	// permissions leave out the grants that the stack has without this layer.
	permissions []permission
	// held are those that the stack has without it.
	held []permission
	// displaced are the permissions of a trusted profile with the same name.
	displaced []permission
	// result is the permissions of the stack with this layer on top.
	result []permission
	// toolchains are those that the layer extends. They are remembered even while a marker file brings them too.
	toolchains []permission
}

// newLayer lays next over below. trusted is what the name would mean without the file.
func (s site) newLayer(f *file, name string, below, next, trusted *Policy) layer {
	without, with := merged(below, trusted), merged(below, next)
	if len(next.Profiles) == 0 {
		with.merge(trusted)
	}
	permissions := s.permissions(next)
	// Reading in the workspace is a given, and base's variables are not this file's.
	held := append(s.permissions(without), permission{key: keyRead, value: "."})
	held = slices.DeleteFunc(held, permission.isOpenEnded)
	permissions = slices.DeleteFunc(permissions, func(c permission) bool {
		isOwn := func(e Entry) bool { return e.Value == c.value && !e.Origin.Builtin() }
		return c.key == keyPass && !slices.ContainsFunc(next.Env.Pass, isOwn)
	})
	l := layer{name: name, file: f, permissions: beyond(permissions, held), displaced: s.permissions(trusted), result: s.permissions(with)}
	l.held = held
	l.permissions = s.markWidening(l.permissions)
	l.toolchains = extending(slices.DeleteFunc(toolchain.Names(), func(name string) bool { return !slices.Contains(next.Builtins, name) }))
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
		// That one follows from the limit itself, and the digests of earlier releases lack it.
		if c.key != keyOverDefault {
			b.WriteString(string(c.key) + strconv.Quote(c.value))
		}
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
	kept := slices.Concat(l.permissions, l.toolchains)
	for _, c := range last {
		if !c.grants() && c.holdsIn(l.result) && !c.holdsIn(l.permissions) && !slices.ContainsFunc(kept, c.same) {
			kept = append(kept, c)
		}
	}
	return kept
}
