package endpoint

import (
	"net/netip"
	"net/url"
	"strings"
	"testing"

	"cordon/internal/fault"
)

func TestSpellings(t *testing.T) {
	for text, want := range map[string]string{
		"API.Example.com.": "api.example.com", "*.Example.org.:8443": "*.example.org:8443", "_srv.a-b.x1": "_srv.a-b.x1", "db:05432": "db:5432",
		"192.0.2.7:22": "192.0.2.7:22", "::ffff:192.0.2.7": "192.0.2.7", "[::FFFF:c000:207]:22": "192.0.2.7:22",
		"2001:DB8:0::7": "2001:db8::7", "[2001:db8::7]": "2001:db8::7", "[2001:db8::7]:22": "[2001:db8::7]:22", "1password.com": "1password.com",
	} {
		if rule, err := ParseRule(text); err != nil || rule.String() != want {
			t.Errorf("%q: got %v, %v", text, rule, err)
		}
	}
	for _, text := range []string{
		"", ".", "*", "*.", "*example.com", "a.*.com", "*.*.com", ".example.com", "a..com", "a.com..", "a.com:", "a.com:0", "a.com:65536", "a.com:+1", "a.com:1-2",
		"a.com/x", "me@a.com", "a.com\x00.b.com", "a.com\n", " a.com", "a.com#.b.com", `a.com\.b.com`, "\u212aa.com", "a\u3002com", "[a.com]", "[::1", "[::1]x",
		"127.1", "2130706433", "0x7f000001", "0177.0.0.1", "1.2.3.4.", "a.0x", "*.192.0.2.7", "fe80::1%eth0", "0.0.0.0", "::", "224.0.0.1", "10.0.0.0/8",
		strings.Repeat("a", 64) + ".com", strings.Repeat("a.", 127) + "a",
	} {
		rule, err := ParseRule(text)
		if hint, _ := fault.Details(err); err == nil || hint == "" {
			t.Errorf("%q: got %v, %v", text, rule, err)
		}
	}
}

// What is accepted has one spelling, which every other parser reads as the same host.
func FuzzRule(f *testing.F) {
	for _, seed := range []string{"A.example.:443", "*.example.org", "[::ffff:1.2.3.4]:22", "0x7f.1", "a@b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		rule, err := ParseRule(text)
		if err != nil {
			return
		}
		if again, err := ParseRule(rule.String()); err != nil || again != rule {
			t.Fatalf("%q is %v, and then %v, %v", text, rule, again, err)
		}
		u, err := url.Parse("https://" + Endpoint{rule.Host, 1}.String() + "/")
		if err != nil || u.Hostname() != rule.Host.String() || u.User != nil {
			t.Fatalf("%q is %v, and in a URL %v, %v", text, rule, u, err)
		}
		if _, err := netip.ParseAddr(rule.Host.String()); (err == nil) == (rule.Host.Name != "") || rule.Host.Addr.Is4In6() {
			t.Fatalf("%q is both a name and an address, or neither", text)
		}
		if name := rule.Host.Name; name != "" && (rule.Names(Host{Name: "x" + name}) || rule.Names(Host{Name: name + ".x"}) && !strings.HasSuffix(string(name), "x") ||
			rule.Names(Host{Name: "x." + name}) != rule.Wildcard) {
			t.Fatalf("%v matches by part of a label", rule)
		}
	})
}
