// Package broker stands in for a network namespace. Init makes each socket of a Landlock-only jail, and keeps
// a copy until it has connected it, or made it listen. The jail's own connect and listen never reach the
// kernel, so the address that init has checked is the one that is used, whatever the jail writes meanwhile.
//
// A TCP socket is tied to the loopback device, and leads to a server of the jail's, or to the proxy. What the
// jail takes for a UDP socket is one end of a pair, with the proxy's resolver at the other.
package broker

import (
	"cmp"
	"errors"
	"sync"

	"golang.org/x/sys/unix"

	"cordon/internal/initproc/notify"
	"cordon/internal/spec"
	"cordon/landlock"
)

const none = -1

// Broker serves one jail.
type Broker struct {
	held      heldSockets
	servers   servers
	binds     longBinds
	datagrams recent[datagram]
	// dialled has where each connection to the proxy was meant to go.
	dialled recent[address]
	proxy   proxyLink

	// writable are the directories in which the jail can make a Unix socket, and granted the host's sockets that it may use.
	writable, granted []string
	// checksSends is true if Landlock checks where a Unix datagram is sent.
	checksSends bool
	denials     int
	// busy has a slot for each call that is being carried out.
	busy       chan struct{}
	report     func(spec.Event)
	lacked     lackedSockets
	unreadable sync.Once
}

// New is for before the command starts.
func New(j *spec.Jail, report func(spec.Event)) (*Broker, error) {
	const maxBusy = 1024
	b := &Broker{granted: j.Broker.Granted, checksSends: j.ABI.Sockets(), denials: none, busy: make(chan struct{}, maxBusy), report: report}
	b.proxy = proxyLink{socket: none, gates: map[bool]*gate{}}
	for _, r := range j.Rules {
		if r.Access&landlock.Write == landlock.Write {
			b.writable = append(b.writable, r.Path)
		}
	}
	if j.Broker.Denials == "" {
		return b, nil
	}
	// Now, since the jail can put a link there.
	var err error
	b.denials, err = unix.Open(j.Broker.Denials, unix.O_WRONLY|unix.O_APPEND|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	return b, err
}

// AddTo has init see the calls.
func (b *Broker) AddTo(t notify.Table) {
	for _, family := range []uint32{unix.AF_INET, unix.AF_INET6, unix.AF_UNIX} {
		t.AddIf("socket", notify.Is(0, family), b.socket)
	}
	t.Add("connect", b.apart(b.connect))
	t.Add("listen", b.apart(b.listen))
	t.Add("bind", b.bind)
	t.AddIf("bind", notify.IsNot(2, unix.SizeofSockaddrInet4, unix.SizeofSockaddrNetlink), func(c notify.Call) unix.Errno {
		return b.later(func() { b.binds.admit(c) })
	})
	b.addOptions(t)

	// No protection rests on the rest.
	t.Add("getsockname", b.getsockname)
	t.Add("getpeername", b.getpeername)
	t.AddIf("sendto", notify.IsNot(4, 0), b.sendto)
	t.AddIf("recvfrom", notify.IsNot(4, 0), b.recvfrom)
	t.AddIf("recvmsg", notify.Masked(2, unix.MSG_CMSG_CLOEXEC, 0), b.recvmsg)
	// Init could not read the addresses of a program that has done this.
	t.AddIf("prctl", notify.Is(0, unix.PR_SET_DUMPABLE), func(c notify.Call) unix.Errno {
		if c.Argument[1] == 0 {
			return notify.Done
		}
		return 0
	})
}

// apart carries out a call that may block, without holding up the others. It never lets one go on.
func (b *Broker) apart(carryOut func(notify.Call) error) notify.Handler {
	return func(c notify.Call) unix.Errno {
		b.binds.ended(c.PID)
		return b.later(func() { c.Answer(outcome(carryOut(c))) })
	}
}

func (b *Broker) later(answer func()) unix.Errno {
	select {
	case b.busy <- struct{}{}:
	default:
		return unix.EAGAIN
	}
	go func() {
		answer()
		<-b.busy
	}()
	return notify.Later
}

// outcome is never 0.
func outcome(err error) unix.Errno {
	if err == nil {
		return notify.Done
	}
	errno, _ := errors.AsType[unix.Errno](err)
	return cmp.Or(errno, unix.EIO)
}

// MakeSocket answers a request of the proxy's.
func (b *Broker) MakeSocket(r spec.SocketRequest) (fd int, err error) {
	switch r.Kind {
	case spec.BrokerLink:
		return b.proxy.open()
	case spec.DenialsFile:
		return duplicate(b.denials)
	case spec.Client:
		if !b.servers.hasTCP(r.Addr) {
			return none, unix.ECONNREFUSED
		}
		return loopbackSocket(familyOf(r.Addr), unix.SOCK_NONBLOCK)
	default:
		return none, unix.EINVAL
	}
}

func duplicate(fd int) (int, error) { return unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0) }
