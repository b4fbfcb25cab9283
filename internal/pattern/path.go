// Package pattern gives meaning to the paths and names in a profile.
package pattern

import (
	"errors"
	"strings"

	"cordon/internal/fault"
)

// ErrUnset means that a path names a variable with no value. An empty string in
// its place would turn "$DIR/" into "/".
var ErrUnset = errors.New("is not set")

const nameBytes = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

// ExpandPath replaces a leading ~, $NAME, ${NAME} and $$. What a variable holds
// is not expanded again.
func ExpandPath(path string, getenv func(name string) string) (string, error) {
	rest := path
	switch {
	case path == "":
		return "", fault.New(`write "." for the workspace itself`, "a path is empty")
	case path == "~" || strings.HasPrefix(path, "~/"):
		rest = "${HOME}" + path[1:]
	case path[0] == '~':
		return "", fault.New("write ~/ for your own home, and any other path in full", "%q: ~ must be followed by /", path)
	}
	var b strings.Builder
	for {
		plain, after, found := strings.Cut(rest, "$")
		if b.WriteString(plain); !found {
			return b.String(), nil
		}
		if rest, found = strings.CutPrefix(after, "$"); found {
			b.WriteByte('$')
			continue
		}
		var name string
		if name, rest = cutName(after); name == "" {
			return "", fault.New("write $NAME or ${NAME} for a variable, and $$ for a dollar sign", "%q: stray $", path)
		}
		value := getenv(name)
		if value == "" {
			return "", fault.New("set it, or remove the path", "$%s %w", name, ErrUnset)
		}
		b.WriteString(value)
	}
}

func cutName(s string) (name, rest string) {
	s, braced := strings.CutPrefix(s, "{")
	rest = strings.TrimLeft(s, nameBytes)
	name = s[:len(s)-len(rest)]
	if braced {
		if rest, braced = strings.CutPrefix(rest, "}"); !braced {
			return "", ""
		}
	}
	return name, rest
}

// Literal returns the pattern that expands to an absolute path.
func Literal(path string) string { return strings.ReplaceAll(path, "$", "$$") }

// MatchName reports whether name fits a pattern in which * stands for any text.
func MatchName(pattern, name string) bool {
	head, pattern, wild := strings.Cut(pattern, "*")
	if !wild {
		return head == name
	}
	name, ok := strings.CutPrefix(name, head)
	for ok {
		var part string
		if part, pattern, wild = strings.Cut(pattern, "*"); !wild {
			return strings.HasSuffix(name, part)
		}
		_, name, ok = strings.Cut(name, part)
	}
	return false
}
