package test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func (w *world) checkpointed() *world { return w.withFlags("--checkpoint") }

// do runs one of the commands that take no policy.
func (w *world) do(args ...string) result {
	w.t.Helper()
	return w.finish(w.command(append([]string{cordon}, args...)...))
}

// listing describes all of the current directory.
func (w *world) listing(args ...string) string {
	w.t.Helper()
	return w.bareProbe(append([]string{"list"}, args...)...).shows("ok\n").stdout
}

func (w *world) isAs(want string, args ...string) {
	w.t.Helper()
	got, wanted := strings.Split(w.listing(args...), "\n"), strings.Split(want, "\n")
	for i := range min(len(got), len(wanted)) {
		if got[i] != wanted[i] {
			w.t.Fatalf("line %d of the listing is\n%s\nand should be\n%s", i, got[i], wanted[i])
		}
	}
}

// stored returns files of the workspace's history.
func (w *world) stored(pattern string) []string {
	paths, _ := filepath.Glob(w.home + "/.local/state/cordon/v1/projects/*/history/" + pattern)
	return paths
}

func runID(text string) string { return regexp.MustCompile(`\d{8}-\d{6}-\d{6}`).FindString(text) }

func TestUndoBringsBackADeletedHome(t *testing.T) {
	w := newRepository(t)
	w.bare(`mkdir -p src/empty; echo staged >src/a; git add src; echo edited >>README; echo untracked >notes
		echo '*.db' >.gitignore; echo rows >local.db; echo KEY=1 >.env; ln -s src/a link; git stash -q; git stash apply -q --index`).succeeds()
	status := w.bare("git status --porcelain; git stash list").stdout
	before := w.listing("times")
	w.checkpointed().sh("rm -rf "+w.home).fails().says("deleted much of the workspace", "cordon undo")
	w.lacks(w.project + "/.git/HEAD")
	w.do("undo", "--dry-run").shows("restore  local.db")
	w.lacks(w.project + "/notes")
	w.do("undo").succeeds().shows("restore  notes")
	w.isAs(before, "times")
	w.bare("git status --porcelain; git stash list; git fsck --no-dangling").prints(strings.TrimSpace(status))

	w.do("undo").succeeds().shows("cordon undo")
	w.lacks(w.project + "/notes")
	w.do("undo").succeeds()
	w.holds(w.project+"/notes", "untracked\n")
}

func TestUndoWithoutGitOrEvenTheDirectory(t *testing.T) {
	w := newWorld(t)
	w.write(w.project+"/sub/file", "text")
	w.do("undo").exits(125).says("--checkpoint")
	before := w.listing()
	w.checkpointed().sh("echo more >>sub/file; chmod 0 .").succeeds().omits("deleted much")
	must(t, os.Chmod(w.project, 0o755))
	w.in(w.project + "/sub").do("undo").succeeds()
	w.isAs(before)

	w.checkpointed().sh("rm -r " + w.project + "/*").says("deleted much")
	must(t, os.Remove(w.project))
	w.in(w.home).do("undo", "--workspace", "project").succeeds()
	w.isAs(before)
}

func TestUndoLeavesWhatTheUserChangedSince(t *testing.T) {
	w := newWorld(t)
	w.bare("for f in a b c d; do echo old >$f; done").succeeds()
	w.checkpointed().sh("for f in a b c; do echo jail >$f; done; rm d; mkdir new; touch new/x").succeeds()
	w.bare("echo mine >a; echo mine >d; touch b; echo mine >new/y; echo mine >later").succeeds()
	// A run that changes nothing is passed over.
	w.checkpointed().run("cat", "a").succeeds()
	w.do("undo", "typo").exits(125).says("typo")
	w.do("undo", "c").succeeds().omits("restore  b")
	w.bare("cat b c").prints("jail\nold")
	w.do("undo", "a", "b", "d", "new").succeeds().shows("keep     a").shows("--force")
	w.bare("cat a b d new/*").prints("mine\nold\nmine\nmine")
	w.do("undo", "--force").succeeds()
	w.bare("cat a d new/y later").prints("old\nold\nmine\nmine")
	w.do("undo").succeeds()
	w.bare("cat a b d").prints("mine\nold\nmine")
}

func TestCheckpointLeavesOutOnlyLargeIgnoredTrees(t *testing.T) {
	w := newRepository(t)
	w.write(w.project+"/.gitignore", "node_modules/\n/target\nsrc\n")
	w.bare(`mkdir -p node_modules target src small/node_modules; echo a >small/node_modules/a
		for d in node_modules target src; do truncate -s 60M $d/large; done; touch target/tracked; git add -f target/tracked`).succeeds()
	w.bare("truncate -s 1G src/huge").succeeds()
	w.checkpointed().run("true").says("leave out", ": node_modules, src/huge\n")
	w.checkpointed().sh("rm -r node_modules target src small").succeeds().omits("leave out")
	w.do("undo").shows("left these out").shows(w.project + "/node_modules")
	w.bare("ls -d */* | xargs").prints("small/node_modules src/large target/large target/tracked")
}

func TestOddTrees(t *testing.T) {
	const change = "probe deep 400 new; chmod 700 locked; echo new >locked/file; chmod 0 locked/file locked; mkfifo pipe; rm -f unreadable"
	for _, flag := range []string{"--checkpoint", "--review"} {
		t.Run(flag, func(t *testing.T) {
			w := newWorld(t)
			w.bare("mkdir locked; echo old >locked/file; echo old >unreadable; chmod 0 unreadable; chmod 500 locked").succeeds()
			before := w.listing()
			w.withFlags(flag).sh(change).succeeds()
			if flag == "--review" {
				w.isAs(before)
				w.do("diff").shows("+new").shows("new file mode 010644")
				w.do("apply").succeeds()
			}
			after := w.listing()
			if !strings.Contains(after, `"bottom"`) || !strings.Contains(after, `"file" ----------`) {
				t.Fatal(after)
			}
			w.do("undo").succeeds()
			w.isAs(before)
			w.do("undo").succeeds()
			w.isAs(after)
			w.withFlags(flag).sh("probe deep 400 newer; mkdir x; cd x; probe deep 300 x").omits("error")
			w.do("clean", "--reviews").succeeds()
			if left := append(w.stored("runs/*"), w.stored("packs/*")...); len(left) > 0 {
				t.Errorf("clean left %q", left)
			}
		})
	}
}

func TestUndoRestoresNoQuarantinedFile(t *testing.T) {
	w := newWorld(t)
	w.write(w.project+"/p/q/file", "")
	first := w.start(w.checkpointed().jailed("sh", "-c", "echo evil >p/q/.envrc; echo ready; read x"))
	second := w.start(w.checkpointed().jailed("sh", "-c", "rm README; echo ready; read x"))
	for _, p := range []*process{first, second} {
		p.proceed()
		p.exits(0)
	}
	w.do("undo").succeeds().shows("README")
	w.lacks(w.project + "/p/q/.envrc")
}

func TestUndoRemovesASocketInTheWay(t *testing.T) {
	w := newWorld(t)
	before := w.listing()
	w.checkpointed().sh("rm README; mkdir new; probe loop unix README; probe loop unix new/socket; test -S README").succeeds()
	w.do("undo").succeeds()
	w.isAs(before)
}

func TestRetentionKeepsAMassDeletion(t *testing.T) {
	w := newWorld(t)
	w.bare("for f in a b c d; do echo $f >$f; done").succeeds()
	w.checkpointed().sh("mkdir moved; mv a b c d moved").omits("deleted much")
	before := w.listing()
	id := runID(w.checkpointed().sh("rm moved/*").says("deleted much").stderr)
	for i := range 25 {
		w.checkpointed().sh(fmt.Sprintf("yes %d | head -c 300000 >counter", i)).succeeds()
	}
	if runs, packs := w.stored("runs/*"), w.stored("packs/*"); len(runs) != 21 || len(packs) > 2*25 {
		t.Errorf("%d runs and %d packs are kept", len(runs), len(packs))
	}
	w.do("undo", "--run", id).succeeds()
	must(t, os.Remove(w.project+"/counter"))
	w.isAs(before)
}

func TestUndoAfterAKill(t *testing.T) {
	w := newWorld(t)
	before := w.listing()
	p := w.start(w.checkpointed().jailed("sh", "-c", "rm README; touch new; echo ready; read x"))
	w.do("undo").exits(125).says("still going on")
	w.do("clean").shows("has not ended")
	// A second run at the same time has its own.
	w.checkpointed().sh("touch second").succeeds()
	w.do("undo", "--force").succeeds()
	must(t, p.Process.Kill())
	p.awaitEOF()
	_ = p.Wait()
	w.do("undo", "README", "new").succeeds().says("cut short")
	w.isAs(before)
}

func TestDamagedHistoryLosesNothing(t *testing.T) {
	for _, part := range []string{"latest", "packs/*", "runs/*/run", "runs/*/changes"} {
		t.Run(part, func(t *testing.T) {
			w := newWorld(t)
			w.checkpointed().sh("echo second >README").succeeds()
			for _, path := range w.stored(part) {
				w.write(path, "damage")
			}
			if r := w.do("undo"); part == "latest" {
				r.succeeds()
				w.write(w.project+"/README", "second\n")
			} else {
				r.exits(125).says("damaged")
			}
			w.holds(w.project+"/README", "second\n")

			// The next checkpoint does not build on the damage.
			w.checkpointed().run("true").succeeds()
			for _, path := range w.stored("packs/*") {
				must(t, os.Truncate(path, 1))
			}
			w.checkpointed().sh("rm README").succeeds()
			w.do("undo").succeeds()
			w.holds(w.project+"/README", "second\n")
		})
	}
}

func TestFullDisk(t *testing.T) {
	w := newWorld(t)
	w.write(w.project+"/large", strings.Repeat("x", 2<<20))
	must(t, os.Mkdir(w.root+"/small", 0o755))
	small := w.withHost("tmpfs=" + w.root + "/small,size=1m")
	small.withEnv("XDG_STATE_HOME="+w.root+"/small").checkpointed().refuses("take a checkpoint", "no space left", "cordon clean")

	// The workspace's disk fills up half-way.
	small.in(w.root).bare(`cd small; mkdir p; cd p; echo old >a
		cordon run -q --review sh -c 'echo new >a; yes | head -c 600000 >z'; yes | head -c 600000 >../filler
		cordon apply; echo status $?; ls -A; rm ../filler; cordon apply; wc -c <z; cordon undo >/dev/null; cat a; ls -A`).
		prints("status 125\na\n600000\nold\na").says("no space left", "finishes it", "is now finished")
}

// Each call comes at another step of the work.
func TestInterruptedWorkIsFinished(t *testing.T) {
	for _, call := range []uint32{unix.SYS_RENAMEAT2, unix.SYS_FCHMOD, unix.SYS_UTIMENSAT, unix.SYS_SYMLINKAT} {
		t.Run(fmt.Sprint(call), func(t *testing.T) {
			w := newWorld(t)
			w.bare("mkdir -p dir/sub ro; touch dir/sub/f file; ln -s file link; chmod 555 ro").succeeds()
			before := w.listing()
			after := w.withFlags("--review").sh(`rm -r dir file link; echo x >dir; mkdir -m 750 file; ln -s dir file/link
				chmod 755 ro; echo x >ro/f; chmod 555 ro; probe list`).stdout
			w.killedAt(call).do("apply").exits(-1)
			w.do("diff").says("is now finished")
			w.isAs(after)
			w.killedAt(call).do("undo").exits(-1)
			w.do("undo").succeeds().says("is now finished")
			w.isAs(before)
		})
	}
}

func TestPropertyUndoRestoresEveryBit(t *testing.T) {
	for seed := range *seedCount {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w := newWorld(t)
			w.bareProbe("edit", fmt.Sprint(seed), "80").prints("ok")
			first := w.listing()
			one := w.checkpointed().probe("edit", fmt.Sprint(seed+1000), "40").prints("ok")
			id, second := runID(w.do("undo", "-n").stdout), w.listing()
			w.checkpointed().probe("edit", fmt.Sprint(seed+2000), "40").prints("ok")
			w.do("undo").succeeds().omits("Left alone")
			w.isAs(second)
			w.do("undo", "--run", id).succeeds().omits("Left alone")
			w.isAs(first)
			one.check(first != second, "the edits to change something")
			w.do("undo").succeeds()
			w.isAs(second)
		})
	}
}
