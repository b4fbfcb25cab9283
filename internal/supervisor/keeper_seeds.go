package supervisor

import (
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
)

// dropSeeded leaves out the seeds that are in place, with whatever the jail has made of them.
func (k *hostResources) dropSeeded() {
	p := k.plan
	if p.ephemeral {
		p.seeds = nil
	}
	p.seeds = slices.DeleteFunc(p.seeds, func(s seed) bool {
		stamp, _ := os.ReadFile(s.stamp)
		// The jail can have put a link anywhere on the way.
		fd, err := linux.Open(s.kept, unix.O_PATH)
		if err == nil {
			unix.Close(fd)
		}
		seeded := err == nil && string(stamp) == s.digest
		if seeded {
			p.spec.mounts = slices.DeleteFunc(p.spec.mounts, func(m mount) bool { return m.kind == textFile && (m.path == s.path || m.path == s.kept) })
		}
		return seeded
	})
}

// stampSeeds may fail, and they are then written again.
func (k *hostResources) stampSeeds() {
	for _, s := range k.plan.seeds {
		if os.MkdirAll(filepath.Dir(s.stamp), 0o700) == nil {
			_ = os.WriteFile(s.stamp, []byte(s.digest), 0o600)
		}
	}
}
