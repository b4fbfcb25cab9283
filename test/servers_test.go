package test

import (
	"bufio"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

// withNames gives the host these names for its loopback, and no others: it asks no DNS.
func (w world) withNames(names ...string) *world {
	w.t.Helper()
	dir, err := os.MkdirTemp(w.root, "names")
	must(w.t, err)
	w.write(dir+"/hosts", "127.0.0.1 localhost "+strings.Join(names, " ")+"\n")
	w.write(dir+"/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files\n")
	w.names = dir
	return &w
}

// onInternet puts the host in a network namespace where every address answers on the
// given ports. A name leads to the address in its first label, and else to 192.0.2.7.
// The host itself is 203.0.113.1, and its resolver logs to the file "asked".
func (w *world) onInternet(ports string) *world {
	w.t.Helper()
	etc := w.root + "/etc"
	w.write(etc+"/resolv.conf", "nameserver 127.0.0.77\nsearch corp.test\n")
	w.write(etc+"/hosts", "127.0.0.1 localhost listed.example.test\n0.0.0.0 blocked.example.test\n")
	return w.withHost("bind="+etc+"=/etc", "internet="+ports, "dns=127.0.0.77:53="+w.root+"/asked")
}

// server serves each connection to a port of the host's loopback, which it returns.
func (w *world) server(serve func(*net.TCPConn)) string {
	w.t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(w.t, err)
	w.t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.AcceptTCP(); err == nil; conn, err = listener.AcceptTCP() {
			go func() {
				defer conn.Close()
				serve(conn)
			}()
		}
	}()
	return portOf(listener.Addr())
}

func portOf(addr net.Addr) string {
	_, port, _ := net.SplitHostPort(addr.String())
	return port
}

// greeter speaks first, and then echoes. It counts its connections.
func (w *world) greeter() (port string, connections *atomic.Int32) {
	connections = new(atomic.Int32)
	return w.server(func(conn *net.TCPConn) {
		connections.Add(1)
		fmt.Fprintln(conn, "hello")
		_, _ = io.Copy(struct{ io.Writer }{conn}, struct{ io.Reader }{conn})
	}), connections
}

var portsTried atomic.Int32

// freePort is below the range from which the kernel picks, so nothing takes it by chance.
func (w *world) freePort() string {
	for {
		port := 10000 + (os.Getpid()*97+int(portsTried.Add(1)))%20000
		// Not by listening: a descriptor can linger in another test's fork.
		if !strings.Contains(socketTables(), fmt.Sprintf(":%04X ", port)) {
			return strconv.Itoa(port)
		}
	}
}

func socketTables() string {
	four, _ := os.ReadFile("/proc/net/tcp")
	six, _ := os.ReadFile("/proc/net/tcp6")
	return string(four) + string(six)
}

// certify makes a private CA, and a server's certificate for the names.
func (w *world) certify(names ...string) (server tls.Certificate, caFile string) {
	w.t.Helper()
	sign := func(template, parent *x509.Certificate, parentKey *ecdsa.PrivateKey) ([]byte, *ecdsa.PrivateKey) {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		must(w.t, err)
		if parentKey == nil {
			parent, parentKey = template, key
		}
		template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
		der, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), parentKey)
		must(w.t, err)
		return der, key
	}
	rootDER, rootKey := sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: rand.Text()}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}, nil, nil)
	root, err := x509.ParseCertificate(rootDER)
	must(w.t, err)
	der, key := sign(&x509.Certificate{Subject: pkix.Name{CommonName: "server"}, DNSNames: names}, root, rootKey)
	caFile = w.home + "/certs/" + root.Subject.CommonName + ".pem"
	w.write(caFile, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: rootDER})))
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, caFile
}

// https serves HTTP/1.1 and HTTP/2, and returns its port.
func (w *world) https(certificate tls.Certificate, handler http.HandlerFunc) string {
	s := httptest.NewUnstartedServer(handler)
	s.EnableHTTP2, s.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	s.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}, NextProtos: []string{"h2", "http/1.1"}}
	s.StartTLS()
	w.t.Cleanup(func() {
		s.CloseClientConnections()
		s.Close()
	})
	return portOf(s.Listener.Addr())
}

// bridged is a running jail in which the test can make connections.
type bridged struct {
	*process
	w      *world
	socket string
	// files holds copies of the jail's environment and CA bundle.
	files string
}

// bridge starts cordon through the launcher, if there is one.
func (w *world) bridge(launcher ...string) *bridged {
	w.t.Helper()
	dir, err := os.MkdirTemp(w.project, "b")
	must(w.t, err)
	script := `env >$0/env; cat "${SSL_CERT_FILE:-/dev/null}" >$0/bundle; probe bridge $0/s && cat "$CORDON_DENIALS" >$0/denials`
	args := slices.Concat(launcher, []string{cordon, "run", "-q"}, w.flags, []string{"--", "sh", "-c", script, dir})
	return &bridged{w.start(w.command(args...)), w, dir + "/s", dir}
}

func (b *bridged) read(name string) string {
	b.t.Helper()
	data, err := os.ReadFile(b.files + "/" + name)
	must(b.t, err)
	return string(data)
}

func (b *bridged) getenv(name string) string {
	_, rest, _ := strings.Cut("\n"+b.read("env"), "\n"+name+"=")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

func (b *bridged) dial(address string) (*net.UnixConn, error) {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: b.socket})
	if err != nil {
		return nil, err
	}
	b.t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(patience))
	fmt.Fprintln(conn, address)
	if answer := firstLine(conn); answer != "ok" {
		return nil, errors.New(answer)
	}
	return conn, nil
}

func (b *bridged) connect(address string) *net.UnixConn {
	b.t.Helper()
	conn, err := b.dial(address)
	must(b.t, err)
	return conn
}

// firstLine reads no further.
func firstLine(r io.Reader) string {
	line, _ := bufio.NewReaderSize(oneByte{r}, 16).ReadString('\n')
	return strings.TrimSpace(line)
}

type oneByte struct{ io.Reader }

func (r oneByte) Read(p []byte) (int, error) { return r.Reader.Read(p[:1]) }

func (b *bridged) greeted(address string) bool {
	conn, err := b.dial(address)
	return err == nil && firstLine(conn) == "hello"
}

// trusting trusts what the jail's clients do.
func (b *bridged) trusting(serverName string) *tls.Config {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(b.read("bundle")))
	return &tls.Config{RootCAs: roots, ServerName: serverName}
}

func (b *bridged) client(http2 bool) *http.Client {
	return &http.Client{Timeout: patience, Transport: &http.Transport{
		TLSClientConfig: b.trusting(""), ForceAttemptHTTP2: http2,
		DialContext: func(_ context.Context, _, address string) (net.Conn, error) { return b.dial(address) },
	}}
}

// end returns the jail's denials as its output, and what cordon said.
func (b *bridged) end() result {
	b.t.Helper()
	b.proceed()
	b.exits(0)
	return result{b.t, b.Args, b.read("denials"), b.stderr.String(), 0}
}
