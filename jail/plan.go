package jail

import (
	"maps"
	"slices"

	"cordon/internal/export"
	"cordon/internal/plan"
	"cordon/profiles"
)

// Plan is a policy resolved on this host: exactly what a jail will enforce.
type Plan struct {
	plan     *plan.Plan
	warnings []string
}

// Label says in one line what kind of boundary this is, and what is in force.
func (p *Plan) Label() string { return p.plan.Label() }

// Warnings returns what the user must be told even in a quiet run. Each is one
// line, and safe to print on a terminal.
func (p *Plan) Warnings() []string { return slices.Clone(p.warnings) }

// Access is what a jail can do with a path of the host.
type Access string

// The kinds of access.
const (
	// AccessWrite means that changes reach the host's file.
	AccessWrite Access = "write"
	AccessRead  Access = "read"
	// AccessPrivate means that the jail can write there, and no change reaches the
	// host's file. Only in a cache can it read the host's.
	AccessPrivate Access = "private"
	AccessHidden  Access = "hidden"
)

// Grant explains the access to one path. Its strings are not escaped.
type Grant struct {
	Access Access `json:"access"`
	Path   string `json:"path"`
	// Kind is "socket", "device", "cache", "state", "shared" or "guarded", or empty for plain files.
	Kind string `json:"kind,omitempty"`
	// Origin is the profile and line, or cordon's own reason.
	Origin string `json:"origin"`
	// Change says how to get another access. Only Explain sets it.
	Change string `json:"change,omitempty"`
}

func grantOf(g plan.Grant) Grant { return Grant{Access(g.Access), g.Path, g.Kind, g.Origin, g.Change} }

// Explain says what the jail can do with a path, by which rule, and how to change
// that. A relative path starts at the directory that the command starts from.
func (p *Plan) Explain(path string) Grant { return grantOf(p.plan.Explain(path)) }

// HostGrant explains the access to one host. Its strings are not escaped.
type HostGrant struct {
	Allowed bool `json:"allowed"`
	// Host is HOST[:PORT], in its usual spelling.
	Host string `json:"host"`
	// Origin is the rule, with its profile and line.
	Origin string `json:"origin"`
	// Notes are the conditions and the exceptions.
	Notes []string `json:"notes,omitempty"`
	// Change says how to get the other answer.
	Change string `json:"change"`
}

// ExplainHost says whether the jail may connect to HOST[:PORT], by which rule, and how
// to change that. No port means 443, or else 80. It looks nothing up.
func (p *Plan) ExplainHost(address string) (HostGrant, error) {
	g, err := p.plan.ExplainHost(address)
	return HostGrant(g), err
}

// EnvGrant explains one variable. It holds no value, and its strings are not escaped.
type EnvGrant struct {
	Name string `json:"name"`
	// State is "passed", "set", "placeholder", "left out", or "unset" for one that would pass if the host had it.
	State string `json:"state"`
	// Origin is the profile and line, or cordon's own reason.
	Origin string `json:"origin"`
	// Change says how to get another answer.
	Change string `json:"change"`
}

// ExplainEnv says whether the command gets a variable, by which rule, and how to change that.
func (p *Plan) ExplainEnv(name string) EnvGrant { return EnvGrant(p.plan.ExplainEnv(name)) }

// Setting is an entry of the policy that is not a path.
type Setting struct {
	Key    string `json:"key"`
	Value  string `json:"value"`
	Origin string `json:"origin"`
}

// LeftOut is a part of the user's set-up that the jail does not get. It holds no value, and its strings are not escaped.
type LeftOut struct {
	// File is on the host, and is empty for a variable.
	File string `json:"file"`
	// Setting is empty if all of the file is meant.
	Setting string `json:"setting"`
	// Why ends with the fix, if there is one.
	Why string `json:"why"`
	// Expected is true if nothing stops working, as when a placeholder stands in.
	Expected bool `json:"expected"`
}

// Report is a plan, for people and programs to read. It holds no variable's value
// from the host.
type Report struct {
	Isolation   string               `json:"isolation"`
	Workspace   string               `json:"workspace"`
	Profiles    []string             `json:"profiles"`
	Network     profiles.NetworkMode `json:"network"`
	LandlockABI int                  `json:"landlock_abi"`
	Files       []Grant              `json:"files"`
	Settings    []Setting            `json:"settings"`
	// Variables names the command's environment.
	Variables []string `json:"variables"`
	// Namespaces is false for a jail of Landlock and seccomp alone.
	Namespaces bool `json:"namespaces"`
	// Gaps are what this kernel, or the lack of namespaces, leaves open.
	Gaps     []string `json:"gaps"`
	Warnings []string `json:"warnings"`
	// LeftOut is what the copies of the user's settings lack, and the variables that the command may miss.
	LeftOut []LeftOut `json:"left_out"`
	// Ceiling is the administrator's file, if one is in force. Settings has its entries.
	Ceiling string `json:"ceiling,omitempty"`
	// Limits are those whose force depends on the host, an agent's defaults included.
	Limits []Limit `json:"limits"`
}

// Report describes the whole plan.
func (p *Plan) Report() Report {
	r := Report{
		Isolation: p.plan.Isolation(), Workspace: p.plan.Workspace().Root, Profiles: p.plan.Profiles(), Network: p.plan.Network().Mode,
		Variables: slices.Sorted(maps.Keys(p.plan.Env())), Namespaces: !p.plan.Options().LandlockOnly,
		// In JSON these are lists, even when they are empty.
		Settings: []Setting{}, LeftOut: []LeftOut{}, Warnings: append([]string{}, slices.Concat(p.warnings, p.plan.Doubts())...),
	}
	r.Ceiling = p.Ceiling()
	r.Limits = p.limits()
	r.LandlockABI, r.Gaps = p.plan.Landlock()
	for _, g := range p.plan.Grants() {
		r.Files = append(r.Files, grantOf(g))
	}
	for _, s := range p.plan.Settings() {
		r.Settings = append(r.Settings, Setting(s))
	}
	for _, l := range p.plan.LeftOut() {
		r.LeftOut = append(r.LeftOut, LeftOut(l))
	}
	return r
}

// Layout describes the plan for "cordon export". Its type is cordon's own, and may change.
func (p *Plan) Layout(hostEnv map[string]string) (export.Layout, error) {
	return export.Lower(p.plan, hostEnv)
}
