package test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// eachRefFormat gives each test a repository with one commit. Git has had reftable since 2.45.
func eachRefFormat(t *testing.T, test func(t *testing.T, w *world)) {
	git, err := exec.LookPath("git")
	must(t, err)
	for name, options := range map[string]string{"files": "", "reftable": "--ref-format=reftable --object-format=sha256"} {
		t.Run(name, func(t *testing.T) {
			w := newRepository(t).withPath(filepath.Dir(git)).withFlags("--read", filepath.Dir(filepath.Dir(git)))
			if w.bare("rm -rf "+w.project+"/.git; git init -q "+options).status != 0 {
				t.Skip("this git has no reftable")
			}
			w.bare("git config maintenance.auto false; git add -A; git commit -qm first").succeeds()
			test(t, w)
		})
	}
}

const (
	commitJails = "echo jail >file && git add file && git commit -qm jail"
	// checkout prints all that is uncommitted, and then the branch's subjects.
	checkout = "git fsck --no-dangling && git status --porcelain && git log --format=%s"
	branches = "git fsck --no-dangling && git branch --format='%(refname:short) %(subject)'"
	// reachable prints the subjects of the commits that outlast git's most thorough cleaning.
	reachable = `git stash list --format=%H | while read id; do git tag stash-$id $id; done
		git reflog expire --expire=now --all; git gc -q --prune=now; git fsck --no-dangling && git log --all --format=%s | sort`
)

func TestGuarantee35UndoKeepsTheCommitsThatItTakesOffABranch(t *testing.T) {
	for name, script := range map[string]string{
		"on the branch":   commitJails,
		"on a new one":    "git switch -qc new/one; " + commitJails,
		"on one it left":  "git switch -qc new; " + commitJails + "; git switch -q main",
		"detached":        "git switch -q --detach; " + commitJails,
		"in a tag":        "git switch -q --detach; " + commitJails + "; git tag -am x v1; git switch -q main",
		"in a worktree":   "git worktree add -q inner; cd inner; " + commitJails,
		"packed":          commitJails + "; git gc -q",
		"split index":     "git update-index --split-index; " + commitJails,
		"with a lock":     commitJails + "; touch .git/index.lock",
		"with main moved": commitJails + "; git branch -m main/renamed",
	} {
		t.Run(name, func(t *testing.T) {
			eachRefFormat(t, func(_ *testing.T, w *world) {
				w.checkpointed().sh(script).succeeds()
				// Looking is no edit, though it rewrites the index.
				w.bare("touch README; git status").succeeds()
				w.do("undo", "--dry-run").shows(" jail\n").shows("refs/cordon/")
				w.do("undo").succeeds().omits("Left alone")
				w.bare(checkout + "; git branch; git tag; git worktree list | wc -l").prints("first\n* main\n1")
				w.bare("cp -a . ../copy; cd ../copy; " + reachable).prints("first\njail")

				w.do("undo").succeeds().omits("Left alone")
				w.do("clean").succeeds()
				w.bare("git for-each-ref refs/cordon; " + reachable).prints("first\njail")
			})
		})
	}
}

func TestGuarantee35UndoKeepsWhatTheUserDidDuringTheRun(t *testing.T) {
	eachRefFormat(t, func(_ *testing.T, w *world) {
		p := w.start(w.checkpointed().jailed("sh", "-c", commitJails+"; echo ready; read x"))
		w.bare(`set -e; git commit -q --allow-empty -m mine; git switch -qc side; git commit -q --allow-empty -m side; git switch -q main
			for n in 1 2; do echo $n >README; git stash -qm stashed$n; done`).succeeds()
		p.proceed()
		p.exits(0)
		w.do("undo").succeeds().shows(" mine\n").shows(" side\n")
		w.bare(checkout + "; git stash list --format=%s").prints("first\nOn main: stashed2\nOn main: stashed1")
		w.bare(reachable).shows("jail\nmine\nside\n")
	})
}

func TestUndoBringsBackBranchesAndStashes(t *testing.T) {
	eachRefFormat(t, func(t *testing.T, w *world) {
		w.bare(`set -e; git commit -q --allow-empty -m second; git switch -qc a/b; git commit -q --allow-empty -m side; git switch -q main
			for n in 1 2; do echo $n >README; git stash -qm stashed$n; done; git gc -q`).succeeds()
		w.checkpointed().sh(`git reset -q --hard HEAD~; git branch -qD a/b; git branch a; git stash clear
			git reflog expire --expire=now --all; git gc -q --prune=now`).succeeds()
		w.do("undo").succeeds()
		w.bare(branches).prints("a/b side\nmain second")
		if !strings.HasSuffix(t.Name(), "reftable") {
			w.bare("git stash list --format=%s").prints("On main: stashed2\nOn main: stashed1")
		}
		w.bare(reachable).shows("On main: stashed1\nOn main: stashed2\n")
	})
}

func TestUndoRepairsDamagedRefs(t *testing.T) {
	for _, damage := range []string{"echo junk | tee .git/packed-refs .git/HEAD .git/reftable/*", "rm -rf .git/refs .git/packed-refs .git/reftable"} {
		eachRefFormat(t, func(_ *testing.T, w *world) {
			w.bare("git branch other; git pack-refs --all").succeeds()
			w.checkpointed().sh(damage)
			w.bare("git log").exits(128)
			w.do("undo").succeeds()
			w.bare(branches).prints("main first\nother first")
		})
	}
}

func TestUndoAndLaterCommits(t *testing.T) {
	eachRefFormat(t, func(_ *testing.T, w *world) {
		w.checkpointed().sh(commitJails).succeeds()
		w.bare("git branch kept").succeeds()
		w.do("undo").succeeds().shows(" jail\n")
		w.bare(checkout + " main && git show kept:file").prints("first\njail")

		w.checkpointed().sh(commitJails + "; git gc -q; rm README").succeeds()
		w.bare("git commit -q --allow-empty -m mine; git gc -q").succeeds()
		w.do("undo").succeeds().shows("keep     refs/heads/main")
		w.bare(checkout).prints("D file\nmine\njail\nfirst")
		w.do("undo", "--force").succeeds().shows(" mine\n")
		w.bare(checkout).prints("first")
		w.bare(reachable).shows("mine")
	})
}

func TestUndoOfStagingLeavesNoTrace(t *testing.T) {
	w := newRepository(t)
	before := w.listing()
	w.checkpointed().sh("echo new >file; git add file").succeeds()
	w.do("undo").succeeds()
	w.isAs(before)
}

func TestUndoInALinkedWorktree(t *testing.T) {
	eachRefFormat(t, func(_ *testing.T, w *world) {
		w.bare(`git branch old/packed; git branch loose; git worktree add -q ../linked; git -C ../linked commit -q --allow-empty -m own
			git pack-refs --all`).succeeds()
		linked := w.in(w.home + "/linked")
		p := linked.start(linked.checkpointed().jailed("sh", "-c", "git reset -q --hard HEAD~; git branch -qD old/packed loose; echo ready; read x"))
		w.bare("git commit -q --allow-empty -m meanwhile; git branch new").succeeds()
		p.proceed()
		p.exits(0)
		linked.do("undo").succeeds().shows("keep     refs/heads/new").omits("refs/heads/main")
		const want = "linked own\nloose first\nmain meanwhile\nnew meanwhile\nold/packed first"
		w.bare(branches).prints(want)

		linked.checkpointed().sh("rm -rf " + w.home).fails().says("deleted much")
		linked.do("undo").succeeds()
		linked.bare(branches + " && git status --porcelain").prints(want)
	})
}

func TestUndoInNestedRepositories(t *testing.T) {
	w := newRepository(t)
	w.bare("git -c protocol.file.allow=always submodule add -q ./ a/lib; git commit -qm lib").succeeds()
	w.checkpointed().sh("git clone -q . clone; git init -q made; (cd made; " + commitJails + "); cd a/lib; " + commitJails).succeeds()
	w.do("undo").succeeds().shows("in .git/modules/a/lib").shows("keep     made/")
	w.lacks(w.project + "/clone")
	w.in(w.project + "/a/lib").bare(checkout + "; " + reachable).prints("first\nfirst\njail")
	w.in(w.project + "/made").bare(reachable).prints("jail")
	w.bare("git -C made status").succeeds()
}

func TestOverlappingRunsAreUndoneApart(t *testing.T) {
	for name, flags := range map[string][]string{"with a checkpoint": {"--checkpoint"}, "with none": nil} {
		t.Run(name, func(t *testing.T) {
			w := newRepository(t)
			first := w.start(w.checkpointed().jailed("sh", "-c", "echo x >early; echo ready; read x; echo x >late"))
			w.withFlags(flags...).sh("mkdir dir; echo x >dir/other; "+commitJails).says("overlaps run", "--worktree")
			awaitTick()
			first.proceed()
			first.exits(0)
			w.run("true").omits("overlaps")
			id := runID(w.do("log", "--json").stdout)
			w.do("undo", "--run", id).succeeds().shows("cannot tell").shows("keep     dir/other").shows("--force")
			w.bare(checkout + "; ls").prints("?? dir/\njail\nfirst\nREADME\ndir\nfile")
			w.do("undo", "--force").succeeds()
			w.bare(checkout + "; ls").prints("first\nREADME")
			w.bare(reachable).shows("jail")
		})
	}
	w := newRepository(t)
	p := w.start(w.jailed("sh", "-c", "echo ready; read x"))
	w.run("true").omits("overlaps")
	w.checkpointed().run("true").says("overlaps run")
	p.proceed()
	p.exits(0)
}

func TestWhatTheUserCommitsAfterAKillIsTheirs(t *testing.T) {
	w := newRepository(t)
	p := w.start(w.checkpointed().jailed("sh", "-c", commitJails+"; mkdir dir; echo x | tee dir/good bad >/dev/null; echo ready; read x"))
	must(t, p.Process.Kill())
	p.awaitEOF()
	_ = p.Wait()
	// The run's last sign of life is then long enough ago.
	w.bare("sleep 2.1; git add dir; git commit -qm mine; git branch later").succeeds()
	w.do("undo").succeeds().says("cut short")
	w.bare(checkout + "; git branch").prints("mine\njail\nfirst\n  later\n* main")
}
