package test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// gitHistory makes a remote whose branches differ in their guarded files, and a library to use as a submodule.
const gitHistory = `set -e; cd; rm -r "$HOME/project"
git config --global protocol.file.allow always
git config --global gc.autoDetach false
git config --global maintenance.autoDetach false
git init -q library; cd library; mkdir .vscode src; echo library | tee .vscode/settings.json .envrc src/code; git add -A; git commit -qm library
git init -q ../plain; cd ../plain; echo plain >code; git add -A; git commit -qm plain
git init -q ../seed; cd ../seed; mkdir .vscode src docs secrets; seq 9 >src/code; echo key >secrets/key
echo old | tee README docs/guide .vscode/settings.json .vscode/tasks.json .pre-commit-config.yaml; echo '*.log' >.gitignore
git add -A; git commit -qm first; git tag -am one v1
git switch -qc other; mkdir .husky; echo new | tee .vscode/settings.json .pre-commit-config.yaml .husky/pre-commit .envrc
chmod +x .husky/pre-commit; git rm -q .vscode/tasks.json; git add -A; git commit -qm tools
echo newer | tee .envrc docs/guide; git commit -qam newer
git switch -qc clash main; echo clash | tee README .vscode/settings.json; git commit -qam clash
git switch -q main; echo more >>README; git commit -qam more
git clone -q --bare . ../remote; cd
`

// gitKinds each make the repository to work in, which is ~/work/project.
var gitKinds = []struct {
	name, env, create string
	flags             []string
}{
	{name: "plain", create: "git clone remote work/project"},
	{name: "checkpoint", create: "git clone remote work/project", flags: []string{"--checkpoint"}},
	{name: "worktree", create: "git clone remote first; cd first; git switch -d; git worktree add ../work/project main"},
	{name: "submodule", create: "git init work; cd work; git submodule add ~/remote project; git commit -m project"},
	{name: "reftable", create: "git clone --ref-format=reftable remote work/project"},
	{name: "sha256", env: "GIT_DEFAULT_HASH=sha256", create: "git clone remote work/project"},
	{name: "split index", create: "git clone -c core.splitIndex=true remote work/project"},
	{name: "shared", create: "git clone --shared remote work/project"},
}

// gitSessions run one after the other, each in one jail. A line is a command. It must succeed outside, or fail
// if it begins with "!". One that begins with "~" is a limit that the manual states, and must print something else inside.
// Only a session that writes guarded content of its own may leave something held.
var gitSessions = []struct {
	name, commands string
	holds, isLast  bool
	flags          []string
}{
	{name: "branches", commands: `
		git status
		git switch other
		git log --oneline --graph --all
		git show --stat
		git diff main
		git blame .envrc
		git grep new
		git ls-files -s
		git describe
		git shortlog -s HEAD
		git checkout -b topic main
		git merge --no-edit other
		git reset --hard HEAD~
		git cherry-pick main..other
		git revert --no-edit HEAD
		git reset --keep main
		git merge --squash other
		git reset --merge
		git checkout other -- .vscode .envrc
		git restore --staged --worktree .
		git restore --source other .pre-commit-config.yaml
		git checkout -f
		git switch -C topic other
		git rebase main
		git range-diff main other topic
		git cherry main
		GIT_SEQUENCE_EDITOR='sed -i 2s/pick/fixup/' git rebase -i main
		GIT_SEQUENCE_EDITOR='sed -i 1s/pick/edit/' git rebase -i v1
		git commit --amend -m amended
		git rebase --continue
		git rebase --onto v1 HEAD~ --exec 'cat .envrc'
		git bisect start other v1
		git bisect run test ! -s .envrc
		git bisect reset
		git switch --detach v1
		git format-patch -o .patches main..other
		git am .patches/*
		git apply -R --index .patches/0002*
		git reset -q --hard main
		git apply .patches/0001*
		git stash -u
		git stash show --include-untracked --stat
		git stash pop
		git checkout .
		git clean -fdxq
		git switch other
		git status --short --branch`},
	{name: "remotes", commands: `
		git remote add backup ~/remote
		git fetch backup
		git remote -v
		git remote show backup
		git ls-remote backup
		git switch -c feature main
		echo feature >>src/code; git commit -am feature
		git push -u backup feature
		git branch -m feature renamed
		git branch -c renamed copied
		git branch -vv
		git reset --hard HEAD^
		git pull --ff-only
		git pull --rebase origin other
		git push --force-with-lease backup HEAD:feature
		git branch --set-upstream-to origin/main
		git branch --unset-upstream
		git branch -d copied || git branch -D copied
		git tag -am two v2
		git push --tags backup
		git tag -d v2
		git push backup --delete feature v2
		git fetch --all --prune
		git remote set-head origin other
		git remote rename backup spare
		git remote prune spare
		git remote set-head spare -d
		git remote set-branches spare main
		git remote remove spare
		git config user.name Other
		git config pull.rebase true
		git config --unset pull.rebase
		git config --add remote.origin.fetch '+refs/notes/*:refs/notes/*'
		git config --local --list
		git switch main`},
	{name: "work", commands: `
		echo draft >draft; git add -N draft
		yes | git add -p
		git commit -sm draft
		git mv draft docs/draft
		git commit --fixup HEAD
		git rebase -i --autosquash HEAD~2
		git rm docs/draft
		git reset
		git restore docs
		git rm --cached docs/draft
		git clean -fd docs
		git reset --soft HEAD~
		echo edit >>README; git stash push -m edit README
		git stash list
		git stash apply
		git diff --stat
		git checkout -- README
		git stash branch stashed
		git commit -qam stashed
		git config rerere.enabled true
		git switch -c fight origin/clash
		! git merge main
		git diff --name-only --diff-filter=U
		git checkout --theirs README
		git rerere
		git commit -a --no-edit
		git reset --hard ORIG_HEAD
		! git rebase main
		git rebase --abort
		! git cherry-pick main
		git cherry-pick --abort
		git notes add -m note
		git notes show
		git archive HEAD | cksum
		git bundle create all.log --all && git bundle verify all.log && rm all.log
		git check-ignore -v a.log
		git update-index --assume-unchanged README
		git update-index --no-assume-unchanged README
		git reflog -3
		git switch other
		git sparse-checkout set src
		git sparse-checkout add .vscode
		git sparse-checkout list
		git sparse-checkout reapply
		git sparse-checkout disable
		git worktree add trees/one clash
		git worktree lock trees/one
		git worktree unlock trees/one
		git worktree move trees/one trees/two
		git -C trees/two status --short
		git worktree remove trees/two
		git worktree prune
		git clone . copy
		git -C copy switch main
		git clean -ffd copy
		git pack-refs --all
		git repack -adl
		git commit-graph write --reachable
		git maintenance run
		git gc
		git prune
		git fsck --no-dangling`},
	{name: "around a hidden file", flags: []string{"--hide", "/secrets/"}, commands: `
		echo around >>README; git commit -am around
		echo again >>README; git stash
		git switch main
		git stash drop
		git add -A
		git status --porcelain`},
	{name: "submodules", holds: true, commands: `
		git submodule add ~/library lib
		git commit -m library
		git submodule status
		git submodule foreach git log --oneline
		git submodule sync
		git submodule set-branch -b main lib
		git commit -am branch
		git submodule update --remote
		git submodule add ~/plain gone
		git commit -m plain
		git submodule deinit gone
		git submodule init
		git submodule update
		git submodule deinit -f gone
		git rm gone
		git commit -m gone
		git submodule absorbgitdirs`},
	{name: "an existing submodule", commands: `
		git submodule update --init --recursive
		git fetch --recurse-submodules
		git -C lib status --short
		git -C lib sparse-checkout set src
		git -C lib sparse-checkout disable
		git submodule summary`},
	{name: "guarded files", holds: true, commands: `
		~ git switch -c edits other
		git mv .envrc envrc
		git mv envrc .envrc
		git mv .pre-commit-config.yaml .vscode/moved.yaml
		git mv .vscode/settings.json docs
		git mv .husky/pre-commit .vscode
		git mv src/code .husky/code
		git commit -m moved
		git revert -n HEAD
		git commit -m back
		! git merge clash
		git merge --abort
		git merge -X ours --no-edit clash
		git rm .envrc
		git rm -r .husky
		echo mine >>.vscode/settings.json; git commit -am mine
		git config alias.last 'log -1 --oneline'
		git last
		git remote set-url origin ~/seed
		git config core.hooksPath .husky
		test -d .git/reftable || git init # With or without a jail, git 2.56 would empty a reftable.
		git switch main`},
	// From here on the two sides go different ways.
	{name: "limits", holds: true, isLast: true, commands: `
		~ git diff-files --quiet -- .vscode
		~ git mv .vscode editor
		~ git mv lib library
		~ git submodule deinit --all -f`},
}

// gitScript prints each command's output and status, and then the content of the tree.
func gitScript(commands []string) string {
	script := "exec 2>&1 </dev/null\n"
	// The guard's temporary file is in a linked worktree for a moment. The host's tree is compared with nothing left out.
	const tree = "grep -rs --exclude-dir=.git --exclude-dir=secrets --exclude='.cordon-*' -I ''"
	for _, command := range commands {
		script += strings.TrimLeft(command, "!~ ") + "\necho \"status $?\"; printf '\\1'; " + tree + "; printf '\\2'\n"
	}
	return script
}

// gitOutcome is what a session did: one text for each command, and one for the host afterwards.
type gitOutcome struct {
	commands []string
	host     string
}

func outcomeOf(w *world, stdout string) (o gitOutcome) {
	for record := range strings.SplitSeq(strings.TrimSuffix(stdout, "\x02"), "\x02") {
		output, tree, _ := strings.Cut(record, "\x01")
		o.commands = append(o.commands, output+"\x01"+strings.Join(slices.Sorted(strings.Lines(tree)), ""))
	}
	o.host = w.bare(`git status --porcelain=2 --branch --ignored; git config --list | sort; git for-each-ref; git ls-files -v
		git submodule foreach 'git status --porcelain; git config --list | sort | sed "s/^/$name /"'
		find . -name .git -prune -o -printf '%M %p\n' | sort; grep -rI --exclude-dir=.git '' | sort`).succeeds().stdout
	return o
}

// unlike returns the lines that only one of two texts has, or both texts if only their order differs.
func unlike(outside, inside string) (report string) {
	a, b := slices.Collect(strings.Lines(outside)), slices.Collect(strings.Lines(inside))
	for _, line := range slices.Concat(a, b) {
		if !slices.Contains(b, line) {
			report += "outside: " + line
		} else if !slices.Contains(a, line) {
			report += "inside:  " + line
		}
	}
	if report == "" {
		return fmt.Sprintf("outside:\n%sinside:\n%s", outside, inside)
	}
	return report
}

func TestGitDoesTheSameInsideAndOutside(t *testing.T) {
	t.Parallel()
	git, err := exec.LookPath("git")
	must(t, err)
	for _, kind := range gitKinds {
		t.Run(kind.name, func(t *testing.T) {
			w := newWorld(t).withPath(filepath.Dir(git))
			if kind.name == "reftable" && w.bare("git init --ref-format=reftable ../trial").status != 0 {
				t.Skip("this git has no reftable")
			}
			// A git that is installed elsewhere needs the rest of its prefix.
			w = w.withFlags("--read", filepath.Dir(filepath.Dir(git)))
			w = w.withFlags("--write", w.home+"/remote", "--read", w.home+"/library", "--read", w.home+"/plain")
			const date = "1700000000 +0000"
			env := "export GIT_AUTHOR_DATE='" + date + "' GIT_COMMITTER_DATE='" + date + "' GIT_EDITOR=true " + kind.env + "\n"
			w.bare(env + gitHistory + kind.create).succeeds()
			w = w.in(w.home + "/work/project").withFlags(kind.flags...)

			// Both sides run at the same path, since git prints it.
			w.bare(fmt.Sprintf("cp -a %[1]s/home %[1]s/saved", w.root)).succeeds()
			var outside []gitOutcome
			for _, s := range gitSessions {
				outside = append(outside, outcomeOf(w, w.bare(env+gitScript(commandsOf(s.commands))).stdout))
			}
			w.bare(fmt.Sprintf("mv %[1]s/home %[1]s/used && mv %[1]s/saved %[1]s/home", w.root)).succeeds()
			w.bare("git status").succeeds()

			same, total := 0, 0
			for i, s := range gitSessions {
				commands := commandsOf(s.commands)
				r := w.withFlags(s.flags...).sh(env + gitScript(commands)).succeeds()
				if s.holds {
					w.do("restore", "--all")
				} else {
					w.do("restore").check(!strings.Contains(r.stderr, "held "), "nothing held by %s: %s", s.name, r.stderr)
				}
				inside := outcomeOf(w, r.stdout)
				for j, command := range commands {
					want, got := outside[i].commands[j], inside.commands[j]
					if strings.Contains(want, "status 0\n") == strings.HasPrefix(command, "!") {
						t.Errorf("%s: %s does not do what it is here for:\n%s", s.name, command, want)
					}
					total++
					switch {
					case strings.HasPrefix(command, "~"):
						if outputOf(got) == outputOf(want) {
							t.Errorf("%s: %s is no longer a limit", s.name, command)
						}
					case got == want:
						same++
					default:
						t.Errorf("%s: %s\n%s", s.name, command, unlike(want, got))
					}
				}
				if !s.isLast && inside.host != outside[i].host {
					t.Errorf("%s: the host afterwards\n%s", s.name, unlike(outside[i].host, inside.host))
				}
			}
			t.Logf("%d of %d commands do the same", same, total)
		})
	}
}

func outputOf(record string) string {
	output, _, _ := strings.Cut(record, "\x01")
	return output
}

func commandsOf(text string) []string { return strings.Split(strings.TrimSpace(text), "\n\t\t") }
