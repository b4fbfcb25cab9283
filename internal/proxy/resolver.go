package proxy

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/net/dns/dnsmessage"

	"cordon/internal/proxy/endpoint"
	"cordon/internal/proxy/policy"
)

// serveNames answers the jail's look-ups, one at a time. It asks nobody.
func (p *Proxy) serveNames(conn *net.UDPConn) {
	for query := make([]byte, maxQuery); ; {
		n, from, err := conn.ReadFromUDPAddrPort(query)
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			continue
		}
		if reply := p.respond(query[:n]); reply != nil {
			_, _ = conn.WriteToUDPAddrPort(reply, from)
		}
	}
}

// serveNamesTCP answers the look-ups of one connection. Each message has its length before it.
func (p *Proxy) serveNamesTCP(conn io.ReadWriter) {
	for {
		var size uint16
		if binary.Read(conn, binary.BigEndian, &size) != nil {
			return
		}
		query := make([]byte, min(size, maxQuery))
		if _, err := io.ReadFull(conn, query); err != nil {
			return
		}
		if _, err := io.CopyN(io.Discard, conn, int64(size)-int64(len(query))); err != nil {
			return
		}
		reply := p.respond(query)
		if reply == nil {
			return
		}
		_, _ = conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(reply))), reply...))
	}
}

// respond returns nil for what is no query.
func (p *Proxy) respond(query []byte) []byte {
	const seconds = 60
	var parser dnsmessage.Parser
	header, err := parser.Start(query)
	if err != nil || header.Response {
		return nil
	}
	reply := dnsmessage.Message{Header: dnsmessage.Header{
		ID: header.ID, OpCode: header.OpCode, RecursionDesired: header.RecursionDesired,
		Response: true, Authoritative: true, RecursionAvailable: true,
	}}
	switch q, err := parser.Question(); {
	case err != nil:
		reply.RCode = dnsmessage.RCodeFormatError
	case header.OpCode != 0 || q.Class != dnsmessage.ClassINET:
		reply.Questions, reply.RCode = []dnsmessage.Question{q}, dnsmessage.RCodeNotImplemented
	case q.Type == dnsmessage.TypePTR && isLoopbacksReverse(q.Name.String()):
		record := dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class, TTL: seconds}
		reply.Questions = []dnsmessage.Question{q}
		reply.Answers = []dnsmessage.Resource{{Header: record, Body: &dnsmessage.PTRResource{PTR: dnsmessage.MustNewName("localhost.")}}}
	default:
		reply.Questions = []dnsmessage.Question{q}
		record := dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class, TTL: seconds}
		switch addr, exists := p.resolve(q.Name.String(), q.Type); {
		case !exists:
			reply.RCode = dnsmessage.RCodeNameError
		case addr.Is4():
			reply.Answers = []dnsmessage.Resource{{Header: record, Body: &dnsmessage.AResource{A: addr.As4()}}}
		case addr.Is6():
			reply.Answers = []dnsmessage.Resource{{Header: record, Body: &dnsmessage.AAAAResource{AAAA: addr.As16()}}}
		}
	}
	packed, _ := reply.Pack()
	return packed
}

// isLoopbacksReverse is for a jail that cannot read /etc/hosts.
func isLoopbacksReverse(asked string) bool {
	return strings.EqualFold(asked, "1.0.0.127.in-addr.arpa.") || strings.EqualFold(asked, "1"+strings.Repeat(".0", 31)+".ip6.arpa.")
}

// resolve says whether a name exists, and gives its address if the type asks for one.
func (p *Proxy) resolve(asked string, kind dnsmessage.Type) (addr netip.Addr, exists bool) {
	name, valid := endpoint.ParseName(asked)
	f, forAddress := policy.IPv4, kind == dnsmessage.TypeA || kind == dnsmessage.TypeAAAA
	if kind == dnsmessage.TypeAAAA {
		f = policy.IPv6
	}
	host := endpoint.Host{Name: name}
	ports, rule := p.rules.Load().Ports(host)
	own := name == endpoint.Localhost || len(ports) == 0 && (name.Under(endpoint.Localhost) || valid && name == p.rules.Load().OwnName)
	// A resolver gives up within seconds, so it gets an address, and the connection waits instead.
	_, settled := p.questions.outcome(host)
	asks := p.rules.Load().Asks(endpoint.Endpoint{Host: host}) && !settled
	switch {
	case strings.HasSuffix(asked, "."+string(policy.NoSearch)+"."), valid && p.isSearched(name):
		return netip.Addr{}, false
	case !forAddress:
		return netip.Addr{}, valid && (own || asks || len(ports) > 0)
	case !valid:
		p.report(asked, "it is not a host's name")
		return netip.Addr{}, false
	case own:
		return f.Loopback(), true
	case len(ports) == 0 && !asks && !p.rules.Load().Learn:
		p.denials.add(deniedBy(rule, endpoint.Endpoint{Host: host}))
		return netip.Addr{}, false
	}
	return p.addressFor(name, f), true
}

// addressFor returns no address unless the proxy listens on all its allowed ports. One
// where the jail has a server of its own would lead there instead.
func (p *Proxy) addressFor(name endpoint.Name, f policy.Family) netip.Addr {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.routed[f] {
		return netip.Addr{}
	}
	s := p.names.touch(p.names.byName[name])
	if s == nil {
		s = p.names.add(name, func(addr netip.Addr) bool {
			return slices.ContainsFunc(p.rules.Load().Allow, func(rule policy.Rule) bool { return rule.Host.Addr == addr })
		})
	}
	if p.listenFor(s, f) != nil {
		return netip.Addr{}
	}
	s.asked[f] = true
	return f.Address(s.number)
}

func (p *Proxy) listenFor(s *syntheticAddress, f policy.Family) error {
	host := endpoint.Host{Name: s.name}
	ports, _ := p.rules.Load().Ports(host)
	for len(p.names.byName) > maxNames || len(p.listeners)+len(ports) > p.maxListeners {
		oldest := p.names.removeOldest()
		if oldest == nil {
			break
		}
		p.stopListening(policy.IPv4.Address(oldest.number), policy.IPv6.Address(oldest.number))
	}
	for _, port := range ports {
		if err := p.listen(netip.AddrPortFrom(f.Address(s.number), uint16(port))); err != nil {
			p.denials.add(unreachable(endpoint.Endpoint{Host: host, Port: port}, err))
			return err
		}
	}
	return nil
}

// hostAt returns what an address in the jail stands for.
func (p *Proxy) hostAt(at netip.AddrPort) endpoint.Endpoint {
	to := endpoint.Endpoint{Host: endpoint.At(at.Addr()), Port: endpoint.Port(at.Port())}
	if to.Host.IsLoopback() {
		return p.rules.Load().Through(to)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if s := p.names.touch(p.names.byAddr[to.Host.Addr]); s != nil {
		to.Host = endpoint.Host{Name: s.name}
	}
	return to
}

// syntheticAddress is the address that the jail knows a name by.
type syntheticAddress struct {
	name   endpoint.Name
	number uint32
	// asked says for each family whether the jail has been given the address.
	asked [2]bool
	// used orders the addresses by their last use.
	used uint64
}

// syntheticAddresses hands out numbers in a ring. So an address that a client remembers for too
// long is refused, and does not soon lead to another name.
type syntheticAddresses struct {
	byName map[endpoint.Name]*syntheticAddress
	byAddr map[netip.Addr]*syntheticAddress
	last   uint32
	clock  uint64
}

func (t *syntheticAddresses) touch(s *syntheticAddress) *syntheticAddress {
	if s != nil {
		t.clock++
		s.used = t.clock
	}
	return s
}

// add passes over the addresses that are taken, by a name or by a rule.
func (t *syntheticAddresses) add(name endpoint.Name, isRule func(netip.Addr) bool) *syntheticAddress {
	if t.byName == nil {
		t.byName, t.byAddr = map[endpoint.Name]*syntheticAddress{}, map[netip.Addr]*syntheticAddress{}
	}
	for {
		t.last++
		if t.last < policy.FirstNumber || t.last > policy.LastNumber {
			t.last = policy.FirstNumber
		}
		if v4, v6 := policy.IPv4.Address(t.last), policy.IPv6.Address(t.last); t.byAddr[v4] == nil && !isRule(v4) && !isRule(v6) {
			s := &syntheticAddress{name: name, number: t.last}
			t.byName[name], t.byAddr[v4], t.byAddr[v6] = s, s, s
			return t.touch(s)
		}
	}
}

// removeOldest returns nil if there is none but the newest.
func (t *syntheticAddresses) removeOldest() (oldest *syntheticAddress) {
	for _, s := range t.byName {
		if s.used != t.clock && (oldest == nil || s.used < oldest.used) {
			oldest = s
		}
	}
	if oldest != nil {
		delete(t.byName, oldest.name)
		delete(t.byAddr, policy.IPv4.Address(oldest.number))
		delete(t.byAddr, policy.IPv6.Address(oldest.number))
	}
	return oldest
}
