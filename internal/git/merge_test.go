package git

import (
	"errors"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cordon/test/fixture"
)

func read(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	fixture.Must(t, err)
	return data
}

func merge(t testing.TB, base, private, host string) Merged {
	t.Helper()
	m, err := MergeConfig([]byte(base), []byte(private), []byte(host), func(remote string) bool { return remote == "jails" })
	fixture.Must(t, err)
	return m
}

// byName is git's reading of a text.
func byName(t testing.TB, text []byte) map[string][]string {
	t.Helper()
	list, ok := gitList(t, string(text))
	if !ok {
		t.Fatalf("git rejects %q", text)
	}
	settings := map[string][]string{}
	for _, entry := range list {
		name, _, _ := strings.Cut(entry, "\n")
		settings[name] = append(settings[name], entry)
	}
	return settings
}

func TestEverydayCommandsLeaveNothingHeld(t *testing.T) {
	for _, init := range []string{"git init", "git -c init.defaultSubmodulePathConfig=true init"} {
		dir := fixture.Dir(t)
		fixture.Sh(t, dir, "git init -q --bare up; git init -q lib; git -C lib commit -q --allow-empty -m x; "+init+" -q -b main r")
		fixture.Sh(t, dir+"/r", "git commit -q --allow-empty -m x")
		host := read(t, dir+"/r/.git/config")
		for _, command := range []string{
			"git remote add jails ../up", "git push -qu jails main", "git config branch.main.vscode-merge-base jails/main",
			"git branch -m topic", "git branch -q --track other topic", "git branch -qd other", "git config user.name ' A; \"B\"'",
			"git -c protocol.file.allow=always submodule -q add ../lib sub; git commit -qm sub", "git submodule -q deinit sub",
			"git submodule -q init", "git sparse-checkout set a", "git sparse-checkout disable",
			"GIT_CONFIG_GLOBAL=" + dir + "/global git maintenance register", "git remote set-url jails 'ssh://git@[fd00::1]/r'",
			"git remote remove jails",
		} {
			fixture.Sh(t, dir+"/r", command)
			private := read(t, dir+"/r/.git/config")
			m := merge(t, string(host), string(private), string(host))
			host = m.Host
			if len(m.Held) > 0 || !maps.EqualFunc(byName(t, host), byName(t, private), slices.Equal) {
				t.Fatalf("%s: %q are held, and the host has\n%s\nfor\n%s", command, m.Held, host, private)
			}
			if gains := strings.Contains(command, "remote add") || strings.Contains(command, "set-url"); gains != (len(m.Remotes) == 1) {
				t.Errorf("%s: the new remotes are %v", command, m.Remotes)
			}
			for _, path := range []string{"config", "config.worktree", "modules/sub/config"} {
				text, _ := os.ReadFile(dir + "/r/.git/" + path)
				if _, whole := HarmlessPart(text, OwnTreeOf(filepath.Dir(dir+"/r/.git/"+path))); !whole {
					t.Errorf("%s: %s is not harmless:\n%s", command, path, text)
				}
			}
		}
	}
}

const usersConfig = `[core]
	bare = false
[remote "origin"]
	url = https://example.test/r
	fetch = +refs/heads/*:refs/remotes/origin/*
[submodule "s"]
	url = https://example.test/s
	active = true
[commit]
	gpgsign = true
[hook "leaks"]
	command = scan
`

func TestHarmfulChangesAreHeld(t *testing.T) {
	dir := fixture.Dir(t)
	for _, change := range []string{
		"core.hooksPath x", "core.fsmonitor x", "alias.x !x", "include.path x", "core.bare true", "--unset core.bare", "core.worktree /",
		"core.repositoryFormatVersion 1", "extensions.partialClone origin", "rebase.instructionFormat x", "push.default matching",
		"remote.origin.url /x", "--add remote.origin.url /x", "remote.origin.pushurl /x", "remote.origin.push +a:b",
		"remote.origin.mirror true", "remote.origin.uploadpack x", "--remove-section remote.origin", "remote.pushDefault origin",
		"url./x.insteadOf https:", "remote.new.url ext::x", "remote.new.pushurl /x", "remote.new.fetch a:b",
		"remote.git@example.test:r.url /x", "branch.b.remote https://example.test/x", "branch.b.pushRemote directory",
		"submodule.s.url /x", "--unset submodule.s.url", "submodule.s.update !x", "submodule.s.gitdir .git/modules/../../x",
		"commit.gpgSign false", "--unset commit.gpgSign", "--add commit.gpgSign no", "tag.gpgSign false", "hook.leaks.enabled false",
		"--remove-section hook.leaks", "user.name a\x1b[2J",
	} {
		fixture.Write(t, dir+"/c", usersConfig)
		fixture.Git(t, dir, append([]string{"config", "--file=c"}, strings.Fields(change)...)...)
		fixture.Git(t, dir, "config", "--file=c", "pull.rebase", "true")
		private := string(read(t, dir+"/c"))
		m := merge(t, usersConfig, private, usersConfig)
		if string(m.Host) != usersConfig+"[pull]\n\trebase = true\n" || string(m.Private) != private || len(m.Held) == 0 || m.Remotes != nil {
			t.Errorf("%s: %q are held, and the host has\n%s", change, m.Held, m.Host)
		}
	}
}

func TestAddresses(t *testing.T) {
	for want, addresses := range map[bool][]string{
		true: {"ssh://git@[fd00::1]/r", "git@[fd00::1]:r", "https://[::1]/a::b", "git@example.test:a/b.git", "../a b", "/a::b", "file:///x"},
		false: {
			"", "ext::sh", "::x", "a+b.c::x", "hg://x", "HTTPS://x", "-x", "-x:y", "ssh://-oX/r", "ssh://a@-x/r", "[-x]:r", "ssh://%2dx/r",
			"ssh://a`x`b/r", "a$(x)b:r",
		},
	} {
		for _, address := range addresses {
			if isPlainAddress(address) != want {
				t.Errorf("%q: want %t", address, want)
			}
		}
	}
}

func TestEditsKeepTheRestOfTheText(t *testing.T) {
	for _, c := range []struct{ host, private, want string }{
		{"# a\r\n[User] ; b\r\n  name=A\r\n\r\n[x]k", "[x]k\n[user]name=A\nEmail=\"e\" # jail", "# a\r\n[User] ; b\r\n  name=A\r\n\tEmail = e\r\n\r\n[x]k"},
		{"\ufeff[user]\nname=A\n# c\n[x]\nk", "[x]k", "\ufeff# c\n[x]\nk"},
		{"[x][user] name=A\nemail=e\n[empty]\n", "[user]email=e", "[x][user]\nemail=e\n[empty]\n"},
		{"[x]k=v\\", "[x]k=v\n[user]name=\"#\"", "[x]k=v\\\n\n[user]\n\tname = \"#\"\n"},
		{"[user][x]k\n", "[x]k\n[user]name=A", "[user]\n\tname = A\n[x]k\n"},
	} {
		if got := string(merge(t, c.host, c.private, c.host).Host); got != c.want {
			t.Errorf("%q became %q, want %q", c.host, got, c.want)
		}
	}
}

// Git makes the changes on both sides, and reads the outcome.
func TestPropertyMergeAgreesWithGit(t *testing.T) {
	harmless := []string{"user.name", "user.email", "branch.a.b.merge", `branch.X "y\.rebase`, "color.diff.new"}
	names := append([]string{"core.pager", "user.signingkey", "a.k"}, harmless...)
	texts := []string{"a", "", " b ", "#;", `"\`, "é  x"}
	fixture.EachSeed(t, func(t *testing.T, random *rand.Rand) {
		dir := fixture.Dir(t)
		change := func(text []byte) []byte {
			fixture.Write(t, dir+"/c", string(text))
			for range random.IntN(6) {
				name := names[random.IntN(len(names))]
				fixture.Git(t, dir, "config", "--file=c", []string{"--add", "--replace-all"}[random.IntN(2)], name, texts[random.IntN(len(texts))])
				if random.IntN(3) == 0 {
					fixture.Git(t, dir, "config", "--file=c", "--unset-all", name)
				}
			}
			return read(t, dir+"/c")
		}
		base := change(change([]byte("# the user's\n[User] Name = first ; comment\n")))
		private, host := change(base), change(base)
		b, p, h := byName(t, base), byName(t, private), byName(t, host)
		m := merge(t, string(base), string(private), string(host))
		gotPrivate, gotHost := byName(t, m.Private), byName(t, m.Host)
		for _, name := range names {
			if slices.Equal(p[name], b[name]) {
				p[name] = h[name]
			} else if slices.Equal(h[name], b[name]) && slices.Contains(harmless, name) {
				h[name] = p[name]
			}
			if !slices.Equal(gotPrivate[name], p[name]) || !slices.Equal(gotHost[name], h[name]) ||
				slices.Contains(m.Held, name) == slices.Equal(p[name], h[name]) {
				t.Errorf("%s: base %q, private %q, host %q\ngive %q", name, base, private, host, m)
			}
		}
		again := merge(t, string(m.Base), string(m.Private), string(m.Host))
		if string(again.Host) != string(m.Host) || !slices.Equal(again.Held, m.Held) {
			t.Errorf("a second merge turns %q into %q", m, again)
		}
	})
}

func TestHarmlessPart(t *testing.T) {
	const kept = "[core]\n\tbare = true\n[extensions]\n\tsubmodulePathConfig = true\n"
	for _, rest := range []string{
		"", "[core]pager=x", "[extensions]refStorage=files:///x", "[branch \"b\"]remote=x", "[oops",
		"[core]worktree=../..", "[core]worktree=hooks",
	} {
		if got, whole := HarmlessPart([]byte("# comment\n"+kept+rest), OwnTreeOf("/none/r/.git")); string(got) != kept || whole != (rest == "") {
			t.Errorf("%s: got %q, %t", rest, got, whole)
		}
	}
	shared := Config{{Section: "core", Key: "worktree", Value: "../s"}}
	for text, want := range map[string]bool{
		"[core]sparseCheckout\nworktree=../s": true, "[core]worktree=/": false, "[core]bare": false,
		"[remote \"origin\"]pushurl=/x": false, "[commit]gpgsign=false": false,
	} {
		if got, whole := HarmlessWorktreePart([]byte(text), shared); whole != want || want == (len(got) == 0) {
			t.Errorf("%s: got %q, %t", text, got, whole)
		}
	}
}

func TestUpdateConfig(t *testing.T) {
	dir := fixture.Dir(t)
	fixture.Sh(t, dir, "echo a >c; chmod 640 c; ln -s c link; ln -s . here; mkfifo pipe; touch taken.lock")
	grow := func(old []byte) ([]byte, error) { return append(old, "b\n"...), nil }
	before := fixture.Describe(t, dir)
	for _, name := range []string{"link", "here/c", "pipe", "taken"} {
		if err := UpdateConfig(dir+"/"+name, grow); err == nil || errors.Is(err, ErrLocked) != (name == "taken") {
			t.Errorf("%s: %v", name, err)
		}
	}
	inode := fixture.Sh(t, dir, "stat -c %i c")
	fixture.Must(t, UpdateConfig(dir+"/c", func(old []byte) ([]byte, error) {
		fixture.Sh(t, dir, "! git config --file=c a.b c 2>/dev/null")
		return old, nil
	}))
	if after := fixture.Describe(t, dir); after != before || fixture.Sh(t, dir, "stat -c %i c") != inode {
		t.Errorf("something changed:\n%s", after)
	}
	fixture.Must(t, errors.Join(UpdateConfig(dir+"/c", grow), UpdateConfig(dir+"/new", grow)))
	if got := fixture.Sh(t, dir, "cat c new; stat -c %a c; echo *.lock"); got != "a\nb\nb\n640\ntaken.lock\n" {
		t.Errorf("got %q", got)
	}
}

// Whatever the texts look like, an edit changes the settings that it is meant to, and no others.
func FuzzEditConfig(f *testing.F) {
	for i, text := range spellings {
		f.Add(text, spellings[(i+1)%len(spellings)], uint8(i))
	}
	f.Fuzz(func(t *testing.T, text, other string, mask uint8) {
		d, err := parseDocument([]byte(text))
		if err != nil {
			return
		}
		from, _ := parseDocument([]byte(other))
		want := maps.Clone(d.values)
		var names []string
		for i, name := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(d.names, from.names)))) {
			if mask>>(i%8)&1 == 0 {
				names = append(names, name)
				want[name] = from.values[name]
			}
		}
		maps.DeleteFunc(want, func(_ string, v values) bool { return v == nil })
		if got, err := parseDocument(d.with(names, from)); err != nil || !maps.EqualFunc(got.values, want, values.equal) {
			t.Errorf("%q with %q from %q is %q, %v", text, names, other, got.text, err)
		}
	})
}
