// Package proxy is a jail's only way out. The jail has nothing but a loopback device.
// There the relay answers look-ups with stand-in addresses and accepts connections,
// and for those that the rules allow it makes connections of its own on the host.
package proxy

import (
	"context"
	"crypto/x509"
	"io"
	"net"
	"net/netip"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"cordon/internal/control"
	"cordon/internal/proxy/endpoint"
	"cordon/internal/proxy/mitm"
	"cordon/internal/proxy/policy"
	"cordon/internal/spec"
	"cordon/internal/state/runlog"
)

// Config is what a relay starts with.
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
}

// Proxy serves one jail, from the supervisor.
type Proxy struct {
	rules       atomic.Pointer[policy.Rules]
	channel     *Channel
	interceptor *mitm.Interceptor
	dialer      *dialer
	pumps       pumps
	denials     denials

	// run is done when every connection must end.
	run  context.Context
	stop func()
	// accepting counts the listeners and watchers, sending the connections that may
	// still hold bytes from the jail, and serving all connections.
	accepting, sending, serving sync.WaitGroup
	connections                 slots
	maxListeners                int

	mu        sync.Mutex
	closed    bool
	routed    [2]bool
	names     syntheticAddresses
	listeners map[netip.AddrPort]*net.TCPListener
	published map[endpoint.Port][]*net.TCPListener
	resolver  *net.UDPConn
	watchers  []*os.File
	// refusedPorts are those of the jail's loopback on which a connection was refused.
	refusedPorts map[endpoint.Port]bool
	control      *control.Server
}

// New takes the host's ports that are to be published. Close gives them back.
func New(c Config) (*Proxy, error) {
	connections, listeners := budget()
	r := &Proxy{
		channel: c.Channel, interceptor: c.Interceptor, connections: make(slots, connections), maxListeners: listeners,
		listeners: map[netip.AddrPort]*net.TCPListener{}, published: map[endpoint.Port][]*net.TCPListener{},
		refusedPorts: map[endpoint.Port]bool{},
	}
	r.run, r.stop = context.WithCancel(context.Background())
	r.rules.Store(&c.Rules)
	r.dialer = newDialer(r.run, c.Upstreams)
	r.dialer.rootCAs = c.RootCAs
	r.denials.record = c.Record
	r.denials.open = func() io.Writer {
		if file, err := r.channel.Request(spec.SocketRequest{Kind: spec.DenialsFile}); err == nil {
			context.AfterFunc(r.run, func() { file.Close() })
			return file
		}
		return io.Discard
	}
	for _, port := range c.Rules.Publish {
		if err := r.publish(port); err != nil {
			r.Close()
			return nil, err
		}
	}
	return r, nil
}

// Start takes over what init makes from Rules.Orders, and returns at once. If any of
// that is lost, it calls fail.
func (r *Proxy) Start(fail func(error)) {
	requests := r.rules.Load().SocketRequests()
	r.mu.Lock()
	r.accepting.Go(func() {
		defer r.mu.Unlock()
		files, errs := make([]*os.File, len(requests)), make([]error, len(requests))
		// All come before anything is served, which could place an order of its own.
		for i := range requests {
			files[i], errs[i] = r.channel.Receive()
		}
		for i, o := range requests {
			if errs[i] == nil {
				errs[i] = r.adopt(o, files[i])
			}
			if errs[i] != nil && !o.Optional {
				fail(errs[i])
			}
		}
		for _, listeners := range r.published {
			r.acceptPublished(listeners)
		}
		go r.control.Serve(r)
	})
}

// Close is for when the jail has ended. It lets the last bytes leave, and returns what
// the user should know of the run.
func (r *Proxy) Close() (summary []string) {
	r.mu.Lock()
	r.closed = true
	var listeners []*net.TCPListener
	for _, l := range r.listeners {
		listeners = append(listeners, l)
	}
	for _, ls := range r.published {
		listeners = append(listeners, ls...)
	}
	r.mu.Unlock()
	r.control.Close()
	for _, l := range listeners {
		_ = l.SetDeadline(time.Now())
	}
	for _, w := range r.watchers {
		_ = w.SetReadDeadline(time.Now())
	}
	r.accepting.Wait()
	patience := time.AfterFunc(drainTimeout, r.stop)
	r.sending.Wait()
	patience.Stop()
	r.stop()
	r.serving.Wait()
	for _, l := range listeners {
		l.Close()
	}
	if r.resolver != nil {
		r.resolver.Close()
	}
	r.pumps.close()
	r.explainRefusedPorts()
	return r.denials.summary()
}
