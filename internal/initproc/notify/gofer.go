package notify

import (
	"os"
	"runtime"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"cordon/seccomp"
)

// goferRoot is where gVisor's file server has the jail's root, in a mount namespace of its own.
const goferRoot = "/root"

// AddGoferRenames gives the renames of gVisor's file server to the handlers in direct. Those know only init's
// mounts, so they get the same call as if init had made it.
func (t Table) AddGoferRenames(direct Table) {
	if len(direct[unix.SYS_RENAMEAT]) == 0 {
		return
	}
	t.Add("renameat", func(c Call) unix.Errno {
		own := Call{PID: uint32(os.Getpid()), Number: c.Number}
		var pinned runtime.Pinner
		defer pinned.Unpin()
		for _, argument := range []int{0, 2} {
			start, name := c.Path(argument, argument+1)
			dir, _ := os.Readlink(start)
			dir, isJails := strings.CutPrefix(dir, goferRoot+"/")
			path, err := unix.BytePtrFromString("/" + dir + "/" + name)
			if !isJails || err != nil {
				return 0
			}
			pinned.Pin(path)
			here := int64(unix.AT_FDCWD)
			own.Argument[argument] = uint64(here)
			own.Argument[argument+1] = uint64(uintptr(unsafe.Pointer(path)))
		}
		return direct.handle(own)
	})
}

// FilterForRunsc answers as a kernel without listeners does. gVisor does without one then, and otherwise crashes.
func (t Table) FilterForRunsc() seccomp.Filter { return t.filter(unix.EINVAL) }
