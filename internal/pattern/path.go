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

// ExpandPath replaces a leading ~, $NAME, ${NAME}, ${NAME:-default} and $$. What
// a variable holds is not expanded again.
func ExpandPath(path string, getenv func(name string) string) (string, error) {
	return expand(path, func(name, fallback string) (string, error) {
		if value := getenv(name); value != "" {
			return value, nil
		} else if fallback != "" {
			return ExpandPath(fallback, getenv)
		}
		return "", fault.New("set it, or remove the path", "$%s %w", name, ErrUnset)
	})
}

func expand(path string, variable func(name, fallback string) (string, error)) (string, error) {
	const maxLength = 4096
	rest := path
	switch {
	case path == "":
		return "", fault.New(`write "." for the workspace itself`, "a path is empty")
	case len(path) > maxLength:
		return "", fault.New("shorten it", "a path is longer than %d bytes", maxLength)
	case path == "~" || strings.HasPrefix(path, "~/"):
		rest = "${HOME}" + path[1:]
	case path[0] == '~':
		return "", fault.New("write ~/ for your own home, and any other path in full", "%q: ~ must be followed by /", path)
	}
	var b strings.Builder
	for {
		plain, after, found := strings.Cut(rest, "$")
		b.WriteString(plain)
		if !found {
			return b.String(), nil
		}
		if rest, found = strings.CutPrefix(after, "$"); found {
			b.WriteByte('$')
			continue
		}
		var name, fallback string
		if name, fallback, rest = cutVariable(after); name == "" {
			return "", fault.New("write $NAME or ${NAME} for a variable, and $$ for a dollar sign", "%q: stray $", path)
		}
		value, err := variable(name, fallback)
		if err != nil {
			return "", err
		}
		b.WriteString(value)
	}
}

// CheckPath finds the mistakes in a path, whichever variables are set.
func CheckPath(path string) error {
	_, err := expand(path, func(_, fallback string) (string, error) {
		if fallback == "" {
			return "", nil
		}
		return "", CheckPath(fallback)
	})
	return err
}

func cutVariable(s string) (name, fallback, rest string) {
	s, braced := strings.CutPrefix(s, "{")
	rest = strings.TrimLeft(s, nameBytes)
	name = s[:len(s)-len(rest)]
	if !braced {
		return name, "", rest
	}
	rest, hasFallback := strings.CutPrefix(rest, ":-")
	for i, depth := 0, 1; i < len(rest) && (hasFallback || i == 0); i++ {
		switch rest[i] {
		case '{':
			depth++
		case '}':
			depth--
		}
		if depth == 0 {
			return name, rest[:i], rest[i+1:]
		}
	}
	return "", "", ""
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
