package spec

import (
	"golang.org/x/sys/unix"

	"cordon/internal/wire"
	"cordon/seccomp"
)

// The files of a jail on gVisor.
const (
	// GuestBinary is this program. It is the only one of them that gVisor shows.
	GuestBinary = OwnDir + "/guest"
	// BundleDir has runsc's config.json, and the rest.
	BundleDir = OwnDir + "/gvisor"
	Runsc     = BundleDir + "/runsc"
	// RunscState is runsc's --root, and RunscLog gets all that it prints.
	RunscState = BundleDir + "/state"
	RunscLog   = BundleDir + "/log"
	// GuestRoot is the jail's root once more, as gVisor is to have it.
	GuestRoot = BundleDir + "/root"
	// PinCheck is a mount point in a writable directory. A runsc that can remove it is not used.
	PinCheck = OwnDir + "/check/pin"
)

// GuestRole is the one argument of GuestBinary.
type GuestRole string

// All but the first run on gVisor.
const (
	RoleStandIn  GuestRole = "stand-in"
	RoleInit     GuestRole = "init"
	RoleLauncher GuestRole = "launcher"
	RoleTerminal GuestRole = "terminal"
)

// Args returns the command line of a role.
func (r GuestRole) Args() []string { return []string{GuestBinary, string(r)} }

// SessionFD is a stand-in's socket to the guest's init. Its ControlFD leads to the jail's.
const SessionFD = 4

// GVisor is how runsc is started. It is the zero value on the host's kernel.
type GVisor struct {
	// Args follow the program's name, and end with the sandbox's.
	Args []string
	// PipeDir is where the jail's scripts ask the supervisor through named pipes, or empty.
	PipeDir string
}

// PipeRequests is a named pipe in the PipeDir. It takes the names of more to make there.
const PipeRequests = "mkfifo.pipe"

// IsOn reports whether the jail's commands run on gVisor.
func (g GVisor) IsOn() bool { return len(g.Args) > 0 }

// GuestCommand is a command to run on gVisor. It passes from init to a stand-in, the guest's init, and a launcher.
type GuestCommand struct {
	Sandbox   string
	UID, GID  int
	Processes int
	Filter    seccomp.Filter
	Dir       string
	Args, Env []string
	Pipes     []int
	// PipeDir is as in GVisor, and only the first command has it.
	PipeDir string

	// The stand-in adds the rest.

	Umask   int
	Ignored []unix.Signal
	// OnTerminal has a bit for each standard stream that is the terminal.
	OnTerminal int
	// SharesOutput is true if standard error goes where standard output does, and so must keep its order with that.
	SharesOutput bool
	// InputOffset is where standard input has been read to, or -1 if it is not a file.
	InputOffset int64
}

// Fields implements wire.Message.
func (g *GuestCommand) Fields(c *wire.Codec) {
	wire.Text(c, &g.Sandbox)
	wire.Int(c, &g.UID)
	wire.Int(c, &g.GID)
	wire.Int(c, &g.Processes)
	wire.Text(c, &g.Filter)
	wire.Text(c, &g.Dir)
	wire.List(c, &g.Args, wire.Text)
	wire.List(c, &g.Env, wire.Text)
	wire.List(c, &g.Pipes, wire.Int)
	wire.Text(c, &g.PipeDir)
	wire.Int(c, &g.Umask)
	wire.List(c, &g.Ignored, wire.Int)
	wire.Int(c, &g.OnTerminal)
	wire.Bool(c, &g.SharesOutput)
	wire.Int(c, &g.InputOffset)
}

// GuestRequest is a message to the guest's init, from the jail's or from a stand-in.
type GuestRequest struct {
	Kind   GuestRequestKind
	Signal unix.Signal
	Path   string
}

// GuestRequestKind says what a GuestRequest asks for.
type GuestRequestKind int

// Only the last is a stand-in's.
const (
	GuestSession     GuestRequestKind = iota // with a socket to a new stand-in
	GuestSignalFirst                         // Signal, to the first command alone
	GuestSignalAll                           // Signal, to all. The guest ends when they have.
	GuestCloseFiles                          // Have runsc close Path on the host, if nothing uses it any more.
	GuestSignalGroup                         // Signal, as the terminal would send it
)

// Fields implements wire.Message.
func (r *GuestRequest) Fields(c *wire.Codec) {
	wire.Int(c, &r.Kind)
	wire.Int(c, &r.Signal)
	wire.Text(c, &r.Path)
}
