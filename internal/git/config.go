// Package git reads a repository's layout, configuration and index, so that cordon never
// has to run git on the host. A jail can write those files, so nothing in them is trusted.
package git

import (
	"fmt"
	"strings"
)

// Setting is one setting. Section and Key are in lower case.
type Setting struct{ Section, Subsection, Key, Value string }

// Name returns the setting's name as "git config" spells it.
func (e Setting) Name() string {
	if e.Subsection == "" {
		return e.Section + "." + e.Key
	}
	return e.Section + "." + e.Subsection + "." + e.Key
}

// Config are settings in the order that git reads them.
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
	switch strings.ToLower(value) {
	case "", "false", "no", "off", "0":
		return false
	}
	return true
}

// ParseConfig reads the syntax of git-config(1). With an error it also returns the
// entries that came before it.
func ParseConfig(data []byte) (Config, error) {
	text := strings.ReplaceAll(strings.TrimPrefix(string(data), "\ufeff"), "\r\n", "\n") + "\n"
	p := parser{rest: text}
	var list Config
	var current Setting
	for p.skip(" \t\r\n"); p.rest != ""; p.skip(" \t\r\n") {
		line, before, ok := p.rest, len(list), true
		switch p.rest[0] {
		case '#', ';':
			p.skipLine()
		case '[':
			current.Section, current.Subsection, ok = p.header()
		default:
			if current.Key, current.Value, ok = p.setting(); ok && current.Section != "" {
				list = append(list, current)
			}
		}
		// Git would cut a name short at a NUL, and so read another setting than this does.
		if ok && strings.Contains(line[:len(line)-len(p.rest)], "\x00") {
			list, ok = list[:before], false
		}
		if !ok {
			return list, fmt.Errorf("bad line %d", 1+strings.Count(text[:len(text)-len(line)], "\n"))
		}
	}
	return list, nil
}

type parser struct{ rest string }

const nameBytes = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-"

// skip consumes and returns a run of the given bytes.
func (p *parser) skip(set string) string {
	before := p.rest
	p.rest = strings.TrimLeft(p.rest, set)
	return before[:len(before)-len(p.rest)]
}

func (p *parser) skipLine() { _, p.rest, _ = strings.Cut(p.rest, "\n") }

// next returns a line break at the end of the text.
func (p *parser) next() byte {
	if p.rest == "" {
		return '\n'
	}
	c := p.rest[0]
	p.rest = p.rest[1:]
	return c
}

func (p *parser) header() (section, subsection string, ok bool) {
	p.next()
	name := strings.ToLower(p.skip(nameBytes + "."))
	if p.skip(" \t\r") != "" {
		if p.next() != '"' {
			return "", "", false
		}
		quoted := []byte(name + ".")
		for c := p.next(); c != '"'; c = p.next() {
			if c == '\\' {
				c = p.next()
			}
			if c == '\n' {
				return "", "", false
			}
			quoted = append(quoted, c)
		}
		name = string(quoted)
	}
	section, subsection, _ = strings.Cut(name, ".")
	return section, subsection, section != "" && p.next() == ']'
}

func (p *parser) setting() (key, value string, ok bool) {
	key = strings.ToLower(p.skip(nameBytes))
	p.skip(" \t")
	switch c := p.next(); {
	case key == "":
		return "", "", false
	case c == '\n':
		return key, "true", true
	case c != '=':
		return "", "", false
	}
	value, ok = p.value()
	return key, value, ok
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
		value, spaces = append(value, spaces...), nil
		switch c {
		case '"':
			quoted = !quoted
		case '\\':
			if c = p.next(); c == '\n' {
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

// String returns the entries as a file that git reads back unchanged.
func (list Config) String() string {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace
	var b strings.Builder
	for i, e := range list {
		if i == 0 || e.Section != list[i-1].Section || e.Subsection != list[i-1].Subsection {
			b.WriteString("[" + e.Section)
			if e.Subsection != "" {
				b.WriteString(` "` + escape(e.Subsection) + `"`)
			}
			b.WriteString("]\n")
		}
		b.WriteString("\t" + e.Key + ` = "` + escape(e.Value) + "\"\n")
	}
	return b.String()
}
