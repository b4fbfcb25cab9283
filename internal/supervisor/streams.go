package supervisor

import (
	"io/fs"
	"os"

	"cordon/internal/fault"
	"cordon/internal/linux"
	"cordon/profiles"
)

// checkStreams refuses a directory, through which openat(2) would lead into the host's tree, and a socket
// that would lead into the host's network.
func checkStreams(streams [3]*os.File, network profiles.NetworkMode) error {
	for fd, stream := range streams {
		switch info, err := stream.Stat(); {
		case err != nil:
		case info.IsDir():
			return fault.New("redirect it to a file, and grant directories with --read", "descriptor %d is a directory", fd)
		case info.Mode().Type() == fs.ModeSocket && network != profiles.NetworkHost && canChangePeer(stream):
			return fault.New("put a pipe in between, as in: cat | cordon run COMMAND 2>&1 | cat",
				"descriptor %d is a socket of the host's network, which the jail could connect elsewhere", fd)
		}
	}
	return nil
}

// canChangePeer avoids Fd, which would make the caller's socket a blocking one.
func canChangePeer(socket *os.File) bool {
	can := true
	if conn, err := socket.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) { can = linux.CanChangePeer(int(fd)) })
	}
	return can
}
