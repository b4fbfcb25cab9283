package apparmor

import (
	"os"
	"strings"
	"testing"
)

func TestProfileNamesOnePath(t *testing.T) {
	for binary, want := range map[string]string{
		"/usr/bin/cordon-1.2": `profile cordon "/usr/bin/cordon-1.2" flags`,
		"/a b/*\"@{x}\n":      `profile cordon "/a\x20b/\x2a\x22\x40\x7bx\x7d\x0a" flags`,
	} {
		if got := Profile(binary); !strings.Contains(got, want) {
			t.Errorf("%q gives:\n%s", binary, got)
		}
	}
}

func TestOnlyRootWrites(t *testing.T) {
	open := t.TempDir()
	if err := os.Chmod(open, 0o777); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(open+"/cordon", nil, 0o555); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]bool{"/usr/bin/env": true, open + "/cordon": false, "/usr/bin/no such file": false} {
		if OnlyRootWrites(path) != want {
			t.Errorf("%s: want %t", path, want)
		}
	}
}
