package held

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"cordon/internal/state"
	"cordon/test/fixture"
)

type project struct {
	t     *testing.T
	dir   string
	store *Store
}

func newProject(t *testing.T) project {
	return project{t, fixture.Dir(t), &Store{dir: fixture.Dir(t) + "/held"}}
}

func text(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	fixture.Must(t, err)
	return string(data)
}

func (p project) edit(change func(*Record) error) {
	p.t.Helper()
	fixture.Must(p.t, p.store.Edit(change))
}

func (p project) share(rules Rules, roots ...Root) {
	p.t.Helper()
	for _, root := range roots {
		p.edit(func(r *Record) error { return r.Share(root, rules) })
	}
}

// held returns the held paths, from a directory on.
func (p project) held(dir string) (names []string) {
	r, err := p.store.Read()
	fixture.Must(p.t, err)
	for _, item := range r.Held() {
		names = append(names, strings.TrimPrefix(item.Path, dir))
	}
	return names
}

func carriesAll(Change) bool { return true }

func TestASingleFileComesAndGoesOnlyWhenTheJailHasEnded(t *testing.T) {
	p := newProject(t)
	root := Root{Path: p.dir + "/.envrc", Kind: File}
	fixture.Write(t, root.Path, "mine")
	p.share(Rules{}, root)
	p.edit(func(r *Record) error { return r.Put(root.Path, 0, nil) })
	p.share(Rules{Carries: carriesAll}, root)
	if got := text(t, root.Path); got != "mine" || len(p.held(p.dir)) != 1 {
		t.Errorf("the host has %q, and %q are held", got, p.held(p.dir))
	}
	p.edit(func(r *Record) error {
		defer r.Retire()
		return r.Sync(r.Root(root.Path), Rules{Carries: carriesAll, Ended: true})
	})
	if _, err := os.Lstat(root.Path); !errors.Is(err, os.ErrNotExist) || p.store.HasCopy(root.Path) {
		t.Errorf("the file or its copy is left: %v", err)
	}
}

func TestAPlaceToMountOnIsRetired(t *testing.T) {
	p := newProject(t)
	file, dir := Root{Path: p.dir + "/.envrc", Kind: File}, Root{Path: p.dir + "/.idea", Kind: Dir}
	before := fixture.Describe(t, p.dir)
	p.share(Rules{}, file, dir)
	fixture.Sh(t, p.dir, "test -f .envrc; test -d .idea")
	fixture.Sh(t, p.store.copyOf(p.dir), "echo jailed | tee .envrc .idea/new")
	p.share(Rules{}, file, dir)
	p.edit(func(r *Record) error { r.Retire(); return nil })
	if after := fixture.Describe(t, p.dir); after != before || !slices.Equal(p.held(p.dir), []string{"/.envrc", "/.idea/new"}) {
		t.Errorf("%q are held, and the host has%s", p.held(p.dir), after)
	}
}

func TestADamagedRecordLosesNothingAndCarriesNothing(t *testing.T) {
	for _, damage := range []string{": >record", "rm record", "truncate -s -3 record", "sed -i s/same/sane/ record", "echo junk >record"} {
		t.Run(damage, func(t *testing.T) {
			p := newProject(t)
			dir, config := Root{Path: p.dir + "/.vscode", Kind: Dir}, Root{Path: p.dir + "/.git/config", Kind: Config}
			fixture.Sh(t, p.dir, "mkdir .vscode .git; echo old | tee .vscode/hosts .vscode/jails .vscode/same; git config -f .git/config user.name Old")
			p.share(Rules{}, dir, config)
			fixture.Write(t, dir.Path+"/hosts", "mine")
			fixture.Write(t, p.store.copyOf(dir.Path+"/jails"), "jailed")
			fixture.Git(t, p.dir, "config", "-f", p.store.configCopy(config.Path), "user.name", "Jailed")
			fixture.Sh(t, p.store.dir, damage)

			before := fixture.Describe(t, p.dir)
			p.share(Rules{Carries: carriesAll, Ended: true}, dir, config)
			if after := fixture.Describe(t, p.dir); after != before {
				t.Errorf("the host has%s", after)
			}
			if got := p.held(p.dir); !slices.Equal(got, []string{"/.git/config", "/.vscode/hosts", "/.vscode/jails"}) {
				t.Errorf("%q are held", got)
			}
			if text(t, p.store.copyOf(dir.Path+"/jails")) != "jailed" || !strings.Contains(text(t, p.store.configCopy(config.Path)), "Jailed") {
				t.Error("the jail's version is lost")
			}
		})
	}
}

func TestARecordOfANewerCordonIsNotReplaced(t *testing.T) {
	p := newProject(t)
	const newer = "cordon held 999\n"
	fixture.Write(t, p.store.dir+"/record", newer)
	err := p.store.Edit(func(r *Record) error { return r.Share(Root{Path: p.dir + "/.idea", Kind: Dir}, Rules{}) })
	if err == nil || text(t, p.store.dir+"/record") != newer {
		t.Errorf("got %v", err)
	}
}

// Whatever rows a record has, saving it and reading it again changes nothing that is held.
func FuzzRecord(f *testing.F) {
	f.Add("root /w/.vscode dir editor false true 7\nsame /w/.vscode/a f1 1-2 3-4\nfile /w/.vscode/b f1 1-2 f1 3-4 x2 9\nmarked key.pem")
	f.Add("root /w/.git/config config git false false 0\nfile /w/.git/config f1  f1  f2 9\nbase /w/.git/config [a]\n" +
		"setting /w/.git/config core.pager\nremote /w/.git/config origin ../x 5")
	f.Add("root\n\nfile  \nroot  aside  x y z\nsetting /w a")
	parse := func(rows []state.Row) *Record {
		r := &Record{roots: map[string]*Root{}, files: map[string]*file{}}
		for _, row := range rows {
			r.parse(row)
		}
		return r
	}
	f.Fuzz(func(t *testing.T, lines string) {
		var rows []state.Row
		for line := range strings.SplitSeq(lines, "\n") {
			rows = append(rows, strings.Split(line, " "))
		}
		first := parse(rows)
		second := parse(first.rows())
		sameItem := func(a, b Item) bool {
			return a.Path == b.Path && a.Root == b.Root && a.Conflict == b.Conflict && slices.Equal(a.Settings, b.Settings)
		}
		if !slices.EqualFunc(first.rows(), second.rows(), slices.Equal) || !slices.EqualFunc(first.Held(), second.Held(), sameItem) {
			t.Errorf("%q became %q", first.rows(), second.rows())
		}
	})
}
