package remotes

import (
	"os"
	"path/filepath"

	"cordon/internal/linux"
	"cordon/internal/state"
)

// WasWritable reports whether a path lies in a workspace or a granted tree of any earlier jail.
func WasWritable(s state.Store, path string) bool {
	granted := read(writableRecord(s))
	if has(granted, "made") || linux.WithinAny(path, state.Values(granted, "writable")...) {
		return true
	}
	for dir := filepath.Dir(path); dir != "/"; dir = filepath.Dir(dir) {
		if _, err := os.Lstat(s.Project(dir)); err == nil {
			return true
		}
	}
	return false
}
