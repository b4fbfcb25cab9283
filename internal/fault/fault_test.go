package fault

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestDetailsSurviveWrapping(t *testing.T) {
	err := fmt.Errorf("start: %w", &Error{Cause: fs.ErrNotExist, Next: "install it", Status: NotFound})
	if hint, status := Details(err); hint != "install it" || status != NotFound || !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %q, %d, %v", hint, status, err)
	}
	if hint, status := Details(fs.ErrNotExist); hint != "" || status != Refused {
		t.Errorf("a plain error gives %q, %d", hint, status)
	}
}

func TestAHugeValueIsCutFromTheMiddle(t *testing.T) {
	huge := strings.Repeat("世", 300_000)
	err := New("remove "+huge, "file:3: %s is unknown", huge)
	hint, _ := Details(err)
	for _, got := range []string{err.Error(), hint} {
		if len(got) > 1000 || !utf8.ValidString(got) || !strings.Contains(got, "bytes left out") {
			t.Errorf("%d bytes: %.1000s", len(got), got)
		}
	}
	if !strings.HasPrefix(err.Error(), "file:3: 世") || !strings.HasSuffix(err.Error(), "世 is unknown") {
		t.Errorf("the place or the reason is lost: %.1000s", err)
	}
	if long := strings.Repeat("a", 2000); New("", "%s", long).Error() != long {
		t.Error("a message that is merely long was cut")
	}
}
