package toolchain

import (
	"slices"
	"strings"

	"cordon/internal/proxy/endpoint"
)

// urlEnd holds the bytes that end a URL in a list, a quotation or an element. An apostrophe
// is not one, since a login or a query may hold it unescaped.
const urlEnd = " \t\r\n\"<>|"

// StripLogins removes the login and the query from each URL in text.
func StripLogins(text string) string {
	var b strings.Builder
	for {
		before, rest, found := strings.Cut(text, "://")
		b.WriteString(before)
		if !found {
			return b.String()
		}
		end := urlLength(rest)
		url := rest[:end]
		// A password may hold a slash, and a path may start a scope with "/@".
		for at := len(url) - 1; at > 0; at-- {
			if url[at] == '@' && url[at-1] != '/' {
				url = url[at+1:]
				break
			}
		}
		url, _, _ = strings.Cut(url, "?")
		b.WriteString("://" + url)
		text = rest[end:]
	}
}

// urlLength measures a URL from the end of its "://".
func urlLength(rest string) int {
	url := rest[:strings.IndexAny(rest+" ", urlEnd)]
	// A comma may be in a password, so it ends a URL only if another follows. One in the query goes with that.
	if first, _, more := strings.Cut(url, "://"); more && strings.Contains(first, ",") {
		url = first[:strings.LastIndexByte(first, ',')]
	} else if more && !strings.Contains(first, "?") {
		url = first
	}
	// An apostrophe closes a quotation if only punctuation follows.
	if quoted, ok := strings.CutSuffix(strings.TrimRight(url, ",;)]}"), "'"); ok {
		return len(quoted)
	}
	return len(url)
}

// Hosts returns the HOST[:PORT] of each web address in text, in order of name.
func Hosts(text string) (hosts []string) {
	parts := strings.Split(StripLogins(text), "://")
	for i, part := range parts[1:] {
		rule, err := endpoint.ParseRule(part[:strings.IndexAny(part+"/", urlEnd+"'/,)\\")])
		if rule.Port.IsWeb() {
			rule.Port = 0
		}
		isWeb := strings.HasSuffix(parts[i], "http") || strings.HasSuffix(parts[i], "https")
		if isWeb && err == nil && !rule.Wildcard {
			hosts = append(hosts, rule.String())
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}
