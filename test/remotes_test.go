package test

import (
	"testing"
)

const listOther = "git ls-remote BASE/team/other.git"

func TestGuarantee34ARemoteFromAJailNeedsApproval(t *testing.T) {
	const add = "git remote add other BASE/team/other.git"
	for name, plant := range map[string]func(r *remoteWorld){
		"added": func(r *remoteWorld) { r.sh(r.spell(add)).succeeds().says("the jail added the git remote other") },
		"added, and renamed by the user": func(r *remoteWorld) {
			r.sh(r.spell(add)).succeeds()
			r.outside("git remote rename other mine")
		},
		"as a submodule": func(r *remoteWorld) { r.sh(r.spell("git config submodule.lib.url BASE/team/other.git")).succeeds() },
		"in .gitmodules": func(r *remoteWorld) { r.sh("git config -f .gitmodules submodule.lib.url ../other.git").succeeds() },
		"changed and restored": func(r *remoteWorld) {
			r.sh(r.spell("git remote set-url origin BASE/team/other.git")).succeeds()
			r.do("restore", ".git/config").succeeds()
		},
		"rewritten and restored": func(r *remoteWorld) {
			r.sh(r.spell("git config url.BASE/team/other.insteadOf BASE/team/app")).succeeds()
			r.do("restore", ".git/config").succeeds()
		},
		"without namespaces": func(r *remoteWorld) { r.withFlags("--no-namespaces").sh(r.spell(add)).succeeds() },
		"exposed":            func(r *remoteWorld) { r.withFlags("--expose", ".git/config").sh(r.spell(add)).succeeds() },
		"in a new repository": func(r *remoteWorld) {
			r.outside("mv .git ../old.git")
			r.sh(r.spell("git init -q && " + add)).succeeds()
		},
		"in an old repository that was moved into place": func(r *remoteWorld) {
			r.outside(add + " && mv .git planted")
			r.sh("mv planted .git").succeeds()
		},
		"in a review": func(r *remoteWorld) {
			r.outside("mv .git ../old.git")
			r.withFlags("--review").sh(r.spell("git init -q && " + add)).succeeds()
			r.do("apply").succeeds()
		},
		"in a nested repository": func(r *remoteWorld) {
			r.sh(r.spell("git init -q inner && cd inner && " + add)).succeeds()
			r.world = r.in(r.project + "/inner")
		},
		"in a granted directory": func(r *remoteWorld) {
			r.outside("mkdir ~/code")
			r.withFlags("--write", r.home+"/code").sh(r.spell("git init -q ~/code/new && cd ~/code/new && " + add)).succeeds()
			r.world = r.in(r.home + "/code/new")
		},
		"in an included file that was missing": func(r *remoteWorld) {
			r.outside("git config include.path mine.inc")
			r.sh(r.spell("git config -f .git/mine.inc remote.other.url BASE/team/other.git")).succeeds()
		},
		"in an included file of the branch that the jail chose": func(r *remoteWorld) {
			r.outside("git config -f ~/release.inc remote.other.url BASE/team/other.git")
			r.outside("git config includeIf.onbranch:release.path ~/release.inc")
			r.sh("git switch -qc release").succeeds()
		},
		"in an included file of the work tree": func(r *remoteWorld) {
			r.outside("git config -f shared.inc remote.other.url BASE/team/other.git && git config include.path ../shared.inc")
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRemoteWorld(t).loggedIn()
			plant(r)
			r.pushing(listOther).exits(128).says("cordon trust")
			if r.hasReached("/team/other.git") {
				t.Error("the server was asked for the jail's remote")
			}
			r.do("trust").succeeds().shows("+ git may fetch from " + r.base + "/team/other.git")
			r.pushing(listOther).succeeds().shows("refs/heads/main")
		})
	}
}

func TestGuarantee34ASecondNameDoesNotOpenARemoteForPushes(t *testing.T) {
	for name, c := range map[string]struct{ closing, planting string }{
		"pushurl":       {"remote.up.pushurl no_push", "git remote add again BASE/team/other.git"},
		"pushInsteadOf": {"url.no_push.pushInsteadOf BASE/team/other", "git config remote.up.pushurl BASE/team/other.git"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRemoteWorld(t).loggedIn()
			r.outside("git remote add up BASE/team/other.git && git config --global " + c.closing)
			r.sh(r.spell(c.planting)).succeeds()
			r.do("restore", ".git/config")
			const push = "git fetch -q up && git -c remote.to.url=x -c remote.to.pushurl=BASE/team/other.git push to HEAD:agent/a"
			r.pushing(push).exits(128).says("a jail added or changed it")
			r.do("trust").succeeds()
			r.pushing(push).succeeds()
		})
	}
}

func TestTheUsersRemotesNeedNoApproval(t *testing.T) {
	r := newRemoteWorld(t).loggedIn()
	r.sh(r.spell("git remote add again BASE/team/app.git && git config pull.rebase true")).succeeds()
	r.withFlags("--no-namespaces").sh("git config pull.ff only").succeeds()
	r.outside("git remote add other BASE/team/other.git && git worktree add -q ../linked")
	r.do("trust").prints("Nothing needs approval.")
	r.world = r.in(r.home + "/linked")
	r.pushing("git fetch -q origin && git push -q other HEAD:agent/a").succeeds().omits("warning")
	r.outside("git -C SERVER/team/other.git rev-parse agent/a")
}

func TestAHeldAddressIsNotUsedAndApprovalCanBeWithdrawn(t *testing.T) {
	r := newRemoteWorld(t).loggedIn()
	r.pushing("git remote set-url origin BASE/team/other.git && git fetch origin").exits(128).says("not one of this repository's remotes")
	r.pushing("git remote add other BASE/team/other.git; git fetch origin").exits(128)
	r.do("trust").shows("+ git may push to " + r.base + "/team/other.git, which is the remote other (a jail added or changed it)")
	r.pushing(listOther).succeeds()
	r.do("trust", "--revoke").succeeds()
	r.pushing(listOther).exits(128).says("warning: the remote other (" + r.base + "/team/other.git) is refused")
}

func TestGuarantee34PushesGoWhereGitWouldSendThem(t *testing.T) {
	for name, setUp := range map[string]string{
		"pushurl":       "git config remote.origin.pushurl BASE/team/other.git",
		"pushInsteadOf": "git config --global url.BASE/team/other.pushInsteadOf BASE/team/app",
		"a conditional include with a token": `git config -f ~/work url.https://me:TOKEN@AUTHORITY/team/.insteadOf team: &&
			git config --global 'includeIf.gitdir:~/project/.path' work && git config remote.origin.pushurl team:other.git`,
	} {
		t.Run(name, func(t *testing.T) {
			r := newRemoteWorld(t).loggedIn()
			r.outside(setUp)
			r.pushing("git fetch -q && git push -q origin HEAD:agent/a && ! git -c url.BASE/team/app.git.pushInsteadOf=x: push x: HEAD:agent/a").
				succeeds().says("is only for fetching")
			r.outside("git -C SERVER/team/other.git branch --list 'agent/*'; git -C SERVER/team/app.git branch --list 'agent/*'").prints("agent/a")
		})
	}
}

func TestSubmodulesOfTheUsersCanBeFetchedAndNotPushed(t *testing.T) {
	r := newRemoteWorld(t).loggedIn()
	r.outside(`git clone -q --bare . SERVER/team/deep.git && git submodule -q add ../other.git lib && git -C lib submodule -q add ../deep.git deep`)
	r.pushing("git -C lib fetch -q && git -C lib/deep fetch -q && ! git -C lib push origin HEAD:agent/a").
		succeeds().says("the submodule lib may only be fetched")
	r.do("trust").prints("Nothing needs approval.")
}

func TestRemotesInTheOtherCommands(t *testing.T) {
	r := newRemoteWorld(t).loggedIn()
	r.outside("git remote set-url origin https://me:TOKEN@AUTHORITY/team/app.git && git remote add old git://example.test/a.git")
	r.do("show", "--push", "agent/*").shows("git.push").shows(r.base + "/team/app.git").shows("the remote origin: fetch; push agent/*").
		shows("the remote old is left out").omits(remoteToken)
	r.do("why", "--fetch", "--host", r.authority).shows("allowed " + r.authority).shows("only git's requests")
	r.do("why", "--host", r.authority).shows("denied " + r.authority).shows("--fetch")
	r.do("export", "bwrap", "--push", "agent/*", "--", "true").succeeds().says("NO push is checked")

	r.withFlags("--fetch", "--net", "none").refuses("git.fetch (--fetch) needs the proxy")
	r.withFlags("--push", "a", "--net", "host").refuses("git.push (--push) needs the proxy")
	r.withFlags("--fetch", "--no-namespaces", "--net", "none").refuses("needs the proxy")
	r.withFlags("--push", "refs/tags/*").refuses("only branches can be pushed")
	r.withProfile(`network.deny = ["localhost"]`).withFlags("--fetch").sh("git fetch").exits(128).says("network.deny has", "beats any grant")
	if r.hasReached("/") {
		t.Error("a denied host was reached")
	}

	profile := func(keys string) { r.write(r.project+"/profiles.toml", "version = 1\n[profile.default]\n"+keys+"\n") }
	profile("git.fetch = true")
	r.refuses("+ git.fetch true")
	profile("git.push = ['agent/*']")
	r.refuses("+ git.push agent/*")
	r.do("trust").succeeds()
	profile("git = { fetch = true, push = ['agent/fix-*'] }")
	r.sh("git push -q origin HEAD:agent/fix-1").succeeds()
	r.do("log", "--json").shows("agent/fix-*").omits(remoteToken)
	profile("git.push = ['agent*']")
	r.refuses("+ git.push agent*")
}

func TestHintsForGitNameItsFlags(t *testing.T) {
	r := newRemoteWorld(t).loggedIn()
	r.outside(`git remote add alias git@work.example.test:team/app.git && git remote add web https://forge.example.test/app.git &&
		printf 'Host work.example.test\n HostName forge.example.test\n' >~/.ssh/config`)
	const fix = "so for git run cordon with --fetch, or --push 'agent/*'"
	r.sh("getent hosts work.example.test; cat $CORDON_DENIALS").shows(fix).says("the remote alias is there", fix).omits("--allow")
	r.run("git", "fetch", "web").exits(128).says("the remote web is there", fix).omits("--allow")
	r.sh("git fetch origin").exits(128).says("the remote origin is there", fix)
	r.withFlags("--allow", r.authority).sh("git fetch origin").exits(128).says("your git logins stay outside the jail", "--fetch")
}
