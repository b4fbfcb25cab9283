package pattern

import (
	"errors"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestExpandPath(t *testing.T) {
	getenv := func(name string) string { return map[string]string{"HOME": "/h", "A": "$HOME"}[name] }
	for path, want := range map[string]string{
		"~": "/h", "~/x/": "/h/x/", "$HOME/x": "/h/x", "${HOME}x": "/hx", "a/~/b": "a/~/b", "$A": "$HOME",
		"${B:-${C:-~/c}/b}/x": "/h/c/b/x", "${HOME:-b}": "/h",
		Literal("/a$A$$"): "/a$A$$",
	} {
		if got, err := ExpandPath(path, getenv); got != want || err != nil {
			t.Errorf("%q gives %q, %v; want %q", path, got, err, want)
		}
	}
	for path, unset := range map[string]bool{"$B/": true, "": false, "~x": false, "${HOME": false, "$(id)": false, "${A-b}": false} {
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

// A walk skips the names that Ending and Depth rule out, so neither may rule out a match.
func FuzzGlob(f *testing.F) {
	for _, glob := range []string{"*.pem", "a/**/b?", "/x/[a-c]*", "{a,b/c}.d", `\*x`, "~/a/*", "$A/**", "a/**/"} {
		f.Add(glob, "a/b.pem")
		f.Add(glob, "b/c.d")
	}
	f.Fuzz(func(t *testing.T, glob, name string) {
		if len(glob) > 40 || len(name) > 40 || !utf8.ValidString(glob) || !utf8.ValidString(name) || CheckGlob(glob) != nil {
			return
		}
		rules, err := Compile(glob, func(string) string { return "/h[1]" }, []string{"/w", "/other"})
		if err != nil {
			t.Fatalf("%q is valid, and does not compile: %v", glob, err)
		}
		for _, r := range rules {
			r.Base = filepath.Clean(r.Base)
			path := filepath.Join(r.Base, name)
			if r.Glob == "" || !r.Match(path, true) {
				continue
			}
			prefix, suffix := r.Ending()
			base, depth := filepath.Base(path), strings.Count(strings.TrimPrefix(path[len(r.Base):], "/"), "/")+1
			if !strings.HasPrefix(base, prefix) || !strings.HasSuffix(base, suffix) || r.Depth() >= 0 && depth > r.Depth() {
				t.Errorf("%+v matches %q, which a walk would skip", r, path)
			}
		}
	})
}

func FuzzExpandPath(f *testing.F) {
	for _, path := range []string{"~/x", "${A:-${B:-~}/b}$$", "$A$", "${A"} {
		f.Add(path)
	}
	f.Fuzz(func(t *testing.T, path string) {
		getenv := func(name string) string { return map[string]string{"HOME": "/h", "A": "$B"}[name] }
		if got, err := ExpandPath(Literal("/"+path), getenv); len(path) < 2000 && (got != "/"+path || err != nil) {
			t.Errorf("the literal /%s gives %q, %v", path, got, err)
		}
		if _, err := ExpandPath(path, getenv); CheckPath(path) == nil && err != nil && !errors.Is(err, ErrUnset) {
			t.Errorf("%q passes the check, and then gives %v", path, err)
		}
	})
}

func FuzzMatchName(f *testing.F) {
	f.Add("A*B*A", "ABA")
	f.Add("AB*BA", "ABA")
	f.Fuzz(func(t *testing.T, pattern, name string) {
		oracle, err := regexp.Compile("(?s)^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$")
		if err == nil && utf8.ValidString(name) && MatchName(pattern, name) != oracle.MatchString(name) {
			t.Errorf("MatchName(%q, %q) differs from %v", pattern, name, oracle)
		}
	})
}

func TestCheckPathLooksIntoEveryDefault(t *testing.T) {
	for path, valid := range map[string]bool{"$A/${B:-x}": true, "${A:-$}": false, "$A/${B:-$}": false, "${A:-$B/${C:-~x}}": false} {
		if err := CheckPath(path); valid != (err == nil) {
			t.Errorf("%q gives %v", path, err)
		}
	}
}
