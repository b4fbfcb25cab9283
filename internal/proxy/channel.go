package proxy

import (
	"cmp"
	"errors"
	"io"
	"os"
	"strconv"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"cordon/internal/spec"
)

// Channel is the supervisor's end of the socket on which init answers socket requests.
type Channel struct {
	// Send takes a request to init.
	Send func(spec.SocketRequest) error

	mu   sync.Mutex
	file *os.File
	// initPID is learnt from init's answers.
	initPID atomic.Int32
}

// NewChannel also returns init's end.
func NewChannel() (*Channel, *os.File, error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	_ = unix.SetNonblock(fds[0], true)
	_ = unix.SetsockoptInt(fds[0], unix.SOL_SOCKET, unix.SO_PASSCRED, 1)
	return &Channel{file: os.NewFile(uintptr(fds[0]), "sockets")}, os.NewFile(uintptr(fds[1]), "sockets"), nil
}

// Request asks init for a socket, and waits for it.
func (c *Channel) Request(req spec.SocketRequest) (*os.File, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.Send(req); err != nil {
		return nil, err
	}
	return c.Receive()
}

// Receive returns the outcome of the next request. Those that init got with its plan must
// all be received before Request is called.
func (c *Channel) Receive() (file *os.File, err error) {
	conn, err := c.file.SyscallConn()
	if err != nil {
		return nil, err
	}
	var errno [1]byte
	var n, size, flags int
	ancillary := make([]byte, unix.CmsgSpace(unix.SizeofUcred)+unix.CmsgSpace(4))
	waitErr := conn.Read(func(fd uintptr) bool {
		n, size, flags, _, err = unix.Recvmsg(int(fd), errno[:], ancillary, unix.MSG_CMSG_CLOEXEC)
		return !errors.Is(err, unix.EAGAIN)
	})
	switch {
	case waitErr != nil, err != nil:
		return nil, cmp.Or(waitErr, err)
	case n == 0:
		return nil, io.EOF
	case errno[0] != 0:
		return nil, unix.Errno(errno[0])
	case flags&unix.MSG_CTRUNC != 0:
		return nil, unix.EMFILE
	}
	messages, err := unix.ParseSocketControlMessage(ancillary[:size])
	if err != nil {
		return nil, err
	}
	for _, m := range messages {
		if sender, err := unix.ParseUnixCredentials(&m); err == nil {
			c.initPID.Store(sender.Pid)
		} else if fds, err := unix.ParseUnixRights(&m); err == nil {
			file = os.NewFile(uintptr(fds[0]), "the jail's")
		}
	}
	return file, nil
}

// procDir is init's directory in the host's /proc.
func (c *Channel) procDir() string { return "/proc/" + strconv.Itoa(int(c.initPID.Load())) }

// Close fails every request, also one that is waiting.
func (c *Channel) Close() { c.file.Close() }
