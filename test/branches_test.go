package test

import (
	"strings"
	"testing"
)

// withCheckouts adds two linked worktrees, and returns the one whose branch "own" has a commit of its own.
func (w *world) withCheckouts() (own *world) {
	w.t.Helper()
	w.bare("git worktree add -q ../own && git worktree add -q ../other").succeeds()
	own = w.in(w.home + "/own")
	own.bare(commit).succeeds()
	return own
}

func (w *world) branchesAre(subjects ...string) {
	w.t.Helper()
	w.bare("git log -1 --format=%s main; git log -1 --format=%s other; git status -sb; git -C ../other status -sb").
		prints(strings.Join(subjects, "\n") + "\n## main\n## other")
}

const packedMove = `sed -i "s|.* refs/heads/main$|$(git rev-parse HEAD) refs/heads/main|" ~/project/.git/packed-refs`

// moveMain returns a command that gets past the mounts.
func (w *world) moveMain(isReftable bool) string {
	if isReftable {
		return "git update-ref refs/heads/main HEAD"
	}
	w.bare("git pack-refs --all").succeeds()
	return packedMove
}

func TestWorktreeJailLeavesNoOtherBranchMoved(t *testing.T) {
	inEachRefFormat(t, func(w *world, _ bool) {
		own := w.withCheckouts()
		for _, before := range []string{"true", "git pack-refs --all"} {
			for _, move := range []string{
				"git update-ref refs/heads/main HEAD; git update-ref refs/heads/other HEAD",
				"git update-ref -d refs/heads/main; git branch -D other; git branch -f other",
				"git push -q --receive-pack='git -c receive.denyCurrentBranch=ignore receive-pack' . HEAD:main",
				"git checkout -q --ignore-other-worktrees other; git reset -q --hard own; git checkout -qf own",
				"git rev-parse HEAD >~/project/.git/refs/heads/main; echo junk >~/project/.git/refs/heads/other",
				"git symbolic-ref refs/heads/main refs/heads/own",
				packedMove,
				"git -C ~/project update-ref HEAD own",
				"git -C ~/project symbolic-ref HEAD refs/heads/own; git symbolic-ref worktrees/other/HEAD refs/heads/own",
			} {
				w.bare(before).succeeds()
				own.sh(move)
				w.branchesAre("first", "first")
			}
		}
		own.sh("git update-ref refs/heads/free HEAD && git branch -m free renamed && git stash -q && git fetch -q . own:copy && git gc -q").
			succeeds().omits("error").omits("warning")
		own.sh("git pack-refs --all").succeeds().omits("warning")
		w.bare("git log -1 --format=%s renamed && git fsck").prints("jailed")
	})
}

func TestBranchIsPutBackToItsOwnersLastCommit(t *testing.T) {
	inEachRefFormat(t, func(w *world, isReftable bool) {
		own := w.withCheckouts()
		p := w.start(own.jailed("sh", "-c", `echo ready; read move; eval "$move"; git reset -q --hard HEAD~`))
		w.bare("echo more >>README && git commit -qam user").succeeds()
		w.in(w.home + "/other").sh("git commit -q --allow-empty -m agent").succeeds().omits("warning")
		_, err := p.stdin.WriteString(w.moveMain(isReftable) + "\n")
		must(w.t, err)
		p.exits(0)
		result{t: w.t, stderr: p.stderr.String()}.says("the branch main", "is back at", "refs/cordon/moved/").omits("branch other")
		w.branchesAre("user", "agent")
		w.bare("git for-each-ref --format='%(subject)' refs/cordon/moved").prints("jailed")
	})
}

func TestOwnersMovesStay(t *testing.T) {
	inEachRefFormat(t, func(w *world, _ bool) {
		own := w.withCheckouts()
		for _, step := range []string{
			"echo 1 >>README; git commit -qam one; git commit -q --amend -m amended; git commit -q --allow-empty -m empty",
			"git switch -qc topic; echo 2 >>README; git commit -qam two; git switch -q main; git merge -q topic",
			"git reset -q --hard HEAD~; git rebase -q own; echo 3 >>README; git stash -q; git gc -q",
			"git branch -m trunk; git commit -q --allow-empty -m renamed; git branch -m main",
			// As a program does that writes no reflog.
			"echo 4 >>README; git add -A; git -C ../own update-ref refs/heads/main $(git commit-tree -p HEAD -m quiet $(git write-tree))",
			"git worktree remove ../other; git branch -qD other; git worktree add -q ../late; git -C ../late commit -q --allow-empty -m late",
		} {
			p := w.start(own.jailed("sh", "-c", "echo ready; read go"))
			w.bare("set -e; " + step).succeeds()
			refs := strings.TrimSpace(w.bare("git for-each-ref").stdout)
			p.proceed()
			p.exits(0)
			result{t: w.t, args: []string{step}, stderr: p.stderr.String()}.omits("cordon")
			w.bare("git for-each-ref").prints(refs)
		}
	})
}

func TestBranchIsPutBackAfterAKill(t *testing.T) {
	inEachRefFormat(t, func(w *world, isReftable bool) {
		own := w.withCheckouts()
		p := w.start(own.jailed("sh", "-c", w.moveMain(isReftable)+"; echo ready; read go"))
		must(w.t, p.Process.Kill())
		p.exits(-1)
		p.awaitEOF()
		w.bare("git log -1 --format=%s && git -C ../other commit -q --allow-empty -m later").prints("jailed")
		w.run("true").says("the branch main", "is back at")
		w.branchesAre("first", "later")
		own.run("true").succeeds().omits("branch")
	})
}

func TestMoveThatCannotBeUndoneIsReported(t *testing.T) {
	w := newRepository(t)
	own := w.withCheckouts()
	during := func(jails, users string) result {
		p := w.start(own.jailed("sh", "-c", jails+"; echo ready; read go"))
		w.bare(users).succeeds()
		p.proceed()
		p.exits(0)
		return result{t: t, stderr: p.stderr.String()}
	}
	during(w.moveMain(false), "git reset -q --hard && git commit -q --allow-empty -m user").says("may hold a jail's commits")
	w.branchesAre("user", "first")
	during(w.moveMain(false)+"; touch ~/project/.git/refs/heads/main.lock", "true").says("cannot be put back", "update-ref refs/heads/main")

	w.bare("rm -r .git/refs/heads/main.lock .git/logs && git config core.logAllRefUpdates false && git reset -q --hard main~").succeeds()
	during("true", "echo more >>README && git commit -qam user").omits("cordon")
	during("true", "git reset -q --soft HEAD~").says("cannot show who")
	w.bare("git for-each-ref --format='%(subject)' refs/cordon/moved; git log -1 --format=%s").shows("user").shows("first")
	own.sh(w.moveMain(false)).says("is back at")
}

func TestWorktreeAddedDuringARunIsNotPruned(t *testing.T) {
	w := newRepository(t)
	own := w.withCheckouts()
	const script = `echo ready; read go; until [ "$(probe create ~/project/.git/worktrees/late/x)" = EROFS ]; do
		rm -f ~/project/.git/worktrees/late/x; done; git worktree prune; git update-ref refs/heads/late own; true`
	inMain := w.start(w.jailed("sh", "-c", strings.Replace(script, "git update-ref", "true", 1)))
	inLinked := w.start(own.jailed("sh", "-c", script))
	w.onBranch("late").run("true").succeeds()
	for _, p := range []*process{inMain, inLinked} {
		p.proceed()
		p.exits(0)
	}
	w.worktreeOf("late").bare("git log -1 --format=%s").prints("first")
}

func TestJailCannotClaimAnotherWorktreesBranch(t *testing.T) {
	w := newRepository(t)
	own, other := w.withCheckouts(), w.in(w.home+"/other")
	p := w.start(other.jailed("sh", "-c", "echo ready; read go; git commit -q --allow-empty -m agent"))
	own.sh("git checkout -q --ignore-other-worktrees other").succeeds()
	p.proceed()
	p.exits(0)
	w.branchesAre("first", "agent")
	own.run("true").says("other is checked out in " + other.dir)
}

func TestForgedRecordExplainsNoMove(t *testing.T) {
	w := newRepository(t)
	own := w.withCheckouts()
	own.sh(`cd ~/project/.git/worktrees && cp -r own forged && cp other/HEAD forged && echo /nowhere/.git >forged/gitdir`).succeeds()
	w.bare("git pack-refs --all").succeeds()
	own.sh(strings.ReplaceAll(packedMove, "heads/main", "heads/other")).says("the branch other", "is back at")
	w.branchesAre("first", "first")
}
