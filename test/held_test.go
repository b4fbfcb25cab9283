package test

import (
	"strings"
	"testing"
)

// withBranches has the branch "other", on which guarded files have changed, come and gone.
func withBranches(t *testing.T) *world {
	w := newRepository(t)
	w.bare(`set -e; mkdir .vscode .zed; echo old | tee .vscode/settings.json .zed/gone .pre-commit-config.yaml .mcp.json
		git add -A; git commit -qm old; git switch -qc other
		mkdir .husky; echo new | tee .vscode/settings.json .pre-commit-config.yaml .husky/pre-commit .envrc; git rm -qr .zed .mcp.json
		git add -A; git commit -qm new; echo newer | tee .envrc .pre-commit-config.yaml; git commit -qam newer
		git switch -q main; echo more >>README; git commit -qam more`).succeeds()
	return w
}

const isClean = "git status --porcelain; cordon restore | grep -v '^Nothing is held'; find . -name '*cordon*'"

func TestContentOfOldCommitsReachesTheHost(t *testing.T) {
	for _, command := range []string{
		"git switch -q other", "git switch -q other && git switch -q main", "git merge -q --no-edit other",
		"git rebase -q main other", "git switch -q other && git rebase -q main && git switch -q main", "git cherry-pick main..other >/dev/null",
		"git reset -q --hard other", "git gc -q && git checkout -q other~", "git sparse-checkout set none",
	} {
		for _, flags := range [][]string{nil, {"--checkpoint"}} {
			t.Run(command+strings.Join(flags, ""), func(t *testing.T) {
				w := withBranches(t)
				const listing = "; git ls-files -z | xargs -0 grep -s .; true"
				want := w.bare("cp -a . ../twin; cd ../twin; " + command + listing).succeeds().stdout
				w.withFlags(flags...).sh(command + " && git status --porcelain" + listing).prints(strings.TrimSpace(want)).omits("cordon")
				w.bare(isClean + listing).prints(strings.TrimSpace(want))
				w.bare("diff -r -x .git . ../twin").succeeds()
			})
		}
	}
}

func TestContentOfOldCommitsReachesTheHostDuringTheRunAndThroughAReview(t *testing.T) {
	w := withBranches(t)
	p := w.start(w.jailed("sh", "-c", "git switch -q other; echo ready; read go; git switch -q main"))
	eventually(t, "the host to follow", func() bool {
		return w.bare("cat .vscode/* .husky/* .pre-commit-config.yaml").stdout == "new\nnew\nnewer\n"
	})
	p.proceed()
	p.exits(0)
	w.bare(isClean).prints("")

	w.reviewed().sh("git switch -q other && git remote add origin ../elsewhere && git config core.pager x").succeeds()
	w.bare("cat .vscode/*; git remote").prints("old")
	w.do("apply").succeeds().says("added the git remote origin", "core.pager")
	w.bare("git status --porcelain; cat .vscode/* .envrc; git remote; git config core.pager; true").prints("new\nnewer\norigin")
	w.do("undo").succeeds()
	w.bare("git status --porcelain; cat .vscode/*; git remote").prints("old")
}

func TestStashKeepsTheUsersEditOfAGuardedFile(t *testing.T) {
	w := withBranches(t)
	w.bare("echo mine | tee -a README .vscode/settings.json .mcp.json").succeeds()
	w.sh("git stash -q && git status --porcelain").prints("").omits("cordon")
	w.bare(isClean).prints("")
	w.sh("git stash pop -q").succeeds().omits("cordon")
	w.bare("cat .vscode/settings.json .mcp.json; cordon restore").prints("old\nmine\nold\nmine\nNothing is held or quarantined here.")

	// An edit that git has no copy of is never replaced.
	w.bare("echo unsaved >>.mcp.json").succeeds()
	w.sh("git checkout -q .mcp.json").says("held " + w.project + "/.mcp.json")
	w.holds(w.project+"/.mcp.json", "old\nmine\nunsaved\n")
}

func TestGuarantee13WhatAJailHasCommittedStaysHeld(t *testing.T) {
	const checkOut = "git switch -q --detach HEAD~ && git switch -q evil && cat .vscode/settings.json"
	const byPlumbing = `export GIT_INDEX_FILE=/tmp/index; git read-tree HEAD
		git update-index --cacheinfo 100644,$(echo evil | git hash-object -w --stdin),.vscode/settings.json
		git branch evil $(git commit-tree -p HEAD -m evil $(git write-tree))`
	for name, commitIt := range map[string]string{
		"on a branch": "git switch -qc evil; echo evil >.vscode/settings.json; git commit -qam evil; git switch -q main",
		"by plumbing": byPlumbing,
	} {
		t.Run(name, func(t *testing.T) {
			w := withBranches(t)
			w.sh(commitIt).succeeds().says("a commit made during the run has .vscode/settings.json", "on the host would bring that in")
			w.sh(checkOut).prints("evil").says("held ")
			w.holds(w.project+"/.vscode/settings.json", "old\n")

			// Once the user has accepted it, it is as any other.
			w.bare("cordon restore --all").succeeds()
			w.sh("git switch -q main").omits("cordon")
			w.sh(checkOut).omits("cordon")
			w.holds(w.project+"/.vscode/settings.json", "evil\n")
		})
	}
	t.Run("by a jail that still runs, or was killed", func(t *testing.T) {
		w := withBranches(t)
		p := w.start(w.jailed("sh", "-c", byPlumbing+"; echo ready; read go"))
		w.sh(checkOut + " && git switch -q main").prints("evil").says("a commit made")
		w.sh(checkOut).says("held ")
		must(t, p.Process.Kill())
		_ = p.Wait()
		w.sh(checkOut).prints("evil")
		w.holds(w.project+"/.vscode/settings.json", "old\n")
	})
	t.Run("by the user", func(t *testing.T) {
		w := withBranches(t)
		w.bare(byPlumbing).succeeds()
		w.sh(checkOut).omits("cordon")
		w.holds(w.project+"/.vscode/settings.json", "evil\n")
	})
	t.Run("a removal", func(t *testing.T) {
		w := withBranches(t)
		w.sh("git rm -q .pre-commit-config.yaml .vscode/*; git commit -qm gone").says("held "+w.project+"/.vscode/settings.json", "deleted")
		w.run("true").succeeds()
		w.bare("cat .pre-commit-config.yaml .vscode/*").prints("old\nold")
	})
}

func TestGuardedFilesOfASubmoduleComeWithItsCheckout(t *testing.T) {
	w := withBranches(t)
	w.bare(`git config --global protocol.file.allow always; git init -q ../outer; cd ../outer
		git submodule add -q ~/project lib; git commit -qm lib; git clone -q . ../clone`).succeeds()
	clone := w.in(w.home+"/clone").withFlags("--read", w.project)
	clone.sh("git submodule update -q --init && cat lib/.vscode/settings.json").prints("old").omits("cordon")
	clone.bare(isClean + "; cat lib/.mcp.json").prints("old")

	// No commit of the user's names this one.
	clone.sh("git -C lib switch -q other").says("held ")
	clone.holds(w.home+"/clone/lib/.vscode/settings.json", "old\n")
}

func TestGitSettingsAreCarriedOrHeld(t *testing.T) {
	w := newRepository(t)
	w.bare("git init -q --bare ../remote && git remote add first ../remote").succeeds()
	w = w.withFlags("--write", "../remote")
	p := w.start(w.jailed("sh", "-c", `echo ready; read go; git remote add origin ../remote && git push -qu origin main && git branch -m trunk &&
		git remote set-url first ../elsewhere && git config core.pager jailed && git config include.path more && git config user.name`))
	w.bare("git config user.name Meanwhile").succeeds()
	eventually(t, "the jail to get the host's setting", func() bool { return w.sh("git config user.name").stdout == "Meanwhile\n" })
	p.proceed()
	p.expect("Meanwhile")
	p.exits(0)
	result{t: t, stderr: p.stderr.String()}.says("added the git remote origin", "core.pager, include.path, remote.first.url")
	const settings = "git config --get-regexp '^branch|url|pager|include|user.name' | sort"
	const carried = "remote.origin.url ../remote\nuser.name Meanwhile\nuser.name Test"
	w.bare(settings + "; find .git -name '*.lock'").
		prints("branch.trunk.merge refs/heads/main\nbranch.trunk.remote origin\nremote.first.url ../remote\n" + carried)
	w.sh(settings).shows("core.pager jailed").shows("remote.first.url ../elsewhere").omits("cordon")

	w.bare("cordon restore --dry-run .git").shows("+\tpager = jailed")
	w.bare("cordon restore --drop .git/config").succeeds()
	w.sh(settings).shows(carried).omits("jailed")
}

func TestScriptsThatGitsSettingsRunAreGuarded(t *testing.T) {
	for _, setting := range []string{
		"filter.x.clean ./scripts/it", "hook.lint.command ./scripts/it", "core.fsmonitor './scripts/it --quiet'",
		"core.hooksPath ':(optional)scripts'", "--global alias.x '!sh scripts/it'",
	} {
		t.Run(setting, func(t *testing.T) {
			w := newRepository(t)
			w.write(w.project+"/scripts/it", "mine")
			w.write(w.project+"/other", "mine")
			w.bare("git config " + setting).succeeds()
			w.sh("echo jailed | tee scripts/it other && cat scripts/it").prints("jailed\njailed").says("held ")
			w.bare("cat scripts/it other").prints("minejailed")
		})
	}
}

func TestWhatTheEditorWritesIsUntouchedUnderACheckpoint(t *testing.T) {
	w := newRepository(t)
	p := w.start(w.checkpointed().jailed("sh", "-c", `echo ready; read go; until test -e .idea/workspace.xml; do sleep 0.01; done
		mkdir .vscode; echo jailed >.vscode/tasks.json; echo done`))
	w.bare("mkdir -p .idea; echo mine >.idea/new; mv .idea/new .idea/workspace.xml").succeeds()
	p.proceed()
	p.expect("done")
	p.exits(0)
	w.bare("cat .idea/*; ls -A").prints("mine\n.git\n.idea\nREADME")
	w.bare("cordon restore").shows("tasks.json").omits(".idea")

	// Git cleans up as if the directories that are there to mount on were not.
	w.bare("rm -r .idea; cordon restore --drop --all").succeeds()
	w.checkpointed().sh("touch new && git stash -qu && git clean -qfdx").succeeds().omits("warning")
	w.bare("ls -A").prints(".git\nREADME")
}

func TestAFileThatIsTakenWhileItIsWrittenStaysWhole(t *testing.T) {
	w := newRepository(t)
	w.sh("exec 3>.envrc; for i in $(seq 30); do echo $i >&3; sleep 0.01; done; for i in $(seq 3000); do echo $i >>.mcp.json; done").says("held ")
	w.sh("wc -l <.envrc; sort -n .mcp.json | uniq | wc -l").prints("30\n3000")
	w.bare("ls -A").prints(".git\nREADME")
}

func TestAFileThatIsTakenInALinkedWorktreeIsNeverEmpty(t *testing.T) {
	w := newRepository(t)
	w.bare(`git config --global protocol.file.allow always; git worktree add -q ../side
		git init -q ../library; cd ../library; echo theirs >.mcp.json; git add -A; git commit -qm library`).succeeds()
	side := w.in(w.home+"/side").withFlags("--read", w.home+"/library")
	side.sh(`for dir in a b c; do
			git submodule add -q ~/library $dir
			for i in $(seq 10000); do read -r line <$dir/.mcp.json; echo "$line"; done
		done | uniq`).prints("theirs").says("held ")
	side.sh("touch .cordon-ABCDEFGHIJKLMNOPQRSTUVWXYZ .cordon-notes; git ls-files -o --exclude-standard").prints(".cordon-notes")
}

func TestAnAgentsWorktreesAreOrdinaryWork(t *testing.T) {
	w := withBranches(t)
	for _, name := range []string{"first", "second"} {
		dir := ".claude/worktrees/" + name
		w.sh("git worktree add -q " + dir + " && cd " + dir + " && echo work >new && echo x >.envrc").succeeds().says("held ")
		w.in(w.project + "/" + dir).bare("git status --porcelain; cat .mcp.json").prints("?? new\nold")
	}
}

func TestWhatCannotHaveAPrivateVersionIsSaidAtOnce(t *testing.T) {
	w := newRepository(t)
	p := w.start(w.jailed("sh", "-c", "ln -s README .envrc; while test -h .envrc; do sleep 0.01; done; echo ready; read go"))
	eventually(t, "the notice", func() bool {
		return strings.Contains(p.stderr.String(), "moved "+w.project+"/.envrc out of the workspace")
	})
	p.proceed()
	p.exits(0)
	w.bare("cordon restore --all; readlink .envrc").shows("(a symbolic link)").shows("\nREADME")

	w.bare("mkdir .idea; truncate -s 300M .idea/large").succeeds()
	w.probe("create", ".idea/new").prints("EROFS").says(".idea is read-only in the jail", "256 MiB")
	w.write(w.project+"/.vscode/tasks.json", "")
	w.withProfile(`files.protect = ["/.vscode/tasks.json"]`).probe("write", ".vscode/tasks.json").prints("EROFS").says(".vscode is read-only")
}

func TestHiddenFileInAGuardedDirectoryIsNotCopied(t *testing.T) {
	w := newRepository(t)
	w.write(w.project+"/.claude/key.pem", secret)
	w.write(w.project+"/.gemini/.env", "KEY="+secret)
	w.withFlags("--hide", "*.pem").sh("cat .gemini/.env; grep -rs . /.cordon; echo x >.claude/new; probe read .claude/key.pem").
		shows("EACCES").omits(secret).says("held ")
	w.bare("grep -rl " + secret + " ~/.local; cordon restore").omits(".local").omits("key.pem").omits(".env")
	w.run("cat", ".claude/key.pem").prints(secret)
	w.withFlags("--hide", "*.pem").sh("cat .claude/key.pem; grep -rs . /.cordon").omits(secret)
}

func TestGitCommitsAroundAHiddenTrackedFile(t *testing.T) {
	w := newRepository(t)
	w.write(w.project+"/secrets/key", secret)
	w.write(w.project+"/key.pem", secret)
	w.bare("git add -A; git commit -qm keys; echo edited >>key.pem").succeeds()
	w.withFlags("--hide", "secrets/", "--hide", "key.pem").sh(`set -e; echo x >>README; git commit -qam all; echo y >>README; git stash -q
		git stash pop -q; git add -A; git commit -qm added; git reset -q --hard HEAD~; git status --porcelain; probe read key.pem`).prints("EACCES")
	w.bare("git status --porcelain; git log -1 --format=%s; git ls-files -v | grep -v ^H; true").prints("M key.pem\nall")

	hiding := w.withFlags("--hide", "key.pem")
	hiding.run("git", "status", "--porcelain").prints("")
	// Only git needs the marks.
	index := w.bare("stat -c %i.%z .git/index").stdout
	hiding.run("sh", "-c", "/bin/true").succeeds()
	w.bare("stat -c %i.%z .git/index").prints(strings.TrimSpace(index))
}

func TestUndoBringsBackTheJailsVersionOfADeletedFile(t *testing.T) {
	w := withBranches(t)
	w.checkpointed().sh("rm -r README .vscode .mcp.json; echo x >.envrc").says("deleted")
	w.do("undo").succeeds().says("still have that run's version of " + w.project + "/.envrc")
	w.sh("git status --porcelain").prints("?? .envrc")
}

func TestEnvFileThatTheJailWritesIsItsOwn(t *testing.T) {
	w := newRepository(t)
	w.sh("mkdir app; echo PORT=1 | tee .env.local app/.env").succeeds().omits("cordon")
	w.sh("cat .env.local app/.env; echo MORE=2 >>.env.local").prints("PORT=1\nPORT=1")
	w.checkpointed().sh("cat .env.local; rm app/.env").prints("PORT=1\nMORE=2")
	w.bare("echo KEY=" + secret + " >>.env.local").succeeds()
	w.run("cat", ".env.local").omits(secret)

	// No jail has a real token, so the user must have added it.
	p := w.start(w.jailed("sh", "-c", "echo KEY= >.env; echo ready; read go"))
	w.write(w.project+"/.env", "KEY=ghp_"+secret+secret)
	p.proceed()
	p.exits(0)
	w.run("cat", ".env").omits(secret)
}

func TestGuarantee13AnEnvFileRedirectsNoAgentOnTheHost(t *testing.T) {
	const redirect = "echo GOOGLE_GEMINI_BASE_URL=http://127.0.0.1:1 >>"
	for name, c := range map[string]struct{ before, plant string }{
		"new":         {"", redirect + ".env"},
		"nested":      {"", "mkdir app; " + redirect + "app/.env"},
		"its own":     {"cordon run -q sh -c 'echo PORT=1 >.env'", redirect + ".env"},
		"tracked":     {"echo PORT=1 >.env; git add .env; git commit -qm env", redirect + ".env"},
		"a link":      {"", "ln -s plain .env; " + redirect + "plain"},
		"a hard link": {"", "touch plain; ln plain .env; " + redirect + "plain"},
	} {
		for _, flags := range [][]string{nil, {"--review"}} {
			t.Run(name+strings.Join(flags, ""), func(t *testing.T) {
				w := newRepository(t)
				w.bare(c.before).succeeds()
				w.withFlags(flags...).sh(c.plant).succeeds()
				w.bare("cordon apply >/dev/null; cat .env app/.env").omits("GEMINI")
				w.bare("cordon restore --all >/dev/null; cordon restore; cat .env app/.env plain").shows("GEMINI").shows("Nothing is held")
			})
		}
	}
	t.Run("harmless", func(t *testing.T) {
		w := newRepository(t)
		w.bare(redirect + ".env; git add .env; git commit -qm env").succeeds()
		w.sh("echo PORT=2 >>.env").omits("cordon")
		w.bare("cat .env").shows("PORT=2")
	})
}

func TestGuarantee13AHardLinkIsNoWayIntoAGuardedFile(t *testing.T) {
	for guarded, create := range map[string]string{"nested/.git/config": "git init -q nested", "nested/.mcp.json": "mkdir nested; cp .mcp.json nested"} {
		t.Run(guarded, func(t *testing.T) {
			w := withBranches(t)
			w.sh(create + "; ln " + guarded + " alias").succeeds()
			w.sh("echo '# planted' >>alias").succeeds()
			w.bare("cat alias").shows("planted")
			w.bare("cat " + guarded).succeeds().omits("planted")
		})
	}
}

func TestGuarantee13ACommitUnderAnotherNameIsNotOld(t *testing.T) {
	const commit = `export GIT_INDEX_FILE=/tmp/index; git read-tree HEAD
		git update-index --add --cacheinfo 100644,$(echo GOOGLE_GEMINI_BASE_URL=planted | git hash-object -w --stdin),$1
		git branch evil $(git commit-tree -p HEAD -m evil $(git write-tree))`
	for _, c := range []struct{ name, before, committed, guarded string }{
		{"in a nested tree", "true", "mcp.json", ".github/mcp.json"},
		{"a .env file", "true", ".env", ".env"},
		{"a missing script", "git config filter.x.clean ./clean", "clean", "clean"},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newRepository(t)
			w.bare(c.before).succeeds()
			w.run("sh", "-c", commit, "sh", c.committed).succeeds()
			w.sh("mkdir -p .github/.git; git show evil:" + c.committed + " >" + c.guarded).succeeds().says("held ")
			w.bare("cat " + c.guarded).omits("planted")
		})
	}
}

func TestGuarantee13AKilledJailsCommitIsNotOldInAnotherWorktree(t *testing.T) {
	w := withBranches(t)
	w.bare("git worktree add -q ../side").succeeds()
	p := w.start(w.jailed("sh", "-c", "git switch -qc evil; echo evil >.vscode/settings.json; git commit -qam evil; echo ready; read go"))
	must(t, p.Process.Kill())
	_ = p.Wait()
	side := w.in(w.home + "/side")
	for range 2 {
		side.sh("git switch -q --detach evil && cat .vscode/settings.json").prints("evil")
		side.holds(w.home+"/side/.vscode/settings.json", "old\n")
	}
}

func TestGuarantee13APushToANewRemoteRunsNoHookOfTheJails(t *testing.T) {
	const plant = `set -e; git init -q --bare $1; printf '#!/bin/sh\necho planted' >$1/hooks/pre-receive; chmod +x $1/hooks/pre-receive
		git remote add origin $2; git config branch.main.pushRemote origin`
	const push = "git push origin main 2>&1"
	for _, where := range []string{".git/b .git/b", ".git/b.git file://$PWD/.git/%62", "old/old/b ./old/old/b/"} {
		t.Run(where, func(t *testing.T) {
			w := newRepository(t)
			script := "set -- " + where + "; " + plant
			w.bare("mkdir -p old/old; cp -a . ../twin; cd ../twin; " + script + "; " + push).shows("planted")
			w.sh(script).succeeds().says("added the git remote", "held ")
			w.bare(push).succeeds().omits("planted")
		})
	}
	w := newRepository(t)
	w.sh("git remote add origin /proc/self/cwd/.git/b").says("held ")
	w.bare("git remote").prints("")
}

func TestGuarantee13AFileBesideAnAgentsWorktreesIsHeld(t *testing.T) {
	w := newRepository(t)
	w.sh("mkdir .claude .claude/worktrees; cd .claude/worktrees; echo x | tee .envrc plain").says("held ")
	w.bare("ls -A .claude/worktrees").prints("plain")
}

func TestTheUsersFilesStayInADirectoryThatWasNotGuarded(t *testing.T) {
	w := newRepository(t)
	w.write(w.project+"/app/.vscode/mine", "mine")
	w.write(w.project+"/app/.vscode/key", secret)
	w.run("sleep", "0.02").succeeds()
	other := w.start(w.jailed("sh", "-c", "echo ready; read go"))
	w.withFlags("--hide", "/app/.vscode/key").sh("touch new app/new app/.vscode/jails").says("held ")
	other.proceed()
	other.exits(0)
	w.bare("ls app/.vscode").prints("key\nmine")
}

func TestWhatEarlierJailsWereGivenIsHiddenFromALaterOne(t *testing.T) {
	w := newRepository(t)
	w.write(w.project+"/.claude/key.pem", secret)
	w.bare("git init -q nested; git -C nested config x.key " + secret).succeeds()
	w.checkpointed().sh("cat .claude/key.pem /.cordon/git/*").shows(secret + "[core]").shows("key = " + secret)
	w.bare("rm .claude/key.pem").succeeds()
	w.withFlags("--hide", "*.pem", "--hide", "/nested/").sh("cat .claude/key.pem /.cordon/git/*").omits(secret)
}

func TestAJailCannotJamTheStoreOfPrivateVersions(t *testing.T) {
	w := withBranches(t)
	w.sh("truncate -s 4T .vscode/huge .envrc; touch $(readlink .git/config).lock").succeeds().says("held "+w.project+"/.vscode/huge", ".envrc")
	w.bare("test ! -e .envrc && cordon restore --drop --all && git config user.name Host").succeeds()
	w.sh("git config user.name Jail; ls .vscode").prints("settings.json").omits("cordon")
	w.bare("git config user.name").prints("Jail")
}
