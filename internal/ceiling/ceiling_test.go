package ceiling

import (
	"errors"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"cordon/internal/fault"
	"cordon/internal/linux"
	"cordon/profiles"
)

// relations says of each field of a policy which keys of the ceiling bound it, or else why none need.
var relations = map[string]string{
	"Profiles": "-only names", "Builtins": "-only names; what they bring is judged in the plan", "Sources": "-made read-only",
	"UsersAgents": "-made read-only", "Limits": "-they only restrict",
	"Workspace": "read write", "Checkpoint": "checkpoint", "Runtime": "runtime", "NoNamespaces": "no_namespaces",
	"Files.Read": "read hide", "Files.Write": "write read hide", "Files.Sockets": "sockets", "Files.Devices": "devices",
	"Files.Cache": "read", "Files.State": "-the jail's own files", "Files.Shared": "-the jails' own files",
	"Files.Hide": "hide", "Files.Protect": "protect", "Files.Expose": "expose",
	"Network.Mode": "modes hosts host_ports publish deny", "Network.Allow": "hosts host_ports deny", "Network.Deny": "deny",
	"Network.HostPorts": "host_ports hosts", "Network.Publish": "publish", "Network.Ask": "hosts",
	"Env.Pass": "env", "Env.Set": "-the user's own text, which they could as well give as an argument",
	"Syscalls.Allow": "syscalls", "Syscalls.Deny": "deny_syscalls",
	"Secrets": "hosts push", "HTTP": "hosts", "Registries.Publish": "registries_publish", "Agents": "hosts read hide",
	"Git.Fetch": "fetch hosts", "Git.Push": "push fetch hosts", "Git.Sign": "sign",
	"GitHub.PullRequests": "pull_requests hosts", "CircleCI.Projects": "hosts",
}

func fieldsOf(t reflect.Type, prefix string) (names []string) {
	for f := range t.Fields() {
		if name := prefix + f.Name; f.Type.Kind() == reflect.Struct && relations[name] == "" {
			names = append(names, fieldsOf(f.Type, name+".")...)
		} else {
			names = append(names, name)
		}
	}
	return names
}

// Adding a field to Policy fails this until someone has decided what the ceiling means for it.
func TestEveryPolicyFieldHasARelationToTheCeiling(t *testing.T) {
	fields := fieldsOf(reflect.TypeFor[profiles.Policy](), "")
	for _, name := range fields {
		if relations[name] == "" {
			t.Errorf("%s: bound it by a key of the ceiling, or say in relations why it needs none", name)
		}
	}
	for name, keys := range relations {
		if !slices.Contains(fields, name) {
			t.Errorf("a policy has no field %s", name)
		}
		if strings.HasPrefix(keys, "-") {
			continue
		}
		for key := range strings.FieldsSeq(keys) {
			if _, err := Parse([]byte("[ceiling]\n" + key + " = []")); err != nil && strings.Contains(err.Error(), "unknown key") {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
}

func TestEveryKeyIsInTheManual(t *testing.T) {
	page, err := os.ReadFile("../../docs/ceiling.md")
	if err != nil {
		t.Fatal(err)
	}
	fields := reflect.TypeFor[profiles.Ceiling]().NumField()
	rows := 0
	for line := range strings.Lines(string(page)) {
		if key, ok := strings.CutPrefix(line, "| `"); ok {
			key, _, _ = strings.Cut(key, "`")
			rows++
			if _, err := Parse([]byte("[ceiling]\n" + key + " = []")); err != nil && strings.Contains(err.Error(), "unknown key") {
				t.Error(err)
			}
		}
	}
	if rows != fields {
		t.Errorf("the manual has %d keys, and a ceiling %d", rows, fields)
	}
}

func TestMistakes(t *testing.T) {
	for _, keys := range []string{
		"modes = ['all']", "modes = ['None']", "hosts = ['https://a.test']", "hosts = ['10.0.0.0/8']", "host_ports = ['22']", "publish = [0]",
		"read = ['data']", "read = ['/a/../b']", "read = ['/a/**']", "read = ['~me']", "read = ['']", "write = ['${D:-/a}']",
		"hide = ['$HOME/a']", "hide = [' a']", "hide = ['a\u00a0']", "hide = ['a\u200b']", "syscalls = ['@mount']", "deny_syscalls = ['nothing']",
		"push = ['refs/heads/a']", "checkpoint = 'true'", "runtime = 'vm'", "runtime = ['gvisor']", "env = ['A=B']", "Hosts = []",
		"hosts = []\nhosts = ['a.test']", "[ceiling.network]\nmode = 'none'",
	} {
		_, err := Parse([]byte("version = 1\n[ceiling]\n" + keys))
		if hint, status := fault.Details(err); err == nil || hint == "" || status != fault.Refused || !strings.HasPrefix(err.Error(), Path+":") {
			t.Errorf("%s: %v; hint %q", keys, err, hint)
		}
	}
}

func TestAnotherUsersFileIsNotTrusted(t *testing.T) {
	path := t.TempDir() + "/policy.toml"
	err := os.WriteFile(path, nil, 0o644)
	if os.Getuid() == 0 {
		err = errors.Join(err, os.Chown(path, 4242, 0))
	}
	if err != nil {
		t.Fatal(err)
	}
	if err := checkOnlyRootWrites(path); err == nil || !strings.Contains(err.Error(), path+" belongs to user") {
		t.Errorf("got %v", err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("version = 1\n[ceiling]\nmodes = ['none']\nhosts = ['*.a.test:22']\nread = ['~/a']\ncheckpoint = true\nruntime = 'gvisor'")
	f.Fuzz(func(t *testing.T, text string) {
		c, err := Parse([]byte(text))
		if err != nil {
			if hint, _ := fault.Details(err); hint == "" || !strings.HasPrefix(err.Error(), Path) {
				t.Errorf("no place or no hint: %v", err)
			}
			return
		}
		var p profiles.Policy
		c.Require(&p, linux.User{})
		if err := p.Validate(); err != nil {
			t.Errorf("it requires what no policy may have: %v", err)
		}
	})
}
