package pattern

import (
	"errors"
	"testing"
)

func TestExpandPath(t *testing.T) {
	getenv := func(name string) string { return map[string]string{"HOME": "/h", "A": "$HOME"}[name] }
	for path, want := range map[string]string{
		"~": "/h", "~/x/": "/h/x/", "$HOME/x": "/h/x", "${HOME}x": "/hx", "a/~/b": "a/~/b", "$A": "$HOME",
		Literal("/a$A$$"): "/a$A$$",
	} {
		if got, err := ExpandPath(path, getenv); got != want || err != nil {
			t.Errorf("%q gives %q, %v; want %q", path, got, err, want)
		}
	}
	for path, unset := range map[string]bool{"$B/": true, "": false, "~x": false, "${HOME": false, "$(id)": false, "${A:-b}": false} {
		if _, err := ExpandPath(path, getenv); err == nil || errors.Is(err, ErrUnset) != unset {
			t.Errorf("%q gives %v", path, err)
		}
	}
}

func TestMatchName(t *testing.T) {
	for c, want := range map[[2]string]bool{
		{"CI", "CI"}: true, {"CI", "CIX"}: false, {"A_*", "A_"}: true, {"A_*", "BA_X"}: false, {"*", "X"}: true,
		{"*_URL", "DB_URL"}: true, {"*_URL", "DB_URL_X"}: false, {"A*B*A", "ABA"}: true, {"AB*BA", "ABA"}: false,
	} {
		if MatchName(c[0], c[1]) != want {
			t.Errorf("MatchName%q is not %t", c, want)
		}
	}
}
