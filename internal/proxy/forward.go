package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"

	"cordon/internal/proxy/endpoint"
	"cordon/internal/proxy/mitm"
	"cordon/internal/proxy/policy"
)

// forward passes plain HTTP on request by request, for the many proxies that allow
// CONNECT only to port 443. Each request has the proxy's login, so nothing that the proxy
// may have answered by itself, quoting the request, goes back to the jail.
func (d *dialer) forward(ctx context.Context, p *policy.Upstream, client net.Conn, to endpoint.Endpoint) {
	transport := mitm.NewTransport()
	// Over HTTP/2, Go refuses to ask a proxy for an http URL.
	transport.ForceAttemptHTTP2, transport.DialContext = false, patientDialer().DialContext
	if transport.Proxy = http.ProxyURL(p.URL); p.URL.Scheme == "https" {
		transport.TLSClientConfig = &tls.Config{RootCAs: d.rootCAs()}
	}
	defer transport.CloseIdleConnections()
	check := func(r *http.Response) error {
		if p.URL.User != nil && r.StatusCode >= http.StatusBadRequest {
			return &proxyRefusal{p, r.StatusCode}
		}
		return nil
	}
	onward := mitm.NewReverseProxy("http", to, transport, check, func(w http.ResponseWriter, err error) {
		status := http.StatusBadGateway
		if refusal, ok := errors.AsType[*proxyRefusal](err); ok {
			status = refusal.status
		}
		http.Error(w, fmt.Sprintf("cordon: status %d by way of the proxy in $%s", status, p.Variable), status)
	})
	mitm.ServeConn(ctx, client, to, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.EqualFold(r.Method, http.MethodTrace) {
			http.Error(w, "cordon: TRACE is not passed on", http.StatusMethodNotAllowed)
			return
		}
		r.Header.Del("Max-Forwards")
		onward.ServeHTTP(w, r)
	}))
}
