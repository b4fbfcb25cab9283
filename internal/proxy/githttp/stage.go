// Package githttp is the stage of interception that serves git's smart HTTP, and LFS, for a repository's
// remotes. A request for a remote is never passed on: it is judged, and a new one is made from the parts that
// were understood. Only such a request gets the user's credential.
package githttp

import (
	"context"
	"crypto/cipher"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	"cordon/internal/credentials"
	"cordon/internal/git/gate"
	"cordon/internal/git/remote"
	"cordon/internal/proxy/endpoint"
	"cordon/internal/proxy/mitm"
)

// Keys finds the user's credential for a remote, and another if the server has rejected one.
type Keys interface {
	Credential(ctx context.Context, r remote.Remote, rejected *remote.Credential) (*remote.Credential, error)
}

// Network is what the stage needs of the running proxy.
type Network interface {
	// TransportTo reaches an endpoint that a remote's server has named.
	TransportTo(to endpoint.Endpoint, secure bool, namedBy endpoint.Host) http.RoundTripper
	// AllowForGit lets the jail connect to the proxy by a name, and no further.
	AllowForGit(to endpoint.Endpoint) error
	// ReportFailure tells of what was allowed and did not work, until Retract.
	ReportFailure(subject, why string)
	Retract(subject string)
}

// Config is what a stage starts with.
type Config struct {
	Access remote.Access
	Keys   Keys
	Log    *gate.Log
	// Network is not called before the first request.
	Network func() Network
	// Tell says a line to the user.
	Tell func(line string)
}

// Stage implements mitm.Stage.
type Stage struct {
	Config
	sealer func() cipher.AEAD

	mu sync.Mutex
	// moved has the new address of each remote that has been renamed.
	moved      map[remote.URL]remote.URL
	transports map[destination]http.RoundTripper
}

// New contacts nobody.
func New(c Config) *Stage {
	return &Stage{
		Config: c, sealer: sync.OnceValue(newSealer),
		moved: map[remote.URL]remote.URL{}, transports: map[destination]http.RoundTripper{},
	}
}

// Claims takes the usual ports of each remote's host too, or a token that the jail has could push there unchecked.
func (s *Stage) Claims(to endpoint.Endpoint) bool {
	return to == ownEndpoint() || slices.ContainsFunc(s.Access.Remotes, func(r remote.Remote) bool {
		at := r.Endpoint()
		if at.Port == to.Port {
			return isSameHost(at.Host, to.Host) && r.IsWeb()
		}
		return isSameHost(at.Host, to.Host) && to.Port.IsWeb()
	})
}

// isSameHost takes all of the loopback for one host, since a server may listen on any of it.
func isSameHost(a, b endpoint.Host) bool { return a == b || a.IsLoopback() && b.IsLoopback() }

// spelling returns an endpoint's host as a remote has it. The proxy cannot tell localhost from its addresses.
func (s *Stage) spelling(to endpoint.Endpoint) string {
	host := to.Host
	for _, r := range s.Access.Granted() {
		if at := r.Endpoint(); r.IsWeb() && at == to {
			return r.Host
		} else if r.IsWeb() && at.Port == to.Port && isSameHost(at.Host, to.Host) {
			host = at.Host
		}
	}
	return host.String()
}

// RoundTrip implements mitm.Stage.
func (s *Stage) RoundTrip(r *http.Request, x mitm.Exchange) (*http.Response, error) {
	c := &call{Stage: s, in: r, x: x, route: routeOf(r)}
	if sealed := r.Header.Get(ticketHeader); sealed != "" || x.To == ownEndpoint() {
		return c.redeem(sealed)
	}
	if c.kind == other {
		return c.passOther()
	}
	c.remote.URL = remote.URL{Scheme: remote.HTTP, Host: s.spelling(x.To), Port: x.To.Port, Path: strings.TrimRight(c.repository, "/")}
	if x.Secure {
		c.remote.Scheme = remote.HTTPS
	}
	found, err := s.Access.Find(c.remote.URL, c.service)
	if c.kind == lfs && err != nil && found.Push {
		err = nil
	}
	switch {
	case err == nil:
		c.remote = found
	case c.service == remote.UploadPack && c.isHostAllowed():
		return c.passOther()
	default:
		return c.refuse(err.Error())
	}
	switch c.kind {
	case listRefs:
		return c.listRefs()
	case fetch:
		return c.fetch()
	case push:
		return c.push()
	default:
		return c.serveLFS(lfsAPI{send: c.toRemoteLFS, permit: c.permitLFS})
	}
}

// call is one request of the jail's.
type call struct {
	*Stage
	route
	in     *http.Request
	x      mitm.Exchange
	remote remote.Remote
	// usesOwnLogin is true once the user's credentials have all been rejected, and the jail has sent one itself.
	usesOwnLogin bool
}

func (c *call) body() io.Reader {
	if c.in.Body == nil {
		return http.NoBody
	}
	return c.in.Body
}

// isHostAllowed is true if the policy lets the jail reach the host for more than git.
func (c *call) isHostAllowed() bool { return !c.x.Rules().OnlyGit(c.x.To) }

// passOther passes on, without the user's credential, a request that is for no remote.
func (c *call) passOther() (*http.Response, error) {
	r := c.in
	if !c.isHostAllowed() {
		return nil, c.x.Refuse(r, onlyForGit(c.x.To))
	}
	if mayPush(r) {
		return nil, c.x.Refuse(r, errMayPush)
	}
	// After an upgrade to h2c, requests would pass unread.
	credentials.KeepOnlyWebSocket(r.Header)
	return c.x.Next.RoundTrip(r)
}
