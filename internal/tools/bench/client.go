package main

import (
	"bufio"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// The bench starts itself again in these roles. The last three take an address and a
// number, and those that measure print nanoseconds.
var roles = map[string]func(args []string) error{"with-hosts": withHosts, "once": once, "record": record, "download": download, "connect": connect, "hold": hold}

// withHosts takes a file for /etc/hosts, and a command.
func withHosts(args []string) error {
	path, err := exec.LookPath(args[1])
	err = errors.Join(err, unix.Mount(args[0], "/etc/hosts", "", unix.MS_BIND, ""), unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0))
	if err != nil {
		return err
	}
	return unix.Exec(path, args[1:], os.Environ())
}

// request asks the server for so many bytes, through the proxy if there is one.
func request(address string, size int) (net.Conn, error) {
	proxy, err := url.Parse(os.Getenv("HTTP_PROXY"))
	if err != nil {
		return nil, err
	}
	var conn net.Conn
	if proxy.Host == "" {
		conn, err = net.Dial("tcp", address)
	} else if conn, err = net.Dial("tcp", proxy.Host); err == nil {
		password, _ := proxy.User.Password()
		login := base64.StdEncoding.EncodeToString([]byte(proxy.User.Username() + ":" + password))
		fmt.Fprintf(conn, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\nProxy-Authorization: Basic %s\r\n\r\n", address, login)
		for reader, line := bufio.NewReader(conn), ""; line != "\r\n" && err == nil; {
			line, err = reader.ReadString('\n')
		}
	}
	if err == nil {
		_, err = fmt.Fprintln(conn, size)
	}
	return conn, err
}

// awaitProxy is for sandbox-runtime, which may start the command before its proxy.
func awaitProxy(address string) {
	for range 100 {
		if conn, err := exchange(address); err == nil {
			conn.Close()
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func download(args []string) error {
	awaitProxy(args[0])
	size, _ := strconv.Atoi(args[1])
	began := time.Now()
	conn, err := request(args[0], size)
	for buffer, n := make([]byte, chunk), 0; size > 0 && err == nil; size -= n {
		n, err = conn.Read(buffer)
	}
	fmt.Println(int64(time.Since(began)))
	return err
}

func exchange(address string) (net.Conn, error) {
	conn, err := request(address, 1)
	if err == nil {
		_, err = io.ReadFull(conn, make([]byte, 1))
	}
	return conn, err
}

// connect looks the name up once, as clients that make many connections do.
func connect(args []string) error {
	awaitProxy(args[0])
	count, _ := strconv.Atoi(args[1])
	address, times := args[0], make([]time.Duration, count)
	for i := range times {
		began := time.Now()
		conn, err := exchange(address)
		if err != nil {
			return err
		}
		if times[i] = time.Since(began); os.Getenv("HTTP_PROXY") == "" {
			address = conn.RemoteAddr().String()
		}
		conn.Close()
	}
	fmt.Println(int64(median(times)))
	return nil
}

func hold(args []string) (err error) {
	count, _ := strconv.Atoi(args[1])
	conns := make([]net.Conn, count)
	for i := range conns {
		if conns[i], err = exchange(args[0]); err != nil {
			return err
		}
	}
	fmt.Println("ready")
	_, err = io.Copy(io.Discard, os.Stdin)
	for _, conn := range conns {
		conn.Close()
	}
	return err
}

func median(times []time.Duration) time.Duration {
	slices.Sort(times)
	return times[len(times)/2]
}
