package git

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

var samples = []string{
	"\ufeff[User]\r\n\tName = A B ; comment\r\n[core] bare = false\n",
	"[a \"Sub \\\"x\\\" \\\\.y\"]\nk = \" padded \" # x\nempty =\n[Old.Style]\nk=v",
	"[alias]\nx = \"!f() { a; \\\n b #c; }\"\\t\\n\\\\ end\n",
}

func TestParseAgreesWithGit(t *testing.T) {
	ask := func(text string) string {
		cmd := exec.Command("git", "config", "--file=-", "--list", "-z")
		cmd.Stdin, cmd.Dir = strings.NewReader(text), t.TempDir()
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("git rejects %q: %v", text, err)
		}
		return string(out)
	}
	for _, text := range samples {
		entries, err := ParseConfig([]byte(text))
		var got strings.Builder
		for _, e := range entries {
			got.WriteString(e.Name() + "\n" + e.Value + "\x00")
		}
		if want := ask(text); err != nil || got.String() != want || ask(entries.String()) != want {
			t.Errorf("%q\ngot  %q, %v\nwant %q", text, got.String(), err, want)
		}
	}
}

func TestParseNamesTheBadLine(t *testing.T) {
	for _, bad := range []string{"[a", "k = \"open", "k = \\q", "= v", "[a b]", "[a \"b\x00\"]", "k = \x00"} {
		entries, err := ParseConfig([]byte("[a]\nk = v\n" + bad))
		if len(entries) != 1 || err == nil || err.Error() != "bad line 3" {
			t.Errorf("%q gives %v, %v", bad, entries, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, text := range samples {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		entries, _ := ParseConfig([]byte(text))
		if again, err := ParseConfig([]byte(entries.String())); err != nil || !slices.Equal(entries, again) {
			t.Errorf("%q came back as %q, %v", entries, again, err)
		}
	})
}
