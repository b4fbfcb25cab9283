package mitm

import (
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"time"
)

// NewTransport returns one that adds nothing to a request, and never times it out.
func NewTransport() *http.Transport {
	return &http.Transport{
		DisableCompression: true, ForceAttemptHTTP2: true, MaxIdleConnsPerHost: 1, IdleConnTimeout: time.Minute,
		MaxResponseHeaderBytes: 4 * maxHeader, HTTP2: &http.HTTP2Config{MaxReceiveBufferPerStream: window},
	}
}

// NewReverseProxy returns a handler that streams both ways, and follows no redirect. check may
// be nil. Its error goes to fail, as the transport's does.
func NewReverseProxy(scheme string, route Route, transport http.RoundTripper,
	check func(*http.Response) error, fail func(http.ResponseWriter, error),
) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		proxy := &httputil.ReverseProxy{Transport: transport, ErrorLog: silence()}
		proxy.Rewrite = func(r *httputil.ProxyRequest) {
			u := r.In.URL
			r.Out.URL = &url.URL{Scheme: scheme, Host: route.To.String(), Path: u.Path, RawPath: u.RawPath, RawQuery: u.RawQuery}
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
		}
		proxy.ModifyResponse = func(r *http.Response) error {
			// An empty reply must end with its headers, which is how gRPC reports an error.
			if r.ContentLength != 0 {
				proxy.FlushInterval = -1
			}
			if stream, ok := r.Body.(duplexStream); ok {
				r.Body = upgraded{stream, route.HalfClosed}
			}
			if check == nil {
				return nil
			}
			return check(r)
		}
		proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, err error) { fail(w, err) }
		proxy.ServeHTTP(w, r)
	}
}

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
