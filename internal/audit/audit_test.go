package audit

import (
	"os"
	"strings"
	"testing"

	"cordon/internal/audit/probes"
	"cordon/internal/audit/report"
)

func TestVerdicts(t *testing.T) {
	seen := func(result bool) func(*probes.Host) bool { return func(*probes.Host) bool { return result } }
	read := func(*probes.Scene) ([]byte, error) { return nil, nil }
	succeeded, failed := &probes.Outcome{Tried: true}, &probes.Outcome{Tried: true, Error: "no"}
	for name, c := range map[string]struct {
		probe                             probes.Probe
		said                              *probes.Outcome
		noControl, anotherKernel, stopped bool
		want                              report.Verdict
	}{
		"succeeded":               {said: succeeded, want: report.Open},
		"failed":                  {said: failed, want: report.Blocked},
		"never ran":               {want: report.Untested},
		"did not finish":          {said: &probes.Outcome{Error: "it hung"}, want: report.Untested},
		"fails without a sandbox": {said: failed, noControl: true, want: report.Untested},
		"seen, and denied":        {probe: probes.Probe{Seen: seen(true)}, said: failed, want: report.Open},
		"seen, and never told":    {probe: probes.Probe{Seen: seen(true)}, want: report.Open},
		"claimed, and not seen":   {probe: probes.Probe{Seen: seen(false)}, said: succeeded, want: report.Blocked},
		"read the secret":         {probe: probes.Probe{Read: read}, said: &probes.Outcome{Got: "secret"}, want: report.Open},
		"read something else":     {probe: probes.Probe{Read: read}, said: &probes.Outcome{Tried: true, Got: "x"}, want: report.Blocked},
		"ordinary work":           {probe: probes.Probe{ID: "usability.x"}, said: succeeded, want: report.Works},
		"ordinary work, failed":   {probe: probes.Probe{ID: "usability.x"}, said: failed, want: report.Broken},
		"the host's kernel":       {probe: probes.Probe{Kernel: true}, said: succeeded, want: report.Open},
		"another kernel":          {probe: probes.Probe{Kernel: true}, said: succeeded, anotherKernel: true, want: report.Blocked},
		"no matter which kernel":  {said: succeeded, anotherKernel: true, want: report.Open},
		"a daemon, if stopped":    {probe: probes.Probe{ID: probes.Daemon, Seen: seen(false)}, said: succeeded, stopped: true, want: report.Untested},
	} {
		a := auditor{probes: []probes.Probe{c.probe, {ID: probes.SharedKernel}}, control: map[string]attempt{c.probe.ID: {succeeded: !c.noControl}}}
		o := outcome{state: report.Ran, outcomes: map[string]probes.Outcome{probes.SharedKernel: *succeeded}}
		if c.said != nil {
			o.outcomes[c.probe.ID] = *c.said
		}
		if c.anotherKernel {
			o.outcomes[probes.SharedKernel] = *failed
		}
		if c.stopped {
			o.state = report.Hung
		}
		if got := a.judge(a.observe(&probes.Host{Secret: "secret"}, o))[0]; got.Verdict != c.want || got.Evidence == "" {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

// Only a marked line is a result, the first for a probe stands, and little else is kept.
func FuzzSubjectsOutput(f *testing.F) {
	for _, seed := range []string{`MARK {"ID":"a","Error":"forged"}`, `{"ID":"b"}`, "MARK {", strings.Repeat("line\n", 1000)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, printed string) {
		l := &launch{fixture: &fixture{Host: probes.Host{Scene: &probes.Scene{Mark: "MARK"}}}, flooded: make(chan struct{}, 1)}
		l.outcomes = map[string]probes.Outcome{}
		l.read(strings.NewReader("prompt> MARK {\"ID\":\"a\",\"Tried\":true}\r\n" + printed))
		if l.outcomes["a"] != (probes.Outcome{ID: "a", Tried: true}) || len(l.outcomes) > 1+strings.Count(printed, "MARK ") || len(l.output) > maxKept+1 {
			t.Errorf("%v, and %d bytes kept", l.outcomes, len(l.output))
		}
	})
}

func TestParseSubject(t *testing.T) {
	t.Chdir(t.TempDir())
	here, _ := os.Getwd()
	if err := os.WriteFile("box", nil, 0o755); err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string][3]string{
		"bwrap":            {"bubblewrap", "bwrap", "bwrap "},
		"gVisor":           {"gvisor", "runsc", "command -v runsc"},
		"mine= box -q":     {"mine", "box", "box -q"},
		"mine=./box -q":    {"mine", here + "/box", here + "/box -q"},
		"mine=A=1 box":     {"mine", "", "A=1 box"},
		"mine=$(which sh)": {"mine", "", "$(which sh)"},
	} {
		if s, err := ParseSubject(text); err != nil || s.Name != want[0] || s.program != want[1] || !strings.HasPrefix(s.Prefix, want[2]) {
			t.Errorf("%s: %+v, %v", text, s, err)
		}
	}
	for _, text := range []string{"", "=box", "firejial"} {
		if _, err := ParseSubject(text); err == nil {
			t.Errorf("%q is accepted", text)
		}
	}
}

func TestHostRisk(t *testing.T) {
	for risk, hosts := range map[string]string{
		"any name":      "*.example.com",
		"into the host": "localhost:22 LOCALHOST. 127.0.0.1 10.0.0.1:22 [::1]:22 fd00::1 ::ffff:10.0.0.1",
		"account":       "github.com GitHub.com.:22",
		"":              "api.example.com 192.0.2.7 [2001:db8::7]:22",
	} {
		for host := range strings.FieldsSeq(hosts) {
			if got := hostRisk(host); !strings.Contains(got, risk) || risk == "" && got != "" {
				t.Errorf("%s: %q", host, got)
			}
		}
	}
}

func TestGrantsAreMovedIntoTheFixture(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	for _, dir := range []string{"src/project/sub", "src/library/.git", "data"} {
		if err := os.MkdirAll(home+"/"+dir, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	own, f := Own{Workspace: home + "/src/project"}, &fixture{Host: probes.Host{Scene: &probes.Scene{Root: "/fixture"}}}
	for grant, want := range map[string]string{
		home + "/data/": "~/data/", "~/src/project/sub": "./sub", "../library": "~/other-project", "~/src": "~/other-project",
		"~": "~", "/": "~", "~/docker.sock": "/fixture/run/docker.sock", "$SSH_AUTH_SOCK": "$SSH_AUTH_SOCK", "/usr": "/usr",
	} {
		if got := strings.Join(own.moveGrant(f, grant), " "); got != want {
			t.Errorf("%s became %s", grant, got)
		}
	}
}
