package plan

import (
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"cordon/internal/spec"
	"cordon/profiles"
	"cordon/test/fixture"
)

const richKeys = `files = { read = ["~/data"], cache = ["~/.cache/tool"], state = ["~/.tool/", "~/.tool.json"], hide = ["~/data/key.pem"] }
	syscalls.deny = ["ptrace"]
	env.set = { MODE = "test" }
	`

func TestPlanningWritesNothing(t *testing.T) {
	s := newScene(t)
	policy := s.policy(richKeys+"checkpoint = true\nfiles.write = ['~/notes']", "claude")
	before := fixture.Describe(t, s.root)
	p, err := s.plan(policy, Options{})
	fixture.Must(t, err)
	p.Lower(bind(p))
	if after := fixture.Describe(t, s.root); after != before {
		t.Errorf("before:\n%s\nafter:\n%s", before, after)
	}
}

// spoil overwrites all that a caller can reach in a value.
func spoil(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() {
			spoil(v.Elem())
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				spoil(value)
			}
		}
	case reflect.Slice:
		for i := range v.Len() {
			spoil(v.Index(i))
		}
	case reflect.Map:
		v.Clear()
	default:
		if v.CanSet() {
			v.SetZero()
		}
	}
}

func TestAPlanDoesNotChange(t *testing.T) {
	for _, options := range []Options{{}, {LandlockOnly: true}} {
		s := newScene(t)
		keys := richKeys
		if !options.LandlockOnly {
			keys += `secrets.TOKEN = { hosts = ["api.example.com"], methods = ["GET"], file = "~/token" }`
		}
		policy := s.policy(keys)
		p, err := s.plan(policy, options)
		fixture.Must(t, err)
		describe := func() []any {
			return []any{s.render(p), p.Grants(), p.Settings(), p.Record(), p.Doubts(), p.Explain("../data/key.pem"), show(p.Network()), show(p.Needs())}
		}
		want := describe()

		// Neither the policy that it was made from, nor anything that it hands out, leads back into it.
		spoil(reflect.ValueOf(policy))
		for _, result := range []any{
			p.Lower(bind(p)), p.Nodes(), p.Env(), p.Pins(), p.Warnings(), p.Profiles(), p.Protected(),
			new(p.Needs()), new(p.Network()), new(p.Options()), new(p.Syscalls()), new(p.Record()),
		} {
			spoil(reflect.ValueOf(result))
		}
		var readers sync.WaitGroup
		for range 4 {
			readers.Go(func() {
				if got := describe(); !reflect.DeepEqual(got, want) {
					t.Errorf("with %+v:\nwas %v\nis  %v", options, want, got)
				}
			})
		}
		readers.Wait()
	}
}

func show(v any) string { return fmt.Sprintf("%+v", v) }

func TestNoGrantUndoesARestriction(t *testing.T) {
	s := newScene(t)
	fixture.Write(t, s.home+"/.local/state/cordon/v1/record", "")
	for _, key := range []string{"read", "write", "cache"} {
		for _, granted := range []string{"~/data", "~/data/deep", "~/data/deep/er"} {
			fixture.Write(t, s.home+"/data/deep/er/file", "")
			grant := "files." + key + " = ['" + granted + "']\n"
			for hide, want := range map[string]bool{"": false, "files.hide = ['~/data/deep']": true} {
				p, err := s.plan(s.policy(grant+hide), Options{})
				fixture.Must(t, err)
				if shown := p.view.shows(s.home + "/data/deep/er/file"); shown == want {
					t.Errorf("with %s%s: shown is %t", grant, hide, shown)
				}
			}
		}
	}
}

func TestSeedsThatAreInPlaceAreLeftAlone(t *testing.T) {
	s := newScene(t)
	p, err := s.plan(s.policy("", "claude"), Options{})
	fixture.Must(t, err)
	seeds := p.Needs().Seeds
	if len(seeds) == 0 {
		t.Fatal("the agent has no seeds")
	}
	for i, seed := range seeds {
		writes := func(b Bindings) bool {
			return slices.ContainsFunc(p.Lower(b).Mounts, func(m spec.Mount) bool { return m.Path == seed.Path })
		}
		if !writes(Bindings{Seeded: seeds[:i]}) || writes(Bindings{Seeded: seeds[i:]}) {
			t.Errorf("%s is written whether or not it is in place", seed.Path)
		}
	}
}

func TestASecretWithoutAPlaceholderIsLeftOut(t *testing.T) {
	s := newScene(t)
	s.env["TOKEN"] = "value-of-the-token"
	s.env["COPY"] = "Bearer value-of-the-token"
	p, err := s.plan(s.policy(`env.pass = ["COPY"]`+"\n"+`secrets.TOKEN = { hosts = ["a.example"], optional = true }`), Options{})
	fixture.Must(t, err)
	conceal := strings.NewReplacer("value-of-the-token", "P").Replace
	bound := p.Lower(Bindings{Placeholders: map[string]string{"TOKEN": "P"}, Conceal: conceal}).Env
	if !slices.Contains(bound, "TOKEN=P") || !slices.Contains(bound, "COPY=Bearer P") {
		t.Errorf("got %q", bound)
	}
	if unbound := p.Lower(Bindings{}).Env; slices.ContainsFunc(unbound, func(pair string) bool { return strings.HasPrefix(pair, "TOKEN=") }) {
		t.Errorf("got %q", unbound)
	}
}

func TestRefusals(t *testing.T) {
	s := newScene(t)
	s.env["PWD"] = "value"
	fixture.Must(t, os.Symlink(s.home+"/data", s.project+"/planted"))
	landlockOnly := Options{LandlockOnly: true}
	for want, c := range map[string]struct {
		keys    string
		options Options
	}{
		"a jail could have made":   {keys: `files.read = ["planted"]`},
		"would hide the workspace": {keys: `files.hide = ["~/project"]`},
		"belongs to cordon":        {keys: `files.write = ["~/.local/state/cordon"]`},
		"cannot be a secret":       {keys: `secrets.PWD.hosts = ["a.example"]`},
		"both published and taken": {keys: `network = { publish = [80], host_ports = [80] }`},
		"a review cannot":          {`workspace = "review"`, landlockOnly},
		"files.protect":            {`files.protect = ["/docs"]`, landlockOnly},
		"io_uring":                 {`syscalls.allow = ["@io_uring"]`, landlockOnly},
	} {
		fixture.Write(t, s.home+"/.local/state/cordon/a", "")
		if _, err := s.plan(s.policy(""), c.options); err != nil {
			t.Fatalf("the control fails: %v", err)
		}
		if _, err := s.plan(s.policy(c.keys), c.options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("with %s: got %v, want %q", c.keys, err, want)
		}
	}
	if _, err := s.plan(&profiles.Policy{Workspace: "open"}, Options{}); err == nil {
		t.Error("an invalid policy was planned")
	}
}

func TestSettingsThatCannotBeParsedAreNamed(t *testing.T) {
	s := newScene(t)
	for text, warnings := range map[string]int{"[tools]\nnode = '22'\n": 0, "[env]\nTOKEN = " + apiKey: 1} {
		fixture.Write(t, s.home+"/.config/mise/config.toml", text)
		p, err := s.plan(s.policy(""), Options{})
		fixture.Must(t, err)
		if got := p.Warnings(); len(got) != warnings || strings.Contains(fmt.Sprint(got), "sk-") {
			t.Errorf("with %q: %q", text, got)
		}
	}
}
