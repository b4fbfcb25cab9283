package git

import (
	"slices"
	"strings"
	"testing"
)

func TestRuns(t *testing.T) {
	for setting, want := range map[string]string{
		"core.hookspath=:(optional).githooks":                        ".githooks/",
		"core.hookspath=~/hooks":                                     "/h/hooks/",
		"core.fsmonitor=./s/m --quiet":                               "s/m",
		"core.fsmonitor=true":                                        "",
		"core.editor=code --wait":                                    "",
		"core.askpass=bin/ask me":                                    "bin/ask me",
		"gpg.ssh.program=ssh-keygen":                                 "",
		"user.name=./x":                                              "",
		"filter.lfs.clean=git-lfs clean -- %f":                       "",
		"filter.x.clean=sh scripts/x.sh 2>/dev/null >out.txt":        "scripts/x.sh",
		"filter.x.smudge=env A=1 python3.12 -u tool data":            "tool",
		"diff.x.textconv=uv run tool.py":                             "tool.py",
		"diff.x.command=python -m a.b":                               "a/b.py,a/b/__main__.py",
		"merge.x.driver='my dir/m' %O %A \"b c\"/d e\\ f/g":          "my dir/m,b c/d,e f/g",
		"hook.x.command=a && ./b | c/d; (~/e) # ./no":                "b,c/d,/h/e",
		`hook.x.command="$(git rev-parse --show-toplevel)/x" "$@" .`: "x",
		"hook.x.command=`git rev-parse --git-dir`/x ${HOME}/y $Z/z":  ".git/x,/h/y",
		"hook.x.command=bash -ec 'cd t && ./x'":                      "x,t/x",
		"hook.x.command=node --require=./a.js < b.js":                "a.js,b.js",
		`pager.log=echo "$(./p)" a/b`:                                "p",
		"alias.x=!f() { git diff origin/main -- a.c; . lib; }; f":    "lib",
		"alias.x=log origin/main":                                    "",
		"alias.x=rebase -x ./check origin/main":                      "check",
		"alias.x.command=!git bisect run sh t":                       "t",
		"credential.helper=store --file ~/.c":                        "",
		"credential.https://a.test.helper=!./h":                      "h",
		"credential.helper=/bin/h get":                               "/bin/h",
		"submodule.s.update=!./u":                                    "u",
	} {
		name, value, _ := strings.Cut(setting, "=")
		dot := strings.LastIndexByte(name, '.')
		section, subsection, _ := strings.Cut(name[:dot], ".")
		var got []string
		for _, target := range (Setting{Section: section, Subsection: subsection, Key: name[dot+1:], Value: value}).Runs("/h") {
			if target.Dir {
				target.Path += "/"
			}
			got = append(got, target.Path)
		}
		if strings.Join(got, ",") != want {
			t.Errorf("%s: got %q, want %s", setting, got, want)
		}
	}
}

func FuzzRuns(f *testing.F) {
	f.Add("a \"$(b `c` ${d})/e\" 'f' \\g >h; sh -c 'cd i; ./j' # k")
	f.Fuzz(func(t *testing.T, command string) {
		targets := Scripts("./first; "+command, "/h")
		if targets[0].Path != "first" || slices.ContainsFunc(targets, func(t Target) bool { return t.Path == "" || strings.Contains(t.Path, unknown) }) {
			t.Errorf("%q runs %v", command, targets)
		}
	})
}
