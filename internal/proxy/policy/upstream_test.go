package policy

import (
	"net/netip"
	"testing"

	"cordon/internal/proxy/endpoint"
)

func TestNoProxy(t *testing.T) {
	for entry, direct := range map[string]bool{
		"": false, "*": true, "example.com": true, ".example.com": true, "*.example.com": true, "A.Example.com": true, "x, a.example.com:443": true,
		"a.example.com:22": false, "ample.com": false, "b.a.example.com": false, "0.0.0.0/0": false,
	} {
		if p := ReadUpstreams(map[string]string{"HTTPS_PROXY": "proxy:1", "NO_PROXY": entry}); (p.Choose(endpoint.Endpoint{Host: endpoint.Host{Name: "a.example.com"}, Port: 443}) == nil) != direct {
			t.Errorf("%q: direct is %v", entry, !direct)
		}
	}
	p := ReadUpstreams(map[string]string{"HTTPS_PROXY": "proxy:1", "NO_PROXY": "10.0.0.0/8,192.0.2.7"})
	for address, direct := range map[string]bool{"10.1.1.1": true, "192.0.2.7": true, "192.0.2.8": false, "127.0.0.1": true} {
		if (p.Choose(endpoint.Endpoint{Host: endpoint.At(netip.MustParseAddr(address)), Port: 22}) == nil) != direct {
			t.Errorf("%s: direct is %v", address, !direct)
		}
	}
}
