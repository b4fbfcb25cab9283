package git

import (
	"errors"
	"testing"

	"cordon/internal/linux"
	"cordon/test/fixture"
)

func becomes(text string) func([]byte) ([]byte, error) {
	return func([]byte) ([]byte, error) { return []byte(text), nil }
}

func TestUpdateConfigInPlaceKeepsTheFile(t *testing.T) {
	dir := fixture.Dir(t)
	fixture.Sh(t, dir, "echo first >c; chmod 640 c")
	const describe = "stat -c '%i %a' c; ls -A"
	before, last := fixture.Sh(t, dir, describe), "first\n"
	for _, text := range []string{"a good deal longer\n", "short\n", "short\n", ""} {
		fixture.Must(t, UpdateConfigInPlace(dir+"/c", func(old []byte) ([]byte, error) {
			if string(old) != last {
				t.Errorf("the old text is %q, not %q", old, last)
			}
			fixture.Sh(t, dir, "git config --file=c a.b c 2>&1 | grep 'could not lock'")
			return []byte(text), nil
		}))
		last = text
		if got := fixture.Sh(t, dir, describe+"; cat c"); got != before+text {
			t.Errorf("got %q, want %q", got, before+text)
		}
	}
}

func TestUpdateConfigInPlaceChangesNothingWhenItFails(t *testing.T) {
	dir := fixture.Dir(t)
	fixture.Sh(t, dir, "echo a | tee c taken; ln -s c link; ln -s . here; mkfifo pipe; touch taken.lock")
	before := fixture.Describe(t, dir)
	for _, name := range []string{"link", "here/c", "pipe", "taken", "missing"} {
		if err := UpdateConfigInPlace(dir+"/"+name, becomes("b\n")); err == nil || errors.Is(err, ErrLocked) != (name == "taken") {
			t.Errorf("%s: %v", name, err)
		}
	}
	for want, change := range map[error]func([]byte) ([]byte, error){
		errors.ErrUnsupported: func([]byte) ([]byte, error) { return []byte("b\n"), errors.ErrUnsupported },
		linux.ErrTooLarge:     becomes(string(make([]byte, linux.MaxFileSize+1))),
	} {
		if err := UpdateConfigInPlace(dir+"/c", change); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
	if after := fixture.Describe(t, dir); after != before {
		t.Errorf("something changed:%s", after)
	}
}
