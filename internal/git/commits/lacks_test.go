package commits

import (
	"strings"
	"testing"

	"cordon/internal/git"
)

func TestHasFileAsksOneCommit(t *testing.T) {
	eachFormat(t, func(r repo) {
		r.sh("save d/a 1; save d/a 2; ln -s d link; git add link; git commit -qm link")
		old, now, link := r.file("HEAD~2", "d/a"), r.file("HEAD", "d/a"), r.file("HEAD", "link")
		for f, want := range map[File]bool{
			now: true, old: false, {Name: "a", ID: now.ID}: false, {Name: "d/a", ID: now.ID, Link: true}: false,
			link: false, {Name: "link", ID: link.ID, Link: true}: true, r.file("HEAD", "d"): false,
		} {
			if r.open().HasFile(r.id("HEAD"), f) != want {
				r.Errorf("HasFile(%v) is not %t", f, want)
			}
		}
		if !r.open().HasFile(r.id("HEAD~2"), old) || r.open().HasFile(now.ID, now) || r.open().HasFile("", now) {
			r.Error("the first commit lacks its file, or what is no commit has one")
		}
	})
}

func TestLacksIsTrueOnlyOfAnOldRemoval(t *testing.T) {
	const remove = "git rm -q d/a; git commit -qm gone"
	const forget = `; t=$(git rev-parse HEAD:d); rm -f .git/objects/$(echo $t | sed 's,..,&/,')`
	for name, c := range map[string]struct {
		before, during string
		want           bool
	}{
		"it is still there":             {"", "save other 2", false},
		"a new commit removes it":       {"", remove, false},
		"and others follow":             {"", remove + "; save other 2", false},
		"a new root never had it":       {"", "git switch -q --orphan new; save other 2", false},
		"a commit from before it came":  {"", "git checkout -q HEAD~", true},
		"new work on such a commit":     {"", "git checkout -q HEAD~; save other 2", true},
		"it came and went again on one": {"", "git checkout -q HEAD~; save d/a 2; " + remove, false},
		"an old commit removed it":      {remove, "save other 2", true},
		"an old removal is picked":      {"git switch -qc side; " + remove + "; git switch -q main", "save other 2; git cherry-pick side", true},
		"it has come back since":        {remove, "save d/a 2", false},
		"its directory cannot be read":  {remove + "; git revert --no-edit HEAD", "save d/b 2" + forget, false},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRepo(t)
			r.sh("save d/keep 1; save d/a 1\n" + c.before)
			old := r.tips()
			r.sh(c.during)
			if r.open().Lacks(old, r.id("HEAD"), "d/a") != c.want {
				t.Errorf("Lacks is not %t", c.want)
			}
			if r.open().Lacks(nil, r.id("HEAD"), "d/a") || r.open().Lacks(old, "", "d/a") {
				t.Error("Lacks is true with no old commits, or with no HEAD")
			}
		})
	}
}

func TestHeadAndLocalLeaveOutWhatAFetchMoves(t *testing.T) {
	eachFormat(t, func(r repo) {
		if tips := ReadTips(r.layout); tips.Head() != "" || len(tips.Local()) > 0 {
			r.Errorf("an empty repository has %q and %q", tips.Head(), tips.Local())
		}
		r.sh(`fresh() { git commit-tree -m "$1" HEAD^{tree}; }; save a 1; git branch twin; git branch side $(fresh side)
			git tag t $(fresh tag); git update-ref refs/remotes/o/x $(fresh remote); echo 2 >a; git stash -q
			git worktree add -q --detach w $(fresh detached)`)
		var want []ID
		for id := range strings.FieldsSeq(r.sh("git rev-parse main side stash; git -C w rev-parse HEAD")) {
			want = append(want, ID(id))
		}
		linked := git.Layout{Dir: r.layout.Dir + "/worktrees/w", Common: r.layout.Dir}
		for _, step := range []string{"true", "git pack-refs --all"} {
			r.sh(step)
			sameSet(r, "local", ReadTips(r.layout).Local(), want)
			sameSet(r, "local, from the worktree", ReadTips(linked).Local(), want)
			if main, other := ReadTips(r.layout).Head(), ReadTips(linked).Head(); main != want[0] || other != want[3] {
				r.Errorf("the heads are %s and %s", main, other)
			}
		}
		r.sh("git switch -q --orphan unborn")
		if head := ReadTips(r.layout).Head(); head != "" {
			r.Errorf("an unborn branch is at %s", head)
		}
	})
}
