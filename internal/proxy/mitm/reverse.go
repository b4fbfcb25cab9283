package mitm

import (
	"net/http"
	"net/http/httputil"
	"time"

	"cordon/internal/proxy/endpoint"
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
func NewReverseProxy(scheme string, to endpoint.Endpoint, transport http.RoundTripper,
	check func(*http.Response) error, fail func(http.ResponseWriter, error),
) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		proxy := &httputil.ReverseProxy{Transport: transport, ErrorLog: silence()}
		proxy.Rewrite = func(r *httputil.ProxyRequest) {
			u := r.Out.URL
			u.Scheme, u.Host, u.Opaque, u.User, u.RawQuery = scheme, to.String(), "", nil, r.In.URL.RawQuery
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
			if check == nil {
				return nil
			}
			return check(r)
		}
		proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, err error) { fail(w, err) }
		proxy.ServeHTTP(w, r)
	}
}
