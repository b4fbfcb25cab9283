package programs

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cordon/internal/linux"
)

// view accepts whatever exists under a home, but not the home itself.
type view struct {
	home            string
	offered, hidden []string
}

func (v *view) Peek(path string) (linux.File, bool) {
	file, err := new(linux.Resolver).Resolve(path)
	return file, err == nil && strings.HasPrefix(file.Path, v.home+"/")
}

func (v *view) Offer(path string) (linux.File, bool) {
	file, ok := v.Peek(path)
	name := strings.TrimPrefix(file.Path, v.home+"/")
	if !ok || slices.Contains(v.offered, name) {
		return file, false
	}
	v.offered = append(v.offered, name)
	return file, true
}

func (v *view) Conceal(path string) {
	if _, ok := v.Peek(path); ok {
		v.hidden = append(v.hidden, strings.TrimPrefix(path, v.home+"/"))
	}
}

// newHome makes a program for each word, and a link for each NAME>TARGET.
func newHome(t *testing.T, words string) string {
	t.Helper()
	home, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	for word := range strings.FieldsSeq(words) {
		name, target, isLink := strings.Cut(word, ">")
		path := home + "/" + name
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if isLink {
			err = os.Symlink(home+"/"+target, path)
		} else {
			err = os.WriteFile(path, nil, 0o755)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return home
}

func TestGrant(t *testing.T) {
	for name, c := range map[string]struct{ files, path, offered, hidden string }{
		"credentials beside bin": {".cargo/bin/rustup .cargo/credentials.toml .rustup/x", ".cargo/bin", ".cargo/bin .rustup", ""},
		"credentials in bin":     {"bin/tool bin/.netrc lib/x", "bin", "bin", "bin/.netrc"},
		"the user's data":        {".local/bin/tool .local/lib/x .local/share/keyrings/x", ".local/bin", ".local/bin .local/lib", ""},
		"a part that leads out":  {"t/bin/tool .ssh/key t/lib>.ssh", "t/bin", "t/bin", ""},
		"a linked program":       {"go/bin/go go/src/x go/notes bin/go>go/bin/go", "bin", "bin go/bin go/bin/go go/src", ""},
		"a version manager":      {"py/shims/pip py/versions/3/pip.conf py/cache/x", "py/shims", "py/shims py/versions", "py/versions/3/pip.conf"},
		"an npm package":         {"n/node_modules/a/cli bin/a>n/node_modules/a/cli", "bin", "bin n/node_modules n/node_modules/a/cli", ""},
	} {
		v := &view{home: newHome(t, c.files)}
		Grant(v, linux.User{Home: v.home, Env: map[string]string{"PATH": ".:" + v.home + "/" + c.path}}, v.home)
		slices.Sort(v.offered)
		if strings.Join(v.offered, " ") != c.offered || strings.Join(v.hidden, " ") != c.hidden {
			t.Errorf("%s: offered %q, and hid %q", name, v.offered, v.hidden)
		}
	}
}

func TestMiseToolsLeavesVariablesOut(t *testing.T) {
	path := t.TempDir() + "/config.toml"
	if err := os.WriteFile(path, []byte("[env]\nTOKEN = 'hunter2'\n[tools]\nnode = '22'\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	if got, err := MiseTools(path); err != nil || string(got) != "[tools]\n  node = \"22\"\n" {
		t.Errorf("got %q, %v", got, err)
	}
}
