// Package web passes on the HTTP requests of one connection from the jail, to the one
// endpoint that the connection was made to.
package web

import (
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"sync"
	"time"

	"cordon/internal/network/endpoint"
)

const (
	maxHeader = 64 << 10
	// window is what a peer may send ahead over HTTP/2, and so what is held for it.
	window = 1 << 20
)

// Serve returns when the connection has ended. A request for another host is refused.
func Serve(conn net.Conn, to endpoint.Endpoint, handler http.Handler) {
	l := &listener{conn: conn, addr: conn.LocalAddr(), ended: make(chan struct{})}
	end := sync.OnceFunc(func() { close(l.ended) })
	var hijacked bool
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			// Only HTTP/1 can be hijacked, and it has one request at a time.
			defer func() {
				if hijacked {
					end()
				}
			}()
			switch named, err := endpoint.ParseRule(r.Host); {
			case r.Method == http.MethodConnect:
				http.Error(w, "cordon: CONNECT is not passed on", http.StatusMethodNotAllowed)
			case r.Host != "" && (err != nil || named.Wildcard || named.Host != to.Host || named.Port != 0 && named.Port != to.Port):
				http.Error(w, "cordon: this connection is to "+to.String()+", and the request names another host", http.StatusMisdirectedRequest)
			default:
				_ = http.NewResponseController(w).EnableFullDuplex()
				handler.ServeHTTP(w, r)
			}
		}),
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateClosed:
				end()
			case http.StateHijacked:
				hijacked = true
			default:
			}
		},
		MaxHeaderBytes: maxHeader, ErrorLog: silence(),
		HTTP2: &http.HTTP2Config{MaxConcurrentStreams: 100, MaxReceiveBufferPerConnection: window, MaxReceiveBufferPerStream: window},
	}
	_ = server.Serve(l)
}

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
		MaxResponseHeaderBytes: 4 * maxHeader, HTTP2: &http.HTTP2Config{MaxReceiveBufferPerStream: window},
	}
}

// NewProxy returns a handler that streams both ways, and follows no redirect.
func NewProxy(scheme string, to endpoint.Endpoint, transport http.RoundTripper, fail func(http.ResponseWriter, error)) http.Handler {
	return &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			u := r.Out.URL
			u.Scheme, u.Host, u.Opaque, u.User, u.RawQuery = scheme, to.String(), "", nil, r.In.URL.RawQuery
			// Serve has checked it. Signatures cover its spelling.
			r.Out.Host = r.In.Host
		},
		Transport: transport, FlushInterval: -1, ErrorLog: silence(),
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) { fail(w, err) },
	}
}
