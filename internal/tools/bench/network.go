package main

import (
	"errors"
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
func (f *fixture) network(dir string, rounds int) error {
	const held = 2000
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer listener.Close()
	go serve(listener)
	address := strings.Replace(listener.Addr().String(), "127.0.0.1", "bench.test", 1)
	client := dir + "/client"
	if err := errors.Join(os.Link(f.self, client), os.WriteFile(f.dir+"/hosts", []byte("127.0.0.1 localhost bench.test\n"), 0o644)); err != nil {
		return err
	}
	jailed := []string{f.cordon, "run", "-q", "--allow", address, client}
	subjects := []subject{{name: "direct", dir: dir, args: []string{client}}, {name: "cordon", dir: dir, args: jailed}}
	if f.packages != "" {
		subjects = append(subjects, subject{name: "sandbox-runtime", dir: dir, args: append(f.srt(), client)})
	}
	size, turns := rounds<<22, 1+rounds/50
	downloads, err := f.measureInTurn(client, subjects, turns, "download", address, strconv.Itoa(size))
	if err != nil {
		return err
	}
	connections, err := f.measureInTurn(client, subjects, turns, "connect", address, strconv.Itoa(rounds))
	if err != nil {
		return err
	}
	fmt.Printf("a download of %d MiB, and a connection with one round trip: median of %d turns\n", size>>20, turns)
	for i, s := range subjects {
		fmt.Printf("  %-16s %5.2f GB/s  %.2fx  %7.3f ms  %+.3f ms\n", s.name, float64(size)/float64(downloads[i]),
			float64(downloads[0])/float64(downloads[i]), ms(connections[i]), ms(connections[i]-connections[0]))
	}
	open, err := resident(f.named(client, dir, append(jailed, "hold", address, strconv.Itoa(held))))
	fmt.Printf("resident memory with %d open connections: %.1f MB, with shared pages counted once\n", held, open.once)
	return err
}

// named runs a command in namespaces where bench.test is the loopback.
func (f *fixture) named(client, dir string, args []string) *exec.Cmd {
	cmd := f.command(dir, slices.Concat([]string{client, "with-hosts", f.dir + "/hosts"}, args)...)
	attr, gid := cmd.SysProcAttr, os.Getegid()
	if f.credential != nil {
		gid, attr.GidMappingsEnableSetgroups = int(f.credential.Gid), true
	}
	attr.Cloneflags, attr.AmbientCaps = unix.CLONE_NEWUSER|unix.CLONE_NEWNS, []uintptr{unix.CAP_SYS_ADMIN}
	attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: f.uid, HostID: f.uid, Size: 1}}
	attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
	return cmd
}

func (f *fixture) measureInTurn(client string, subjects []subject, turns int, args ...string) ([]time.Duration, error) {
	samples := make([][]time.Duration, len(subjects))
	for range turns {
		for i, s := range subjects {
			out, err := f.named(client, s.dir, slices.Concat(s.args, args)).Output()
			n, parseErr := strconv.Atoi(strings.TrimSpace(string(out)))
			if err := errors.Join(err, parseErr); err != nil {
				return nil, fmt.Errorf("%s, %s: %w", s.name, args[0], err)
			}
			samples[i] = append(samples[i], time.Duration(n))
		}
	}
	medians := make([]time.Duration, len(subjects))
	for i, s := range samples {
		medians[i] = median(s)
	}
	return medians, nil
}
