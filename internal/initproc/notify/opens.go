package notify

import (
	"cmp"
	"errors"

	"golang.org/x/sys/unix"
)

// opening is the arguments of open or openat. The path is init's own copy, which the caller cannot change.
type opening struct {
	path  string
	flags int
	mode  uint32
}

// addOpens is for the opens whose flags, under mask, have a value. The filter cannot read a path, and each call
// that comes here is slower and can be interrupted, so the flags should fit few others.
func (t Table) addOpens(mask, value uint32, handle func(Call, opening) unix.Errno) {
	for name, at := range map[string]int{"open": 0, "openat": 1} {
		t.AddIf(name, Masked(at+1, mask, value), func(c Call) unix.Errno {
			return handle(c, opening{c.pathIn(at), int(uint32(c.Argument[at+1])), uint32(c.Argument[at+2])})
		})
	}
}

// pathIn is for handlers that know only absolute paths.
func (c Call) pathIn(argument int) string {
	_, path := c.Path(NoDir, argument)
	return path
}

// returnOpened ends an open with the result of init's own, and closes that.
func (c Call) returnOpened(fd int, err error, flags int) unix.Errno {
	if err != nil {
		return outcome(err)
	}
	defer unix.Close(fd)
	return c.ReturnFile(fd, uint32(flags&unix.O_CLOEXEC))
}

// outcome is the answer to a call that init has carried out.
func outcome(err error) unix.Errno {
	if err == nil {
		return Done
	}
	errno, _ := errors.AsType[unix.Errno](err)
	return cmp.Or(errno, unix.EIO)
}
