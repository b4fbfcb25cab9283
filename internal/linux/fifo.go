package linux

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// OpenFIFO opens a named pipe in a directory that a jail can write. It looks before it opens, follows no link, and does not wait.
func OpenFIFO(dir int, name string, flags int) (*os.File, error) {
	found, err := OpenIn(dir, "/"+name)
	if err != nil {
		return nil, err
	}
	defer unix.Close(found)
	var stat unix.Stat_t
	if unix.Fstat(found, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFIFO {
		return nil, errors.New("not a pipe")
	}
	return os.OpenFile(FDPath(found), flags|unix.O_NONBLOCK, 0)
}
