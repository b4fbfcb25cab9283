package held

import (
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cordon/internal/linux"
	"cordon/internal/workspace/tree"
	"cordon/test/fixture"
)

// names overlap, so that files and directories take each other's places.
var names = []string{"/a", "/b", "/d", "/d/x", "/d/y", "/d/e", "/d/e/z"}

// side has each file's type and content, by its name under the root.
type side map[string]string

func readTree(t *testing.T, dir string) side {
	files := side{}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return nil //nolint:nilerr // A missing root has no files.
		}
		if target, err := os.Readlink(path); err == nil {
			files[path[len(dir):]] = "link " + target
			return nil
		}
		info, err := entry.Info()
		fixture.Must(t, err)
		files[path[len(dir):]] = fmt.Sprint(info.Mode()&0o100 != 0, " ", text(t, path))
		return nil
	})
	return files
}

// blocks reports whether a file lies above or below a name.
func (s side) blocks(name string) bool {
	return slices.ContainsFunc(names, func(other string) bool {
		return other != name && s[other] != "" && (linux.Within(name, other) || linux.Within(other, name))
	})
}

// model is a guarded directory, and what its two sides last agreed on.
type model struct {
	project
	random *rand.Rand
	root   Root
	base   side
	writes int
}

func (m *model) host() side    { return readTree(m.t, m.root.Path) }
func (m *model) private() side { return readTree(m.t, m.store.copyOf(m.root.Path)) }

// change does one thing in a side's directory. What it writes has never been written before.
func (m *model) change(who, dir, name string, how int) {
	m.t.Logf("%s: change %d to %s", who, how, name)
	m.writes++
	path, content := dir+name, fmt.Sprint(who, m.writes)
	for above := filepath.Dir(path); above != dir; above = filepath.Dir(above) {
		if info, err := os.Lstat(above); err == nil && !info.IsDir() {
			fixture.Must(m.t, os.Remove(above))
		}
	}
	fixture.Must(m.t, os.MkdirAll(filepath.Dir(path), 0o755))
	info, err := os.Lstat(path)
	switch isFile := err == nil && info.Mode().IsRegular(); {
	case how == 0 && isFile:
		fixture.Must(m.t, os.Chmod(path, []fs.FileMode{0o644, 0o755, 0o600, 0o444, 0o500}[m.random.IntN(5)]))
		return
	case how == 1 && isFile:
		fixture.Must(m.t, os.Chmod(path, info.Mode()|0o200))
	default:
		fixture.Must(m.t, os.RemoveAll(path))
	}
	switch how {
	case 0, 1, 2:
		fixture.Write(m.t, path, content)
	case 3:
		fixture.Must(m.t, os.Symlink(content, path))
	case 4:
		fixture.Must(m.t, os.Mkdir(path, 0o755))
	}
}

func (m *model) same(what string, got, want side) {
	m.t.Helper()
	for _, name := range names {
		if got[name] != want[name] {
			m.t.Fatalf("%s has %q at %s, want %q", what, got[name], name, want[name])
		}
	}
}

// sync lets the change to one name go to the host, or to none if that is empty.
func (m *model) sync(allowed string) {
	m.t.Logf("sync, carrying %q", allowed)
	host, private := m.host(), m.private()
	rules := Rules{Carries: func(c Change) bool { return allowed != "" && c.Path == m.root.Path+allowed }}
	err := m.store.Edit(func(r *Record) error { return r.Share(m.root, rules) })
	hostNow, privateNow := m.host(), m.private()
	var blocked bool
	var held []string
	for _, name := range names {
		switch {
		case host[name] == private[name]:
		case private[name] == m.base[name] && host[name] != "" && privateNow.blocks(name):
			blocked = true
		case private[name] == m.base[name]:
			private[name] = host[name]
		case name != allowed || host[name] != m.base[name]:
			held = append(held, name)
		case private[name] != "" && hostNow[name] == "" && hostNow.blocks(name):
			blocked = true
			held = append(held, name)
		default:
			host[name] = private[name]
		}
		if host[name] == private[name] {
			m.base[name] = host[name]
		}
	}
	m.same("the host", hostNow, host)
	m.same("the copy", privateNow, private)
	if err != nil && !blocked {
		m.t.Fatal(err)
	}
	slices.Sort(held)
	if got := m.held(m.root.Path); !slices.Equal(got, held) {
		m.t.Fatalf("%q are held, want %q", got, held)
	}
}

// decide accepts or drops one held change. Either may fail only if another file is in its way.
func (m *model) decide(accept bool) {
	m.sync("")
	host, private := m.host(), m.private()
	m.edit(func(r *Record) error {
		items := r.Held()
		if len(items) == 0 {
			return nil
		}
		item := items[m.random.IntN(len(items))]
		name := strings.TrimPrefix(item.Path, m.root.Path)
		m.t.Logf("accept is %t for %s", accept, name)
		if item.Conflict != (host[name] != m.base[name]) || item.IsNew != (host[name] == "") || item.IsDeleted != (private[name] == "") {
			m.t.Errorf("%+v, with %q on the host and %q in the copy", item, host[name], private[name])
		}
		c, err := r.Change(item.Path)
		from, to := host, private
		if accept {
			from, to = private, host
		}
		if accept && err == nil {
			err = r.Accept(item, c)
		} else if !accept {
			err = r.Drop(item)
		}
		if err != nil && to.blocks(name) {
			return nil
		}
		to[name] = from[name]
		m.base[name] = from[name]
		return err
	})
	m.same("the host", m.host(), host)
	m.same("the copy", m.private(), private)
}

// take has a jail write a new file on the host's side, in a run that then ends.
func (m *model) take(name string) {
	m.sync("")
	host, private := m.host(), m.private()
	if host[name] != "" || host.blocks(name) || private.blocks(name) {
		return
	}
	fixture.Sh(m.t, m.dir, "true")
	began := tree.Clock()
	m.change("jail", m.root.Path, name, 2+m.random.IntN(2))
	private[name] = m.host()[name]
	m.edit(func(r *Record) error {
		took, err := r.Take(m.root, began, Rules{}, nil)
		if !took {
			m.t.Error("nothing was taken")
		}
		r.Retire()
		return err
	})
	delete(m.base, name)
	m.same("the host", m.host(), host)
	m.same("the copy", m.private(), private)
	m.sync("")
}

func (m *model) retire() {
	m.sync("")
	m.t.Log("retire")
	host, held := m.host(), m.held(m.root.Path)
	m.edit(func(r *Record) error { r.Retire(); return nil })
	m.same("the host", m.host(), host)
	if got := m.held(m.root.Path); !slices.Equal(got, held) {
		m.t.Fatalf("%q are held, want %q", got, held)
	}
	m.sync("")
}

func TestPropertyEachSideKeepsItsOwnUntilAsked(t *testing.T) {
	fixture.EachSeed(t, func(t *testing.T, random *rand.Rand) {
		m := &model{project: newProject(t), random: random, base: side{}}
		m.root = Root{Path: m.dir + "/.vscode", Kind: Dir}
		m.sync("")
		for range 150 {
			name := names[random.IntN(len(names))]
			switch random.IntN(12) {
			case 0, 1, 2:
				m.change("host", m.root.Path, name, random.IntN(6))
			case 3, 4, 5:
				m.change("jail", m.store.copyOf(m.root.Path), name, random.IntN(6))
			case 6:
				m.sync("")
			case 7:
				m.sync(name)
			case 8, 9:
				m.decide(random.IntN(2) == 0)
			case 10:
				m.take(name)
			default:
				m.retire()
			}
		}
		// Dropping all always leads back to the host's version.
		host := m.host()
		for range len(names) * 20 {
			m.decide(false)
			if len(m.held(m.root.Path)) == 0 {
				break
			}
		}
		m.sync("")
		if !maps.Equal(m.private(), host) {
			t.Errorf("the copy has %v, and the host %v", m.private(), host)
		}
	})
}
