// Package netns makes sockets and routes in the jail's network namespace. A socket stays in
// the namespace that it was made in, so init makes those that the proxy asks for, and hands
// them over. Init itself reads none of the jail's traffic.
package netns

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"cordon/internal/spec"
)

const none = -1

// Serve carries out an order, and sends the outcome on channel.
func Serve(channel int, o spec.SocketRequest) error {
	fd, err := makeSocket(o)
	var rights []byte
	if fd != none {
		if err == nil {
			rights = unix.UnixRights(fd)
		}
		defer unix.Close(fd)
	}
	errno, _ := errors.AsType[unix.Errno](err)
	if err != nil && errno == 0 {
		errno = unix.EPROTO
	}
	if sendErr := unix.Sendmsg(channel, []byte{byte(errno)}, rights, nil, unix.MSG_NOSIGNAL); sendErr != nil {
		return fmt.Errorf("hand over a socket: %w", sendErr)
	}
	if err != nil && !o.Optional {
		return fmt.Errorf("%s: %w", o, err)
	}
	return nil
}

func makeSocket(o spec.SocketRequest) (int, error) {
	switch o.Kind {
	case spec.Resolver:
		return bound(unix.SOCK_DGRAM, o.Addr)
	case spec.Listener:
		fd, err := bound(unix.SOCK_STREAM, o.Addr)
		if err == nil {
			err = unix.Listen(fd, unix.SOMAXCONN)
		}
		return fd, err
	case spec.Client:
		return socket(o.Addr.Addr(), unix.SOCK_STREAM, 0)
	case spec.Routes:
		return none, addRoutes(o.Addr.Addr())
	case spec.ResetWatcher:
		return watcher(o.Addr.Addr())
	case spec.DenialsFile:
		return openDenials()
	}
	return none, unix.EINVAL
}
