package test

import (
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestDiffShowsWhatARunChanged(t *testing.T) {
	w := newRepository(t)
	w.do("diff").exits(125).says("no run has changed files", "--checkpoint")
	w.checkpointed().sh("echo jail >README; echo new >added; git add added; git commit -qm 'Add \x1b[2Jit'").succeeds()
	w.checkpointed().run("git", "status").succeeds()
	w.bare("echo mine >README").succeeds()
	r := w.do("diff").succeeds().shows("+jail\n").shows("+new\n").shows("1 commit:").shows("Add ").omits("mine").omits("\x1b")
	first := runID(r.says("cordon undo").stderr)
	w.do("diff", "added").shows("+new").omits("a/README").omits("commit:")
	w.do("diff", "--stat").shows("2 files changed")

	w.checkpointed().sh("rm added").succeeds()
	w.do("diff").shows("-new").omits("README")
	w.reviewed().sh("echo reviewed >README; git commit -qam Reviewed").succeeds()
	w.checkpointed().sh("touch later").succeeds()
	w.do("diff").shows("+reviewed").shows(" Reviewed\n").omits("later")
	w.do("diff", "--run", first).shows("+jail")
}

func TestDiffWorksWhileTheRunIsGoingOn(t *testing.T) {
	for _, flag := range []string{"--checkpoint", "--review"} {
		t.Run(flag, func(t *testing.T) {
			w := newRepository(t)
			p := w.start(w.withFlags(flag).jailed("sh", "-c", commitJails+"; echo ready; read x; echo more >>file"))
			w.do("diff").succeeds().shows("+jail\n").shows(" jail\n").says("still going on")
			p.proceed()
			p.exits(0)
			w.do("diff").shows("+jail\n+more\n").omits("still going on")
		})
	}
}

func TestDiffFoldsIgnoredFiles(t *testing.T) {
	for _, flag := range []string{"--checkpoint", "--review"} {
		t.Run(flag, func(t *testing.T) {
			w := newRepository(t)
			w.write(w.project+"/.gitignore", "\ufeffnode_modules/\r\n*.log\r\n!keep.log\r\n/dist\r\n")
			w.bare(`mkdir -p node_modules/a src/dist; for n in $(seq 50); do seq 20 >node_modules/a/$n; done
				echo old >tracked.log; git add -f tracked.log; echo '*.tmp' >.git/info/exclude`).succeeds()
			w.withFlags(flag).sh(`rm -r node_modules/a; mkdir dist .venv; echo '*' >.venv/.gitignore; echo out >>.gitignore
				for f in README keep.log tracked.log src/dist/code; do echo shown >$f; done
				for f in a.log a.tmp dist/code .venv/lib out; do echo folded >$f; done`).succeeds()
			r := w.do("diff").shows("ignored: node_modules/ (50 deleted)").shows("ignored: out (1 added)").shows("+out").omits("folded")
			r.check(strings.Count(r.stdout, "+shown") == 4 && strings.Count(r.stdout, "\n") < 50, "four short changes")
			w.do("diff", "dist").shows("+folded")
			w.do("diff", "--ignored", "--stat").shows("node_modules/a/50")
		})
	}
}

func TestAnAgentsRunEndsWithASummary(t *testing.T) {
	w := newRepository(t)
	agent := func(script string) result { return w.as("claude", script).succeeds() }
	agent("true").says("changed no files")
	agent(commitJails+"; echo x | tee README .envrc; cp /bin/true tool; chmod u+s tool").
		says("changed 3 files (2 added, 1 modified): README, file, tool", "made 1 commit", " jail\n", "held ", "cordon diff", "setuid")
}

func TestAttributesAreShownAndSurviveARenameUnderReview(t *testing.T) {
	w := newWorld(t)
	w.write(w.project+"/dir/file", "")
	must(t, unix.Setxattr(w.project+"/dir", "user.note", []byte("mine"), 0))
	w.reviewed().probe("rename", "dir", "moved").prints("ok")
	w.do("apply").succeeds()
	value := make([]byte, 4)
	if _, err := unix.Getxattr(w.project+"/moved", "user.note", value); string(value) != "mine" {
		t.Errorf("the attribute is %q, %v", value, err)
	}

	p := w.start(w.checkpointed().jailed("sh", "-c", "echo ready; read x"))
	must(t, unix.Setxattr(w.project+"/README", "user.note", value, 0))
	p.proceed()
	p.exits(0)
	w.do("diff").shows("b/README\nextended attributes change")
}
