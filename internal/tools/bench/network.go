package main

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const chunk = 256 << 10

// serve sends each client as many bytes as it asks for.
func serve(listener net.Listener) {
	data := make([]byte, chunk)
	for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
		go func() {
			defer conn.Close()
			line := make([]byte, 32)
			n, err := conn.Read(line)
			for size, _ := strconv.Atoi(strings.TrimSpace(string(line[:n]))); size > 0 && err == nil; size -= n {
				n, err = conn.Write(data[:min(size, chunk)])
			}
			_, _ = io.Copy(io.Discard, conn)
		}()
	}
}

// network compares ways to a server on the loopback, by a name in /etc/hosts.
func (f *fixture) network(dir string, rounds int) {
	const held = 2000
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	go serve(listener)
	address := strings.Replace(listener.Addr().String(), "127.0.0.1", "bench.test", 1)
	client := dir + "/client"
	check(os.Link(f.self, client))
	write(f.dir+"/hosts", "127.0.0.1 localhost bench.test\n")
	jailed := f.jailed("--allow", address, client)
	subjects := []subject{{name: "direct", args: []string{client}}, {name: "cordon", args: jailed}}
	if f.packages != "" {
		subjects = append(subjects, subject{name: "sandbox-runtime", args: f.srt(client)})
	}
	size, turns := rounds<<22, 1+rounds/50
	measure := func(role string, n int) []time.Duration {
		return inTurn(subjects, turns, func(s subject) (took time.Duration) {
			must(fmt.Sscan(string(must(f.named(dir, s.args, role, address, strconv.Itoa(n)).Output())), &took))
			return took
		})
	}
	downloads, connections := measure("download", size), measure("connect", rounds)
	fmt.Printf("a download of %d MiB, and a connection with one round trip: median of %d turns\n", size>>20, turns)
	for i, s := range subjects {
		fmt.Printf("  %-16s %5.2f GB/s  %.2fx  %7.3f ms  %+.3f ms\n", s.name, float64(size)/float64(downloads[i]),
			float64(downloads[0])/float64(downloads[i]), ms(connections[i]), ms(connections[i]-connections[0]))
	}
	memory, _ := resident(f.named(dir, jailed, "hold", address, strconv.Itoa(held)))
	fmt.Printf("resident memory with %d open connections: %.1f MB, with shared pages counted once\n", held, memory)
}

// named runs a command in namespaces where bench.test is the loopback.
func (f *fixture) named(dir string, command []string, args ...string) *exec.Cmd {
	cmd := f.command(dir, slices.Concat([]string{f.self, "with-hosts", f.dir + "/hosts"}, command, args)...)
	attr := cmd.SysProcAttr
	attr.Cloneflags = unix.CLONE_NEWUSER | unix.CLONE_NEWNS
	attr.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN}
	attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: f.uid, HostID: f.uid, Size: 1}}
	attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: f.gid, HostID: f.gid, Size: 1}}
	attr.GidMappingsEnableSetgroups = f.credential != nil
	return cmd
}
