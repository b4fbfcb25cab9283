package linux

import (
	"cmp"
	"errors"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// LookPath finds a command as a shell in dir would. It fails with ENOENT, or with
// EACCES if all that it found cannot be executed.
func LookPath(name, dir, searchPath string) (string, error) {
	candidates := []string{name}
	if !strings.Contains(name, "/") {
		candidates = nil
		for entry := range strings.SplitSeq(searchPath, ":") {
			candidates = append(candidates, Join(cmp.Or(entry, "."), name))
		}
	}
	reason := unix.ENOENT
	for _, path := range candidates {
		if dir != "." {
			path = Join(dir, path)
		}
		info, err := os.Stat(path)
		switch {
		case errors.Is(err, unix.EACCES) && strings.Contains(name, "/"):
			reason = unix.EACCES
		case err != nil, info.IsDir() && !strings.Contains(name, "/"):
		case info.Mode().IsRegular() && unix.Access(path, unix.X_OK) == nil:
			return path, nil
		default:
			reason = unix.EACCES
		}
	}
	return "", reason
}
