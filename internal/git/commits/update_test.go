package commits

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"cordon/test/fixture"
)

func (r repo) wantRefsAsGitHasThem() {
	r.Helper()
	want := map[string]ID{"HEAD": r.id("HEAD")}
	for line := range strings.Lines(r.sh("git fsck --no-dangling >&2; git for-each-ref --format='%(refname) %(objectname)'")) {
		name, id, _ := strings.Cut(strings.TrimSpace(line), " ")
		want[name] = ID(id)
	}
	if got := ReadTips(r.layout).Refs(); !maps.Equal(got, want) {
		r.Errorf("got %v, and git has %v", got, want)
	}
}

func TestGitReadsTheRefsThatAreUpdated(t *testing.T) {
	eachFormat(t, func(r repo) {
		r.sh("save a 1; git branch packed/gone; git branch other; git tag -am x tag; git tag last; git pack-refs --all; save a 2")
		first, second := r.id("HEAD~"), r.id("HEAD")
		updates := []Update{
			{"refs/heads/main", second, first}, {"refs/heads/packed/gone", first, ""}, {"refs/heads/packed", "", second},
			{"refs/tags/tag", r.id("tag"), ""}, {"HEAD", Symbolic("refs/heads/main"), Symbolic("refs/heads/other")},
		}
		for n := range 100 {
			updates = append(updates, Update{fmt.Sprint("refs/many/", strings.Repeat("long/", 9), n), "", second})
		}
		// The second time is as after a kill.
		fixture.Must(r, UpdateRefs(r.layout, "test", updates...))
		fixture.Must(r, UpdateRefs(r.layout, "test", updates[2:]...))
		r.wantRefsAsGitHasThem()
		const show = "git branch --format='%(HEAD)%(refname:short) %(subject)'; git tag; git for-each-ref refs/many | wc -l"
		if got := r.sh(show); got != "main 1\n*other 1\n packed 2\nlast\n100" {
			r.Error(got)
		}
		r.sh("git branch new; git gc -q")
		r.wantRefsAsGitHasThem()

		if err := UpdateRefs(r.layout, "", Update{"refs/heads/main", second, ""}); !errors.Is(err, ErrMoved) {
			r.Errorf("a ref that has moved: %v", err)
		}
		for _, name := range []string{"refs/heads/main/x", "refs/heads", "refs/../config", "config", "refs/heads/a b", "refs/heads/x.lock"} {
			if UpdateRefs(r.layout, "", Update{name, "", first}) == nil {
				r.Errorf("%s was made", name)
			}
		}
		r.wantRefsAsGitHasThem()
	})
}

func TestLogAndStashesAgreeWithGit(t *testing.T) {
	eachFormat(t, func(r repo) {
		r.sh("save a 1; save a 2; save a 3; for n in 4 5 6 7; do echo $n >a; git stash -q; done; git stash drop -q stash@{1}")
		if got := fmt.Sprint(r.open().Log([]ID{r.id("HEAD~2")}, []ID{r.id("HEAD")})); got != fmt.Sprintf("[%.12s 3 %.12s 2]", r.id("HEAD"), r.id("HEAD~")) {
			r.Error(got)
		}
		if !r.open().Descends(r.id("HEAD"), r.id("HEAD~2")) || r.open().Descends(r.id("HEAD~2"), r.id("HEAD")) {
			r.Error("Descends is wrong")
		}
		log, _ := os.ReadFile(r.layout.Common + "/" + StashLog)
		if got := ReadTips(r.layout).Stashes(string(log)); !slices.Equal(got, []ID{r.id("stash@{0}"), r.id("stash@{1}"), r.id("stash@{2}")}) {
			r.Error(got)
		}
	})
}

func FuzzReftableLogs(f *testing.F) {
	table, err := encodeTable(map[string]ID{"HEAD": Symbolic("refs/heads/main")}, 1, 20)
	fixture.Must(f, err)
	f.Add(string(table))
	f.Add("\x00\x08a\x00\x00\x00\x00\x01")
	f.Fuzz(func(t *testing.T, data string) {
		inBlock, _ := blockMoves(data, "HEAD", 20)
		for _, m := range append(tableMoves(data, "HEAD", new(1<<20)), inBlock...) {
			if m.New != "" && parseID(string(m.New)) != m.New {
				t.Errorf("%q is no id", m.New)
			}
		}
	})
}
