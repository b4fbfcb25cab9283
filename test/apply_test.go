package test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// meanwhile reviews a script, and runs another on the host: before the first, after it, or once the run has ended.
func (w *world) meanwhile(when, jail, host string) {
	w.t.Helper()
	script := jail + " && echo ready && read x"
	if when == "first" {
		script = "echo ready && read x && " + jail
	}
	p := w.start(w.reviewed().jailed("sh", "-c", script))
	if when == "after a kill" {
		must(w.t, p.Process.Kill())
		p.awaitEOF()
		_ = p.Wait()
		w.bare(host).succeeds()
		return
	}
	if when != "later" {
		w.bare(host).succeeds()
	}
	p.proceed()
	p.exits(0)
	if when == "later" {
		w.bare(host).succeeds()
	}
}

func TestApplyMergesText(t *testing.T) {
	const files = "clean dirty untracked"
	for _, when := range []string{"first", "during", "later", "after a kill"} {
		for name, setUp := range map[string]string{
			"no git": "true",
			// With old times, git's index vouches for a file.
			"git": "git init -q; touch -d yesterday clean dirty; git add clean dirty; git commit -qm first",
		} {
			t.Run(when+"/"+name, func(t *testing.T) {
				w := newWorld(t)
				w.bare("for f in " + files + "; do seq 30 >$f; done; " + setUp + "; sed -i s/^15$/unsaved/ dirty").succeeds()
				w.meanwhile(when, "sed -i -e s/^2$/jail/ -e s/unsaved/15/ "+files,
					"for f in "+files+"; do sed s/^29$/host/ $f >../new; cat ../new >$f; done")
				w.do("diff").shows("+jail").omits("-host")
				before := w.listing()
				w.do("apply").succeeds().shows("merged   clean")
				w.bare("seq 30 | sed -e s/^2$/jail/ -e s/^29$/host/ >../want; for f in " + files + "; do cmp $f ../want || exit; done").succeeds()
				w.do("apply").exits(125).says("no changes wait")
				w.do("undo").succeeds()
				w.isAs(before)
			})
		}
	}
}

func TestApplyMergesModesAndLineEnds(t *testing.T) {
	w := newRepository(t)
	w.bare(`echo 'crlf text eol=crlf' >.gitattributes; printf 'a\r\nb\r\nc\r\n' >crlf; touch -d yesterday crlf; git add -A; git commit -qm second
		printf 'a\nb\nc' >open; printf '\0a' | tee jail-mode >host-mode; echo a | tee touched >same; seq 5 >contained`).succeeds()
	w.meanwhile("during", `sed -i s/a/A/ crlf open host-mode touched same; chmod +x jail-mode; sed -i s/1/one/ contained`,
		`sed -i s/c/C/ crlf open; touch touched; echo A >same; sed -i -e s/1/one/ -e s/5/five/ contained; chmod 600 host-mode`)
	w.bare("printf b >>jail-mode").succeeds()
	w.do("apply").succeeds().omits("Still waiting")
	for name, want := range map[string]string{
		"crlf": "A\r\nb\r\nC\r\n", "open": "A\nb\nC", "jail-mode": "\x00ab", "host-mode": "\x00A", "touched": "A\n", "contained": "one\n2\n3\n4\nfive\n",
	} {
		w.holds(w.project+"/"+name, want)
	}
	w.bare("stat -c %a jail-mode host-mode").prints("755\n600")
}

func TestApplyShowsBothSidesOfAConflict(t *testing.T) {
	for _, when := range []string{"during", "later"} {
		t.Run(when, func(t *testing.T) {
			w := newWorld(t)
			w.bare(`seq 30 | tee text merges host-deletes >jail-deletes; printf '\0\n\n\n' >binary`).succeeds()
			w.meanwhile(when, `sed -i "s/^2$/jail$(printf '\033')[2J/" text merges host-deletes; rm jail-deletes; echo jail | tee -a binary >added`,
				`sed -i s/^2$/mine/ text; sed -i s/^29$/mine/ merges jail-deletes; rm host-deletes; sed -i 2s/^/mine/ binary; echo mine >added`)
			before := w.listing()
			w.do("apply").exits(125).omits("\x1b").omits("conflict merges").says("5 of the paths", "nothing was applied",
				"conflict text\ncordon:     yours, at line 2:\ncordon:     | mine\ncordon:     the run's, at line 2:\ncordon:     | jail\\x1b[2J\n",
				"host-deletes: you deleted it", "jail-deletes: you changed it", "binary or too large", "conflict added", "| jail\n")
			w.isAs(before)
			w.do("apply", "--skip-conflicts").succeeds().shows("merged   merges").shows("Still waiting")
			w.bare("seq 30 >text").succeeds()
			w.do("apply", "text").succeeds()
			w.bare("grep -c jail text").prints("1")
		})
	}
}

func TestApplyNeverGuessesABase(t *testing.T) {
	w := newWorld(t)
	w.bare("seq 30 >small; seq 200000 >large").succeeds()
	w.meanwhile("during", "sed -i s/^2$/jail/ small large", "sed -i s/^29$/host/ small large")
	for _, path := range w.stored("runs/*/copies/*") {
		must(t, os.WriteFile(path, []byte("1\n"), 0o600))
	}
	w.do("apply").exits(125).says("large: it is new, or cordon has no copy", "small: it is new", "| host", "| jail")
}

// eachLayout gives each test a checkout with the files README and text, and a branch "other".
func eachLayout(t *testing.T, test func(*world)) {
	git, err := exec.LookPath("git")
	must(t, err)
	for name, options := range map[string]string{
		"plain": "", "linked": "--object-format=sha256", "reftable": "--ref-format=reftable --object-format=sha256", "linked reftable": "--ref-format=reftable",
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t).withPath(filepath.Dir(git)).withFlags("--read", filepath.Dir(filepath.Dir(git)))
			if w.bare("git init -q "+options).status != 0 {
				t.Skip("this git has no reftable")
			}
			w.bare("git config maintenance.auto false; seq 30 >text; git add -A; git commit -qm first; git branch other").succeeds()
			if strings.HasPrefix(name, "linked") {
				w.bare("git config core.splitIndex true; git checkout -qb parked; git worktree add -q ../linked main").succeeds()
				w = w.in(w.home + "/linked")
			}
			test(w)
		})
	}
}

const (
	twoCommits = "sed -i s/^2$/jail/ text && git commit -qam one && mkdir dir && echo new >dir/new && git add dir && git commit -qm two"
	fsck       = "git fsck --full --no-dangling 2>&1; "
	// wholeCheckout describes all that apply --branch must leave alone.
	wholeCheckout = `git symbolic-ref HEAD; git rev-parse HEAD; cksum "$(git rev-parse --git-path index)"; find * -type f | sort | xargs cksum`
)

func TestCommitsArriveOnABranch(t *testing.T) {
	eachLayout(t, func(w *world) {
		for i, c := range []struct{ when, gc string }{{"during", "true"}, {"later", "git gc -q --prune=now"}} {
			branch := fmt.Sprint("agent/", i)
			w.meanwhile(c.when, twoCommits+fmt.Sprintf(" && git commit -q --amend -m two%d && ", i)+c.gc,
				"echo more >>README; git commit -qam mine; echo x >>staged; git add staged; "+c.gc)
			before := w.bare(wholeCheckout).stdout
			w.do("apply").exits(125).says("both moved the branch main", "--branch review-")
			w.do("apply", "--branch", branch).succeeds().shows(" one").shows("git merge " + branch).omits("Still waiting")
			w.bare(wholeCheckout).prints(strings.TrimSpace(before))
			w.bare(fsck + "git log --format=%s main.." + branch).prints(fmt.Sprintf("two%d\none", i))
			w.do("apply").exits(125).says("no changes wait")
			w.bare("git commit -qm staged").succeeds()
		}
		w.do("undo", "--force").succeeds()
		w.bare(fsck + "git branch --format='%(refname:short)' --list 'agent/*'; git log --all --format=%s | grep -c two").prints("agent/0\n2")
	})
}

func TestCommitsArriveBesideTheUsersWork(t *testing.T) {
	eachLayout(t, func(w *world) {
		w.meanwhile("during", twoCommits, "echo x >staged; git add staged; git rm -q README; sed -i s/^29$/host/ text")
		w.do("apply").succeeds().omits("Still waiting")
		// Git would split the index again as it refreshed it.
		w.withEnv("GIT_OPTIONAL_LOCKS=0").bare(fsck + "git log --format=%s; git status --porcelain").prints("two\none\nfirst\nD  README\nA  staged\n M text")
		w.do("undo").succeeds()
		w.bare(fsck + "git log --format=%s; git status --porcelain; git reset -q --hard").prints("first\nD  README\nA  staged\n M text")

		// The user's refs have changed too, so each of the jail's moves by itself.
		w.meanwhile("later", "git checkout -qb feature && "+twoCommits+" && git tag -a v1 -m v1 && echo x >>text && git stash -q && git gc -q",
			"git branch -f other $(git commit-tree -p HEAD -m mine HEAD^{tree}); echo y >>README; git stash store $(git stash create); git show HEAD:README >README; echo x >staged; git add staged")
		w.do("apply").succeeds().says("git stash apply stash-1").omits("Still waiting")
		w.bare(fsck + "git branch --show-current; git describe; git log -1 --format=%s other; git status --porcelain; git stash list | wc -l; git diff --name-only HEAD stash-1 --").
			prints("feature\nv1\nmine\nA  staged\n1\ntext")
		w.do("apply").exits(125).says("no changes wait")
	})
}

func TestGuarantee35ApplyLeavesNoCommitUnreachable(t *testing.T) {
	const destroy = "git branch -qD side && git stash clear && git reset -q --hard HEAD~; git reflog expire --expire=now --all; git gc -q --prune=now"
	for name, host := range map[string]string{"alone": "true", "beside a newer commit": "git branch newer $(git commit-tree -p side -m newer side^{tree})"} {
		t.Run(name, func(t *testing.T) {
			eachLayout(t, func(w *world) {
				w.bare(`git checkout -qb side; echo x >side; git add side; git commit -qm side; git checkout -q main; echo x >>text; git commit -qam second
					for i in 1 2; do echo $i >>text; git stash -q; done`).succeeds()
				w.meanwhile("later", destroy, host)
				all := w.bare("git rev-list --all stash@{1} | tr '\n' ' '").succeeds().stdout
				w.do("apply").succeeds().says("stash")
				w.bare("git log --format=%s; git branch --list side").prints("first")
				w.bare("git reflog expire --expire=now HEAD main; git gc -q --prune=now; " + fsck + "git rev-list --quiet --objects " + all).prints("").succeeds()
			})
		})
	}
}

func TestApplyKeepsARepositoryThatTheRunRemoved(t *testing.T) {
	w := newRepository(t)
	w.reviewed().sh("rm -rf .git/*; echo x >file").succeeds()
	w.do("apply").exits(125).says("removed the repository")
	w.do("apply", "--skip-conflicts").succeeds()
	w.bare(fsck + "git log --format=%s; cat file").prints("first\nx")
}

func TestApplyKeepsTheCommitsOfANestedRepository(t *testing.T) {
	w := newWorld(t)
	w.bare("git init -q sub; cd sub; git commit -q --allow-empty -m first; git commit -q --allow-empty -m second").succeeds()
	w.reviewed().sh("cd sub; git reset -q HEAD~; git reflog expire --expire=now --all; git gc -q --prune=now").succeeds()
	w.do("apply").succeeds().says("kept as").omits("Still waiting")
	w.bare("cd sub; " + fsck + "git log --format=%s; git log --all --format=%s").prints("first\nsecond\nfirst")
}

func TestApplyTakesNoForgedObject(t *testing.T) {
	const forge = `path() { echo .git/objects/$(echo $1 | sed 's,..,&/,'); }
		forge() { mkdir -p $(dirname $(path $1)); rm -f $(path $1); cp $(path $(echo forged | git hash-object -w --stdin)) $(path $1); }
		`
	for _, args := range [][]string{{"apply"}, {"apply", "--branch", "b"}} {
		t.Run(fmt.Sprint(args), func(t *testing.T) {
			w := newRepository(t)
			w.bare("git gc -q; echo loose >loose; git add loose; git commit -qm second").succeeds()
			w.reviewed().sh(forge + `git commit -q --allow-empty -m jail
				for text in hello loose future; do forge $(echo $text | git hash-object --stdin); done
				for pack in .git/objects/pack/*.pack; do rm -f $pack; echo junk >$pack; done`).succeeds()
			w.do(args...).succeeds().says("1 of the run's git objects")
			w.bare(fsck + "echo future >f; git add f; git show :README :loose :f; git log --all -1 --format=%s").prints("hello\nloose\nfuture\njail")

			w.reviewed().sh(forge + "echo needed >g; git add g; git commit -qm broken; forge $(git rev-parse :g)").succeeds()
			w.do("apply", "--branch", "c").exits(125).says("damaged or gone")
			w.do("apply").exits(125).says("damaged or gone")
			w.bare(fsck).prints("")
		})
	}
}

// The first call comes among the files, and the second among the refs.
func TestInterruptedMergeIsFinished(t *testing.T) {
	for _, c := range []struct {
		call   uint32
		branch string
		args   []string
	}{
		{unix.SYS_RENAMEAT2, "main", []string{"apply"}}, {unix.SYS_FCHOWN, "main", []string{"apply"}},
		{unix.SYS_RENAMEAT2, "b", []string{"apply", "--branch", "b"}},
	} {
		t.Run(fmt.Sprint(c.call, c.branch), func(t *testing.T) {
			w := newRepository(t)
			w.bare("seq 30 >text; git add text; git commit -qm second").succeeds()
			w.meanwhile("later", twoCommits+" && git gc -q", "sed -i s/^29$/host/ text; git tag mine; touch staged; git add staged")
			w.killedAt(c.call).do(c.args...).exits(-1)
			// As after a git command that was killed.
			w.bare("rm -f .git/refs/heads/main.lock").succeeds()
			w.do(c.args...).succeeds().says("is now finished").omits("damaged").omits("Still waiting")
			w.do("apply").exits(125).says("no changes wait")
			w.bare(fsck + "git log -1 --format=%s " + c.branch + "; git status --porcelain; grep -c host text").prints("two\nA  staged\n M text\n1")
		})
	}
}

func TestBranchLeavesUncommittedWorkWaiting(t *testing.T) {
	w := newRepository(t)
	w.bare("seq 30 >text; git add text; git commit -qm second; git branch taken/x").succeeds()
	w.meanwhile("later", "git checkout -qb side && git commit -q --allow-empty -m aside && git checkout -q main && "+twoCommits+
		" && echo more >>dir/new && echo x >untracked && chmod +x text", "echo mine >>README; git commit -qam mine")
	for name, why := range map[string]string{"main": "already", "taken": "beside", "taken/x/y": "beside", "a..b": "cannot be", "-x": "cannot be", "HEAD": "cannot be"} {
		w.do("apply", "--branch="+name).exits(125).says(why)
	}
	w.do("apply", "--branch", "b", "text").exits(125).says("no path")
	w.do("apply", "--branch", "b").succeeds().says("b-side").shows("does not have it: 1 added, 2 modified")
	w.do("diff").shows(" new\n+more").shows("untracked").shows("new mode 100755").omits("+jail")
	w.bare("git merge -q --no-edit b; git log -1 --format=%s b-side").prints("aside")
	w.do("apply").succeeds()
	w.bare("git status --porcelain").shows(" M dir/new\n M text\n?? untracked\n")
}

func TestBranchNeedsCommits(t *testing.T) {
	w := newWorld(t)
	w.reviewed().sh("git init -q; git add -A; git commit -qm first").succeeds()
	w.do("apply", "--branch", "b").exits(125).says("no git repository")
	w.do("apply").succeeds()
	id := runID(w.reviewed().sh("echo x >file").succeeds().stderr)
	w.do("apply", "--branch", "b").exits(125).says("no commits", "cordon run --run "+id)
	w.withFlags("--run", id).sh("git add -A && git commit -qm file").succeeds()
	w.do("apply", "--branch", "b").succeeds()
	w.bare("git show b:file; ls").prints("x\nREADME")
}

func TestReviewGoesOnForASecondRound(t *testing.T) {
	w := newWorld(t)
	w.bare("seq 30 | tee a b applied >clash; mkdir gone remade; touch gone/old remade/old remade/older; echo x >.envrc").succeeds()
	first := runID(w.reviewed().sh("sed -i s/^2$/one/ a applied clash; rm -r gone remade .envrc; mkdir remade; touch remade/new b added").succeeds().stderr)
	w.do("apply", "applied", "remade/older").succeeds()
	w.bare("sed -i s/^29$/host/ a b applied; sed -i s/^2$/host/ clash; echo mine | tee gone/mine remade/mine >remade/older; chmod 750 .").succeeds()
	w.reviewed().sh("touch unrelated").succeeds().says("--run " + first)

	again := w.withFlags("--run", first)
	again.run("no-such-command").exits(127)
	again.sh("ls . remade | xargs; grep -c host b applied; sed -i s/^10$/two/ a b; rm added").
		prints(".: README a added applied b clash remade remade: mine new older\nb:1\napplied:1").says(first)
	p := w.start(again.jailed("sh", "-c", "sed -i s/^20$/three/ a; echo ready; read x"))
	again.refuses("still going on")
	w.do("diff", "--run", first).shows("+one").shows("+two").shows("+three")
	must(t, p.Process.Kill())
	p.awaitEOF()
	_ = p.Wait()

	w.do("apply").exits(125).says("conflict clash", "conflict gone/mine", "3 of the paths")
	w.do("apply", "--skip-conflicts").succeeds()
	w.bare("grep -h '[a-z]' a b applied gone/* remade/* | xargs; ls remade | xargs; stat -c %a .").
		prints("one two three host two host one host mine mine mine\nmine new older\n750")
	w.lacks(w.project + "/added")
	w.do("discard", "--run", first).succeeds()
	w.do("diff").shows("unrelated")
}

func TestSecondRoundCommitsOnTheFirst(t *testing.T) {
	eachLayout(t, func(w *world) {
		id := runID(w.reviewed().sh(twoCommits).succeeds().stderr)
		w.bare("git checkout -q other; git commit -q --allow-empty -m mine; git gc -q").succeeds()
		w.withFlags("--run", id).sh("git commit -q --allow-empty -m three; git branch --show-current").prints("main")
		w.do("apply").exits(125).says("checked out")
		w.bare("git checkout -q main").succeeds()
		w.do("apply").succeeds().omits("Still waiting")
		w.bare(fsck + "git status --porcelain; git log --format=%s; git log -1 --format=%s other").prints("three\ntwo\none\nfirst\nmine")
	})
}

func TestOnlyAWholeReviewGoesOn(t *testing.T) {
	w := newWorld(t)
	w.withFlags("--run", "nothing").refuses("no changes are kept")
	w.checkpointed().sh("touch file").succeeds()
	w.withFlags("--run", runID(w.stored("runs/*")[0])).refuses("not under review")
	id := runID(w.reviewed().sh("echo text >new").succeeds().stderr)
	w.write(w.stored("runs/*/0/upper/new")[0], "te")
	w.withFlags("--run", id).refuses("new", "damaged")
}
