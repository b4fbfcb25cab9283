package state

import (
	"errors"
	"os"
	"slices"
	"testing"
)

// This text is version 1 of the format, and must always be read.
const version1 = "cordon test 1\n\"a b\" \"\\xff\\n\" \"\"\n\"c\"\nend b2e05a312b62034376820ddadaca00c5\n"

func TestRecordVersion1(t *testing.T) {
	path := t.TempDir() + "/record"
	want := []Row{{"a b", "\xff\n", ""}, {"c"}}
	read := func(text string) ([]Row, error) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return Read(path, "test")
	}
	if got, err := read(version1); err != nil || !slices.EqualFunc(got, want, slices.Equal) {
		t.Errorf("got %q, %v; Encode gives %q", got, err, Encode("test", want))
	}
	for i := range len(version1) {
		for _, damaged := range []string{version1[:i], version1[:i] + "\x00" + version1[i+1:]} {
			if _, err := read(damaged); !errors.Is(err, ErrDamaged) {
				t.Errorf("%q gives %v", damaged, err)
			}
		}
	}
}

func TestNamesDoNotChange(t *testing.T) {
	if got := Name("/home/me/my project.git"); got != "myprojectgit_05fb8ad95bd0f2c9f13704c669e125ab" {
		t.Errorf("got %s, so what is stored would not be found", got)
	}
}
