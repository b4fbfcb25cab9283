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
)

// playProxy answers for every host by itself. Like Squid, it refuses to tunnel to port 80.
func playProxy(conn net.Conn) {
	request, err := http.ReadRequest(bufio.NewReader(conn))
	switch {
	case err != nil:
	case request.Header.Get("Proxy-Authorization") != "Basic bWU6cEBzcw==":
		fmt.Fprint(conn, "HTTP/1.1 407 Who\r\n\r\n")
	case request.URL.Path == "/error":
		fmt.Fprintf(conn, "HTTP/1.1 503 No\r\nConnection: close\r\n\r\n%v", request.Header)
	case request.Method != http.MethodConnect:
		fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nproxied %s\n", request.RequestURI)
	case strings.HasSuffix(request.Host, ":80"):
		fmt.Fprint(conn, "HTTP/1.1 403 Forbidden\r\n\r\n")
	default:
		fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\ntunnelled %s\n", request.Host)
	}
}

func TestHostsProxy(t *testing.T) {
	w := newWorld(t).withNames("direct.corp.test")
	direct, _ := w.greeter()
	proxy := "me:p%40ss@127.0.0.1:" + w.server(func(conn *net.TCPConn) { playProxy(conn) })
	w = w.allowing("a.test", "a.test:22", "192.0.2.7", "direct.corp.test:"+direct).withFlags("--host-port", direct, "--env", "*")
	behind := w.withEnv("HTTPS_PROXY=http://" + proxy)
	for _, address := range []string{"a.test:443", "a.test:22", "192.0.2.7:443", "direct.corp.test:" + direct} {
		behind.probe("talk", address).shows("tunnelled " + address)
	}
	behind.probe("get", "http://a.test/path?q").shows("proxied http://a.test").shows("/path?q").omits("could not")
	behind.probe("get", "http://a.test/error").shows("503").omits("Basic")
	behind.probe("talk", "b.test:443").omits("tunnelled").says("denied b.test")
	behind.probe("talk", "localhost:"+direct).shows("hello")
	behind.withEnv("no_proxy=x.test, .corp.test").probe("talk", "direct.corp.test:"+direct).shows("hello")
	behind.run("env").succeeds().omits("PROXY")

	w.withEnv("https_proxy="+strings.Replace(proxy, "p%40ss", secret, 1)).probe("talk", "a.test:443").says("$https_proxy answered 407").omits(secret)
	w.withEnv("HTTPS_PROXY=127.0.0.1:"+w.freePort()).probe("talk", "direct.corp.test:"+direct).omits("hello").says("$HTTPS_PROXY: connection refused")
	w.withEnv("HTTPS_PROXY=ftp://me:" + secret + "@proxy.test").refuses("$HTTPS_PROXY is not a proxy's URL")

	certificate, ca := w.certify("localhost")
	secure := w.server(func(conn *net.TCPConn) {
		playProxy(tls.Server(conn, &tls.Config{Certificates: []tls.Certificate{certificate}}))
	})
	overTLS := w.withEnv("HTTPS_PROXY=https://me:p%40ss@localhost:" + secure)
	overTLS.probe("talk", "a.test:443").omits("tunnelled").says("certificate")
	overTLS.withEnv("SSL_CERT_FILE="+ca).probe("talk", "a.test:443").shows("tunnelled a.test:443")

	socks := w.server(func(conn *net.TCPConn) {
		request := make([]byte, 5+len("a.test")+2)
		_, _ = io.ReadFull(conn, request[:3])
		_, _ = conn.Write([]byte{5, 0})
		_, _ = io.ReadFull(conn, request)
		fmt.Fprintf(conn, "\x05\x00\x00\x01\x00\x00\x00\x00\x00\x00socks %s\n", request[5:len(request)-2])
	})
	w.withEnv("ALL_PROXY=socks5h://127.0.0.1:"+socks).probe("talk", "a.test:443").shows("socks a.test")
}
