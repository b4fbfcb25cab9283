package commits

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"cordon/internal/git"
	"cordon/test/fixture"
)

func (r repo) wantGitTips() {
	r.Helper()
	var want []ID
	for id := range strings.FieldsSeq(r.sh(`git worktree list --porcelain | sed -n 's/^worktree //p' | while read -r w; do
		git -C "$w" rev-parse HEAD; git -C "$w" for-each-ref --format='%(objectname)'; done | sort -u`)) {
		want = append(want, ID(id))
	}
	tips := ReadTips(r.layout)
	sameSet(r, "tips", tips.IDs(), want)
	if tips.Partial() || tips.Digest() != ReadTips(r.layout).Digest() || tips.Head() != r.id("HEAD") || tips.IDs()[0] != r.id("HEAD") {
		r.Errorf("Partial is %t, or a second read differs, or HEAD is not first", tips.Partial())
	}
}

func TestTipsAgreeWithGit(t *testing.T) {
	eachFormat(t, func(r repo) {
		if tips := ReadTips(r.layout); len(tips.IDs()) > 0 || tips.Partial() {
			r.Errorf("an empty repository has %v", tips)
		}
		const fresh = `$(git commit-tree -m $$ HEAD^{tree})`
		for _, step := range []string{
			"save a 1", "git branch gone " + fresh, "git tag -am t t " + fresh, "echo 2 > a; git stash -q",
			"git update-ref refs/remotes/o/x " + fresh + "; git symbolic-ref refs/remotes/o/HEAD refs/remotes/o/x",
			"c=" + fresh + `; seq 2000 | sed "s,.*,create refs/many/& $c," | head -$(test -d .git/reftable && echo 2000 || echo 90) | git update-ref --stdin`,
			"git update-ref refs/zz " + fresh, "git gc -q", "git branch -qD gone", "git update-ref refs/remotes/o/x " + fresh,
			"git checkout -q --detach; save a 3", "git worktree add -q --detach w; cd w; save a 4; git update-ref refs/bisect/bad " + fresh,
			"git worktree add -q v; cd v; save a 5", "git pack-refs --all",
		} {
			before := ReadTips(r.layout)
			r.sh(step)
			r.wantGitTips()
			if before.Digest() == ReadTips(r.layout).Digest() {
				r.Errorf("%s changed nothing", step)
			}
		}
		for _, name := range []string{"w", "v"} {
			repo{r, r.dir + "/" + name, git.Layout{Dir: r.layout.Dir + "/worktrees/" + name, Common: r.layout.Dir}}.wantGitTips()
		}
		var want []ID
		for _, name := range []string{"HEAD", "stash", "o/x", "t"} {
			want = append(want, r.id(name))
		}
		want = slices.Insert(want, 1, r.id("main"))
		if got := slices.DeleteFunc(r.tips(), func(id ID) bool { return !slices.Contains(want, id) }); !slices.Equal(got, want) {
			r.Errorf("the order is %v, not %v", got, want)
		}
	})
}

func TestPartialTips(t *testing.T) {
	for script, want := range map[string]bool{
		"touch refs/heads/x.lock refs/.DS_Store": false, "mkfifo refs/x": true, "mkfifo packed-refs": true, "ln -s heads refs/x": true,
		"mv refs r; ln -s r refs": true, "echo junk > refs/x": true, "echo junk > packed-refs": true, "echo ref: ORIG_HEAD > refs/x": true,
		"git pack-refs --all; tail -1 packed-refs >> packed-refs": true, "truncate -s 65M packed-refs": true,
		"mkdir reftable; echo gone > reftable/tables.list": true, "mkdir reftable; echo ../HEAD > reftable/tables.list": true,
		"echo ref: refs/heads/.invalid > HEAD": true, fmt.Sprintf("mkdir refs/z; cd refs/z; seq -f %%g.lock %d | xargs touch", maxRefFiles): true,
	} {
		r := newRepo(t)
		r.sh("save a 1; cd .git; " + script)
		if ReadTips(r.layout).Partial() != want {
			t.Errorf("after %s, Partial is not %t", script, want)
		}
	}
}

func BenchmarkReadTips(b *testing.B) {
	for name, options := range map[string][]string{"files": nil, "reftable": {"--ref-format=reftable"}} {
		b.Run(name, func(b *testing.B) {
			r := newRepo(b, options...)
			r.sh("save a 1; git tag v1; git pack-refs --all; save a 2; git branch side; git update-ref refs/remotes/origin/main HEAD")
			for b.Loop() {
				ReadTips(r.layout)
			}
		})
	}
}

func FuzzRefs(f *testing.F) {
	id := strings.Repeat("ab", 20)
	header := "REFT\x01\x00\x10\x00" + strings.Repeat("\x00", 16)
	f.Add(header + "r\x00\x00\x3c\x00\x21HEAD\x00" + id[:20] + "\x00\x00\x1c\x00\x01" + header + strings.Repeat("\x00", 44))
	f.Add(id + " refs/heads/main\n^" + id + "\n")
	f.Add("ref: HEAD\n")
	f.Fuzz(func(t *testing.T, data string) {
		for _, name := range []string{"HEAD", "packed-refs", "reftable/t"} {
			for _, id := range (Tips{files: []refFile{{name: name, data: data}}}).IDs() {
				if parseID(string(id)) != id {
					t.Errorf("%q is no id", id)
				}
			}
		}
	})
}

func TestTruncatedReftableIsPartial(t *testing.T) {
	r := newRepo(t, "--ref-format=reftable")
	r.sh("save a 1; git pack-refs")
	r.wantGitTips()
	fixture.Must(t, os.Truncate(r.sh("ls $PWD/.git/reftable/*.ref"), 100))
	if !ReadTips(r.layout).Partial() {
		t.Error("not Partial")
	}
}
