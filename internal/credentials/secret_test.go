package credentials

import (
	"strings"
	"testing"
)

// Agents remember which key the user agreed to, so these spellings are the release's.
func TestPlaceholdersKeepTheirSpelling(t *testing.T) {
	for value, want := range map[string]string{
		strings.Repeat("x", 30):          "cordon-stand-in-7GAQH2JBP4EZEC",
		"ghp_" + strings.Repeat("x", 30): "ghp_CordonStandIn7GAQH2JBP4EZECCWT",
		"short":                          "7GAQH",
	} {
		if got := Placeholder("TOKEN", value); got != want {
			t.Errorf("%s: %s", value, got)
		}
	}
}

func FuzzPlaceholder(f *testing.F) {
	for _, seed := range []string{"", "a", value, "sk-proj-" + value, Placeholder("TOKEN", value), "two\nlines"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		s := Secret{Name: "TOKEN"}
		placeholder, err := s.SetValue(value)
		if err != nil || value == "" {
			return
		}
		if len(placeholder) != len(value) || placeholder == value || strings.ContainsAny(value, "\r\n") || s.Conceal(value) != placeholder {
			t.Errorf("%q has the placeholder %q", value, placeholder)
		}
	})
}

func TestAShortValueIsConcealedOnlyWhenWhole(t *testing.T) {
	short, long := secretOf(t, "bin"), secretOf(t, value)
	if got := short.Conceal("/usr/bin"); got != "/usr/bin" {
		t.Error(got)
	}
	if got := long.Conceal("https://me:" + value + "@a.test"); got != "https://me:"+long.placeholder+"@a.test" {
		t.Error(got)
	}
}
