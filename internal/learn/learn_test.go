package learn

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"

	"cordon/internal/linux"
	"cordon/internal/pattern"
	"cordon/internal/proxy/endpoint"
	"cordon/internal/spec"
)

// newHost makes files under a fake home. The jail has the project, and "hidden" has a rule against it.
func newHost(t *testing.T, files ...string) Host {
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	h := Host{Files: new(linux.Resolver), Home: root + "/home", Workspace: root + "/home/project"}
	for _, name := range append(files, "project/README") {
		_ = os.MkdirAll(filepath.Dir(h.Home+"/"+name), 0o755)
		_ = os.WriteFile(h.Home+"/"+name, nil, 0o644)
	}
	h.Standing = func(path string) Standing {
		if filepath.Base(path) == "hidden" {
			return Standing{Rule: "it is hidden"}
		}
		return Standing{Readable: linux.Within(path, h.Workspace)}
	}
	return h
}

// granted returns what a proposal allows, with "+" before what may be written.
func granted(t *testing.T, p *Proposal) []string {
	var file struct {
		Profile map[string]struct {
			Files struct{ Read, Write []string }
		}
	}
	meta, err := toml.Decode(p.TOML(), &file)
	if err != nil || len(meta.Undecoded()) != 1 {
		t.Fatalf("%v, %v:\n%s", err, meta.Undecoded(), p.TOML())
	}
	paths := file.Profile["default"].Files.Read
	for _, path := range file.Profile["default"].Files.Write {
		paths = append(paths, "+"+path)
	}
	return paths
}

func TestPropose(t *testing.T) {
	h := newHost(t, "sdk/inc/a", "sdk/inc/b", "sdk/lib/c", "out/old", "notes/a", "notes/b", "notes/.netrc", ".aws/config", ".bashrc", "x/hidden", "a", "b")
	uses := map[string]spec.Use{"read": spec.UseRead, "write": spec.UseWrite, "create": spec.UseCreate, "probe": spec.UseProbe}
	for denied, want := range map[string][2]string{
		"read:sdk/inc/a":                           {"~/sdk/inc/a"},
		"read:sdk/inc/a read:sdk/inc/b":            {"~/sdk/inc"},
		"read:sdk/inc/a read:sdk/inc/b probe:sdk":  {"~/sdk/inc"},
		"probe:sdk probe:sdk/lib":                  {"~/sdk/lib"},
		"create:out/new read:out/old":              {"+~/out"},
		"read:a read:b":                            {"~/a ~/b"},
		"read:notes/a read:notes/b":                {"~/notes/a ~/notes/b"},
		"read:project/README write:project/README": {"+./README"},
		"read:missing probe:.aws":                  {"", "Nothing was denied"},
		"read:.aws/config":                         {"", "# WARNING: this holds credentials"},
		"read:.bashrc write:.bashrc":               {"~/.bashrc", `# write = ["~/.bashrc"]`},
		"create:new":                               {"", "far more"},
		"read:x/hidden":                            {"", "because it is hidden"},
	} {
		var denials []spec.Denial
		for word := range strings.FieldsSeq(denied) {
			use, path, _ := strings.Cut(word, ":")
			denials = append(denials, spec.Denial{Use: uses[use], Subject: h.Home + "/" + path})
		}
		if p := Propose(h, denials, nil); strings.Join(granted(t, p), " ") != want[0] || !strings.Contains(p.TOML(), want[1]) {
			t.Errorf("%s:\n%s", denied, p.TOML())
		}
	}
}

func TestHostsAndPortsHaveTheirOwnKeys(t *testing.T) {
	rules := []endpoint.Rule{endpoint.HostPort(5432), {Host: endpoint.Host{Name: "a.test"}, Port: 22}, endpoint.HostPort(5432)}
	if got := Propose(newHost(t), nil, rules).TOML(); !strings.HasSuffix(got, "allow = [\"a.test:22\"]\nhost_ports = [5432]\n") {
		t.Error(got)
	}
}

// The jail chooses the name. It is granted as it is or not at all, and adds no key.
func FuzzFileName(f *testing.F) {
	for _, seed := range []string{"plain", "a\"]\nwrite = [\"/", "$HOME", "*", "\xff", "\x1b[0m", "é\u00a0", strings.Repeat("x", 200) + ".key"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, name string) {
		name = "dir/x" + strings.ReplaceAll(name, "/", "")
		h := newHost(t, name)
		p := Propose(h, []spec.Denial{{Use: spec.UseRead, Subject: h.Home + "/" + name}}, nil)
		if got := granted(t, p); got != nil && !slices.Equal(got, []string{pattern.Literal("~/" + name)}) || strings.Contains(p.TOML(), "\x1b") {
			t.Errorf("%q:\n%s", name, p.TOML())
		}
	})
}
