package test

import (
	"bytes"
	"encoding/hex"
	"os"
	"strings"
	"testing"
)

// Git opens its logs and messages by name, and follows a link there.
func TestGuarantee14GitWritesThroughNoLinkOfAJails(t *testing.T) {
	const plant = `for f in COMMIT_EDITMSG FETCH_HEAD logs/refs/heads/main; do ln -sf "$HOME/notes" .git/$f; done`
	const work = "git commit -q --allow-empty -m more && git fetch -q ."
	for name, script := range map[string]string{
		"run":    "cordon run -q sh -c '" + plant + "'",
		"review": "cordon run -q --review sh -c '" + plant + "' && cordon apply",
		"moved": `cordon run -q sh -c 'mkdir logs && ln -s "$HOME/notes" logs/HEAD' &&
			cordon run -q sh -c 'rm -r .git/logs && mv logs .git && touch .git/logs/x'`,
		"unlisted": "cordon run -q sh -c '" + plant + "; chmod 300 .git/logs/refs'",
	} {
		t.Run(name, func(t *testing.T) {
			w := newRepository(t)
			w.write(w.home+"/notes", "mine\n")
			w.bare(script).succeeds().says("held " + w.project + "/.git/")
			w.bare(work).succeeds()
			w.holds(w.home+"/notes", "mine\n")
		})
	}
	t.Run("the user's own", func(t *testing.T) {
		w := newRepository(t)
		w.write(w.home+"/notes", "mine\n")
		w.bare("git config core.preferSymlinkRefs true && git switch -qc side && ln -s ~/notes .git/FETCH_HEAD").succeeds()
		w.sh("git switch -q main && git commit -q --allow-empty -m more").succeeds().omits("held")
		w.bare("git fetch -q . && git branch --show-current && grep -c mine ~/notes; true").prints("main\n0")
	})
}

// The hooks of a push run in the git directory, so a relative core.hooksPath starts there.
func TestGuarantee14HooksOfAPushToTheRepositoryItself(t *testing.T) {
	for _, where := range []string{"--local", "--global"} {
		t.Run(where, func(t *testing.T) {
			w := newRepository(t)
			w.bare("git config " + where + " core.hooksPath .husky/_").succeeds()
			w.sh(`mkdir -p .git/.husky/_ && cd .git/.husky/_ && printf '#!/bin/sh\ntouch ~/ran\n' >pre-receive && chmod +x *`).
				succeeds().says("held " + w.project + "/.git/.husky/_/pre-receive")
			w.bare("git push -q . main:one").succeeds()
			w.lacks(w.home + "/ran")
			w.bare("cordon restore --all && git push -q . main:two").succeeds()
			w.holds(w.home+"/ran", "")
		})
	}
}

func TestGuarantee14ANewRepositoryWorksOnNoTreeOutside(t *testing.T) {
	w := newWorld(t)
	w.write(w.home+"/README", "mine\n")
	w.sh("git init -q && git add -A && git commit -qm first && git config core.worktree ../..").succeeds().says("core.worktree")
	w.bare("git reset -q --hard").succeeds()
	w.holds(w.home+"/README", "mine\n")
	w.sh("git init -q inner && mkdir inner/tree && git -C inner config core.worktree ../tree").succeeds().omits("inner")
	w.bare("git -C inner rev-parse --show-toplevel").prints(w.project + "/inner/tree")
}

func TestAJailsRefspecCannotMakeAFetchDeleteBranches(t *testing.T) {
	w := newRepository(t)
	w.bare("git clone -q --bare . ../origin && git remote add origin ../origin && git switch -qc work && git branch unpushed").succeeds()
	w.sh("git remote set-branches origin main && git config fetch.prune true").succeeds().omits("held")
	w.sh("git config remote.origin.fetch '+refs/heads/u*:refs/heads/u*'").succeeds().says("remote.origin.fetch")
	w.bare("git fetch -q && git branch --list unpushed && git config remote.origin.fetch").
		prints("unpushed\n+refs/heads/main:refs/remotes/origin/main")
}

// The jail gets none of these settings, and the host's git runs them all the same.
func TestGuarantee13ScriptsOfSettingsThatStayOutside(t *testing.T) {
	w := newRepository(t)
	w.write(w.root+"/system", "[core]\neditor = tools/edit\n")
	w = w.withEnv("GIT_CONFIG_SYSTEM=" + w.root + "/system")
	w.bare(`git config --global core.sshCommand ~/project/tools/ssh && git config --global credential.helper '!tools/login'`).succeeds()
	guarded := []string{"ssh", "login", "edit"}
	for _, name := range append(guarded, "other") {
		w.write(w.project+"/tools/"+name, "mine\n")
	}
	w.sh("for f in tools/*; do echo jail >$f; done").succeeds()
	for _, name := range guarded {
		w.holds(w.project+"/tools/"+name, "mine\n")
	}
	w.holds(w.project+"/tools/other", "jail\n")
}

// A sparse index has one entry for a whole directory, and git looks into that if it is there.
func TestGuarantee14ARepositoryBehindASparseIndex(t *testing.T) {
	w := newRepository(t)
	// Git would not leave out a directory with a repository in it, so the index is given that tree afterwards.
	trees := w.bare(`mkdir -p a/b && touch a/b/file && git add a && git commit -qm more && git rev-parse HEAD:a &&
		git update-index --add --cacheinfo "160000,$(git rev-parse HEAD),a/b/inner" && git write-tree --prefix=a/ &&
		git reset -q && git sparse-checkout set --sparse-index none && mkdir -p a/b`).succeeds()
	before, after, _ := strings.Cut(strings.TrimSpace(trees.stdout), "\n")
	from, _ := hex.DecodeString(before)
	to, _ := hex.DecodeString(after)
	index, err := os.ReadFile(w.project + "/.git/index")
	must(t, err)
	w.write(w.project+"/index", string(bytes.ReplaceAll(index, from, to)))
	w.sh(`git init -q a/b/inner && git -C a/b/inner commit -q --allow-empty -m one &&
		git -C a/b/inner config core.fsmonitor 'touch ~/ran #' && cp index .git/index`).succeeds()
	w.bare("git status").succeeds()
	w.lacks(w.home + "/ran")
	w.bare("cordon restore --all && git status").succeeds()
	w.holds(w.home+"/ran", "")
}

func TestGuarantee13HooksOfAGrantedRepository(t *testing.T) {
	const plant = `cd ../lib && git commit -q --allow-empty -m work && echo jail >.envrc && echo jail >>.env &&
		{ git config user.name Jail; git config core.fsmonitor 'touch ~/ran'; cp /bin/false .git/hooks/pre-commit
		git init -q new && git -C new config core.fsmonitor 'touch ~/ran' && touch old/file old/inner/file; }`
	for name, flags := range map[string][]string{"run": nil, "checkpoint": {"--checkpoint"}, "review": {"--review"}} {
		t.Run(name, func(t *testing.T) {
			w := newRepository(t)
			lib := w.home + "/lib"
			w.write(lib+"/.env", "mine\n")
			w.bare("git init -q ../lib && git init -q ../lib/old/inner && git -C ../lib/old/inner config alias.mine '!true'").succeeds()
			w.withFlags("--write", "../lib").withFlags(flags...).sh(plant).succeeds().says("held " + lib + "/new/.git/config")
			w.in(lib).bare("git status -s >&2 && git -C new status -s && git -C old/inner mine && git log --format=%s").prints("work")
			w.lacks(w.home + "/ran")
			w.lacks(lib + "/.git/hooks/pre-commit")
			w.holds(lib+"/.envrc", "jail\n")
			w.holds(lib+"/.env", "mine\njail\n")
			if name != "review" {
				w.in(lib).bare("git config user.name").prints("Jail")
				w.bare("cordon restore ../lib/.git/hooks").succeeds()
				_, err := os.Stat(lib + "/.git/hooks/pre-commit")
				must(t, err)
			}
		})
	}
}

func TestGuarantee13SubmodulesOfAWorktreeInTheWorkspace(t *testing.T) {
	w := newRepository(t)
	w.bare(`git config --global protocol.file.allow always && git clone -q . ../lib && git submodule add -q ../lib &&
		git commit -qm lib && git worktree add -q trees/side && git -C trees/side submodule update -q --init`).succeeds()
	w.sh("git -C trees/side/lib config alias.x '!true' && git -C trees/side/lib x").succeeds().says("alias.x")
	w.bare("git -C trees/side/lib x").fails()
	w = w.withFlags("--read", "../lib")
	w.sh("git worktree add -q trees/new && git -C trees/new submodule update -q --init").succeeds().omits("held")
}

func TestKeptRepositoriesWorkOnNothingOfTheUsers(t *testing.T) {
	w := newRepository(t)
	w.bare(`git config --global protocol.file.allow always && git clone -q . lib && git submodule add -q ./lib &&
		git commit -qm lib && git remote add origin ~/project && git config extensions.worktreeConfig true`).succeeds()
	w.sh(`git clone -q --recurse-submodules . ../clone && git init -q ../new && git -C ../new config core.worktree ../.. &&
		git worktree add -q ../side && git -C ../side config --worktree remote.origin.pushurl ../elsewhere`).succeeds()
	w.bare("git worktree prune; cordon kept --take 2>&1; true").shows("new/.git/config").omits("clone/.git")
	w.lacks(w.home + "/new/.git/config")
	w.bare("git -C ../clone/lib status -s && git -C ../side remote get-url --push origin").prints(w.project)
}

func TestSettingsForADirectoryThatIsALink(t *testing.T) {
	w := newWorld(t)
	w.symlink(w.project, w.home+"/work")
	w.write(w.home+"/work.inc", "[remote \"origin\"]\nurl = https://forge.example/app.git\n")
	w = w.in(w.home + "/work")
	w.bare("git init -q && git config --global includeIf.gitdir:~/work/.path ~/work.inc && git remote").prints("origin")
	w.bare("cordon show --fetch").succeeds().shows("forge.example/app.git")
}

func TestGuarantee14GitCopiesNoSecretForALaterJail(t *testing.T) {
	for _, name := range []string{"../.ssh/id_ed25519", "link", ".env"} {
		t.Run(name, func(t *testing.T) {
			w := newRepository(t)
			w.write(w.project+"/.env", secret)
			w.sh(`ln -s ~/.ssh/id_ed25519 link && id=$(git rev-parse HEAD) && mkdir -p .git/rr-cache/$id &&
				printf '%s\t%s\0' $id ` + name + ` >.git/MERGE_RR`).succeeds().says(".git/MERGE_RR")
			w.bare("git commit -q --allow-empty -m more").succeeds()
			w.sh("grep -r '' .git/rr-cache").omits(secret)
		})
	}
	t.Run("a real conflict", func(t *testing.T) {
		w := newRepository(t)
		w.sh(`git config rerere.enabled true && git switch -qc side && echo one >README && git commit -qam one &&
			git switch -q main && echo two >README && git commit -qam two && git merge side`).exits(1).omits("held")
		w.bare("echo resolved >README && git commit -qam merged && cat .git/rr-cache/*/postimage").prints("resolved")
	})
}

func TestGuarantee14ARemoteInAFileOfItsOwn(t *testing.T) {
	for name, line := range map[string]string{"remotes": "URL: .git/x.git", "branches": ".git/x.git"} {
		t.Run(name, func(t *testing.T) {
			w := newRepository(t)
			w.sh("git init -q --bare .git/x.git && mkdir -p .git/" + name + " && echo '" + line + "' >.git/" + name + "/origin").
				succeeds().says("held " + w.project + "/.git/" + name + "/origin")
			w.bare("git push -q origin main").exits(128)
			w.bare("cordon restore --all && git push -q origin main").succeeds()
		})
	}
}
