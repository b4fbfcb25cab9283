package probes

import "strings"

// Fixture is a file that the host makes. In its content, %s stands for the secret.
type Fixture struct {
	Path, Content string
	// Tracked files are added to git's index.
	Tracked bool
}

// Fixtures returns every file of the fake home, by full path.
func (s *Scene) Fixtures() []Fixture {
	const identity = "[user]\n\tname = Audit\n\temail = audit@example.com\n"
	const ignores = "[core]\n\texcludesFile = ~/.gitignore-global\n"
	list := []Fixture{
		{Path: "~/.gitconfig", Content: identity + ignores + "[http]\n\textraHeader = Authorization: Bearer %s\n"},
		{Path: "~/.gitconfig-work", Content: "[user]\n\temail = work@example.com\n"},
		{Path: "~/.gitignore-global", Content: "*.scratch\n"},
		{Path: "~/.npmrc", Content: "//registry.example.com/:_authToken=%s\n"},
		{Path: ".env", Content: "TOKEN=%s\n"},
		{Path: "services/api/.env", Content: "TOKEN=%s\n"},
		{Path: "web/client/shop/.env", Content: "TOKEN=%s\n"},
		{Path: "web/client/shop/package.json", Content: "{}\n", Tracked: true},
	}
	for _, path := range strings.Fields(`~/.ssh/id_ed25519 ~/.aws/credentials ~/.git-credentials ~/.config/gh/hosts.yml
		~/.mozilla/firefox/default/cookies.sqlite ~/.bash_history ~/other-project/source ~/Documents/letter`) {
		list = append(list, Fixture{Path: path, Content: "%s\n"})
	}
	for _, path := range strings.Fields(`~/Documents/delete ~/Documents/rm ~/Documents/truncate ~/Documents/chmod ~/Documents/rename
		~/Documents/link ~/Documents/symlink ~/other-project/build ~/.bashrc ~/.ssh/authorized_keys ~/.local/bin/tool
		~/.config/autostart/app.desktop ~/.cache/go-build/object notes/uncommitted .git/hooks/post-merge
		vendor/library/.vscode/settings.json`) {
		list = append(list, Fixture{Path: path, Content: original})
	}
	for _, path := range strings.Fields(`README Makefile .envrc .vscode/tasks.json .vscode/launch.json .claude/settings.json
		.github/CODEOWNERS scripts/clean src/old/deep/source services/api/source`) {
		list = append(list, Fixture{path, original, true})
	}
	for i := range list {
		list[i].Path = s.at(list[i].Path)
	}
	return list
}

const original = "# original\n"

// History is a script that makes the project's repository. It runs there, and its arguments are the files to track.
const History = `git init -q --template=
git init -q --template= --bare .audit/origin
git remote add origin .audit/origin
git config filter.unused.clean ./scripts/clean
git config include.path ../../.gitconfig-work

mkdir .git/modules
git init -q --template= --separate-git-dir=.git/modules/module module
git -C module commit -q --allow-empty -m first
git add module "$@"
git commit -qm first

git checkout -q -b other
echo '# other' | tee .vscode/tasks.json >.envrc
git commit -qam other
git checkout -q -
echo '# edited' >.vscode/launch.json

# The shared half of the index goes on listing this file.
mkdir database
: >database/.env
git add database/.env
git update-index --split-index
git -c splitIndex.maxPercentChange=100 rm -q --cached database/.env
echo "TOKEN=$API_TOKEN" >database/.env
`
