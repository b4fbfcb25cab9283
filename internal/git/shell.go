package git

import (
	"cmp"
	"strings"
)

// unknown stands in a word for what only the running shell knows.
const unknown = "\x00"

// splitCommands returns the words of each simple command in shell text, those in command
// substitutions too. It leaves out empty words, and where output is redirected to.
func splitCommands(text, home string) [][]string {
	s := splitter{rest: text, home: cmp.Or(home, unknown)}
	s.list(0, 0)
	return s.commands
}

type splitter struct {
	rest, home string
	commands   [][]string
}

func (s *splitter) next() byte {
	c := s.rest[0]
	s.rest = s.rest[1:]
	return c
}

// list reads commands up to the byte that ends a substitution.
func (s *splitter) list(end byte, depth int) {
	var words []string
	isOutput := false
	for s.rest != "" && s.rest[0] != end {
		switch s.rest[0] {
		case ' ', '\t', '<':
			s.next()
		case '>':
			isOutput = true
			s.rest = strings.TrimLeft(s.rest, ">&|")
		case ';', '&', '|', '(', ')', '\n':
			s.next()
			s.commands = append(s.commands, words)
			words, isOutput = nil, false
		case '#':
			_, s.rest, _ = strings.Cut(s.rest, "\n")
			s.commands = append(s.commands, words)
			words = nil
		default:
			if word := s.word(end, depth); word != "" && !isOutput {
				words = append(words, word)
			}
			isOutput = false
		}
	}
	if s.rest != "" {
		s.next()
	}
	s.commands = append(s.commands, words)
}

func (s *splitter) word(end byte, depth int) string {
	var word strings.Builder
	if strings.HasPrefix(s.rest, "~/") {
		s.next()
		word.WriteString(s.home)
	}
	for quoted := false; s.rest != "" && (quoted || s.rest[0] != end && strings.IndexByte(" \t\n;&|()<>", s.rest[0]) < 0); {
		switch c := s.next(); {
		case c == '"':
			quoted = !quoted
		case c == '\'' && !quoted:
			var literal string
			literal, s.rest, _ = strings.Cut(s.rest, "'")
			word.WriteString(literal)
		case c == '\\' && s.rest != "" && (!quoted || strings.IndexByte("$`\"\\\n", s.rest[0]) >= 0):
			if c = s.next(); c != '\n' {
				word.WriteByte(c)
			}
		case c == '`':
			word.WriteString(s.substitution('`', depth))
		case c == '$' && strings.HasPrefix(s.rest, "("):
			s.next()
			word.WriteString(s.substitution(')', depth))
		case c == '$':
			word.WriteString(s.variable())
		default:
			word.WriteByte(c)
		}
	}
	return word.String()
}

// substitution knows the commands by which a script finds the repository.
func (s *splitter) substitution(end byte, depth int) string {
	const maxDepth = 8
	if depth == maxDepth {
		return unknown
	}
	s.list(end, depth+1)
	words := s.commands[len(s.commands)-1]
	switch strings.Join(words[:min(len(words), 3)], " ") {
	case "pwd", "git rev-parse --show-toplevel":
		return "."
	case "git rev-parse --show-cdup":
		return "./"
	case "git rev-parse --git-dir", "git rev-parse --git-common-dir", "git rev-parse --absolute-git-dir":
		return ".git"
	}
	return unknown
}

func (s *splitter) variable() string {
	var name string
	if rest, braced := strings.CutPrefix(s.rest, "{"); braced {
		name, s.rest, _ = strings.Cut(rest, "}")
		name, _, _ = strings.Cut(name, ":")
	} else {
		s.rest = strings.TrimLeft(rest, strings.TrimSuffix(nameBytes, "-")+"_")
		name = rest[:len(rest)-len(s.rest)]
	}
	switch name {
	case "HOME":
		return s.home
	case "PWD", "GIT_WORK_TREE":
		return "."
	case "GIT_DIR":
		return ".git"
	}
	return unknown
}
