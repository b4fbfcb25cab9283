package main

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
)

// greetOn serves in the background. It speaks first, with the address that it was
// reached at, and then echoes. If it is sent a zero first, it falls silent and never closes.
func greetOn(address string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				fmt.Fprintln(conn, "reached", conn.LocalAddr())
				reader := bufio.NewReader(conn)
				if first, _ := reader.Peek(1); string(first) == "\x00" {
					select {}
				}
				_, _ = io.Copy(conn, reader)
			}()
		}
	}()
	return nil
}

func awaitTest() error {
	fmt.Println("ready")
	_, err := fmt.Scanln(new(string))
	return err
}

// serve takes an address. With a second one, it talks to that and ends.
func serve(args []string) error {
	if err := greetOn(args[0]); err != nil {
		return err
	} else if len(args) > 1 {
		return talk(args[1:])
	}
	return awaitTest()
}

// talk prints a server's first line. It takes an address, and perhaps a network.
func talk(args []string) error {
	conn, err := net.Dial(append(args, "tcp")[1], args[0])
	if err != nil {
		return err
	}
	line, err := bufio.NewReader(conn).ReadString('\n')
	fmt.Print(line)
	return err
}

// get takes a URL, and headers as NAME=VALUE with $VARIABLES in them.
func get(args []string) error {
	request, err := http.NewRequest(http.MethodGet, args[0], nil)
	if err != nil {
		return err
	}
	for _, header := range args[1:] {
		request.Header.Add(split(os.ExpandEnv(header)))
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, err = io.Copy(os.Stdout, response.Body)
	return err
}

// datagram sends from a socket that is not connected, as QUIC clients do.
func datagram(args []string) error {
	to, err := net.ResolveUDPAddr("udp", args[0])
	if err != nil {
		return err
	}
	conn, err := net.ListenPacket("udp", "")
	if err == nil {
		_, err = conn.WriteTo([]byte{0}, to)
	}
	return err
}

// bridge lets the test make connections from in here. Each begins with a line that holds
// an address, and is answered with "ok" or the error.
func bridge(args []string) error {
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: args[0]})
	if err != nil {
		return err
	}
	defer listener.Close()
	go func() {
		for test, err := listener.AcceptUnix(); err == nil; test, err = listener.AcceptUnix() {
			go span(test)
		}
	}()
	return awaitTest()
}

func span(test *net.UnixConn) {
	defer test.Close()
	var address string
	_, _ = fmt.Fscanln(test, &address)
	conn, err := net.Dial("tcp", address)
	if err != nil {
		fmt.Fprintln(test, err)
		return
	}
	defer conn.Close()
	fmt.Fprintln(test, "ok")
	go func() {
		_, _ = io.Copy(conn, test)
		// An empty write fails if the test has closed, and not if it has only half-closed.
		if _, err := test.Write(nil); err != nil {
			conn.Close()
		}
		_ = conn.(*net.TCPConn).CloseWrite()
	}()
	_, _ = io.Copy(test, conn)
}

// flood takes a count and an address. With %d in that, it looks up so many names.
// Otherwise it holds so many connections open, and prints how many were served.
func flood(args []string) error {
	count, err := strconv.Atoi(args[0])
	var held []net.Conn
	for i := range count {
		if strings.Contains(args[1], "%d") {
			_, _ = net.LookupHost(fmt.Sprintf(args[1], i))
		} else if conn, err := net.Dial("tcp", args[1]); err == nil {
			if _, err := conn.Read(make([]byte, 1)); err == nil {
				held = append(held, conn)
			}
		}
	}
	fmt.Println(len(held))
	for _, conn := range held {
		conn.Close()
	}
	return err
}

// send writes a line, and waits for nothing.
func send(args []string) error {
	conn, err := net.Dial("tcp", args[0])
	if err == nil {
		_, err = fmt.Fprintln(conn, args[1])
	}
	return err
}

// ask writes a line to a Unix socket, and prints the answer.
func ask(args []string) error {
	conn, err := net.Dial("unix", args[0])
	if err != nil {
		return err
	}
	fmt.Fprintln(conn, args[1])
	line, err := bufio.NewReader(conn).ReadString('\n')
	fmt.Print(line)
	return err
}
