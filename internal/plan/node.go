package plan

import (
	"fmt"

	"cordon/internal/spec"
	"cordon/landlock"
	"cordon/profiles"
)

// Node is one thing in the jail's file system.
type Node struct {
	Path string
	Kind Kind
	Dir  bool

	// The kind says which of these count.
	Mode    spec.Mode
	Target  spec.LinkTarget
	Content spec.Content
	From    spec.JailPath
	Host    spec.HostPath
	// HasLower is true for a cache or state that has something to start from.
	HasLower bool

	// why is where the node comes from, or nil if every jail has it.
	why fmt.Stringer
	// kept stays in the plan even if the mount around it shows the same files.
	kept bool
	// unruled gets no Landlock rule of its own.
	unruled   bool
	blanksEnv bool
	// secrets are those whose placeholders end a File, once they are known.
	secrets []string
}

// Kind says what a Node is.
type Kind int

// The first three are made, and the rest are mounts.
const (
	Directory Kind = iota // with Mode
	Link                  // to Target
	File                  // with Content

	Private // A tmpfs, with Mode.
	Proc
	Devpts

	Masked       // Empty, and cannot be opened.
	Replaced     // By From, a file of cordon's.
	ProcReadOnly // A part of the jail's own /proc.

	State // Kept between runs in Host, a directory of the store.
	Cache // Starts as the host's, and keeps its writes apart.

	HostRead // Host, as are the rest.
	HostWrite
	HostSocket
	HostDevice
)

func (k Kind) isMount() bool  { return k >= Private }
func (k Kind) isRebind() bool { return k >= Masked && k <= ProcReadOnly }
func (k Kind) fromHost() bool { return k >= Cache }

// isJails reports whether files can be made in a mount of this kind without touching the host's.
func (k Kind) isJails() bool { return k == Private || k == State }

// access is how Landlock repeats the mount.
func (n Node) access() landlock.Access {
	if n.unruled {
		return 0
	}
	switch n.Kind {
	case Private, HostWrite, State, Cache:
		return landlock.Write
	case HostRead:
		return landlock.Read
	case Replaced:
		return landlock.ReadFile
	case Proc:
		return landlock.ReadFile | landlock.WriteFile
	case Devpts, HostDevice:
		return landlock.ReadFile | landlock.WriteFile | landlock.Ioctl
	case HostSocket:
		return landlock.Connect
	default:
		return 0
	}
}

// Granted reports whether the node has a reason of its own, rather than being in every jail.
func (n Node) Granted() bool { return n.why != nil }

// HiddenFromRoot reports whether the node is masked only because root started the jail.
func (n Node) HiddenFromRoot() bool { return n.why == rootsOwn }

func ownerDir(path string) Node { return Node{Path: path, Kind: Directory, Dir: true, Mode: 0o700} }

func privateDir(path string, mode spec.Mode) Node {
	return Node{Path: path, Kind: Private, Dir: true, Mode: mode}
}

func textFile(path, content string) Node {
	return Node{Path: path, Kind: File, Content: spec.Content(content)}
}

func symlink(path, target string) Node {
	return Node{Path: path, Kind: Link, Target: spec.LinkTarget(target)}
}

func hostNode(path string, dir bool, kind Kind, why fmt.Stringer) Node {
	return Node{Path: path, Kind: kind, Dir: dir, Host: spec.HostPath(path), why: why}
}

// because is a reason that no profile has to give.
type because string

func (b because) String() string { return string(b) }

// byEntry is a reason that a profile gives.
type byEntry struct {
	key   string
	entry profiles.Entry
}

func (b byEntry) String() string {
	return fmt.Sprintf("%s has %q (%s)", b.key, b.entry.Value, b.entry.Origin)
}
