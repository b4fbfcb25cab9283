package mitm

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"sync/atomic"

	"cordon/internal/proxy/endpoint"
)

const (
	maxHeader = 64 << 10
	// window is what a peer may send ahead over HTTP/2, and so what is held for it.
	window = 1 << 20
)

// ServeConn returns when the connection has ended. A request for another host is refused.
func ServeConn(ctx context.Context, conn net.Conn, to endpoint.Endpoint, handler http.Handler) {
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
			case r.ProtoMajor == 1 && r.ContentLength != 0:
				_ = http.NewResponseController(w).EnableFullDuplex()
				body := &upload{ReadCloser: r.Body}
				r = r.WithContext(r.Context())
				r.Body = body
				handler.ServeHTTP(duplex{w, body}, r)
			default:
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
		// A request ends with the run, as well as when its client closes or half-closes.
		BaseContext:    func(net.Listener) context.Context { return ctx },
		MaxHeaderBytes: maxHeader, ErrorLog: silence(),
		HTTP2: &http.HTTP2Config{MaxConcurrentStreams: 100, MaxReceiveBufferPerConnection: window, MaxReceiveBufferPerStream: window},
	}
	_ = server.Serve(l)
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
