package proxy

import (
	"context"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"cordon/internal/proxy/endpoint"
)

// answer is where a host is, with what checkAddresses needs to judge it.
type answer struct {
	addresses []netip.Addr
	// listed is true if they come from the host's /etc/hosts.
	listed bool
	own    []netip.Prefix
	// unknown is why the resolver gave no address. err means that it was not even asked.
	unknown, err error
}

// question is a host to look up. Only an exact name goes through the search domains:
// the jail chooses the others.
type question struct {
	host   endpoint.Host
	search bool
	// brief is for a host behind a proxy, which may have no resolver that answers.
	brief bool
}

// lookUp asks the host, as its own programs would.
func lookUp(ctx context.Context, q question) (a answer) {
	a.own, a.err = ownAddresses()
	if q.host.Name == "" {
		a.addresses = []netip.Addr{q.host.Addr}
		return a
	}
	hosts, _ := os.ReadFile("/etc/hosts")
	a.addresses = listedIn(string(hosts), q.host.Name)
	if a.addresses != nil {
		a.listed = true
		return a
	}
	name := string(q.host.Name)
	if !q.search {
		name += "."
	}
	if q.brief {
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, 2*time.Second)
		defer cancel()
	}
	a.addresses, a.unknown = net.DefaultResolver.LookupNetIP(ctx, "ip", name)
	return a
}

func listedIn(hosts string, name endpoint.Name) (addresses []netip.Addr) {
	for line := range strings.Lines(hosts) {
		line, _, _ = strings.Cut(line, "#")
		fields := strings.Fields(line)
		if len(fields) < 2 || !slices.ContainsFunc(fields[1:], func(alias string) bool {
			return strings.EqualFold(strings.TrimSuffix(alias, "."), string(name))
		}) {
			continue
		}
		if addr, err := netip.ParseAddr(fields[0]); err == nil {
			addresses = append(addresses, addr)
		}
	}
	return addresses
}

// answers spares a burst of connections from asking one by one.
type answers struct {
	lookUp func(context.Context, question) answer
	// asking has a slot for each look-up that may be under way.
	asking slots

	mu    sync.Mutex
	cache map[question]*cachedAnswer
}

type cachedAnswer struct {
	answer
	ready chan struct{}
	// expires is zero while the look-up is under way.
	expires time.Time
}

// get waits until ctx is done. The look-up itself goes on for others, as long as run does.
func (as *answers) get(ctx, run context.Context, q question) answer {
	as.mu.Lock()
	c := as.cache[q]
	if c == nil || !c.expires.IsZero() && time.Now().After(c.expires) {
		if as.cache == nil || len(as.cache) >= maxNames {
			as.cache = map[question]*cachedAnswer{}
		}
		c = &cachedAnswer{ready: make(chan struct{})}
		as.cache[q] = c
		go as.fill(run, q, c)
	}
	as.mu.Unlock()
	select {
	case <-c.ready:
		return c.answer
	case <-ctx.Done():
		return answer{err: ctx.Err()}
	}
}

func (as *answers) fill(run context.Context, q question, c *cachedAnswer) {
	const fresh, freshFailure = 5 * time.Second, time.Second
	defer close(c.ready)
	ctx, cancel := context.WithTimeout(run, dialTimeout)
	defer cancel()
	select {
	case <-ctx.Done():
		c.err = ctx.Err()
	case as.asking <- struct{}{}:
		// With its full time, or a flood could make a name that is known pass for unknown.
		ctx, cancel := context.WithTimeout(run, dialTimeout)
		defer cancel()
		c.answer = as.lookUp(ctx, q)
		as.asking.free()
	}
	as.mu.Lock()
	defer as.mu.Unlock()
	c.expires = time.Now().Add(fresh)
	if c.err != nil || c.unknown != nil && !q.brief {
		c.expires = time.Now().Add(freshFailure)
	}
}

func ownAddresses() (own []netip.Prefix, err error) {
	addresses, err := net.InterfaceAddrs()
	for _, address := range addresses {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil {
			// DHCPv6 hands out a /128 on a link that is still a /64.
			const link = 64
			own = append(own, netip.PrefixFrom(prefix.Addr(), min(prefix.Bits(), link)))
		}
	}
	return own, err
}
