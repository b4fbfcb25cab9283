package toolchain

import (
	"slices"
	"testing"
)

func TestStripLogins(t *testing.T) {
	for in, want := range map[string]string{
		"https://a.example/@scope/x":                       "https://a.example/@scope/x",
		"https://u:p@a.example,https://t@b.example|direct": "https://a.example,https://b.example|direct",
		`url = "https://u:p,/@x@a.example/y?token=z" # c`:  `url = "https://a.example/y" # c`,
		"off": "off",

		"https://u:it's@a.example/x":                        "https://a.example/x",
		"https://a.example/x?token=it's":                    "https://a.example/x",
		"url: 'https://u:it''s@a.example/x?token=z' # c":    "url: 'https://a.example/x' # c",
		"['https://u:'@a.example?t','https://b.example?t']": "['https://a.example','https://b.example']",
		"'https://u:p@a.example';'https://t@b.example'":     "'https://a.example';'https://b.example'",
		"https://u:p@a.example/https://t@b.example":         "https://a.example/https://b.example",
		"https://u:p@a.example/?t=z&to=https://b.example":   "https://a.example/",
	} {
		if got := StripLogins(in); got != want {
			t.Errorf("%s gives %s, want %s", in, got, want)
		}
	}
}

func TestHosts(t *testing.T) {
	got := Hosts(`https://B.example:443/x,direct sparse+http://u:p@a.example:8080 (https://c.example) 'https://u:it's@c.example' file:///x https://*.d https://"`)
	if want := []string{"a.example:8080", "b.example", "c.example"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
