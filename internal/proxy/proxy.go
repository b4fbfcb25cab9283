// Package proxy is a jail's only way out. The jail has nothing but a loopback device.
// There the proxy answers look-ups with synthetic addresses and accepts connections,
// and for those that the rules allow it makes connections of its own on the host.
package proxy

import (
	"context"
	"crypto/x509"
	"io"
	"maps"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"cordon/internal/proxy/endpoint"
	"cordon/internal/proxy/mitm"
	"cordon/internal/proxy/policy"
	"cordon/internal/spec"
	"cordon/internal/state/runlog"
)

// Config is what a proxy starts with.
type Config struct {
	Rules     policy.Rules
	Upstreams policy.Upstreams
	// RootCAs verify an upstream proxy that is reached over TLS.
	RootCAs func() *x509.CertPool
	// Interceptor is nil if there are no secrets.
	Interceptor *mitm.Interceptor
	Channel     *Channel
	// Record is told of hosts and secrets, from any goroutine.
	Record func(kind runlog.Kind, subject string, detail ...string)
	// Tell says a line to the user: at once if the screen is free, and otherwise at the end.
	Tell func(line string)
	// Say is Tell for a line that is of no use later. It reports whether the screen was free.
	Say func(line string) (said bool)
	// IsRegistry reports whether "cordon init" would allow a host. Neither it nor Raise may wait.
	IsRegistry func(endpoint.Host) bool
	// GitAdviser gives what to say of a denied endpoint at which the repository has a remote. It may be nil.
	GitAdviser func() func(endpoint.Endpoint) (advice string, onlyGit bool)
	// Raise puts a new question before the user.
	Raise func(Question)
}

// Proxy serves one jail, from the supervisor.
type Proxy struct {
	rules       atomic.Pointer[policy.Rules]
	channel     *Channel
	interceptor *mitm.Interceptor
	dialer      *dialer
	denials     denials
	questions   questions
	clients     clients
	localhost   localhost
	// brokered is nil if the jail has a network namespace.
	brokered *brokered
	// tell may be called from any goroutine. The caller bounds how often.
	tell func(line string)

	// run is done when every connection must end.
	run  context.Context
	stop func()
	// accepting counts the listeners and watchers, sending the connections that may
	// still hold bytes from the jail, and serving all connections.
	accepting, sending, serving sync.WaitGroup
	// intercepted are also among the connections.
	connections, intercepted slots
	// pipes has a slot for each splice under way.
	pipes slots
	// lookUps has a slot for each UDP socket of a brokered jail.
	lookUps      slots
	maxListeners int

	mu        sync.Mutex
	closed    bool
	routed    [2]bool
	names     syntheticAddresses
	listeners map[netip.AddrPort]*net.TCPListener
	// published has the host's listeners for each port of the jail.
	published map[endpoint.Port][]*net.TCPListener
	// leases end the publishing of some of those.
	leases map[endpoint.Port]*time.Timer
	// expected end the listening for connections that the user may be asked about.
	expected map[netip.AddrPort]*time.Timer
	resolver *net.UDPConn
	watchers []*os.File
}

// New takes the host's ports that are to be published. Close gives them back.
func New(c Config) (*Proxy, error) {
	connections, listeners := budget()
	p := &Proxy{
		channel: c.Channel, interceptor: c.Interceptor, clients: clients{open: map[*client]bool{}},
		connections: make(slots, connections), intercepted: make(slots, mitm.MaxBusy), maxListeners: listeners,
		listeners: map[netip.AddrPort]*net.TCPListener{}, published: map[endpoint.Port][]*net.TCPListener{},
		leases: map[endpoint.Port]*time.Timer{}, pipes: make(slots, maxPipes),
		denials: denials{record: c.Record, say: c.Say, isRegistry: c.IsRegistry, gitAdviser: c.GitAdviser, standing: map[string]bool{}},
	}
	p.run, p.stop = context.WithCancel(context.Background())
	p.tell = c.Tell
	p.denials.ceiling = c.Rules.Ceiling
	if c.Rules.Brokered {
		p.brokered = &brokered{served: map[endpoint.Port]bool{}}
		p.lookUps = make(slots, listeners)
		p.routed = [2]bool{policy.IPv4: true, policy.IPv6: hasIPv6Loopback()}
	}
	p.questions = questions{raise: c.Raise}
	p.rules.Store(&c.Rules)
	p.dialer = newDialer(p.run, c.Upstreams, c.RootCAs)
	p.denials.file = sync.OnceValue(func() io.Writer {
		if file, err := p.channel.Request(spec.SocketRequest{Kind: spec.DenialsFile}); err == nil {
			context.AfterFunc(p.run, func() { file.Close() })
			return file
		}
		return io.Discard
	})
	if err := p.publishAll(c.Rules.Publish); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// Start takes over what init makes from Rules.SocketRequests, and returns at once. If any of
// that is lost, it calls fail.
func (p *Proxy) Start(fail func(error)) {
	requests := p.rules.Load().SocketRequests()
	p.mu.Lock()
	p.accepting.Go(func() {
		defer p.mu.Unlock()
		files, errs := make([]*os.File, len(requests)), make([]error, len(requests))
		// All come before anything is served, which could make a request of its own.
		for i := range requests {
			files[i], errs[i] = p.channel.Receive()
		}
		for i, req := range requests {
			if errs[i] == nil {
				errs[i] = p.adopt(req, files[i])
			}
			if errs[i] != nil && !req.Optional {
				fail(errs[i])
			}
		}
		for port := range p.published {
			p.acceptPublished(port)
		}
	})
}

// Close is for when the jail has ended. It lets the last bytes leave, and returns what
// the user should know of the run.
func (p *Proxy) Close() (summary []string) {
	p.denials.stopSaying()
	p.questions.end()
	p.mu.Lock()
	p.closed = true
	clear(p.leases)
	listeners := slices.Collect(maps.Values(p.listeners))
	for _, ls := range p.published {
		listeners = append(listeners, ls...)
	}
	p.mu.Unlock()
	for _, l := range listeners {
		_ = l.SetDeadline(time.Now())
	}
	for _, w := range p.watchers {
		_ = w.SetReadDeadline(time.Now())
	}
	p.accepting.Wait()
	timeout := time.AfterFunc(drainTimeout, p.stop)
	p.sending.Wait()
	timeout.Stop()
	p.stop()
	p.serving.Wait()
	for _, l := range listeners {
		l.Close()
	}
	if p.resolver != nil {
		p.resolver.Close()
	}
	untold := p.stopWatchingLocalhost()
	return append(p.denials.summary(), untold...)
}
