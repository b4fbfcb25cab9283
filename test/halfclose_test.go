package test

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"
)

// neverCloses greets each client, and then keeps the connection until the test ends. A
// client that has sent "wait" and half-closed gets a reply when release is closed.
func (w *world) neverCloses(release <-chan struct{}) (port string) {
	return w.server(func(conn *net.TCPConn) {
		fmt.Fprintln(conn, "hello")
		if request, _ := io.ReadAll(conn); string(request) == "wait" {
			<-release
			fmt.Fprintln(conn, "late reply")
		}
		<-w.t.Context().Done()
	})
}

// fewDescriptors brings the limit on connections down to 100.
var fewDescriptors = []string{"sh", "-c", `ulimit -n 656 && exec "$@"`, "sh"}

func TestGuarantee20ClosedConnectionsDoNotUseUpTheLimit(t *testing.T) {
	for count, launcher := range map[int][]string{4300: nil, 350: fewDescriptors} {
		t.Run(fmt.Sprint(count), func(t *testing.T) {
			w, release := newWorld(t), make(chan struct{})
			port := w.neverCloses(release)
			b := w.withFlags("--host-port", port).bridge(launcher...)
			waiting := b.connect("localhost:" + port)
			firstLine(waiting)
			fmt.Fprint(waiting, "wait")
			must(t, waiting.CloseWrite())
			for i := range count {
				conn := b.connect("localhost:" + port)
				if firstLine(conn) != "hello" {
					t.Fatalf("connection %d of %d was refused", i, count)
				}
				conn.Close()
			}
			close(release)
			must(t, waiting.SetDeadline(time.Now().Add(patience)))
			if line := firstLine(waiting); line != "late reply" {
				t.Errorf("the half-closed stream got %q", line)
			}
			b.end().omits("limit")
		})
	}
}

func TestGuarantee20HalfClosedConnectionsCountTowardsTheLimit(t *testing.T) {
	w := newWorld(t)
	port := w.neverCloses(nil)
	b := w.withFlags("--host-port", port).bridge(fewDescriptors...)
	for i := range 100 {
		conn := b.connect("localhost:" + port)
		if firstLine(conn) != "hello" {
			t.Fatalf("connection %d was refused", i)
		}
		must(t, conn.CloseWrite())
	}
	if b.greeted("localhost:" + port) {
		t.Error("one more was served")
	}
	b.end().says("the jail has 100 open")
}

func TestClosedConnectionsToAPublishedPortDoNotUseUpTheLimit(t *testing.T) {
	w := newWorld(t)
	port := w.freePort()
	p := w.start(w.command(append(fewDescriptors, cordon, "run", "-q", "--publish", port, "probe", "serve", "localhost:"+port)...))
	for i := range 250 {
		conn, err := net.Dial("tcp", "127.0.0.1:"+port)
		must(t, err)
		if !strings.HasPrefix(firstLine(conn), "reached") {
			t.Fatalf("connection %d was refused", i)
		}
		fmt.Fprint(conn, "\x00")
		conn.Close()
	}
	p.proceed()
	p.exits(0)
}

func TestHalfCloseToASecretsHost(t *testing.T) {
	arrived, release, cancelled := make(chan struct{}, 1), make(chan struct{}), make(chan struct{}, 300)
	a := newAPI(t, func(w http.ResponseWriter, r *http.Request) {
		arrived <- struct{}{}
		select {
		case <-release:
			fmt.Fprintln(w, "late reply")
		case <-r.Context().Done():
			cancelled <- struct{}{}
		}
	})
	b := a.withSecret().bridge()
	config := b.trusting("api.test")
	request := func() (*tls.Conn, *net.UnixConn) {
		plain := b.connect(a.host)
		conn := tls.Client(plain, config)
		_, err := fmt.Fprintf(conn, "GET / HTTP/1.1\r\nHost: %s\r\nX-Api-Key: %s\r\n\r\n", a.host, b.getenv("TOKEN"))
		must(t, err)
		receive(t, arrived)
		return conn, plain
	}
	byAlert, _ := request()
	must(t, byAlert.CloseWrite())
	byFIN, plain := request()
	must(t, plain.CloseWrite())

	// Clients that have gone, more than the limit of 256, must not keep their requests.
	for range cap(cancelled) {
		conn, _ := request()
		_ = conn.Close()
	}
	for range cap(cancelled) {
		receive(t, cancelled)
	}
	close(release)
	for _, conn := range []*tls.Conn{byAlert, byFIN} {
		must(t, conn.SetDeadline(time.Now().Add(patience)))
		if reply, err := io.ReadAll(conn); err != nil || !strings.Contains(string(reply), "late reply") {
			t.Errorf("%q, %v", reply, err)
		}
	}
	a.saw("X-Api-Key: " + token)
	b.end().omits("limit")
}

func receive[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(patience):
		t.Fatal("the server has nothing to report")
	}
	return value
}

func TestHalfCloseOfAWebSocketToASecretsHost(t *testing.T) {
	a := newAPI(t, func(w http.ResponseWriter, r *http.Request) {
		conn, buffered, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 101 Switching\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
		if all, _ := io.ReadAll(buffered); len(all) > 0 {
			fmt.Fprintf(conn, "\x81%c%s%s", len(all)+len(token), all, r.Header.Get("X-Api-Key"))
		} else {
			<-t.Context().Done()
		}
	})
	b := a.withSecret().bridge()
	config := b.trusting("api.test")
	open := func() *tls.Conn {
		conn := tls.Client(b.connect(a.host), config)
		fmt.Fprintf(conn, "GET / HTTP/1.1\r\nHost: %s\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nX-Api-Key: %s\r\n\r\n", a.host, b.getenv("TOKEN"))
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		must(t, err)
		response.Body.Close()
		if response.StatusCode != http.StatusSwitchingProtocols {
			t.Fatal(response.Status)
		}
		return conn
	}
	for range 300 {
		_ = open().Close()
	}
	conn := open()
	fmt.Fprint(conn, "last words")
	must(t, conn.CloseWrite())
	if reply, err := io.ReadAll(conn); err != nil || !strings.HasSuffix(string(reply), "last words"+b.getenv("TOKEN")) {
		t.Errorf("%q, %v", reply, err)
	}
}
