package test

import (
	"encoding/binary"
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func (w *world) reviewed() *world { return w.withFlags("--review") }

func TestReviewedRefactoringIsAppliedInPart(t *testing.T) {
	w := newRepository(t)
	w.bare(`mkdir -p old/inner docs; seq 20 >old/inner/code; echo text >docs/guide; echo x >gone; git add -A; git commit -qm second`).succeeds()
	before := w.listing()
	w.reviewed().sh(`git mv old new && sed -i s/text/better/ docs/guide && rm gone && printf '\0' >image && chmod +x README &&
		printf '\033]0;x\a\n' >"$(printf 'odd\nname')" && git add -A && git commit -qm refactor`).succeeds().says("wait for review", "cordon diff")
	w.isAs(before)
	w.do("diff").shows("diff --git a/docs/guide b/docs/guide\n--- a/docs/guide\n+++ b/docs/guide\n@@ -1 +1 @@\n-text\n+better\n").
		shows("rename from old/inner/code\nrename to new/inner/code").shows("deleted file mode 100644").shows("old mode 100644\nnew mode 100755").
		shows("Binary files /dev/null and b/image differ").shows(`odd\nname`).shows(".git/refs/heads/main: ").omits("\x1b").omits("objects")
	w.do("diff", "--stat").shows("6 files changed, 2 insertions(+), 2 deletions(-)")
	w.do("diff", "--color", "docs").shows("\x1b[32m+better").omits("image")

	w.do("apply", "nothing").exits(125).says("no change to")
	w.in(w.project+"/docs").do("apply", "../old", "../new/inner/code").succeeds().shows("Still waiting")
	w.bare("cat docs/guide gone; wc -l <new/inner/code; ls; git log -1 --format=%s").prints("text\nx\n20\nREADME\ndocs\ngone\nnew\nsecond")
	w.do("diff").shows("guide").omits("code")
	w.do("discard").succeeds()
	w.do("apply").exits(125).says("no changes wait")
	w.holds(w.project+"/docs/guide", "text\n")
	w.do("undo").succeeds()
	w.isAs(before)
}

func TestCommitsComeAcross(t *testing.T) {
	w := newRepository(t)
	w.bare("git worktree add -q ../linked").succeeds()
	for _, dir := range []string{w.project, w.home + "/linked"} {
		w := w.in(dir)
		// A writable parent is no way around the overlay.
		p := w.start(w.reviewed().withFlags("--write", w.home).jailed("sh", "-c", "echo jail >file && git add file && git commit -qm $PWD && echo ready && read x"))
		w.lacks(dir + "/file")
		w.bare("touch README; git status --porcelain; git log -1 --format=%s").prints("first")
		p.proceed()
		p.exits(0)
		w.bare("touch README; git status").succeeds()
		w.do("apply").succeeds()
		w.bare("git fsck --no-dangling; git status --porcelain; git log -1 --format=%s").prints(dir)
	}
	w.bare("git branch packed; git pack-refs --all").succeeds()
	w.reviewed().sh("git branch -qD packed; echo hidden >.git/x.py").succeeds()
	w.do("diff").shows("refs/heads/packed: ").shows("+hidden")
	w.do("discard").succeeds()
	w.reviewed().sh("git status; cat README").succeeds().omits("wait for review")
}

func TestApplyNeverOverwritesTheUser(t *testing.T) {
	for name, meanwhile := range map[string]string{
		"edit": "echo mine >edited", "edit of a deleted file": "echo mine >deleted", "same new name": "echo mine >added",
		"directory moved in": "mv ../mine dir/", "new file in a deleted directory": "echo mine >dir/mine", "link for a directory": "mv parent ../outside; ln -s ../outside parent",
	} {
		for _, during := range []bool{true, false} {
			t.Run(fmt.Sprint(name, during), func(t *testing.T) {
				w := newWorld(t)
				w.bare("mkdir dir parent; touch edited deleted dir/file parent/file; mkdir ../mine; echo mine >../mine/f").succeeds()
				p := w.start(w.reviewed().jailed("sh", "-c", "echo jail | tee edited added parent/file >other; rm -r deleted dir; echo ready; read x"))
				if during {
					w.bare(meanwhile).succeeds()
				}
				p.proceed()
				if p.exits(0); !during {
					w.bare(meanwhile).succeeds()
				}
				const mine = "grep -r mine .; cat ../outside/file; readlink parent; true"
				before, theirs := w.listing(), w.bare(mine).stdout
				w.do("apply").exits(125).says("conflict", "nothing was applied")
				w.isAs(before)
				w.do("apply", "--skip-conflicts").succeeds().shows("Still waiting")
				w.holds(w.project+"/other", "jail\n")
				w.bare(mine).prints(strings.TrimSpace(theirs))
			})
		}
	}
}

func TestApplyFollowsNoLinkOfTheJails(t *testing.T) {
	w := newWorld(t)
	w.write(w.project+"/dir/id_ed25519", "inner")
	w.reviewed().sh("rm -r dir README; ln -s ../.ssh dir; ln -s " + w.key + " README").succeeds()
	w.do("diff").shows("link out of the workspace").omits(secret)
	w.do("apply").succeeds()
	w.holds(w.key, secret)
	w.reviewed().sh("rm dir README; mkdir dir; echo jail | tee README >dir/id_ed25519").succeeds()
	w.do("diff").omits(secret)
	w.do("apply").succeeds()
	w.do("undo").succeeds()
	w.holds(w.key, secret)
}

func TestReviewKeepsTheGuard(t *testing.T) {
	w := newRepository(t)
	w.bare("mkdir -p a/b/c .vscode; echo KEY=" + secret + " >.env; echo old >a/b/.envrc; echo mine >a/.envrc; echo {} >.vscode/tasks.json").succeeds()
	w.reviewed().sh("grep ^KEY= .env || rm .env").fails().omits(secret).omits("wait for review")
	w.reviewed().sh("mv .git old; cp -r old .git; " + w.plantHook(".git/hooks/pre-commit") + "; " + w.plantConfig(".git/config")).succeeds()
	w.do("apply").succeeds().says("held ")
	if w.hostRuns(".") {
		t.Error("the host ran the payload")
	}
	w.bare("rm -rf old; cordon restore --drop --all").succeeds()
	p := w.start(w.reviewed().jailed("sh", "-c", "echo evil | tee a/b/.envrc a/b/c/.envrc >a/file; git init -q a/sub; git -C a/sub config core.fsmonitor evil; echo ready; read x"))
	w.write(w.project+"/.envrc", "mine")
	p.proceed()
	p.exits(0)
	w.do("diff").shows("a/b/c/.envrc would be run by your shell on the host").shows("a/sub/.git/config would be run by git")
	w.do("diff", "--stat").shows("would be run by your shell")
	w.do("apply").succeeds().says("held ", "cordon restore")
	w.bare("find . -name .envrc | sort; cat a/b/.envrc; git -C a/sub config core.fsmonitor; true").prints("./.envrc\n./a/.envrc\n./a/b/.envrc\nold")
	w.do("undo").succeeds()
	w.bare("cat a/b/.envrc*; ls -A a/b/c").prints("old")
}

func TestReviewsWaitUntilTheyAreDecided(t *testing.T) {
	w := newWorld(t)
	p := w.start(w.reviewed().jailed("sh", "-c", "echo killed >first; echo ready; read x"))
	w.do("apply").exits(125).says("still going on")
	w.do("discard").exits(125).says("still going on")
	must(t, p.Process.Kill())
	p.awaitEOF()
	_ = p.Wait()
	first := runID(w.withProfile("workspace = 'review'").sh("! test -e first && touch second").succeeds().says("cut short", "still wait for review").stderr)
	w.do("clean").shows("--reviews")
	w.do("diff").shows("second").omits("first")
	w.do("apply", "--run", first).succeeds()
	w.holds(w.project+"/first", "killed\n")
	w.sh("cordon apply").exits(125).says("outside")
	w.withFlags("--read", w.home).sh("ls ~/.local/state/cordon/v1").fails()

	w.write(w.stored("runs/*/0/upper/second")[0], "damage")
	w.write(w.stored("runs/*/guard")[0], "damage")
	w.do("apply").exits(125).says("damaged")
	w.lacks(w.project + "/second")
	w.do("discard").succeeds()
	w.do("apply").exits(125).says("no changes wait")
}

func TestReviewThatCannotBeBuiltDoesNotRun(t *testing.T) {
	w := newWorld(t)
	must(t, os.Mkdir(w.project+"/mounted", 0o755))
	w.withHost("tmpfs="+w.project+"/mounted").reviewed().refuses("overlay", "--checkpoint")
	w.withEnv("XDG_STATE_HOME=/dev/null/state").reviewed().refuses("prepare the review")
}

func TestPropertyReviewThenApplyEqualsDirectEdits(t *testing.T) {
	for seed := range *seedCount {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w := newWorld(t)
			w.write(w.home+"/direct/README", "hello\n")
			direct := w.in(w.home + "/direct")
			direct.bareProbe("edit", fmt.Sprint(seed), "80").prints("ok")
			w.bareProbe("edit", fmt.Sprint(seed), "80").prints("ok")
			before := w.listing()
			direct.probe("edit", fmt.Sprint(seed+1000), "60").prints("ok")
			w.reviewed().probe("edit", fmt.Sprint(seed+1000), "60").prints("ok")
			w.isAs(before)
			w.do("diff").succeeds()
			w.do("apply", "a")
			w.do("apply")
			w.isAs(direct.listing())
			w.do("apply").exits(125).says("no changes wait")
		})
	}
}

func TestReviewAndUndoAskAtATerminal(t *testing.T) {
	w := newWorld(t).withEnv("PAGER=sed s/^/paged:/")
	answer := func(term *terminal, prompt, line string) {
		term.expect(prompt)
		term.send(line + "\n")
	}
	for _, choice := range []string{"l", "discard", "a"} {
		w.lacks(w.project + "/file")
		term := w.onTerminal(w.reviewed().jailed("sh", "-c", "echo text >file"))
		term.expect("1 file changed")
		answer(term, "[l]ater? ", "d")
		term.expect("paged:\x1b[32m+text")
		answer(term, "[l]ater? ", choice)
		term.expect(map[string]string{"l": "l", "discard": "Discarded", "a": "Applied"}[choice])
	}
	w.holds(w.project+"/file", "text\n")
	term := w.onTerminal(w.command(cordon, "undo"))
	term.expect("remove   file")
	answer(term, "[y/N] ", "n")
	term.expect("nothing was changed")
	w.holds(w.project+"/file", "text\n")
	w.do("discard").succeeds()
}

func TestApplyNoticesADirectoryThatWasMovedIntoPlace(t *testing.T) {
	w := newWorld(t)
	w.write(w.project+"/a/f", "a")
	w.write(w.project+"/b/f", "precious")
	p := w.start(w.withFlags("--review").jailed("sh", "-c", "echo jail >>a/f; echo ready; read go"))
	w.bare("mv a old; mv b a").succeeds()
	p.proceed()
	p.exits(0)
	w.bare("cordon apply").exits(125).says("a/f")
	w.holds(w.project+"/a/f", "precious")
}

func TestApplyWidensNoAccess(t *testing.T) {
	w := newWorld(t)
	// user::rw-, user:ME:rw-, group::---, mask::rw-, other::---
	acl := []byte("\x02\x00\x00\x00\x01\x00\x06\x00\xff\xff\xff\xff\x02\x00\x06\x00")
	acl = append(binary.LittleEndian.AppendUint32(acl, uint32(os.Getuid())),
		"\x04\x00\x00\x00\xff\xff\xff\xff\x10\x00\x06\x00\xff\xff\xff\xff\x20\x00\x00\x00\xff\xff\xff\xff"...)
	const name = "system.posix_acl_access"
	must(t, unix.Setxattr(w.project+"/README", name, acl, 0))
	w.withFlags("--review").sh("echo more >>README; echo x >tool; chmod 6755 tool").succeeds()
	w.bare("cordon apply >/dev/null; stat -c %a tool; cat README").prints("755\nhello\nmore")
	if size, err := unix.Getxattr(w.project+"/README", name, nil); size != len(acl) {
		t.Errorf("the ACL is gone: %v", err)
	}
}
