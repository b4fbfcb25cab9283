package git

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"cordon/internal/linux"
	"cordon/test/fixture"
)

var spellings = []string{
	"\ufeff[User]\r\n\tName = A B ; comment\r\n[core] bare = false\n",
	"[a \"Sub \\\"x\\\" \\\\.y\"]\nk = \" padded \" # x\nempty =\n[Old.Style]\nk=v",
	"[alias]\nx = \"!f() { a; \\\n b #c; }\"\\t\\n\\\\ end\n",
	"[user] name=A\n[user \"\"] name=B\n[user.] name=C\n[user \".\"] name=D\n[user..] name=E",
	"[a.B \"C.d\"] k=1\n[a \"b\"] k=2\n[a.b] k=3\n[a \"\\q\"] k=4",
	"[ \"x\"] k=1\n[.x] k=2\n[.] k=3\n[core] hooksPath=after",
	"[a]\nflag\nFlag-2 \t\nlast",
	"[a]\nk = a  \\\r\n  b\\b\"\r\"\nend = x\\",
	"nosection = 1\n[a]k=\xff\xfe",
	"[a]\n1k = v", "[a]\n-k = v", "[a]\nk # comment", "[]\nk=v", "[a \"b\" ]\nk=v", "[a_b]\nk=v", "\xef\xbb[a]\nk=v",
}

// gitList returns git's reading of a file, and whether git accepts it.
func gitList(t testing.TB, text string) (list []string, ok bool) {
	t.Helper()
	cmd := exec.Command("git", "config", "--file=-", "--list", "-z")
	cmd.Stdin, cmd.Dir, cmd.Env = strings.NewReader(text), "/", fixture.GitEnv()
	out, err := cmd.Output()
	if cmd.ProcessState == nil {
		t.Fatal(err)
	}
	for entry := range strings.SplitSeq(string(out), "\x00") {
		// Git lists a key that is in no section, and has no way to look it up.
		if name, _, _ := strings.Cut(entry, "\n"); strings.Contains(name, ".") {
			list = append(list, entry)
		}
	}
	return list, err == nil
}

func compareWithGit(t *testing.T, text string) (accepted bool) {
	t.Helper()
	config, err := ParseConfig([]byte(text))
	var got []string
	for _, e := range config {
		if e.NoValue {
			got = append(got, e.Name())
		} else {
			got = append(got, e.Name()+"\n"+e.Value)
		}
	}
	want, accepted := gitList(t, text)
	if accepted != (err == nil) || !slices.Equal(got, want) {
		t.Errorf("%q\n we read %q, %v\ngit reads %q, accepted: %t", text, got, err, want, accepted)
	}
	if again, ok := gitList(t, config.String()); !ok || !slices.Equal(again, want) {
		t.Errorf("%q is written as %q\ngit reads %q, want %q", text, config.String(), again, want)
	}
	return accepted
}

func TestConfigAgreesWithGit(t *testing.T) {
	for _, text := range spellings {
		compareWithGit(t, text)
	}
}

func randomConfig(random *rand.Rand, blanks []string) string {
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	some := func(from ...string) (s string) {
		for range random.IntN(4) {
			s += pick(from...)
		}
		return s
	}
	text := pick("", "", "\ufeff")
	for range 1 + random.IntN(8) {
		text += some(blanks...)
		switch random.IntN(12) {
		case 0:
			text += pick("#", ";") + some("x", "\"", "\\", "[a]")
		case 1, 2:
			text += "[" + pick("a", "User", "a-1", ".") + some(".", "B", "c") + "]"
		case 3, 4:
			text += "[" + pick("a", "User", "a.B", "") + pick(" ", "\t ") + `"` + some(".", "B", " ", `\"`, `\\`, `\n`, "]", "#", "é") + `"]`
		case 5:
			text += pick("k", "Flag") + some(blanks...)
		default:
			text += pick("k", "Name", "k-2") + some(blanks...) + "="
			for range random.IntN(5) {
				quoted := `"` + some(" ", "\t", "\r", "#", ";", "q", `\"`, "\\\n") + `"`
				text += pick("v", "Ü\xff", "=", "[", pick(blanks...), quoted, `\n`, `\t`, `\b`, `\\`, `\"`, "\\\n", "\\\r\n", " # c")
			}
		}
		text += pick("\n", "\n", "\r\n")
	}
	if random.IntN(4) == 0 {
		at := random.IntN(len(text))
		text = text[:at] + pick("", `"`, `\`, "[", "]", "\n", " ", "1", "_", ".") + text[at+1:]
	}
	return text
}

func TestPropertyConfigAgreesWithGit(t *testing.T) {
	// Older versions of git turn an unquoted tab or CR inside a value into a space.
	probe, _ := gitList(t, "[a]k=a\tb")
	keepsTabs := slices.Equal(probe, []string{"a.k\na\tb"})
	fixture.EachSeed(t, func(t *testing.T, random *rand.Rand) {
		accepted := 0
		for range 25 {
			var text string
			if keepsTabs {
				text = randomConfig(random, []string{" ", "\t"})
			} else {
				// A damaged quote could leave one unquoted, so there are none at all.
				text = strings.NewReplacer("\r\n", "\r\n", "\r", " ", "\t", " ").Replace(randomConfig(random, []string{" "}))
			}
			if compareWithGit(t, text) {
				accepted++
			}
		}
		if accepted == 0 {
			t.Error("git accepted no input, so only errors were compared")
		}
	})
}

func TestEmptySubsectionIsAnotherSection(t *testing.T) {
	config, err := ParseConfig([]byte("[user] name=A\n[user \"\"] name=B\n"))
	if got := config.Get("user.name"); got != "A" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestIsTrueAgreesWithGit(t *testing.T) {
	for _, value := range []string{"", "TRUE", "Off", "no", "yes", "0", "00", "-0", "+0", "0x0", "0k", "0G", "1", "-1", "0x10", "010", "2m"} {
		want := fixture.Git(t, "/", "-c", "a.b="+value, "config", "--type=bool", "a.b")
		if IsTrue(value) != (want == "true\n") {
			t.Errorf("git takes %q for %s", value, want)
		}
	}
}

func TestConfigErrorNamesTheBadLine(t *testing.T) {
	for _, bad := range []string{"[a", "k = \"open", "k = \\q", "= v", "[a b]", "[a \"b\x00\"]", "k = \x00"} {
		entries, err := ParseConfig([]byte("[a]\nk = v\n" + bad))
		if len(entries) != 1 || err == nil || err.Error() != "bad line 3" {
			t.Errorf("%q gives %v, %v", bad, entries, err)
		}
	}
}

func copyOf(home string, trusted bool) UserConfig {
	return CopyUserConfig(linux.User{Home: home}, func(path string) (linux.File, bool, error) {
		file, err := new(linux.Resolver).Resolve(path)
		return file, trusted, err
	}, "/jail/config-", Repository{})
}

func TestCopyFollowsOnlyTheIncludesThatGitDoes(t *testing.T) {
	home := fixture.Dir(t)
	fixture.Write(t, home+"/other", "[user] name=included")
	for _, header := range []string{`[include]`, `[Include]`, `[include ""]`, `[include "x"]`, `[include.x]`, `[includeIf]`, `[includeIf ""]`} {
		fixture.Write(t, home+"/.gitconfig", "[user] name=main\n"+header+" path=other")
		want := fixture.Git(t, home, "config", "--includes", "--file=.gitconfig", "user.name")
		if got := copyOf(home, true); got.Main.Get("user.name")+"\n" != want || len(got.Conditional) > 0 {
			t.Errorf("%s: got %+v, and git says %s", header, got, want)
		}
	}
}

func TestCopyLeavesOutCredentials(t *testing.T) {
	home := fixture.Dir(t)
	fixture.Write(t, home+"/work", "[user] email=work@example.test\n[github] token=CANARY")
	fixture.Write(t, home+"/.gitconfig", `[user] name=A
		[includeIf "gitdir:./src/"] path=work
		[include] path=.gitconfig
		[core] excludesFile=~/ignore
		sshCommand=CANARY
		[credential] helper=CANARY
		[http] extraHeader=CANARY
		[url "https://me:CANARY@example.test/"] insteadOf=x
		[url "ssh://git@example.test/"] insteadOf=y`)
	got := copyOf(home, true)
	conditional := got.Conditional[got.Main.Get("includeif.gitdir:"+home+"/src/.path")]
	if strings.Contains(got.Main.String()+conditional.String(), "CANARY") {
		t.Errorf("a credential is in %s%s", got.Main, conditional)
	}
	if conditional.Get("user.email") == "" || got.Main.Get("url.ssh://git@example.test/.insteadof") != "y" || !slices.Contains(got.Needs, home+"/ignore") {
		t.Errorf("a harmless setting is missing from %+v", got)
	}
	if needs := copyOf(home, false).Needs; len(needs) > 0 {
		t.Errorf("a file that a jail can write brings in %q", needs)
	}
	fixture.Must(t, os.WriteFile(home+"/.gitconfig", []byte("[user] name=A\n[oops"), 0o600))
	if got := copyOf(home, true); len(got.Problems) != 1 || got.Main.Get("user.name") != "A" {
		t.Errorf("a damaged file gives %+v", got)
	}
}

func FuzzConfig(f *testing.F) {
	for _, text := range spellings {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		entries, _ := ParseConfig([]byte(text))
		if again, err := ParseConfig([]byte(entries.String())); err != nil || !slices.Equal(entries, again) {
			t.Errorf("%q came back as %q, %v", entries.String(), again.String(), err)
		}
	})
}
