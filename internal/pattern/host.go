package pattern

import (
	"net/netip"
	"strconv"
	"strings"

	"cordon/internal/fault"
)

// CheckHost finds the mistakes in a HOST[:PORT] rule.
func CheckHost(rule string) error {
	const form = "write a name such as api.example.com, *.example.org or db.example.net:5432"
	if _, rest, isURL := strings.Cut(rule, "://"); isURL {
		name, _, _ := strings.Cut(rest, "/")
		return fault.New(`write only the host: "`+name[strings.LastIndexByte(name, '@')+1:]+`"`, "a URL stands where a host belongs")
	}
	if _, err := netip.ParseAddr(rule); err == nil {
		return nil
	}
	if address, err := netip.ParseAddrPort(rule); err == nil && address.Port() != 0 {
		return nil
	}
	name, port, hasPort := strings.Cut(Host(rule), ":")
	if n, err := strconv.ParseUint(port, 10, 16); hasPort && (err != nil || n == 0) {
		return fault.New(form, "%q has no valid port", rule)
	}
	const maxName, maxLabel = 253, 63
	for label := range strings.SplitSeq(strings.TrimPrefix(name, "*."), ".") {
		if label == "" || len(label) > maxLabel || len(name) > maxName || strings.Trim(label, nameBytes+"-") != "" {
			return fault.New(form, "%q is not a host's name", rule)
		}
	}
	return nil
}

// Host returns a rule's one spelling: in lower case, and without a final dot.
func Host(rule string) string {
	return strings.Replace(strings.TrimSuffix(strings.ToLower(rule), "."), ".:", ":", 1)
}
