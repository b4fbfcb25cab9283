package proxy

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"cordon/internal/proxy/endpoint"
	"cordon/internal/proxy/mitm"
	"cordon/internal/proxy/policy"
)

// startUpstream starts a proxy that speaks h2 too, if it is reached over TLS.
func startUpstream(t *testing.T, secure bool, handler http.HandlerFunc) (*dialer, *policy.Upstream) {
	s := httptest.NewUnstartedServer(handler)
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	t.Cleanup(s.Close)
	roots := x509.NewCertPool()
	if secure {
		s.EnableHTTP2, s.TLS = true, &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
		s.StartTLS()
		roots.AddCert(s.Certificate())
	} else {
		s.Start()
	}
	d := newDialer(t.Context(), policy.ReadUpstreams(map[string]string{"ALL_PROXY": s.URL}), func() *x509.CertPool { return roots })
	return d, d.upstreams.Choose(target)
}

// forwardGet returns the body of the reply to a plain request.
func forwardGet(t *testing.T, d *dialer, upstream *policy.Upstream) string {
	user, near := net.Pipe()
	defer user.Close()
	to := endpoint.Endpoint{Host: target.Host, Port: endpoint.HTTP}
	go d.forward(t.Context(), upstream, near, mitm.Route{To: to, HalfClosed: func() {}})
	fmt.Fprintf(user, "GET /path HTTP/1.1\r\nHost: %s\r\n\r\n", to.Host)
	response, err := http.ReadResponse(bufio.NewReader(user), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return string(body)
}

func TestPlainHTTPPassesAnUpstreamThatOffersH2(t *testing.T) {
	d, upstream := startUpstream(t, true, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Proto, " ", r.RequestURI) })
	if got := forwardGet(t, d, upstream); got != "HTTP/1.1 http://a.example.com/path" {
		t.Error(got)
	}
}

// keepAliveOf finds this process's socket at an address, and describes its keep-alives.
func keepAliveOf(address string) string {
	entries, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		name, _ := unix.Getsockname(fd)
		if at, ok := name.(*unix.SockaddrInet4); ok && netip.AddrPortFrom(netip.AddrFrom4(at.Addr), uint16(at.Port)).String() == address {
			on, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_KEEPALIVE)
			interval, _ := unix.GetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_KEEPINTVL)
			count, _ := unix.GetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_KEEPCNT)
			return fmt.Sprintf("on=%d, gives up after %d s", on, interval*count)
		}
	}
	return "no such socket"
}

// Go's own defaults would drop a quiet stream after a gap of little more than two minutes.
func TestGuarantee20KeepAlivesToAnUpstreamOutlastAGap(t *testing.T) {
	const want = "on=1, gives up after 7200 s"
	for _, secure := range []bool{false, true} {
		d, upstream := startUpstream(t, secure, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, keepAliveOf(r.RemoteAddr)) })
		conn, err := d.tunnel(t.Context(), upstream, target)
		if err != nil {
			t.Fatal(err)
		}
		if got := keepAliveOf(conn.LocalAddr().String()); got != want {
			t.Errorf("a tunnel, TLS %v: %s", secure, got)
		}
		conn.Close()
		if got := forwardGet(t, d, upstream); got != want {
			t.Errorf("a forwarded request, TLS %v: %s", secure, got)
		}
	}
}

func TestAResetPassesThroughAnUpstreamsTLS(t *testing.T) {
	ending := make(chan error)
	d, upstream := startUpstream(t, true, func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\n")
		_, err := io.Copy(io.Discard, conn)
		ending <- err
	})
	p := &Proxy{run: context.Background()}
	for name, c := range map[string]struct {
		end  func(net.Conn)
		want error
	}{
		"a whole stream":     {func(conn net.Conn) { conn.Close() }, nil},
		"the client's reset": {reset, unix.ECONNRESET},
		// As the kernel closes the sockets of a supervisor that is killed.
		"a close while sending": {func(conn net.Conn) { p.send("", conn, func() {}, func() { conn.(*tls.Conn).NetConn().Close() }) }, unix.ECONNRESET},
	} {
		conn, err := d.tunnel(t.Context(), upstream, target)
		if err != nil {
			t.Fatal(err)
		}
		c.end(conn)
		if err := <-ending; !errors.Is(err, c.want) {
			t.Errorf("%s: the upstream got %v", name, err)
		}
	}
}

// A reply to CONNECT is taken only if it is a success, and nothing behind it is consumed.
func FuzzConnectReply(f *testing.F) {
	for _, seed := range []string{"HTTP/1.1 200 OK\r\n\r\nSSH-2.0", "HTTP/1.0 200\n\nx", "HTTP/1.1 407 Who\r\n\r\n", "SSH-2.0\r\n\r\n"} {
		f.Add(seed)
	}
	f.Add("HTTP/1.1 200 OK\r\nX: " + strings.Repeat("x", 20<<10) + "\r\n\r\n")
	upstream := policy.ReadUpstreams(map[string]string{"ALL_PROXY": "proxy.test"}).Choose(target)
	f.Fuzz(func(t *testing.T, reply string) {
		rest := strings.NewReader(reply)
		if askUpstream(readOnly{rewound{reader: rest}}, upstream, target) != nil {
			return
		}
		header := strings.ReplaceAll(reply[:len(reply)-rest.Len()], "\r\n", "\n")
		if !strings.HasPrefix(strings.Fields(header)[1], "2") || strings.Index(header, "\n\n") != len(header)-2 {
			t.Fatalf("%q was taken for a success", header)
		}
	})
}
