package proxy

import (
	"io"
	"os"
	"strconv"
	"strings"

	"cordon/internal/proxy/endpoint"
)

// tcpState is as the kernel prints it.
type tcpState string

const (
	stateSynSent tcpState = "02"
	stateListen  tcpState = "0A"
)

type tableRow struct {
	socketPair
	state tcpState
}

// jailTable has the jail's TCP sockets, and the connections that were closed in the last minute.
type jailTable []tableRow

// jailTables are the files that list those. Once open, they can be read after the jail has ended.
type jailTables struct {
	files  []*os.File
	isOpen bool
}

func (t *jailTables) open(procDir string) {
	if t.isOpen {
		return
	}
	t.isOpen = true
	for _, name := range []string{"tcp", "tcp6"} {
		if file, err := os.Open(procDir + "/net/" + name); err == nil {
			t.files = append(t.files, file)
		}
	}
}

// read may leave out connections, but the kernel lists the listeners first.
func (t *jailTables) read(procDir string) (table jailTable) {
	const local, remote, state, maxSize = 1, 2, 3, 2 << 20
	t.open(procDir)
	for _, file := range t.files {
		content, _ := io.ReadAll(io.NewSectionReader(file, 0, maxSize))
		for line := range strings.Lines(string(content)) {
			if fields := strings.Fields(line); len(fields) > state {
				pair := socketPair{parseTableAddress(fields[local]), parseTableAddress(fields[remote])}
				table = append(table, tableRow{pair, tcpState(fields[state])})
			}
		}
	}
	return table
}

func (t *jailTables) close() {
	for _, file := range t.files {
		file.Close()
	}
}

// served returns the ports of the loopback that have a server, or have just had one.
func (t jailTable) served() func(endpoint.Port) bool {
	ports := map[endpoint.Port]bool{}
	for _, s := range t {
		switch at := s.local.Addr(); {
		case s.state == stateSynSent, !at.IsLoopback() && !at.IsUnspecified():
		case s.state == stateListen:
			ports[endpoint.Port(s.local.Port())] = true
		case s.remote.Addr().IsLoopback():
			// Only the end that closed first is left, and that may be either.
			ports[endpoint.Port(s.local.Port())] = true
			ports[endpoint.Port(s.remote.Port())] = true
		}
	}
	return func(port endpoint.Port) bool { return ports[port] }
}

// countSockets counts the TCP sockets that listen or are connected, in a process's namespace.
func countSockets(procDir string) (count int) {
	for _, name := range []string{"sockstat", "sockstat6"} {
		content, _ := os.ReadFile(procDir + "/net/" + name)
		for line := range strings.Lines(string(content)) {
			if fields := strings.Fields(line); len(fields) > 2 && (fields[0] == "TCP:" || fields[0] == "TCP6:") {
				inUse, _ := strconv.Atoi(fields[2])
				count += inUse
			}
		}
	}
	return count
}
