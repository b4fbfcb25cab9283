package text

import (
	"os/exec"
	"testing"
)

func TestEscape(t *testing.T) {
	for in, want := range map[string]string{
		"plain café 世界":     "plain café 世界",
		"a\x1b[2Jb":         `a\x1b[2Jb`,
		"one\ntwo\r":        `one\ntwo\r`,
		"\u202eexe.txt":     `\u202eexe.txt`,
		"\u009b31m\xff\x7f": `\u009b31m\xff\x7f`,
	} {
		if got := Escape(in); got != want {
			t.Errorf("Escape(%q) = %s, want %s", in, got, want)
		}
	}
}

func TestShellWordSurvivesAShell(t *testing.T) {
	for _, word := range []string{"", "/plain/path", "a b", "a$(echo b)c", "it's", "a;b", "~", "a*b"} {
		out, err := exec.Command("sh", "-c", "printf '[%s]' "+ShellWord(word)).Output()
		if err != nil || string(out) != "["+word+"]" {
			t.Errorf("%q came back as %q, %v", word, out, err)
		}
	}
}

func TestSuggest(t *testing.T) {
	choices := []string{"read", "write", "sockets"}
	for word, want := range map[string]string{
		"wirte":   `did you mean "write"?`,
		"READ":    `did you mean "read"?`,
		"socket":  `did you mean "sockets"?`,
		"bananas": "use one of: read, write, sockets",
	} {
		if got := Suggest(word, choices); got != want {
			t.Errorf("Suggest(%q) = %s, want %s", word, got, want)
		}
	}
}
