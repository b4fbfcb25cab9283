package initproc

import (
	"golang.org/x/sys/unix"

	"cordon/internal/spec"
	"cordon/landlock"
)

// allowQueues lets mq_open work. POSIX message queues are files on a file system that belongs to the jail's
// IPC namespace, so Landlock needs a rule for them. The kernel gives that file system only to the namespace's owner.
func allowQueues(ruleset *landlock.Ruleset) error {
	// This is never closed, since undoing a mount makes the kernel wait.
	queues, err := newFileSystem("mqueue", inert|unix.MOUNT_ATTR_NOEXEC)
	if err != nil {
		return nil //nolint:nilerr // A kernel may lack them. No rule means no access.
	}
	return spec.StepLandlock.Failed(ruleset.Allow(queues, landlock.ReadFile|landlock.WriteFile))
}
