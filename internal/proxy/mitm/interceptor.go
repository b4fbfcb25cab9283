// Package mitm intercepts HTTP to the hosts that have secrets or rules, and passes each request
// through a chain of stages. It ends TLS with a CA that is made for one run.
package mitm

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"cordon/internal/credentials"
	"cordon/internal/proxy/endpoint"
	"cordon/internal/proxy/policy"
)

// MaxBusy bounds the connections, and apart from them the requests in flight. Each
// holds buffers that a spliced connection does not.
const MaxBusy = 256

// Interceptor judges requests, and uses the secrets on the jail's behalf.
type Interceptor struct {
	secrets *credentials.Set
	stages  []Stage
	ca      *certificateAuthority
	rootCAs func(endpoint.Endpoint) *x509.CertPool

	requests atomic.Int32
}

// NewInterceptor takes what to verify each real server by.
func NewInterceptor(secrets *credentials.Set, rootCAs func(endpoint.Endpoint) *x509.CertPool, stages ...Stage) (*Interceptor, error) {
	ca, err := newCA()
	return &Interceptor{secrets: secrets, stages: stages, ca: ca, rootCAs: rootCAs}, err
}

// CACertificate returns the certificate, in DER, that the jail's clients must trust.
func (ic *Interceptor) CACertificate() []byte { return ic.ca.certificate.Raw }

// Covers reports whether TLS to the endpoint is intercepted. A nil Interceptor covers none.
func (ic *Interceptor) Covers(to endpoint.Endpoint) bool {
	return ic != nil && ic.secrets.Covers(to) || ic.Claims(to)
}

// Claims reports whether a stage must see all that goes to the endpoint, with TLS or without.
func (ic *Interceptor) Claims(to endpoint.Endpoint) bool {
	return ic != nil && slices.ContainsFunc(ic.stages, func(s Stage) bool { return s.Claims(to) })
}

// Route is where one connection leads.
type Route struct {
	To endpoint.Endpoint
	// Dial reports its own failures.
	Dial func(context.Context) (net.Conn, error)
	// DialGit also reaches an endpoint that is allowed only for git.
	DialGit func(context.Context) (net.Conn, error)
	Rules   func() *policy.Rules
	Report  func(subject, why string)
	// Used is given a secret's name each time that it is put into a request.
	Used func(name string)
	// HalfClosed is called when the client has finished sending, and may still be waiting for
	// a reply. If it has gone instead, it is for the caller to end the context.
	HalfClosed func()
	// Reset ends the client's connection so that it cannot take a reply for whole.
	Reset func()
	// Turned, if set, is told of what is turned away before any stage sees it.
	Turned func(subject, why string)
	// Via, if set, takes plain requests in place of Dial.
	Via http.RoundTripper
}

func (route Route) turnAway(why string) {
	if route.Turned != nil {
		route.Turned(route.To.String(), why)
	}
}

// Serve returns when the client's connection, which begins with a TLS hello, has ended.
func (ic *Interceptor) Serve(ctx context.Context, client net.Conn, route Route) {
	batched := &batchWriter{Conn: &batchReader{Conn: client}}
	conn := tls.Server(batched, &tls.Config{
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return ic.ca.issue(route.To.Host) },
		NextProtos:     []string{"h2", "http/1.1", "http/1.0"}, SessionTicketsDisabled: true,
	})
	if err := conn.Handshake(); err != nil {
		switch op, onSocket := errors.AsType[*net.OpError](err); {
		case onSocket && op.Op == "remote error":
			route.Report(route.To.String(), "the client does not trust this run's CA; point it at $SSL_CERT_FILE")
		case !onSocket && !errors.Is(err, io.EOF):
			route.Report(route.To.String(), "the client's TLS handshake failed: "+err.Error())
		}
		return
	}
	batched.isMultiplexed = conn.ConnectionState().NegotiatedProtocol == "h2"
	ic.serveRequests(ctx, conn, batched, route, true)
}

// ServePlain is Serve for a client that does not speak TLS.
func (ic *Interceptor) ServePlain(ctx context.Context, client net.Conn, route Route) {
	batched := &batchWriter{Conn: &batchReader{Conn: client}}
	ic.serveRequests(ctx, batched, batched, route, false)
}

func (ic *Interceptor) serveRequests(ctx context.Context, conn net.Conn, batched *batchWriter, route Route, secure bool) {
	ctx, end := context.WithCancel(ctx)
	defer end()
	scheme := "http"
	if secure {
		scheme = "https"
	}
	x := Exchange{To: route.To, Secure: secure, Next: ic.newInjector(ctx, route, secure), Rules: route.Rules, Report: route.Report}
	forGit := route
	forGit.Dial = func(ctx context.Context) (net.Conn, error) {
		conn, err := route.DialGit(ctx)
		if err != nil {
			return nil, err
		}
		return forUploads(conn), nil
	}
	x.Git = ic.newInjector(ctx, forGit, secure)
	proxy := NewReverseProxy(scheme, route, chain(ic.stages, x))
	ServeConn(ctx, conn, route, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer ic.requests.Add(-1)
		if ic.requests.Add(1) > MaxBusy {
			why := fmt.Sprintf("cordon: the jail has %d requests to secrets' hosts under way, which is the limit", MaxBusy)
			http.Error(w, why, http.StatusTooManyRequests)
			return
		}
		// A WebSocket is closed before its handler returns, which would lose what is gathered.
		if r.Header.Get("Upgrade") != "" {
			proxy.ServeHTTP(w, r)
			return
		}
		batched.during(func() { proxy.ServeHTTP(w, r) })
	}))
}

// newInjector returns the end of the chain. Its connections end with ctx.
func (ic *Interceptor) newInjector(ctx context.Context, route Route, secure bool) http.RoundTripper {
	transport := ic.newTransport(route.To)
	transport.DialContext = route.dialWithin(ctx)
	if !secure {
		next := cmp.Or[http.RoundTripper](route.Via, newPlain(transport))
		return &credentials.Transport{Secrets: ic.secrets, To: route.To, Plain: true, Next: next, Used: route.Used}
	}
	lasting := ic.newTransport(route.To)
	lasting.DisableKeepAlives = true
	lasting.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) { return route.Dial(ctx) }
	return &credentials.Transport{Secrets: ic.secrets, To: route.To, Next: transport, Lasting: lasting, Used: route.Used}
}

func (ic *Interceptor) newTransport(to endpoint.Endpoint) *http.Transport {
	transport := NewTransport()
	transport.TLSClientConfig = &tls.Config{RootCAs: ic.rootCAs(to)}
	// A server that never finishes its handshake must not keep the client waiting.
	transport.TLSHandshakeTimeout = time.Minute
	return transport
}

// plain speaks the client's version, since without TLS nothing negotiates one.
type plain struct{ http1, http2 *http.Transport }

func newPlain(http1 *http.Transport) plain {
	http2 := NewTransport()
	http2.DialContext = http1.DialContext
	http2.Protocols = new(http.Protocols)
	http2.Protocols.SetUnencryptedHTTP2(true)
	return plain{http1, http2}
}

func (p plain) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.ProtoMajor == 2 {
		return p.http2.RoundTrip(r)
	}
	return p.http1.RoundTrip(r)
}

// dialWithin returns a Transport's DialContext, whose connections end with ctx.
func (route Route) dialWithin(ctx context.Context) func(context.Context, string, string) (net.Conn, error) {
	return func(context.Context, string, string) (net.Conn, error) {
		conn, err := route.Dial(ctx)
		if err != nil {
			return nil, err
		}
		return tied{&batchReader{Conn: conn}, context.AfterFunc(ctx, func() { conn.Close() })}, nil
	}
}

// tied is a connection to the real server that cannot outlast the client's.
type tied struct {
	net.Conn
	untie func() bool
}

func (c tied) Close() error {
	c.untie()
	return c.Conn.Close()
}

// fail gives few details: the library's errors quote what the server sent.
func (route Route) fail(w http.ResponseWriter, err error) {
	if r, ok := errors.AsType[*credentials.Refusal](err); ok {
		if _, quiet := errors.AsType[credentials.Unremarkable](r.Rule); !quiet {
			route.Report(r.Subject, r.Rule.Error())
		}
		http.Error(w, "cordon: "+r.Error(), http.StatusForbidden)
		return
	}
	why := "the exchange with it failed; $CORDON_DENIALS may say why"
	if bad, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		why = "the host does not trust its certificate: " + bad.Err.Error()
		if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); unknown {
			why += "; name its CA in $SSL_CERT_FILE, outside the jail"
		}
		route.Report(route.To.String(), why)
	} else if errors.Is(err, credentials.ErrEncoding) {
		why = credentials.ErrEncoding.Error()
	}
	http.Error(w, "cordon: "+route.To.String()+": "+why, http.StatusBadGateway)
}
