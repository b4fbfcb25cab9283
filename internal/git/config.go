// Package git reads a repository's layout, configuration and index, so that cordon never
// has to run git on the host. A jail can write those files, so nothing in them is trusted.
package git

import (
	"fmt"
	"strconv"
	"strings"

	"cordon/internal/linux"
)

// Setting is one setting. Section and Key are in lower case.
type Setting struct {
	Section, Subsection, Key, Value string
	// EmptySubsection tells [user ""] from [user], which git takes for another section.
	EmptySubsection bool
	// NoValue marks a key that stands alone. Its Value is "true".
	NoValue bool
}

func (e Setting) hasSubsection() bool { return e.Subsection != "" || e.EmptySubsection }

// Name returns the setting's name as "git config" spells it.
func (e Setting) Name() string {
	if !e.hasSubsection() {
		return e.Section + "." + e.Key
	}
	return e.Section + "." + e.Subsection + "." + e.Key
}

// Config holds settings in the order that git reads them.
type Config []Setting

// Get returns the value that is in force for name.
func (list Config) Get(name string) string {
	for i := len(list) - 1; i >= 0; i-- {
		if list[i].Name() == name {
			return list[i].Value
		}
	}
	return ""
}

// IsTrue reports whether git takes value for true.
func IsTrue(value string) bool {
	value = strings.ToLower(value)
	if n, err := strconv.ParseInt(strings.TrimRight(value, "kmg"), 0, 64); err == nil {
		return n != 0
	}
	return value != "" && value != "false" && value != "no" && value != "off"
}

// ReadConfig parses a file whose path has no links in it.
func ReadConfig(path string) (Config, error) {
	data, err := linux.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return ParseConfig(data)
}

// ParseConfig reads the syntax of git-config(1). With an error it also returns the
// entries that came before it.
func ParseConfig(data []byte) (list Config, err error) {
	err = parse(string(data), func(s statement) {
		if s.Key != "" {
			list = append(list, s.Setting)
		}
	})
	return list, err
}

// statement is a setting, or a header, which has no Key. It is text[start:end], with
// its indentation and its line end.
type statement struct {
	Setting
	start, end int
	// spelling is the key in the case that it was written in.
	spelling string
}

const byteOrderMark = "\ufeff"

func parse(text string, visit func(statement)) error {
	p := parser{rest: strings.TrimPrefix(text, byteOrderMark)}
	for p.rest != "" {
		start := len(text) - len(p.rest)
		p.skip(" \t\r")
		line := p.rest
		p.current.Key = ""
		// Git would cut a name short at a NUL, and so read another setting than this does.
		if !p.statement() || strings.Contains(line[:len(line)-len(p.rest)], "\x00") {
			return fmt.Errorf("bad line %d", 1+strings.Count(text[:start], "\n"))
		}
		// Git has no way to look up a key that comes before the first header.
		inSection := p.current.Section != "" || p.current.hasSubsection()
		if inSection && (p.current.Key != "" || strings.HasPrefix(line, "[")) {
			visit(statement{p.current, start, len(text) - len(p.rest), line[:len(p.current.Key)]})
		}
	}
	return nil
}

type parser struct {
	rest    string
	current Setting
}

const nameBytes = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-"

// skip consumes and returns a run of the given bytes.
func (p *parser) skip(set string) string {
	before := p.rest
	p.rest = strings.TrimLeft(p.rest, set)
	return before[:len(before)-len(p.rest)]
}

func (p *parser) skipLine() { _, p.rest, _ = strings.Cut(p.rest, "\n") }

// next returns a line break for CR LF, and at the end of the text.
func (p *parser) next() byte {
	if p.rest == "" {
		return '\n'
	}
	if strings.HasPrefix(p.rest, "\r\n") {
		p.rest = p.rest[1:]
	}
	c := p.rest[0]
	p.rest = p.rest[1:]
	return c
}

// statement reads a comment, a header or a setting, and reports whether it is well formed.
func (p *parser) statement() bool {
	if p.skipEmptyLine() {
		return true
	}
	if p.rest[0] != '[' {
		return p.setting()
	}
	ok := p.header()
	p.skipEmptyLine()
	return ok
}

// skipEmptyLine consumes the rest of the line if it holds no more than a comment.
func (p *parser) skipEmptyLine() bool {
	rest := strings.TrimLeft(p.rest, " \t\r")
	empty := rest == "" || strings.IndexByte("#;\n", rest[0]) >= 0
	if empty {
		p.skipLine()
	}
	return empty
}

func (p *parser) header() bool {
	p.next()
	name := []byte(strings.ToLower(p.skip(nameBytes + ".")))
	if p.skip(" \t\r") != "" {
		if p.next() != '"' {
			return false
		}
		name = append(name, '.')
		for c := p.next(); c != '"'; c = p.next() {
			if c == '\\' {
				c = p.next()
			}
			if c == '\n' {
				return false
			}
			name = append(name, c)
		}
	}
	section, subsection, dotted := strings.Cut(string(name), ".")
	p.current = Setting{Section: section, Subsection: subsection, EmptySubsection: dotted && subsection == ""}
	return len(name) > 0 && p.next() == ']'
}

func (p *parser) setting() (ok bool) {
	e := &p.current
	e.Key = strings.ToLower(p.skip(nameBytes))
	if e.Key == "" || e.Key[0] < 'a' { // It must start with a letter.
		return false
	}
	p.skip(" \t")
	c := p.next()
	e.NoValue = c == '\n'
	e.Value = "true"
	if c == '=' {
		e.Value, ok = p.value()
	}
	return ok || e.NoValue
}

func (p *parser) value() (string, bool) {
	var value, spaces []byte
	for quoted := false; ; {
		c := p.next()
		switch {
		case c == '\n':
			return string(value), !quoted
		case !quoted && (c == '#' || c == ';'):
			p.skipLine()
			return string(value), true
		case !quoted && (c == ' ' || c == '\t' || c == '\r'):
			if len(value) > 0 {
				spaces = append(spaces, c)
			}
			continue
		}
		value = append(value, spaces...)
		spaces = nil
		switch c {
		case '"':
			quoted = !quoted
		case '\\':
			c = p.next()
			if c == '\n' {
				continue
			}
			i := strings.IndexByte(`ntb\"`, c)
			if i < 0 {
				return "", false
			}
			value = append(value, "\n\t\b\\\""[i])
		default:
			value = append(value, c)
		}
	}
}
