package proxy

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/net/dns/dnsmessage"

	"cordon/internal/proxy/endpoint"
	"cordon/internal/proxy/policy"
)

// admitLookUps serves what the jail takes for a UDP socket, until it closes that.
func (p *Proxy) admitLookUps(socket *os.File) {
	if socket == nil || !p.lookUps.take() {
		p.report("a look-up", fmt.Sprintf("the jail has %d UDP sockets open, which is the limit", cap(p.lookUps)))
		socket.Close()
		return
	}
	p.serving.Go(func() {
		defer p.lookUps.free()
		defer closeWith(p.run, socket)()
		for query := make([]byte, maxQuery); ; {
			n, err := socket.Read(query)
			if err != nil {
				return
			}
			if !isQuery(query[:n]) {
				p.lacksUDP()
			} else if reply := p.respond(query[:n]); reply != nil {
				_, _ = socket.Write(reply)
			}
		}
	})
}

func (p *Proxy) lacksUDP() {
	p.brokered.toldOfUDP.Do(func() { p.report("UDP", "without namespaces it serves only to look up names") })
}

// isQuery tells a look-up from other data.
func isQuery(message []byte) bool {
	var parser dnsmessage.Parser
	_, err := parser.Start(message)
	if err == nil {
		_, err = parser.Question()
	}
	return err == nil
}

// isSearched reports whether a name is a resolver's guess: one that has an answer of its own, with a search domain of the host's added.
func (p *Proxy) isSearched(name endpoint.Name) bool {
	rules := p.rules.Load()
	isListed := func(name endpoint.Name) bool {
		return slices.ContainsFunc(rules.Allow, func(r policy.Rule) bool { return r.Host.Name == name && !r.Wildcard })
	}
	isSettled := func(stem endpoint.Name) bool {
		web := endpoint.Endpoint{Host: endpoint.Host{Name: stem}, Port: endpoint.HTTPS}
		isDenied := rules.DenyRule(web) != nil || p.denials.hasHost(stem)
		return stem == endpoint.Localhost || stem == rules.OwnName || isListed(stem) || isDenied && strings.Contains(string(stem), ".")
	}
	return slices.ContainsFunc(rules.Search, func(domain endpoint.Name) bool {
		stem, found := strings.CutSuffix(string(name), "."+string(domain))
		return found && isSettled(endpoint.Name(stem)) && !isListed(name)
	})
}
