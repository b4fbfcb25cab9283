package plan

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"cordon/internal/linux"
	"cordon/internal/pattern"
	"cordon/internal/spec"
	"cordon/internal/workspace/guard"
)

// restrictions is the second stage of planning. It only takes away from what was granted.
type restrictions struct {
	*inputs
	granted
	restricted
	view   shrinkingView
	expose pattern.Rules
	// guarded are the paths that are read-only only because the host would run them, and readOnly the others.
	guarded  map[string]bool
	readOnly []string
}

// restricted is what the second stage leaves, besides the view.
type restricted struct {
	hide, protect patterns
	guard         *guard.Plan
	private       []guard.Private
	hidesConfig   bool
	// pins are the directories that the jail cannot rename.
	pins map[string]bool
	// rules take the place of a mount's own Landlock rule, and grant less.
	rules []spec.Rule
	// ownDirs are cordon's configuration and state. missingDirs must be made before the jail starts.
	ownDirs, missingDirs []string
}

func restrict(g *grants) (*restrictions, error) {
	r := &restrictions{inputs: g.inputs, granted: g.granted, view: shrinkingView{g.view.view}}
	r.pins = map[string]bool{}
	r.guarded = map[string]bool{}
	r.restrictProc()
	for _, file := range r.credentialFiles {
		r.view.mask(file.Path, file.Mode.IsDir(), because("it may hold a toolchain's credentials"))
	}
	r.hideNameSettings()
	// The rest asks what the jail can write, which only a pruned view knows.
	r.view.prune()
	if r.host.User.UID == 0 {
		r.hideFromRoot()
	}
	if err := r.applyGuard(); err != nil {
		return nil, err
	}
	if err := r.protectCordon(); err != nil {
		return nil, err
	}
	if err := r.protectCeiling(); err != nil {
		return nil, err
	}
	r.protectAgents()
	r.protectOtherCheckouts()
	r.restrictReview()
	r.choosePrivate()
	r.concealGitLogins()
	return r, nil
}

// restrictProc is needed because an ordinary user may change the sysctls of the jail's own
// namespaces, and sees the names of their keys. Root needs more; see hideFromRoot.
func (r *restrictions) restrictProc() {
	for _, name := range []string{"sys", "sysrq-trigger", "irq", "bus"} {
		if file, err := r.resolve("/proc/" + name); err == nil {
			r.view.procReadOnly(file)
		}
	}
	if _, err := r.resolve("/proc/keys"); err == nil {
		r.view.mask("/proc/keys", false, because("it lists your keys"))
	}
}

// restrictReview leaves no writable mount inside a reviewed tree, where it would bypass the overlay.
func (r *restrictions) restrictReview() {
	trees := r.Reviewed()
	if trees == nil {
		return
	}
	r.view.prune()
	for _, n := range r.view.sorted() {
		if n.Kind == HostWrite && linux.WithinAny(n.Path, trees...) && !slices.Contains(trees, n.Path) {
			r.warn("%s is read-only under review, since it lies in a protected directory", n.Path)
			r.view.downgrade(n, n.why)
		}
	}
}

// makeReadOnly protects a file, every link on the way to it, and the directories above those.
func (r *restrictions) makeReadOnly(file linux.File, why fmt.Stringer) {
	r.readOnly = append(r.readOnly, file.Path)
	r.cover(file, why)
}

func (r *restrictions) cover(file linux.File, why fmt.Stringer) {
	r.makeLinksReadOnly(file, why)
	r.view.mountReadOnly(file.Path, file.Mode.IsDir(), why)
	r.pin(filepath.Dir(file.Path))
}

func (r *restrictions) makeLinksReadOnly(file linux.File, why fmt.Stringer) {
	for _, l := range file.Links {
		r.makeReadOnly(linux.File{Path: l.Path, Mode: fs.ModeSymlink}, why)
	}
}

// makeHidden is makeReadOnly, with a mask on the file itself.
func (r *restrictions) makeHidden(file linux.File, why fmt.Stringer) {
	r.cover(file, why)
	if r.view.shows(file.Path) {
		r.view.mask(file.Path, file.Mode.IsDir(), why)
	}
}

// pin keeps dir, and each writable directory above it, from being renamed away and replaced.
func (r *restrictions) pin(dir string) {
	for ; dir != "/" && !r.pins[dir]; dir = filepath.Dir(dir) {
		r.pins[dir] = true
	}
}
