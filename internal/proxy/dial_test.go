package proxy

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/proxy/endpoint"
	"cordon/internal/proxy/policy"
)

func mustRule(t *testing.T, text string) endpoint.Rule {
	t.Helper()
	rule, err := endpoint.ParseRule(text)
	if err != nil {
		t.Fatal(err)
	}
	return rule
}

// rulesOf takes "public", rules, and denials with a ! before them.
func rulesOf(t *testing.T, words string) *policy.Rules {
	rules := new(policy.Rules)
	for word := range strings.FieldsSeq(words) {
		if denied, ok := strings.CutPrefix(word, "!"); ok {
			rules.Deny = append(rules.Deny, policy.Rule{Rule: mustRule(t, denied), Origin: byUser{}})
		} else if word == "public" {
			rules.Public = true
		} else {
			rules.Allow = append(rules.Allow, policy.Rule{Rule: mustRule(t, word)})
		}
	}
	return rules
}

// fakeHost resolves and dials nothing.
type fakeHost struct {
	*dialer
	addresses string

	mu      sync.Mutex
	lookUps int
	dialled []string
}

func newFakeHost(t *testing.T, addresses string) *fakeHost {
	h := &fakeHost{dialer: newDialer(t.Context(), policy.Upstreams{}, nil), addresses: addresses}
	h.answers.lookUp = func(context.Context, question) (a answer) {
		h.lookUps++
		for text := range strings.FieldsSeq(h.addresses) {
			a.addresses = append(a.addresses, netip.MustParseAddr(text))
		}
		a.own = []netip.Prefix{netip.MustParsePrefix("203.0.113.1/24"), netip.MustParsePrefix("2001:db8:1::1/64")}
		return a
	}
	h.connect = func(_ context.Context, to netip.AddrPort) (net.Conn, error) {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.dialled = append(h.dialled, to.Addr().String())
		return nil, unix.ECONNREFUSED
	}
	return h
}

var target = endpoint.Endpoint{Host: endpoint.Host{Name: "a.example.com"}, Port: 443}

func TestGuarantee18HowFarEachGrantLeads(t *testing.T) {
	for want, addresses := range map[policy.Scope]string{
		policy.ScopePublic: "198.51.100.1 2001:db8::1 ::ffff:198.51.100.1 64:ff9b::c633:6401 172.32.0.1 100.128.0.1",
		policy.ScopePrivate: "10.0.0.1 172.31.0.1 192.168.0.1 100.64.0.1 198.18.0.2 240.0.0.1 fd00::1 fec0::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1:: " +
			"2001::1 64:ff9b:1::1 203.0.113.2 2001:db8:1::2",
		policy.ScopeLocal: "127.0.0.1 127.9.9.9 ::1 ::ffff:127.0.0.1 ::127.0.0.1 169.254.169.254 ::ffff:169.254.169.254 64:ff9b::a9fe:a9fe 2002:7f00:1:: " +
			"fe80::1 fe80::1%eth0 fd00:ec2::254 100.100.100.200 168.63.129.16 203.0.113.1 ::ffff:203.0.113.1 2001:db8:1::1",
		policy.ScopeNowhere: "0.0.0.0 0.1.2.3 :: ::ffff:0.0.0.0 224.0.0.1 255.255.255.255 ff02::1",
	} {
		for address := range strings.FieldsSeq(addresses) {
			literal := endpoint.At(netip.MustParseAddr(address)).String()
			grants := map[string]policy.Scope{"public": policy.ScopePublic, "*.example.com": policy.ScopePublic, "a.example.com": policy.ScopePrivate}
			if want != policy.ScopeNowhere {
				grants["*.example.com "+literal], grants["a.example.com "+literal+" !"+literal] = policy.ScopeLocal, -1
				grants["*.example.com "+endpoint.Endpoint{Host: endpoint.At(netip.MustParseAddr(address)), Port: 22}.String()] = policy.ScopePublic
			}
			for rules, reach := range grants {
				h := newFakeHost(t, address)
				_, err := h.dial(t.Context(), rulesOf(t, rules), target)
				if _, denied := errors.AsType[*denial](err); denied != (want > reach) || denied != (h.dialled == nil) {
					t.Errorf("%q, leading to %s: %v; dialled %v", rules, address, err, h.dialled)
				}
			}
		}
	}
}

func TestOnlyVettedAddressesAreDialled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, rules := newFakeHost(t, "127.0.0.1 198.51.100.1 10.0.0.1 198.51.100.2 2001:db8::1"), rulesOf(t, "*.example.com")
		_, _ = h.dial(t.Context(), rules, target)
		if want := []string{"198.51.100.1", "2001:db8::1", "198.51.100.2"}; !slices.Equal(h.dialled, want) || h.lookUps != 1 {
			t.Errorf("dialled %v after %d look-ups", h.dialled, h.lookUps)
		}
		// The name is bound to another address.
		h.addresses, h.dialled = "127.0.0.1", nil
		time.Sleep(time.Minute)
		if _, err := h.dial(t.Context(), rules, target); h.dialled != nil || h.lookUps != 2 {
			t.Errorf("dialled %v after %d look-ups: %v", h.dialled, h.lookUps, err)
		}
		if _, _ = h.dial(t.Context(), rulesOf(t, "b.example.com"), endpoint.Endpoint{Host: endpoint.Host{Name: "c.example.com"}, Port: 443}); h.lookUps != 2 {
			t.Error("a denied name was looked up")
		}
	})
}

func TestASilentAddressDoesNotHoldUpTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newFakeHost(t, "2001:db8::1 198.51.100.1")
		h.connect = func(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
			if to.Addr().Is6() {
				<-ctx.Done()
				return nil, ctx.Err()
			}
			conn, _ := net.Pipe()
			return conn, nil
		}
		began := time.Now()
		if _, err := h.dial(t.Context(), rulesOf(t, "a.example.com"), target); err != nil || time.Since(began) >= dialTimeout {
			t.Errorf("after %v: %v", time.Since(began), err)
		}
	})
}

// The clock is the test's own, so a day takes no time.
func TestGuarantee20AQuietStreamLasts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		user, near := net.Pipe()
		far, server := net.Pipe()
		h := newFakeHost(t, "198.51.100.1")
		h.connect = func(context.Context, netip.AddrPort) (net.Conn, error) { return far, nil }
		p := &Proxy{dialer: h.dialer, run: context.Background(), denials: denials{record: ignore}}
		p.rules.Store(rulesOf(t, "a.example.com"))
		go p.connect(&client{conn: near, ctx: p.run, sent: func() {}}, target)
		for _, pair := range [][2]net.Conn{{user, server}, {server, user}, {user, server}} {
			time.Sleep(24 * time.Hour)
			go func() { _, _ = pair[0].Write([]byte("x")) }()
			if _, err := pair[1].Read(make([]byte, 1)); err != nil {
				t.Fatal(err)
			}
		}
		user.Close()
		server.Close()
	})
}

func TestWaitingConnectionsAreTakenAtTheEnd(t *testing.T) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	conn, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	for !ready(listener, unix.POLLIN) {
		time.Sleep(time.Millisecond)
	}
	_ = listener.SetDeadline(time.Now())
	p, served := &Proxy{run: t.Context(), connections: make(slots, 1), clients: clients{open: map[*client]bool{}}}, false
	p.accept(listener, ownProcDir, func(*client) { served = true })
	if p.serving.Wait(); !served {
		t.Error("it was dropped")
	}
}

func TestAFloodOfLookUpsDoesNotSkipVetting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newFakeHost(t, "10.0.0.1")
		h.upstreams = policy.ReadUpstreams(map[string]string{"HTTPS_PROXY": "127.0.0.1:0"})
		for h.answers.asking.take() {
			continue
		}
		if _, err := h.dial(t.Context(), rulesOf(t, "public"), target); !errors.Is(err, context.DeadlineExceeded) {
			t.Error(err)
		}
	})
}

func TestAProxyIsNotAskedForWhatLeadsInward(t *testing.T) {
	h := newFakeHost(t, "198.51.100.1 10.0.0.1")
	h.upstreams = policy.ReadUpstreams(map[string]string{"HTTPS_PROXY": "127.0.0.1:0"})
	if _, err := h.dial(t.Context(), rulesOf(t, "public"), target); !strings.Contains(err.Error(), "private address") {
		t.Error(err)
	}
}
