package commits

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"cordon/internal/git"
	"cordon/test/fixture"
)

type repo struct {
	testing.TB
	dir    string
	layout git.Layout
}

func at(t testing.TB, dir string) repo {
	return repo{t, dir, git.Layout{Dir: dir + "/.git", Common: dir + "/.git"}}
}

func newRepo(t testing.TB, options ...string) repo {
	r := at(t, fixture.Dir(t))
	cmd := exec.Command("git", append([]string{"init", "-q", "--template=", "-b", "main"}, options...)...)
	cmd.Dir, cmd.Env = r.dir, fixture.GitEnv()
	if out, err := cmd.CombinedOutput(); strings.Contains(string(out), "unknown option `ref-format") {
		t.Skip("this git has no reftable")
	} else if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	r.sh("git config gc.auto 0; git config maintenance.auto false")
	return r
}

func eachFormat(t *testing.T, test func(r repo)) {
	for _, options := range []string{"sha1", "sha256", "sha1 --ref-format=reftable", "sha256 --ref-format=reftable"} {
		t.Run(options, func(t *testing.T) { test(newRepo(t, strings.Fields("--object-format="+options)...)) })
	}
}

// sh runs a script in which "save NAME TEXT" commits a file.
func (r repo) sh(script string) string {
	r.Helper()
	const save = `save() { mkdir -p "$(dirname "$1")"; echo "$2" > "$1"; git add "$1"; git commit -qm "$2"; }` + "\n"
	return strings.TrimSpace(fixture.Run(r, r.dir, "", "sh", "-ec", save+script))
}

func (r repo) id(name string) ID { return ID(r.sh("git rev-parse " + name)) }

func (r repo) file(commit, name string) File { return File{Name: name, ID: r.id(commit + ":" + name)} }

func (r repo) tips() []ID { return ReadTips(r.layout).IDs() }

func (r repo) open() *Repository {
	opened := Open(r.layout)
	r.Cleanup(opened.Close)
	return opened
}

func all(string) bool { return true }

func sameSet[T any](t testing.TB, what string, got, want []T) {
	t.Helper()
	texts := func(list []T) (texts []string) {
		for _, item := range list {
			texts = append(texts, fmt.Sprint(item))
		}
		slices.Sort(texts)
		return texts
	}
	if !slices.Equal(texts(got), texts(want)) {
		t.Errorf("%s:\n got %v\nwant %v", what, texts(got), texts(want))
	}
}

func (r repo) wantAdded(old []ID, files []File, unsure ...ID) {
	r.Helper()
	gotFiles, gotUnsure := r.open().Added(old, r.tips(), all)
	sameSet(r, "files", gotFiles, files)
	sameSet(r, "unsure", gotUnsure, unsure)
}

func (r repo) wantHad(tips []ID, f File, want bool) {
	r.Helper()
	if r.open().Had(tips, f) != want {
		r.Errorf("Had(%v) is not %t", f, want)
	}
}

// grow adds random commits and merges, numbered from first, on a few branches.
func (r repo) grow(random *rand.Rand, first, count int, date func(n int) int) {
	var script strings.Builder
	for n := first; n < first+count; n++ {
		fmt.Fprintf(&script, "commit refs/heads/b%d-%d\nmark :%d\ncommitter T <t@t> %d +0000\ndata <<E\n%d\nE\n", first, random.IntN(4), n, date(n), n)
		if n > 1 {
			fmt.Fprintf(&script, "from :%d\n", n-1-random.IntN(min(n-1, 4)))
			for range random.IntN(5) / 2 {
				fmt.Fprintf(&script, "merge :%d\n", 1+random.IntN(n-1))
			}
		}
		for i := range 12 {
			// Trees must be large and alike, for git to make deltas of them.
			fmt.Fprintf(&script, "M 644 inline a/fixed%d\ndata 0\nM 644 inline fixed%[1]d\ndata 0\n", i)
		}
		for range 3 {
			name := []string{"x", "y z", "a/x", "a/b", "a/b/c/x", "a.x", "é/x"}[random.IntN(7)]
			mode := []string{"644", "755", "120000"}[random.IntN(3)]
			fmt.Fprintf(&script, "M %s inline %s\ndata 2\n%02d\n", mode, name, random.IntN(12))
		}
	}
	fixture.Run(r, r.dir, script.String(), "git", "fast-import", "--quiet", "--import-marks-if-exists=.git/marks", "--export-marks=.git/marks")
}

// gitFiles asks git for the files of the commits that revisions select, and for those that no parent has.
func (r repo) gitFiles(revisions string) (had, added []File) {
	trees := map[string][]File{}
	var commit string
	for line := range strings.Lines(r.sh(`for c in $(git rev-list ` + revisions + ` --boundary | tr -d -); do echo $c; git -c core.quotePath=false ls-tree -r $c; done`)) {
		about, name, isFile := strings.Cut(strings.TrimSpace(line), "\t")
		if !isFile {
			commit = about
			continue
		}
		trees[commit] = append(trees[commit], File{Name: name, ID: ID(strings.Fields(about)[2]), Link: strings.HasPrefix(about, "120000")})
	}
	for line := range strings.Lines(r.sh("git rev-list --parents " + revisions)) {
		ids := strings.Fields(line)
		for _, f := range trees[ids[0]] {
			had = append(had, f)
			if !slices.Contains(added, f) && !slices.ContainsFunc(ids[1:], func(p string) bool { return slices.Contains(trees[p], f) }) {
				added = append(added, f)
			}
		}
	}
	return had, added
}

func TestPropertyHistoryAgreesWithGit(t *testing.T) {
	fixture.EachSeed(t, func(t *testing.T, random *rand.Rand) {
		r := newRepo(t, "--object-format="+[]string{"sha1", "sha256"}[random.IntN(2)])
		honest := random.IntN(2) == 0
		date := func(n int) int {
			if honest {
				return 1000 + n/3
			}
			return random.IntN(50)
		}
		r.sh("git config fastimport.unpackLimit 10000")
		r.grow(random, 1, 15, date)
		old, oldNames := r.tips(), strings.Join(strings.Fields(r.sh("git rev-parse --branches")), " ")
		r.grow(random, 16, 12, date)
		had, _ := r.gitFiles(oldNames)
		ever, _ := r.gitFiles("--all")
		_, added := r.gitFiles("--all --not " + oldNames)
		for _, repack := range []string{
			"true", "git gc -q --aggressive", "git -c repack.useDeltaBaseOffset=false repack -adfq",
			// Every offset past the first goes to the table of large ones.
			`for p in .git/objects/pack/*.pack; do rm "${p%pack}idx"; git index-pack --index-version=2,12 "$p"; done`,
		} {
			r.sh(repack)
			opened := r.open()
			for _, f := range ever {
				for _, f := range []File{f, {f.Name, f.ID, !f.Link, false}, {"x/" + f.Name, f.ID, f.Link, false}} {
					if got := opened.Had(old, f); got != slices.Contains(had, f) {
						t.Fatalf("after %s, Had(%v) is %t", repack, f, got)
					}
				}
			}
			files, unsure := r.open().Added(old, r.tips(), all)
			if !honest {
				files = slices.DeleteFunc(files, func(f File) bool { return !slices.Contains(added, f) && slices.Contains(had, f) })
			}
			sameSet(t, "files after "+repack, files, added)
			sameSet(t, "unsure after "+repack, unsure, nil)
		}
		if !strings.Contains(r.sh("git verify-pack -s .git/objects/pack/*.idx"), "chain length") {
			t.Error("git made no deltas")
		}
	})
}

func TestTagsStashAndFilter(t *testing.T) {
	eachFormat(t, func(r repo) {
		r.sh("git commit -q --allow-empty -m empty; save a 1; git checkout -q --detach; save a tagged; git tag -am t in; git tag -am t out in; git tag -d in; git checkout -q main")
		r.sh("echo stashed > a; echo loose > u; git stash -qu")
		old := r.tips()
		r.sh("git branch back main~; git branch peeled out^{}; git tag tree main^{tree}; save d/e/keep 2; save d/e/other 3")
		for _, step := range []string{"true", "git gc -q"} {
			r.sh(step)
			r.wantHad(old, r.file("out", "a"), true)
			r.wantHad(old, r.file("stash", "a"), true)
			r.wantHad(old, r.file("stash^3", "u"), true)
			r.wantHad(old, r.file("main", "d/e/keep"), false)
			files, unsure := r.open().Added(old, r.tips(), func(name string) bool { return name == "d/e/keep" })
			sameSet(r, "files", files, []File{r.file("main", "d/e/keep")})
			sameSet(r, "unsure", unsure, nil)
		}
		if got := r.open().BlobID([]byte("1\n")); got != r.id("main:a") {
			r.Errorf("BlobID is %s", got)
		}
	})
}

func TestClones(t *testing.T) {
	origin := newRepo(t)
	origin.sh("git config uploadpack.allowFilter true; save a 1; git gc -q; save a 2; save b 3")
	for options, hasFirst := range map[string]bool{"--shared .": true, "--depth=1 file://$PWD": false, "--filter=blob:none file://$PWD": false, "--filter=tree:0 file://$PWD": false} {
		r := at(t, fixture.Dir(t))
		origin.sh("git clone -q " + options + " " + r.dir)
		old := r.tips()
		r.wantHad(old, origin.file("main~2", "a"), hasFirst)
		r.wantHad(old, origin.file("main", "a"), true)
		r.sh("save c 4")
		added := []File{r.file("main", "c")}
		r.wantAdded(old, added)
		if strings.Contains(options, "depth") {
			r.wantAdded(nil, append(added, r.file("main", "a"), r.file("main", "b")), r.tips()...)
		}
		if strings.Contains(options, "shared") {
			r.sh(`printf '# note\n../objects\n"%s"\n' "$(realpath --relative-to=.git/objects ` + origin.dir + `/.git/objects)" > .git/objects/info/alternates`)
			r.wantHad(old, origin.file("main~2", "a"), true)
		}
	}
}

func TestRewrittenHistoryIsIgnored(t *testing.T) {
	r := newRepo(t)
	r.sh("save a 1")
	old := r.tips()
	r.sh("save a 2; save b 3; git replace main~2 main; mkdir .git/info; git rev-parse main > .git/info/grafts; git rev-parse main > .git/shallow")
	two, three := File{Name: "a", ID: r.open().BlobID([]byte("2\n"))}, r.file("main", "b")
	r.wantHad(old, two, false)
	r.wantAdded(old, []File{two, three})
}

func (r repo) loosePath(id ID) string {
	return fmt.Sprintf("%s/objects/%s/%s", r.layout.Common, id[:2], id[2:])
}

func TestForgedObjects(t *testing.T) {
	for _, suffix := range []string{"", "^{tree}", ":d"} {
		r := newRepo(t)
		r.sh("save d/a 1")
		old := r.tips()
		r.sh("save d/a 2")
		evil, before, after := r.file("main", "d/a"), r.loosePath(r.id("main~"+suffix)), r.loosePath(r.id("main"+suffix))
		r.wantHad(r.tips(), evil, true)
		r.wantAdded(old, []File{evil})
		r.sh(fmt.Sprintf("mv %s swap; mv %s %[1]s; mv swap %[2]s", before, after))
		r.wantHad(old, evil, false)
		r.wantAdded(old, nil, r.tips()...)
		for _, plant := range []string{"mkfifo", "mkdir", "touch", "ln -s " + before} {
			r.sh(fmt.Sprintf("rm -rf %s; %s %[1]s", after, plant))
			r.wantAdded(old, nil, r.tips()...)
		}
	}
}

func TestOnlyDamagedLinesAreUnsure(t *testing.T) {
	r := newRepo(t)
	r.sh("save a 1")
	old := r.tips()
	r.sh("git checkout -qb side; save b 2; save c 3; save d 4; git tag -am t t; git checkout -q main; save e 5")
	files, unsure := []File{r.file("side", "d"), r.file("main", "e")}, []ID{r.id("side"), r.id("t")}
	files = append(files, r.file("side", "a"), r.file("side", "b"), r.file("side", "c"))
	fixture.Must(t, os.Remove(r.loosePath(r.id("side~2"))))
	r.wantAdded(old, files, unsure...)
}

func TestMissingBlobIsNotHad(t *testing.T) {
	r := newRepo(t)
	r.sh("save a 1")
	f := r.file("main", "a")
	r.wantHad(r.tips(), f, true)
	fixture.Must(t, os.Remove(r.loosePath(f.ID)))
	r.wantHad(r.tips(), f, false)
}

func TestLongHistory(t *testing.T) {
	r := newRepo(t)
	var script strings.Builder
	for n := range maxHistory + 10 {
		fmt.Fprintf(&script, "commit refs/heads/main\ncommitter T <t@t> %d +0000\ndata 0\nM 644 inline a\ndata <<E\n%[1]d\nE\n", n)
	}
	fixture.Run(t, r.dir, script.String(), "git", "fast-import", "--quiet")
	opened := r.open()
	for back, want := range map[int]bool{maxHistory - 1: true, maxHistory + 5: false} {
		if opened.Had(r.tips(), r.file(fmt.Sprint("main~", back), "a")) != want {
			t.Errorf("Had is not %t for %d commits back", want, back)
		}
	}
	for back, want := range map[int]int{maxNewCommits: 0, maxNewCommits + 1: 1} {
		files, unsure := opened.Added([]ID{r.id(fmt.Sprint("main~", back))}, r.tips(), all)
		if len(files) != maxNewCommits || len(unsure) != want {
			t.Errorf("%d commits gave %d files and %d unsure", back, len(files), len(unsure))
		}
	}
}

func TestHostileTrees(t *testing.T) {
	r := newRepo(t)
	r.sh("save a 1")
	old := r.tips()
	const nest = `t=$(git rev-parse main^{tree}); for i in $(seq %d); do t=$(for n in %s; do printf '40000 tree %%s\t%%s\n' $t $n; done | git mktree); done
		git update-ref refs/heads/new $(git commit-tree -m m -p main $t)`
	r.sh(fmt.Sprintf(nest, 2, "d"))
	r.wantAdded(old, []File{r.file("new", "d/d/a")})
	for depth, names := range map[int]string{1: "..", maxTreeDepth: "d", 20: "1 2 3 4 5 6 7 8 9"} {
		r.sh(fmt.Sprintf(nest, depth, names))
		_, unsure := r.open().Added(old, r.tips(), func(string) bool { return false })
		sameSet(t, names, unsure, []ID{r.id("new")})
	}
}
