package proxy

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"

	"cordon/internal/proxy/endpoint"
)

// socketPair is a socket's own address, and its peer's. Ports alone would not do: the kernel
// gives one port to several connections if they lead to different addresses.
type socketPair struct{ local, remote netip.AddrPort }

// socketTable has the TCP sockets that some process has open.
type socketTable map[socketPair]bool

// heldSockets reads the tables of the given processes' namespaces.
func heldSockets(procDirs ...string) (socketTable, error) {
	const local, remote, inode = 1, 2, 9
	held := socketTable{}
	for _, dir := range procDirs {
		four, err := os.ReadFile(dir + "/net/tcp")
		if err != nil {
			return nil, err
		}
		six, err := os.ReadFile(dir + "/net/tcp6")
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			return nil, err
		}
		for line := range strings.Lines(string(four) + string(six)) {
			if fields := strings.Fields(line); len(fields) > inode && fields[inode] != "0" {
				held[socketPair{parseTableAddress(fields[local]), parseTableAddress(fields[remote])}] = true
			}
		}
	}
	return held, nil
}

// parseTableAddress undoes the kernel's printing of each four bytes as a number in the machine's order.
func parseTableAddress(field string) netip.AddrPort {
	addressText, portText, _ := strings.Cut(field, ":")
	words, _ := hex.DecodeString(addressText)
	for word := range slices.Chunk(words[:len(words)&^3], 4) {
		binary.NativeEndian.PutUint32(word, binary.BigEndian.Uint32(word))
	}
	address, _ := netip.AddrFromSlice(words)
	port, _ := strconv.ParseUint(portText, 16, 16)
	return plainAddrPort(netip.AddrPortFrom(address, uint16(port)))
}

// plainAddrPort gives an address one spelling, whichever family of socket has it.
func plainAddrPort(at netip.AddrPort) netip.AddrPort {
	return netip.AddrPortFrom(at.Addr().Unmap().WithZone(""), at.Port())
}

// holds reports whether the client's own end of its connection is still open.
func (t socketTable) holds(c *client) bool {
	return t[socketPair{plainAddrPort(addrPort(c.conn.RemoteAddr())), plainAddrPort(addrPort(c.conn.LocalAddr()))}]
}

// listening returns the ports that have a server, at any address.
func (t socketTable) listening() map[endpoint.Port]bool {
	ports := map[endpoint.Port]bool{}
	for s := range t {
		if s.remote.Port() == 0 {
			ports[endpoint.Port(s.local.Port())] = true
		}
	}
	return ports
}
