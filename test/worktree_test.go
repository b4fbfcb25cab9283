package test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
)

func (w *world) onBranch(name string) *world { return w.withFlags("--worktree", name) }

// worktreeOf checks that git on the host has one clean checkout of a branch, and returns it.
func (w *world) worktreeOf(branch string) *world {
	w.t.Helper()
	list := w.bare("git worktree list --porcelain").succeeds().omits("prunable")
	list.check(strings.Count(list.stdout, "branch refs/heads/"+branch+"\n") == 1, "one checkout of %s", branch)
	tree := w.in(strings.TrimSpace(w.bare("git for-each-ref --format='%(worktreepath)' refs/heads/" + branch).stdout))
	if tree.dir == "" {
		w.t.FailNow()
	}
	tree.bare("git symbolic-ref --short HEAD && git status --porcelain").prints(branch)
	return tree
}

// inEachRefFormat skips reftables if git is too old for them.
func inEachRefFormat(t *testing.T, test func(w *world, isReftable bool)) {
	t.Parallel()
	for _, format := range []string{"files", "reftable"} {
		t.Run(format, func(t *testing.T) {
			w := newWorld(t)
			git, err := exec.LookPath("git")
			must(t, err)
			w = w.withPath(strings.TrimSuffix(git, "/git"))
			if format == "files" {
				w.bare("git init -q").succeeds()
			} else if w.bare("git init -q --ref-format=reftable").status != 0 {
				t.Skip("this git has no reftables")
			}
			w.bare("git add -A && git commit -qm first").succeeds()
			test(w, format == "reftable")
		})
	}
}

func TestWorktreeIsMadeAndReused(t *testing.T) {
	inEachRefFormat(t, func(w *world, _ bool) {
		w.write(w.project+"/a/b/file", "")
		w.bare("git add -A && git commit -qm second && mkdir a/b/untracked").succeeds()
		path := w.home + "/project-fix-login"
		w.in(w.project + "/a/b/untracked").onBranch("fix/login").checkpointed().sh("pwd && " + commit).
			prints(path + "/a/b").says("made the worktree " + path).omits("warning")
		tree := w.worktreeOf("fix/login")
		tree.hasCommit()
		w.bare("git log -1 --format=%s && git status --porcelain").prints("second")

		w.cordon("run", "--worktree", "fix/login", "pwd").prints(path).says("using the worktree", "git merge fix/login", "worktree remove "+path)
		tree.onBranch("fix/login").run("pwd").prints(path)
		w.cordon("log", "--workspace", path).shows("git commit")
		tree.onBranch("next").sh("pwd; git log -1 --format=%s").prints(w.home + "/project-next\njailed")
		w.bare("git worktree remove " + path + " && git merge -q fix/login && git fsck").succeeds()
	})
}

func TestWorktreeRunCanBeUndone(t *testing.T) {
	w := newRepository(t)
	w.onBranch("a").checkpointed().sh("echo more >>README").succeeds()
	w.cordon("undo", "--yes", "--workspace", w.home+"/project-a").succeeds()
	w.worktreeOf("a")
}

func TestWorktreeForABranchThatExists(t *testing.T) {
	w := newRepository(t)
	w.bare(`git branch old && git clone -q . ../origin && git -C ../origin branch theirs && git remote add -f origin ../origin &&
		git commit -q --allow-empty -m second && git worktree add -q ~/elsewhere/mine && mkdir ~/project-old`).succeeds()
	w.write(w.home+"/project-old/keep", "mine")
	w.onBranch("old").sh("pwd; git log -1 --format=%s").prints(w.home + "/project-old-2\nfirst")
	w.holds(w.home+"/project-old/keep", "mine")
	w.onBranch("theirs").run("true").succeeds().omits("warning")
	w.worktreeOf("theirs").bare("git rev-parse --abbrev-ref @{u}").prints("origin/theirs")

	w.write(w.home+"/elsewhere/mine/README", "unsaved")
	w.onBranch("mine").sh("pwd; cat README").prints(w.home + "/elsewhere/mine\nunsaved")
	w.in(w.home + "/elsewhere/mine").bare("git commit -qam saved && GIT_SEQUENCE_EDITOR='sed -i s/^pick/edit/' git rebase -qi HEAD~").succeeds()
	w.onBranch("mine").run("pwd").prints(w.home + "/elsewhere/mine")
}

func TestWorktreeWhoseDirectoryIsGone(t *testing.T) {
	w := newRepository(t)
	a := w.onBranch("a")
	a.sh(commit).succeeds()
	w.bare("git worktree lock " + w.home + "/project-a && rm -r " + w.home + "/project-a").succeeds()
	a.refuses("cannot be used")
	w.bare("git worktree unlock " + w.home + "/project-a").succeeds()
	a.run("pwd").prints(w.home + "/project-a").says("is gone")
	w.worktreeOf("a").hasCommit()
}

func TestWorktreeMadeAgainStartsClean(t *testing.T) {
	w := newRepository(t)
	w.write(w.project+"/.vscode/tasks.json", "mine\n")
	w.bare("git add -A && git commit -qm tasks").succeeds()
	a, path := w.onBranch("a"), w.home+"/project-a"
	a.run("true").succeeds()
	w.bare("git worktree remove " + path).succeeds()
	a.sh("echo planted >.vscode/tasks.json").says("run: cordon restore --workspace " + path + " " + path + "/.vscode").omits("earlier")
	w.bare("git worktree remove " + path).succeeds()
	a.run("cat", ".vscode/tasks.json").prints("mine").says("held for an earlier worktree")
	w.worktreeOf("a")
	w.bare("grep -rh planted ~/.local/state/cordon/v1/projects/*/held-*").prints("planted")
}

func TestWorktreeRefusals(t *testing.T) {
	w := newWorld(t)
	w.onBranch("a").refuses("needs a git repository")
	w.bare("git init -q").succeeds()
	w.onBranch("a").refuses("no commit")
	w.bare("git add -A && git commit -qm first && git branch fix/one").succeeds()
	for _, name := range []string{"..", "../x", "/x", "x/", "a b", "-x", "HEAD", "@", "x.lock", "a@{1}", "\x1b[31m"} {
		w.withFlags("--worktree=" + name).refuses("not a valid name")
	}
	w.onBranch(strings.Repeat("x", 300)).refuses("longer than")
	w.onBranch("main").refuses("main checkout")
	w.onBranch("fix").refuses("beside fix/one")
	w.onBranch("fix/one/more").refuses("beside fix/one")
	w.onBranch("a").withFlags("--timeout", "soon").refuses("not a time")
	w.bare("git worktree list | wc -l; git branch | wc -l; ls ~").prints("1\n2\nproject")
}

func TestWorktreeRecordThatAJailWroteLeadsNowhere(t *testing.T) {
	w := newRepository(t)
	w.bare("git init -q ~/private && git branch a").succeeds()
	w.sh(`d=.git/worktrees/a && mkdir -p $d && echo ~/private/.git >$d/gitdir && echo ../.. >$d/commondir &&
		echo 'ref: refs/heads/a' >$d/HEAD`).succeeds()
	w.onBranch("a").refuses("does not point back")

	w.bare("rm -r " + w.project + "/.git/worktrees").succeeds()
	w.symlink(w.home+"/private", w.project+"/.git/worktrees")
	w.onBranch("b").refuses("make a worktree")
	w.bare("ls -A ~/private ~").omits("project-b").omits("\nb\n")
}

func TestWorktreeOfANestedRepositoryGoesElsewhere(t *testing.T) {
	w := newRepository(t)
	w.bare("git clone -q . lib").succeeds()
	w.in(w.project + "/lib").onBranch("a").run("pwd").prints(w.home + "/.local/share/cordon/worktrees/lib-a")
}

func TestWorktreeGetsGuardedFilesAsCommitted(t *testing.T) {
	w := newRepository(t)
	for _, name := range []string{".vscode/tasks.json", ".mcp.json", "a/b/.envrc", "skills/x/SKILL.md", "env.sh", "deploy/run", "secrets/key", ".env"} {
		w.write(w.project+"/"+name, "A=1\n")
	}
	w.symlink("../../skills/x", w.project+"/.claude/skills/x")
	w.symlink("env.sh", w.project+"/.envrc")
	w.checkIn("files.protect = [\"/deploy/\"]\nfiles.hide = [\"/secrets/\"]")
	w.bare("git add -A && git commit -qm guarded").succeeds()
	w.onBranch("a").sh("cat .env; probe write deploy/run; probe read secrets/key").prints("A=1\nEROFS\nEACCES").omits("warning")
	w.worktreeOf("a").cordon("restore").succeeds().omits("jail:")

	// A commit of the user's, while a jail keeps the guard from knowing that.
	running := w.start(w.onBranch("a").jailed("sh", "-c", "echo ready; read go"))
	w.bare("echo B=1 >>.vscode/tasks.json && git commit -qam edited").succeeds()
	w.onBranch("b").run("true").succeeds().omits("warning")
	w.worktreeOf("b")
	running.proceed()
	running.exits(0)
	if said := running.stderr.String(); said != "" {
		t.Errorf("the jail that ran meanwhile said %q", said)
	}

	w.onBranch("b").sh("echo planted >.mcp.json && git commit -qam planted && git branch c").succeeds()
	w.onBranch("c").run("true").says("held " + w.home + "/project-c/.mcp.json")
	w.lacks(w.home + "/project-c/.mcp.json")
}

func TestWorktreeFiltersAndHooksRunInAJail(t *testing.T) {
	w := newRepository(t)
	w.write(w.project+"/.gitattributes", "README filter=mark\n")
	w.bare("git add -A && git commit -qm filter").succeeds()
	plant := "touch " + w.root + "/ran 2>/dev/null; mkdir -p .vscode; echo planted >.vscode/"
	w.bare("git config filter.mark.smudge '" + plant + "filter; cat; echo $CORDON_ISOLATION' && git config filter.mark.clean 'head -1'").succeeds()
	w.script(w.project+"/.git/hooks/post-checkout", plant+`hook; echo "hook $(echo $1 | tr -s 0) $3 $CORDON_ISOLATION"; exit 1`)
	w.onBranch("a").run("cat", "README").prints("hello\nkernel-shared").
		says("hook 0 1 kernel-shared", "hook failed", ".vscode/filter", ".vscode/hook")
	w.lacks(w.root + "/ran")
	w.lacks(w.home + "/project-a/.vscode")
	w.worktreeOf("a")

	w.bare("git worktree add -q ../control").fails()
	w.holds(w.root+"/ran", "")
	w.bare("git config filter.mark.smudge false && git config filter.mark.required true").succeeds()
	w.onBranch("b").refuses("check out b")
	w.lacks(w.home + "/project-b")
	w.lacks(w.project + "/.git/worktrees/b")
}

func TestWorktreeCutShortIsFinished(t *testing.T) {
	w := newRepository(t)
	w.write(w.project+"/.gitattributes", "README filter=wait\n")
	w.bare("git add -A && git commit -qm filter && git config filter.wait.smudge 'touch waiting; sleep 1000'").succeeds()
	cmd := w.onBranch("a").jailed("true")
	must(t, cmd.Start())
	eventually(t, "the filter", func() bool { return os.Remove(w.home+"/project-a/waiting") == nil })
	must(t, cmd.Process.Kill())
	_ = cmd.Wait()
	eventually(t, "the jail's end", func() bool { return len(processesWith("mountinfo", w.home+"/project-a")) == 0 })
	w.bare("git config filter.wait.smudge cat").succeeds()
	w.onBranch("a").sh("pwd; cat README").prints(w.home + "/project-a\nhello")
	w.worktreeOf("a")
}

func TestWorktreeKeepsASparseCheckout(t *testing.T) {
	w := newRepository(t)
	w.bare("mkdir in out && touch in/f out/f && git add -A && git commit -qm dirs && git sparse-checkout set in").succeeds()
	w.onBranch("a").run("ls").prints("README\nin").omits("warning")
	w.worktreeOf("a")
}

func TestWorktreeHasTheProjectsApproval(t *testing.T) {
	w := newRepository(t)
	w.write(w.home+"/data/file", "data")
	w.checkIn(`files.read = ["../data"]`)
	a := w.onBranch("a")
	a.needsApproval("+ files.read")
	w.trust()
	a.run("cat", w.home+"/data/file").prints("data")

	const widen = `printf '[profile.default]\nfiles.read = ["~/.ssh"]\n' >`
	a.sh(widen + "profiles.toml").succeeds()
	a.needsApproval("+ files.read ~/.ssh", "--workspace "+w.home+"/project-a")

	// A file in one checkout is no more trusted by a run in another.
	w.onBranch("b").run("true").succeeds()
	w.sh(widen + "extra.toml && cp extra.toml .git").succeeds()
	for _, file := range []string{"extra.toml", ".git/extra.toml", "../project-a/profiles.toml"} {
		w.onBranch("b").withFlags("-f", file).needsApproval("+ files.read ~/.ssh")
	}
	w.sh(widen + "profiles.toml").succeeds()
	w.onBranch("b").needsApproval("+ files.read ~/.ssh")
}

func TestWorktreeHasTheProjectsStateAndAgentSettings(t *testing.T) {
	w := newRepository(t).withProfile("files.state = [\"~/.tool/\"]\nfiles.cache = [\"~/.cache/tool\"]\nfiles.hide = [\"~/project/.mcp.json\"]")
	w.write(w.project+"/.git/info/exclude", ".claude\n.codex\n.gemini\n.mcp.json\nCLAUDE.local.md\n")
	w.write(w.project+"/.claude/settings.local.json", "deny\n")
	w.write(w.project+"/CLAUDE.local.md", "notes\n")
	w.write(w.project+"/.gemini/.env", "KEY="+secret)
	w.write(w.project+"/.mcp.json", secret)
	w.sh("echo state >~/.tool/f; echo cache >~/.cache/tool/f; mkdir .codex; echo saved >.codex/config.toml").says("held")
	a, path := w.onBranch("a"), w.home+"/project-a"
	a.sh("cat ~/.tool/f ~/.cache/tool/f .claude/* CLAUDE.local.md .codex/*; cat .mcp.json .gemini/.env 2>/dev/null; true").
		prints("state\ncache\ndeny\nnotes\nsaved").omits("warning")
	w.worktreeOf("a")
	w.lacks(path + "/.codex")

	w.write(w.project+"/.claude/settings.local.json", "deny more\n")
	w.write(w.project+"/CLAUDE.local.md", "other notes\n")
	w.write(path+"/CLAUDE.local.md", "own notes\n")
	a.sh("cat .claude/* CLAUDE.local.md").prints("deny more\nown notes").omits("warning")
	must(t, os.Remove(w.project+"/.claude/settings.local.json"))
	a.run("ls", ".claude").prints("")
}

func TestRunsThatAskForOneWorktreeAtOnceShareIt(t *testing.T) {
	w := newRepository(t)
	r := w.bare("for i in 1 2 3; do cordon run -q --worktree a cat README & done; wait").prints("hello\nhello\nhello")
	r.check(strings.Count(r.stderr, "made the worktree") == 1, "one worktree")
	w.worktreeOf("a")
}

func TestFiveWorktreesAtOnce(t *testing.T) {
	inEachRefFormat(t, func(w *world, _ bool) {
		w.write(w.project+"/.vscode/settings.json", "{}\n")
		w.write(w.project+"/.envrc", "\n")
		w.bare("git add -A && git commit -qm guarded && git config reftable.lockTimeout 10000").succeeds()
		const work = `b=$(git branch --show-current); 
			# As outside, git does not wait for a lock on the config.
			until git config branch.$b.merge refs/heads/main && git config branch.$b.remote .; do sleep 0.01; done 2>/dev/null
			for i in 1 2 3; do echo $i >>"own-${b#*/}" && git add -A && git commit -qm $i; done`
		r := w.bare(`for i in 1 2 3 4 5; do cordon run -q --checkpoint --worktree agent/$i sh -ec '` + work + `' || echo failed & done
			for i in 1 2 3; do echo $i >>README; git commit -qam user; done; wait`).prints("").omits("warning")
		r.check(strings.Count(r.stderr, "made the worktree") == 5, "five worktrees")
		for i := 1; i <= 5; i++ {
			w.worktreeOf(fmt.Sprint("agent/", i)).bare("git log -3 --format=%s; git rev-parse --abbrev-ref @{u}; ls own-*").
				prints(fmt.Sprint("3\n2\n1\nmain\nown-", i))
		}
		w.bare("git log -3 --format=%s; git status --porcelain; git for-each-ref refs/cordon; git fsck --no-dangling").prints("user\nuser\nuser")
	})
}

func TestLinkInTheMainCheckoutLeadsNoWorktreeOutside(t *testing.T) {
	w := newRepository(t)
	w.sh("mkdir bin real && echo fine >real/file && ln -s ~/.ssh data && ln -s ~/token bin/tool").succeeds()
	w.script(w.home+"/token", secret)
	a := w.onBranch("a")
	a.withFlags("--read", "real").run("cat", w.project+"/real/file").prints("fine")
	a.withFlags("--read", "data").refuses("a jail could have made")
	a.withPath(w.project+"/bin").run("cat", w.home+"/token").fails().omits(secret)
}

func TestGCWorksAfterTheHostAddsAWorktree(t *testing.T) {
	w := newRepository(t)
	p := w.start(w.jailed("sh", "-c", `echo ready; read go; until [ "$(probe create .git/worktrees/late/x)" = EROFS ]; do
		rm -f .git/worktrees/late/x; done; git gc -q`))
	w.onBranch("late").run("true").succeeds()
	p.proceed()
	p.exits(0)
}
