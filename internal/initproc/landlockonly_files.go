package initproc

import (
	"golang.org/x/sys/unix"

	"cordon/internal/initproc/notify"
	"cordon/internal/linux"
)

// addOwnFiles stands in for the jail's own /dev/pts, /tmp and /dev/shm. It runs before the command, which could move them.
// Where the policy grants the host's directory, the jail has none of its own.
func addOwnFiles(table notify.Table, scratch string) {
	table.AddTerminals()
	if dir, err := linux.Open(scratch+"/tmp", unix.O_PATH|unix.O_DIRECTORY); err == nil {
		table.AddUnnamedFiles(dir)
	}
	if dir, err := linux.Open(scratch+"/dev/shm", unix.O_PATH|unix.O_DIRECTORY); err == nil {
		table.AddSharedMemory(dir)
	}
}
