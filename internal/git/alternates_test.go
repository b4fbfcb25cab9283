package git

import (
	"path/filepath"
	"strings"
	"testing"

	"cordon/test/fixture"
)

func TestAlternatesAgreeWithGit(t *testing.T) {
	dir := fixture.Dir(t)
	fixture.Sh(t, dir, "for name in r a 'b c' d e; do git init -q --bare \"$name\"; done")
	fixture.Write(t, dir+"/r/objects"+AlternatesFile, "#"+dir+"/e/objects\n\n../../a/objects/\n"+dir+"/b c/objects\n\"../../\\144/objects\"")
	var got string
	for _, path := range Alternates(dir + "/r/objects") {
		got += "alternate: " + filepath.Clean(path) + "\n"
	}
	if want := fixture.Git(t, dir+"/r", "count-objects", "-v"); strings.Count(got, "\n") != 3 || !strings.HasSuffix(want, got) {
		t.Errorf("got %s, and git says %s", got, want)
	}
}

func FuzzAlternates(f *testing.F) {
	f.Add("# a\n../b\n\"/c\\n\"\n")
	f.Fuzz(func(t *testing.T, text string) {
		for _, path := range parseAlternates(text, "/store") {
			if !filepath.IsAbs(path) {
				t.Errorf("%q gives %q", text, path)
			}
		}
	})
}
