package githttp

import (
	"errors"
	"net/http"
	"strings"

	"cordon/internal/git/remote"
	"cordon/internal/proxy/endpoint"
	"cordon/internal/proxy/mitm"
)

// NoPushes is a stage that passes every request but a push.
type NoPushes struct {
	At  func(endpoint.Endpoint) bool
	Why string
}

// Claims implements mitm.Stage.
func (s NoPushes) Claims(to endpoint.Endpoint) bool { return s.At(to) }

// RoundTrip implements mitm.Stage.
func (s NoPushes) RoundTrip(r *http.Request, x mitm.Exchange) (*http.Response, error) {
	if routeOf(r).service == remote.ReceivePack || mayPush(r) {
		return nil, x.Refuse(r, errors.New("a secret may not push, since "+s.Why+"; only --push can"))
	}
	// After an upgrade to h2c, requests would pass unread.
	if !strings.EqualFold(r.Header.Get("Upgrade"), "websocket") {
		r.Header.Del("Upgrade")
	}
	return x.Next.RoundTrip(r)
}
