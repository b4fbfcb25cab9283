package test

import "testing"

// during has the user do something in the main checkout while a run goes on in a linked one.
func (w *world) during(jails, users string) (linked *world, stderr string) {
	linked = w.in(w.home + "/linked")
	p := linked.start(linked.checkpointed().jailed("sh", "-c", "echo x >new; "+jails+"; echo ready; read x"))
	w.bare(users).succeeds()
	p.proceed()
	p.exits(0)
	return linked, p.stderr.String()
}

func withSubmodule(t *testing.T) *world {
	w := newRepository(t)
	w.bare(`git config --global protocol.file.allow always; git clone -q . ../origin; git submodule add -q ../origin lib
		git commit -qm lib`).succeeds()
	return w
}

func TestUndoLeavesOtherCheckoutsAsTheyAre(t *testing.T) {
	const stoppedMerge = "git switch -qc side; git commit -q --allow-empty -m side; git switch -q main; git merge -q --no-ff --no-commit side"
	for name, c := range map[string]struct{ before, jails, users, check, want string }{
		"submodules": {
			"git worktree add -q ../third", "true", "git -C lib commit -q --allow-empty -m mine; git -C ../third submodule update -q --init",
			"git -C lib log -1 --format=%s; git -C ../third status --short", "mine",
		},
		"a merge that is given up": {stoppedMerge, "true", "git merge --abort", "git commit -q --allow-empty -m x; git log --format=%s", "x\nlib\nfirst"},
		"junk in a ref":            {"true", "echo junk >../project/.git/refs/tags/junk", "git commit -q --allow-empty -m mine", checkout, "mine\nlib\nfirst"},
		"an orphan branch":         {"true", "true", "git commit -q --allow-empty -m x; git checkout -q --orphan new", "git commit -qm only; " + checkout, "only"},
	} {
		t.Run(name, func(t *testing.T) {
			w := withSubmodule(t)
			w.bare("git worktree add -q ../linked; " + c.before).succeeds()
			linked, stderr := w.during(c.jails, c.users)
			result{t: t, stderr: stderr}.omits("outside")
			linked.do("undo").succeeds().shows("remove   new")
			w.bare(c.check).prints(c.want)
		})
	}
}

func TestUndoMovesNoRefToAPrunedCommit(t *testing.T) {
	w := newRepository(t)
	w.bare("git switch -qc side; git commit -q --allow-empty -m side; git switch -q main; echo x >README; git stash -q").succeeds()
	w.checkpointed().sh("echo new >README; git commit -qa --amend -m amended; git branch -qD side; git stash drop -q").succeeds()
	w.bare("git reflog expire --expire=now --all; git gc -q --prune=now").succeeds()
	w.do("undo", "--force").succeeds().shows("git has pruned")
	w.bare("git gc -q && git stash list && " + checkout).prints("M README\namended")
}

func TestGuarantee35AShallowFetchHidesNoHistory(t *testing.T) {
	const fetch = "git clone -q --bare . /tmp/copy; git fetch -q --depth=1 file:///tmp/copy main:copy; " + commitJails
	for flag, c := range map[string]struct{ command, want string }{
		"--checkpoint": {"undo", "second\nfirst"}, "--review": {"apply", "jail\nsecond\nfirst"},
	} {
		t.Run(flag, func(t *testing.T) {
			w := newRepository(t)
			w.bare("git commit -q --allow-empty -m second").succeeds()
			w.withFlags(flag).sh(fetch + "; git log --format=%s").prints("jail\nsecond")
			w.do(c.command).succeeds()
			w.bare(checkout).prints(c.want)
		})
	}

	w := newRepository(t)
	w.reviewed().sh(`git init -q /tmp/other; for n in 1 2; do git -C /tmp/other commit -q --allow-empty -m $n; done
		git fetch -q --depth=1 file:///tmp/other main:other; ` + commitJails).succeeds()
	w.do("apply", "--branch", "new").succeeds()
	w.bare("git gc -q && " + branches).prints("main first\nnew jail\nnew-other 2")
}

func TestGuarantee35AJailCannotSpoilTheRefsThatKeepCommits(t *testing.T) {
	w := newRepository(t)
	w.checkpointed().sh(commitJails + "; git update-ref refs/cordon HEAD").succeeds()
	w.do("undo").succeeds()
	w.checkpointed().sh("git for-each-ref --format='delete %(refname)' 'refs/cordon*/**' | git update-ref --stdin; git log --all --format=%s").prints("first")
	w.do("undo").succeeds()
	w.bare(reachable).prints("first\njail")
}

func TestGuarantee35ATaggedCommitKeepsItsClone(t *testing.T) {
	w := newRepository(t)
	w.checkpointed().sh("git clone -q . clone; cd clone; " + commitJails + "; git tag v1").succeeds()
	w.do("undo").succeeds()
	w.in(w.project + "/clone").bare(reachable).prints("first\njail")
}

func TestGuarantee35ASubmodulesCommitsArriveWithTheBranch(t *testing.T) {
	w := withSubmodule(t)
	w.reviewed().sh("(cd lib; " + commitJails + "); git commit -qam bump").succeeds()
	w.bare("git commit -q --allow-empty -m mine; git -C lib commit -q --allow-empty -m mine").succeeds()
	w.do("apply", "--branch", "agent").succeeds().says("refs/heads/agent in .git/modules/lib")
	w.do("discard").succeeds()
	w.bare("git -C lib log -1 --format=%s $(git rev-parse agent:lib); cd lib; " + branches).prints("jail\nagent jail\nmain mine")
}

func TestGuarantee35ApplyLeavesANestedRepositoryThatTheRunRemoved(t *testing.T) {
	w := newRepository(t)
	w.bare("git clone -q . dir/nested").succeeds()
	w.reviewed().sh("rm -rf dir; echo x >new").succeeds()
	w.do("apply").succeeds().says("which stays").omits("Still waiting")
	w.bare("cat new; ls dir/nested; git -C dir/nested log --format=%s").prints("x\nfirst")
}

func TestApplyKeepsAPartialCloneWhole(t *testing.T) {
	w := newRepository(t)
	w.bare(`git config uploadpack.allowFilter true; git clone -q --filter=blob:none file://$PWD ../partial
		for n in 1 2; do echo $n >README; git commit -qam $n; done`).succeeds()
	partial := w.in(w.home + "/partial")
	partial.reviewed().withFlags("--read", w.project).sh("git pull -q").succeeds()
	partial.do("apply").succeeds()
	partial.bare("mv ../project ../away; git gc -q && " + checkout).prints("2\n1\nfirst")
}

func TestGuarantee13CommitsThatArriveOnABranchAreAJails(t *testing.T) {
	w := newRepository(t)
	w.reviewed().sh("echo planted >.envrc; git add -A; git commit -qm work").succeeds()
	w.do("apply", "--branch", "agent").succeeds().says("a commit made during the run has .envrc")
	w.sh("git switch -q agent; cat .envrc").prints("planted").says("held ")
	w.lacks(w.project + "/.envrc")
}

func TestGuarantee13ALeftoverCannotPoseAsARepository(t *testing.T) {
	for pose, planted := range map[string]string{
		"touch HEAD objects": ".envrc", "mkdir scripts/.git": "scripts/hooks/pre-commit",
		"mkdir -p .github/.git; echo planted >~/project/mcp.json": ".github/mcp.json",
	} {
		t.Run(pose, func(t *testing.T) {
			w := newRepository(t)
			w.bare("mkdir -p scripts/hooks; touch scripts/hooks/pre-commit; git add -A; git commit -qm x; git config core.hooksPath scripts/hooks")
			w.sh("git worktree add -q ../side; cd ../side; " + pose + "; echo planted | tee plain " + planted).succeeds()
			w.do("kept", "--take")
			w.holds(w.home+"/side/plain", "planted\n")
			w.bare("cat ../side/" + planted).omits("planted")
		})
	}
}
