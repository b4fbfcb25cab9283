package supervisor

import (
	"os"
	"os/exec"
	"slices"

	"golang.org/x/sys/unix"

	"cordon/internal/fault"
	"cordon/internal/linux"
	"cordon/internal/linux/terminal"
	"cordon/internal/state"
	"cordon/internal/workspace"
	"cordon/landlock"
)

// hostInfo are what planning takes from the host, besides its files.
type hostInfo struct {
	user      linux.User
	files     *linux.Resolver
	workspace workspace.Workspace
	store     state.Store
	abi       landlock.ABI
	ephemeral bool
	learn     bool
	// landlockOnly is a jail without namespaces.
	landlockOnly bool
	terminal     terminal.Terminal
	// binaries are this program, the path that it was started by, and the cordon on PATH.
	binaries []string
}

func readHostInfo(c *Cmd, tty terminal.Terminal) (f hostInfo, err error) {
	f = hostInfo{user: linux.CurrentUser(c.Env), files: new(linux.Resolver), terminal: tty, ephemeral: c.Ephemeral, learn: c.Learn, landlockOnly: c.NoNamespaces}
	if f.abi, err = landlock.Detect(); err != nil {
		return f, err
	}
	if f.workspace, err = workspace.Find(f.files, f.user, c.Dir, c.Workspace); err != nil {
		return f, err
	}
	if f.binaries, err = ownPaths(); err != nil {
		return f, fault.New("mount /proc", "find cordon's own binary: %w", err)
	}
	f.store = state.Open(f.files, f.user)
	return f, nil
}

// checkStreams refuses a directory, through which openat(2) would lead into the
// host's tree.
func checkStreams(streams [3]*os.File) error {
	for fd, stream := range streams {
		if info, err := stream.Stat(); err == nil && info.IsDir() {
			return fault.New("redirect it to a file, and grant directories with --read", "descriptor %d is a directory", fd)
		}
	}
	return nil
}

func ownPaths() ([]string, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	paths := []string{self}
	for _, name := range slices.Compact([]string{os.Args[0], "cordon"}) {
		if path, err := exec.LookPath(name); err == nil && path != self {
			cwd, _ := unix.Getwd()
			paths = append(paths, linux.Join(cwd, path))
		}
	}
	return paths, nil
}
