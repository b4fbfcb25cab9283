package mitm

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"cordon/internal/proxy/endpoint"
)

const (
	maxHeader = 64 << 10
	// window is what a peer may send ahead over HTTP/2, and so what is held for it.
	window = 1 << 20
)

// ServeConn returns when the connection has ended. A request for another host is refused.
func ServeConn(ctx context.Context, conn net.Conn, route Route, handler http.Handler) {
	l := &listener{conn: conn, addr: conn.LocalAddr(), ended: make(chan struct{})}
	end := sync.OnceFunc(func() { close(l.ended) })
	var hijacked bool
	// unread is true between a request's first byte and its handler.
	var unread atomic.Bool
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	protocols.SetHTTP2(true)
	protocols.SetUnencryptedHTTP2(true)
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			unread.Store(false)
			// Only HTTP/1 can be hijacked, and it has one request at a time.
			defer func() {
				if hijacked {
					end()
				}
			}()
			switch {
			case r.Method == http.MethodConnect:
				route.turnAway("CONNECT is not passed on")
				http.Error(w, "cordon: CONNECT is not passed on", http.StatusMethodNotAllowed)
			case r.Host != "" && !names(r.Host, route.To):
				route.turnAway(fmt.Sprintf("a request on a connection to it names another host, %.100q", r.Host))
				why := "cordon: this connection is to " + route.To.String() + ", and the request names another host"
				http.Error(w, why, http.StatusMisdirectedRequest)
			case r.ProtoMajor == 1:
				serveHTTP1(ctx, w, r, route, handler)
			default:
				handler.ServeHTTP(w, r)
			}
		}),
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateActive, http.StateIdle:
				unread.Store(state == http.StateActive)
			case http.StateClosed:
				if unread.Load() && ctx.Err() == nil {
					route.turnAway("what the client sent is not HTTP, and only requests that cordon can read may pass to this host")
				}
				end()
			case http.StateHijacked:
				hijacked = true
			default:
			}
		},
		BaseContext:    func(net.Listener) context.Context { return ctx },
		MaxHeaderBytes: maxHeader, ErrorLog: silence(), Protocols: &protocols,
		HTTP2: &http.HTTP2Config{MaxConcurrentStreams: 100, MaxReceiveBufferPerConnection: window, MaxReceiveBufferPerStream: window},
	}
	_ = server.Serve(l)
}

func names(hostHeader string, to endpoint.Endpoint) bool {
	named, err := endpoint.ParseRule(hostHeader)
	// The jail's loopback has several spellings, and the proxy cannot tell which the client used.
	same := named.Host == to.Host || named.Host.IsLoopback() && to.Host.IsLoopback()
	return err == nil && !named.Wildcard && same && (named.Port == 0 || named.Port == to.Port)
}

func serveHTTP1(ctx context.Context, w http.ResponseWriter, r *http.Request, route Route, handler http.Handler) {
	// net/http cancels a request when its client stops sending. Here only ctx does.
	defer context.AfterFunc(r.Context(), route.HalfClosed)()
	detached, cancel := context.WithCancel(context.WithoutCancel(r.Context()))
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()
	r = r.WithContext(detached)
	if r.ContentLength != 0 {
		_ = http.NewResponseController(w).EnableFullDuplex()
		body := &upload{ReadCloser: r.Body}
		r.Body = body
		w = duplex{w, body}
	}
	// The handler panics if the server breaks off. HTTP/1.0 has no chunks to show that.
	aborted := true
	defer func() {
		if aborted && !r.ProtoAtLeast(1, 1) {
			route.Reset()
		}
	}()
	handler.ServeHTTP(w, r)
	aborted = false
}

// upload is a request's body over HTTP/1.
type upload struct {
	io.ReadCloser
	whole atomic.Bool
}

func (u *upload) Read(p []byte) (int, error) {
	n, err := u.ReadCloser.Read(p)
	if err != nil {
		u.whole.Store(true)
	}
	return n, err
}

// duplex may answer before the upload is whole. The library cannot then be relied on
// to keep the connection, so the client is told not to.
type duplex struct {
	http.ResponseWriter
	upload *upload
}

func (d duplex) WriteHeader(status int) {
	if status >= http.StatusOK && !d.upload.whole.Load() {
		d.Header().Set("Connection", "close")
	}
	d.ResponseWriter.WriteHeader(status)
}

func (d duplex) Unwrap() http.ResponseWriter { return d.ResponseWriter }

// silence keeps the library off the terminal, which belongs to the command.
func silence() *log.Logger { return log.New(io.Discard, "", 0) }

// listener has one connection, and fails once that has ended.
type listener struct {
	conn  net.Conn
	addr  net.Addr
	ended chan struct{}
}

func (l *listener) Accept() (net.Conn, error) {
	if conn := l.conn; conn != nil {
		l.conn = nil
		return conn, nil
	}
	<-l.ended
	return nil, net.ErrClosed
}

func (l *listener) Close() error   { return nil }
func (l *listener) Addr() net.Addr { return l.addr }

// NewTransport returns one that adds nothing to a request, and never times it out.
func NewTransport() *http.Transport {
	return &http.Transport{
		DisableCompression: true, ForceAttemptHTTP2: true, MaxIdleConnsPerHost: 1, IdleConnTimeout: time.Minute,
		MaxResponseHeaderBytes: 4 * maxHeader, HTTP2: &http.HTTP2Config{MaxReceiveBufferPerStream: window, MaxReadFrameSize: batchSize},
	}
}

// NewReverseProxy returns a handler that streams both ways, and follows no redirect.
func NewReverseProxy(scheme string, route Route, transport http.RoundTripper) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		proxy := &httputil.ReverseProxy{Transport: transport, ErrorLog: silence()}
		proxy.Rewrite = func(r *httputil.ProxyRequest) {
			u := r.In.URL
			r.Out.URL = &url.URL{Scheme: scheme, Host: route.To.String(), Path: u.Path, RawPath: spelledPath(u), RawQuery: u.RawQuery}
			r.Out.URL.ForceQuery = u.ForceQuery
			// ServeConn has checked it. Signatures cover its spelling.
			r.Out.Host = r.In.Host
			// The library strips the first, and copies the second before the body has filled it in.
			for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
				if values := r.In.Header[name]; values != nil {
					r.Out.Header[name] = values
				}
			}
			r.Out.Trailer = r.In.Trailer
			r.Out.Close = hasStrayBody(r.In)
		}
		proxy.ModifyResponse = func(r *http.Response) error {
			// An empty reply must end with its headers, which is how gRPC reports an error.
			if r.ContentLength != 0 {
				proxy.FlushInterval = -1
			}
			proxy.BufferPool = bufferFor(r.ContentLength)
			if stream, ok := r.Body.(duplexStream); ok {
				r.Body = upgraded{stream, route.HalfClosed}
			}
			return nil
		}
		proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, err error) { route.fail(w, err) }
		proxy.ServeHTTP(w, r)
	}
}

// spelledPath keeps the client's escapes. For one character that should have been escaped, such as |, the
// library would spell the whole path anew, with a slash for each %2F.
func spelledPath(u *url.URL) string {
	if u.RawPath == u.EscapedPath() {
		return u.RawPath
	}
	parts := strings.Split(u.RawPath, "%")
	for i, part := range parts {
		parts[i] = (&url.URL{Path: "/" + part}).EscapedPath()[1:]
	}
	return strings.Join(parts, "%")
}

// hasStrayBody is true of a body that the server may leave unread. On a connection that stayed open, it would
// then pass for a request that nobody has judged (RFC 9110, section 9.3.1).
func hasStrayBody(r *http.Request) bool {
	return r.ContentLength != 0 && !slices.Contains([]string{http.MethodPost, http.MethodPut, http.MethodPatch}, r.Method)
}

// bufferFor gives a reply of some length, or of -1, a buffer in which a download passes in large pieces.
// It is no pool: over HTTP/2, the library may still be reading a buffer when a write has failed.
type bufferFor int64

func (length bufferFor) Get() []byte {
	if length < 0 {
		return make([]byte, batchSize/2)
	}
	return make([]byte, min(max(length, large), batchSize))
}

func (bufferFor) Put([]byte) {}

// duplexStream is the body of a reply that has switched protocols.
type duplexStream interface {
	io.ReadWriteCloser
	CloseWrite() error
}

type upgraded struct {
	duplexStream
	halfClosed func()
}

func (u upgraded) CloseWrite() error {
	defer u.halfClosed()
	return u.duplexStream.CloseWrite()
}
