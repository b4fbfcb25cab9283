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

// Build readies the network before the command starts.
func Build(j *spec.Jail) error {
	if j.Loopback {
		if err := raiseLoopback(); err != nil {
			return spec.StepLoopback.Failed(err)
		}
	}
	for _, r := range j.Sockets {
		if err := Serve(spec.SocketsFD, r); err != nil {
			return spec.StepNetwork.Failed(err)
		}
	}
	return nil
}

func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	device, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	device.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, device)
}

// Serve carries out a request, and sends the outcome on channel.
func Serve(channel int, r spec.SocketRequest) error { return ServeBy(makeSocket, channel, r) }

// ServeBy is Serve for a jail that has no network namespace.
func ServeBy(makeSocket func(spec.SocketRequest) (int, error), channel int, r spec.SocketRequest) error {
	fd, err := makeSocket(r)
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
	if err != nil && !r.Optional {
		return fmt.Errorf("%s: %w", r, err)
	}
	return nil
}

func makeSocket(r spec.SocketRequest) (int, error) {
	switch r.Kind {
	case spec.Resolver:
		return bound(unix.SOCK_DGRAM, r.Addr)
	case spec.Listener:
		fd, err := bound(unix.SOCK_STREAM, r.Addr)
		if err == nil {
			err = unix.Listen(fd, unix.SOMAXCONN)
		}
		return fd, err
	case spec.Client:
		return socket(r.Addr.Addr(), unix.SOCK_STREAM, 0)
	case spec.Routes:
		return none, addRoutes(r.Addr.Addr())
	case spec.ResetWatcher:
		return watcher(r.Addr.Addr())
	case spec.DenialsFile:
		return openDenials()
	default:
		return none, unix.EINVAL
	}
}
