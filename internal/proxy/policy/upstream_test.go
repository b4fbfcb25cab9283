package policy

import (
	"net/netip"
	"strings"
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

func TestWhichUpstream(t *testing.T) {
	for env, want := range map[string]string{
		"":                             "direct direct",
		"HTTPS_PROXY=a":                "http://a:80 http://a:80",
		"HTTP_PROXY=a:1":               "http://a:1 direct",
		"HTTPS_PROXY=a https_proxy=b":  "http://b:80 http://b:80",
		"ALL_PROXY=SOCKS5://a":         "socks5://a:1080 socks5://a:1080",
		"ALL_PROXY=a HTTP_PROXY=[::1]": "http://[::1]:80 http://a:80",
		"HTTPS_PROXY=https://u:p@a/":   "https://u:p@a:443/ https://u:p@a:443/",
	} {
		variables := map[string]string{}
		for pair := range strings.FieldsSeq(env) {
			name, value, _ := strings.Cut(pair, "=")
			variables[name] = " " + value + "\r"
		}
		p, got := ReadUpstreams(variables), []string{"direct", "direct"}
		for i, to := range []string{"a.test:80", "a.test:22"} {
			if u := p.Choose(endpointOf(t, to)); u != nil {
				got[i] = u.URL.String()
			}
		}
		if strings.Join(got, " ") != want || p.Err() != nil || p.NeedTrust() != strings.Contains(env, "https://") {
			t.Errorf("%s: %v, %v", env, got, p.Err())
		}
	}
}

func TestABadUpstreamIsAnErrorThatHidesItsPassword(t *testing.T) {
	// In the last three, the password's start would pass for a port, and the user for a host.
	for _, value := range []string{"ftp://me:hunter2@a", "http://", "me:hunter2#@a", "a:99999", "me:12#hunter2@a", "me:12/hunter2@a", "me:?hunter2@a"} {
		if err := ReadUpstreams(map[string]string{"HTTPS_PROXY": value}).Err(); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", value, err)
		}
	}
}

// Only an entry that is about the host lets it go around the proxy, and others cannot undo that.
func FuzzNoProxy(f *testing.F) {
	for _, seed := range []string{"", "*", ".TEST", "b.test:22,", "10.0.0.0/8 [::1]", "xa.test", "*.", "\t"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, list string) {
		direct := func(list string) bool {
			return ReadUpstreams(map[string]string{"ALL_PROXY": "proxy", "NO_PROXY": list}).Choose(endpointOf(t, "a.test:443")) == nil
		}
		if direct(list) && !strings.Contains(list, "*") && !strings.Contains(strings.ToLower(list), "test") {
			t.Errorf("%q exempts a.test", list)
		}
		for _, separator := range []string{",", ", ", ",\n\t"} {
			if !direct(list+separator+"a.test") || !direct("a.test\r"+separator+list) {
				t.Errorf("a.test is lost beside %q", list+separator)
			}
		}
	})
}
