package supervisor

import (
	"fmt"

	"cordon/internal/linux"
	"cordon/internal/spec"
	"cordon/landlock"
)

// mount is one thing in the jail's file system.
type mount struct {
	path string
	kind mountKind
	// source depends on the kind.
	source string
	// access is the Landlock rule that goes with the mount, if not 0.
	access landlock.Access
	dir    bool
	// create is true if the path lies on one of the jail's own file systems, and
	// has to be made. Nothing is ever made in the host's.
	create bool

	// lower are the read-only layers under a cache or state, the top one first.
	lower []string

	// The rest is for the planner.

	// why is where the mount comes from.
	why fmt.Stringer
	// kept stays in the plan even if the mount around it shows the same files.
	kept bool
}

// because is a reason that no profile has to give.
type because string

func (b because) String() string { return string(b) }

// masks reports whether the mount covers its path with an empty one.
func (m mount) masks() bool {
	return m.kind == rebind && (m.source == spec.MaskFile || m.source == spec.MaskDir)
}

// replaces reports whether the mount puts a file of cordon's in place of the host's.
func (m mount) replaces() bool {
	return m.kind == rebind && linux.Within(m.source, spec.OwnDir) && !m.masks()
}

type mountKind int

const (
	// These are made rather than mounted.
	directory mountKind = iota
	ownerDir            // A directory of mode 700.
	link                // source is the target.
	textFile            // source is the content.
	locked              // An empty file or directory of mode 000.

	private // A tmpfs; source is its mode.
	freshProc
	freshPts
	rebind // A read-only view of source, which is a path in the jail.

	// source is the directory in the store that takes the writes. Without one, they
	// go to memory.
	ownState
	hostCache
	hostReview // Only init sees this kind, in place of the workspace's hostWrite.

	// source is a path on the host.
	hostRead
	hostWrite
	hostSocket
	hostDevice
)

func (k mountKind) isMount() bool  { return k >= private }
func (k mountKind) fromHost() bool { return k >= hostCache }

// mode is the permission of what is made at the path.
func (m mount) mode() uint32 {
	switch {
	case m.kind == locked:
		return 0
	case m.kind == ownerDir:
		return 0o700
	case m.dir:
		return 0o755
	}
	return 0o644
}

// rights is how Landlock repeats a mount of this kind.
func (k mountKind) rights() landlock.Access {
	const devices = landlock.ReadFile | landlock.WriteFile | landlock.Ioctl
	switch k {
	case private, hostWrite, ownState, hostCache:
		return landlock.Write
	case hostRead:
		return landlock.Read
	case freshProc:
		return landlock.ReadFile | landlock.WriteFile
	case freshPts, hostDevice:
		return devices
	case hostSocket:
		return landlock.Connect
	default:
		return 0
	}
}
