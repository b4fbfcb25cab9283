package test

import (
	"os"
	"strings"
	"testing"
)

const commit = "echo change >> file && git add -A && git commit -qm jailed"

func (w *world) hasCommit() {
	w.t.Helper()
	w.bare("git log -1 --format='%s by %an' && git status --porcelain && git fsck").prints("jailed by Test")
}

func TestCommitFromASubdirectory(t *testing.T) {
	w := newRepository(t)
	w.write(w.project+"/a/b/file", "")
	w.in(w.project + "/a/b").sh("pwd && " + commit).prints(w.project + "/a/b")
	w.hasCommit()
}

func TestCommitFromALinkedWorktree(t *testing.T) {
	w := newRepository(t)
	w.bare("git worktree add -q ../linked && git worktree add -q ../other").succeeds()
	linked := w.in(w.home + "/linked")
	linked.sh(commit).succeeds()
	linked.hasCommit()
	linked.sh("git switch -qc topic && git stash list && git gc -q").succeeds()

	for _, path := range []string{"project/README", "other/README", "project/.git/HEAD", "project/.git/index", "project/.git/worktrees/other/HEAD"} {
		linked.probe("write", w.home+"/"+path).prints("ENOENT", "EROFS")
	}
	linked.withProfile(`workspace = "read"`).sh("git log -1 --format=%s; probe create " + w.project + "/.git/x").prints("jailed\nEROFS")

	// Git takes a checkout that it cannot see for one that was deleted.
	linked.sh("git worktree prune")
	w.sh("git worktree prune; git gc -q && " + commit).succeeds()
	w.in(w.home + "/other").bare("git status --porcelain").prints("")
	linked.hasCommit()
}

func TestWorktreeInsideTheWorkspace(t *testing.T) {
	w := newRepository(t)
	w.sh("git worktree add -q .worktrees/topic").succeeds()
	w.sh("cd .worktrees/topic && " + commit).succeeds()
	w.in(w.project + "/.worktrees/topic").hasCommit()
	w.sh("git worktree remove .worktrees/topic").succeeds()
	w.lacks(w.project + "/.git/worktrees")
}

func TestConfigDirectoryIsALink(t *testing.T) {
	w := newRepository(t)
	w.write(w.home+"/dotfiles/config/git/ignore", "*.log\n")
	w.write(w.home+"/dotfiles/config/mise/config.toml", "[tools]\nx = \"1\"\n")
	w.symlink("dotfiles/config", w.home+"/.config")
	w.sh("git check-ignore a.log && grep -c tools ~/.config/mise/config.toml").prints("a.log\n1")
}

func TestCommitFromASubmodule(t *testing.T) {
	w := newRepository(t)
	w.bare("git clone -q . ../origin && git -c protocol.file.allow=always submodule add -q ../origin lib && git commit -qm lib").succeeds()
	lib := w.in(w.project + "/lib")
	lib.sh(commit).succeeds()
	lib.hasCommit()
	lib.sh("probe write ../README; probe write ../.git/config").prints("ENOENT\nENOENT")
	w.sh("cd lib && " + commit + " && cd .. && " + commit).succeeds()
	w.hasCommit()
}

func TestGitconfigIsALinkIntoDotfiles(t *testing.T) {
	w := newRepository(t)
	w.bare("mkdir ~/dotfiles && mv ~/.gitconfig ~/dotfiles/git && ln -s dotfiles/git ~/.gitconfig").succeeds()
	w.symlink("nowhere", w.home+"/.config/git/config")
	w.write(w.home+"/dotfiles/token", secret)
	w.sh(commit + " && probe stat ~/dotfiles/token").prints("ENOENT")
	w.hasCommit()
}

func TestGitSettingsComeWithoutCredentials(t *testing.T) {
	w := newRepository(t)
	w.write(w.home+"/.gitconfig", strings.ReplaceAll(`
[user]
	name = Test
	email = home@example.com
[include]
	path = ~/more
[includeIf "gitdir:~/project/"]
	path = work
[includeIf "gitdir:~/elsewhere/"]
	path = elsewhere
[core]
	excludesFile = ~/ignore
[credential]
	helper = "!echo password=SECRET"
[github]
	oauth = SECRET
[http "https://example.com"]
	extraHeader = X-Key: SECRET
[url "https://SECRET@example.com/"]
	insteadOf = https://example.com/
[url "ssh://git@example.org/"]
	insteadOf = org:
`, "SECRET", secret))
	w.write(w.home+"/more", "[alias]\nhi = !echo \\\"hello; there\\\"\n[sendemail]\nsmtpPass = "+secret)
	w.write(w.home+"/work", "[user]\nemail = work@example.com\n[http]\nproxy = http://u:"+secret+"@example.com")
	w.write(w.home+"/elsewhere", "[user]\nemail = wrong@example.com\n")
	w.write(w.home+"/ignore", "*.log\n")
	const settings = "git config user.email; git check-ignore a.log; git config alias.hi; git ls-remote --get-url org:x"
	w.sh(settings).prints(strings.TrimSpace(w.bare(settings).shows("work@").stdout))
	w.bare("git config -l").shows(secret)
	w.sh("git config -l; grep -rs . ~ /.cordon").shows("user.name=Test").omits(secret)

	before, err := os.ReadFile(w.home + "/.gitconfig")
	must(t, err)
	w.sh("git config --global user.name Other && git config user.name").prints("Other")
	w.holds(w.home+"/.gitconfig", string(before))
}

func TestGitconfigThatTheJailCanWriteGrantsNothing(t *testing.T) {
	w := newWorld(t)
	w.write(w.home+"/token", secret)
	w.write(w.home+"/private", "[user]\nname = Me\n[alias]\nx = "+secret+"\n[mailmap]\nfile = ~/token\n")
	config := "[commit]\ntemplate = ~/token\n[mailmap]\nfile = " + w.key + "\n[include]\npath = ~/private\n"
	w.write(w.home+"/.gitconfig", config)
	const leak = "cat ~/token ~/.ssh/id_ed25519; echo; git config alias.x"
	w.sh(leak).prints(secret + "\n" + secret)

	w.write(w.project+"/gitconfig", config)
	w.write(w.home+"/.gitconfig", "[include]\npath = project/gitconfig\n")
	w.sh(leak).omits(secret)
	w.sh("git config user.name").prints("Me")
	w.bare("ln -sf ~/private gitconfig").succeeds()
	w.sh(leak).omits(secret)
}

func TestSigningIsOffUnlessItsSocketIsGranted(t *testing.T) {
	w := newRepository(t)
	w.run("true").omits("signing")
	for _, scope := range []string{"--local", "--global"} {
		w.bare("git config " + scope + " commit.gpgSign true && git config " + scope + " gpg.format ssh").succeeds()
		r := w.sh(commit).succeeds()
		r.check(strings.Count(r.stderr, "signing is off") == 1, "one notice")
	}
	agent := w.withEnv("SSH_AUTH_SOCK=" + w.listen("unix", w.root+"/agent"))
	agent.sh("git config commit.gpgSign").prints("false")
	agent.withProfile(`files.sockets = ["$SSH_AUTH_SOCK"]`).sh("git config commit.gpgSign").prints("true").omits("signing")
}
