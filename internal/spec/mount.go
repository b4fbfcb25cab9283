package spec

import (
	"cordon/internal/wire"
	"cordon/landlock"
)

// OwnDir holds the files that cordon makes for the jail. It is on the root, which ends up read-only.
const (
	OwnDir = "/.cordon"
	// MaskFile and MaskDir are empty, and have mode 000.
	MaskFile = OwnDir + "/hidden-file"
	MaskDir  = OwnDir + "/hidden-dir"
)

// What a Mount is made from.
type (
	// HostPath is a path outside the jail, with no link in it.
	HostPath string
	// JailPath is a path that an earlier Mount has put in the jail.
	JailPath string
	// LinkTarget is the text of a symbolic link.
	LinkTarget string
	// Content is the text of a file.
	Content string
	// Mode is a set of permission bits.
	Mode uint32
)

// MountKind says what a Mount does, and which of its fields count.
type MountKind int

// The first three make a file, and the rest mount something.
const (
	MakeDir  MountKind = iota // with Mode
	MakeFile                  // with Mode and Content
	MakeLink                  // to Target

	Tmpfs // with Mode
	Proc
	Devpts
	Rebind        // a read-only view of From
	RebindPrivate // the private version of Path, from PrivateFiles

	BindReadOnly // of Host, as are the next two
	BindWritable
	BindDevice

	// Overlay shows Lower, and writes to Host. Without Host, or if overlayfs cannot use it, writes go to memory.
	Overlay
	// ReviewOverlay is an Overlay that fails rather than lose its writes.
	ReviewOverlay
)

// IsMount is false for the kinds that only make a file.
func (k MountKind) IsMount() bool { return k >= Tmpfs }

// Mount is one step in building the jail's file system.
type Mount struct {
	Path string
	Kind MountKind
	// Create is true if Path lies on one of the jail's own file systems, and has to be made.
	// Nothing is ever made in the host's.
	Create bool
	// Dir is true if Path is a directory.
	Dir bool
	// Access is the Landlock rule that repeats the mount, or 0.
	Access landlock.Access

	Host    HostPath
	From    JailPath
	Target  LinkTarget
	Content Content
	Mode    Mode
	// Lower has the top layer first.
	Lower []HostPath
}

func mountFields(c *wire.Codec, m *Mount) {
	wire.Text(c, &m.Path)
	wire.Int(c, &m.Kind)
	wire.Bool(c, &m.Create)
	wire.Bool(c, &m.Dir)
	wire.Int(c, &m.Access)
	wire.Text(c, &m.Host)
	wire.Text(c, &m.From)
	wire.Text(c, &m.Target)
	wire.Text(c, &m.Content)
	wire.Int(c, &m.Mode)
	wire.List(c, &m.Lower, wire.Text)
}
