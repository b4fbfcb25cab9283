package notify

import (
	"path/filepath"

	"golang.org/x/sys/unix"
)

// AddProgram calls first before a program with the given name runs for the first time.
func (t Table) AddProgram(name string, first func()) {
	hasRun := false
	t.Add("execve", func(c Call) unix.Errno {
		if hasRun {
			return 0
		}
		if _, path := c.Path(NoDir, 0); filepath.Base(path) == name {
			hasRun = true
			first()
		}
		return 0
	})
}
