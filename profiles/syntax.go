package profiles

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/BurntSushi/toml"

	"cordon/internal/fault"
)

// decodeText undoes what editors on Windows do to a file.
func decodeText(data []byte) string {
	for _, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
		const byteOrderMark = 0xfeff
		if len(data) < 2 || len(data)%2 != 0 || order.Uint16(data) != byteOrderMark {
			continue
		}
		units := make([]uint16, len(data)/2-1)
		_, _ = binary.Decode(data[2:], order, units) // The length fits.
		data = []byte(string(utf16.Decode(units)))
		break
	}
	text := strings.ReplaceAll(string(bytes.TrimPrefix(data, []byte("\ufeff"))), "\r\n", "\n")
	// Only if there is no other kind: in a comment, one would start a line that no diff shows.
	if !strings.Contains(text, "\n") {
		text = strings.ReplaceAll(text, "\r", "\n")
	}
	return text
}

// decodeTOML returns the file's top table.
func decodeTOML(s *source) (value, error) {
	if offset := tooIntricate(s.text); offset >= 0 {
		return value{}, fault.New("compare the file with the example in docs/profiles.md",
			"%s:%d: a key is too long, or nested too deeply", s.name, s.lineAt(offset))
	}
	var top map[string]any
	if _, err := toml.Decode(s.text, &top); err != nil {
		message := err.Error()
		if e, ok := errors.AsType[toml.ParseError](err); ok {
			message = e.Message
		}
		line := s.lineOfError(err)
		written := strings.Split(s.text, "\n")[line-1]
		hint := "correct the TOML on that line; text goes in straight quotes, and the file in UTF-8"
		if strings.HasPrefix(written, "```") {
			hint = "remove the Markdown fence"
		}
		uncommented, _, _ := strings.Cut(written, "#")
		return value{}, mistake(uncommented, hint, fmt.Sprintf("%s:%d: %s", s.name, line, message))
	}
	return value{top, Origin{source: s}}, nil
}

// mistake is an error in what was written. Pasting brings in characters that are hard to see, so it names the first one.
func mistake(written, hint, message string) error {
	for _, r := range written {
		if name := lookalike(r); name != "" {
			return fault.New("retype it with plain spaces and straight quotes; otherwise, "+hint, "%s; it has %s", message, name)
		}
	}
	return fault.New(hint, "%s", message)
}

// lookalike names a character that passes for a space, a straight quote, or nothing.
func lookalike(r rune) string {
	switch {
	case r == '\u00a0' || r == '\u2007' || r == '\u202f':
		return fmt.Sprintf("a no-break space (%U)", r)
	case r >= '\u2018' && r <= '\u201f':
		return fmt.Sprintf("a curly quote (%U)", r)
	case r > unicode.MaxASCII && unicode.IsSpace(r):
		return fmt.Sprintf("a Unicode space (%U)", r)
	case unicode.Is(unicode.Cf, r):
		return fmt.Sprintf("a zero-width character (%U)", r)
	}
	return ""
}

// lineOfError goes by the offset: the library's own line is one too many when
// the offending character is a line break.
func (s *source) lineOfError(err error) int {
	e, _ := errors.AsType[toml.ParseError](err)
	return s.lineAt(e.Position.Start)
}

func (s *source) lineAt(offset int) int {
	return 1 + strings.Count(s.text[:max(0, min(offset, len(s.text)))], "\n")
}

// tooIntricate returns the offset at which nesting or a key outgrows anything
// that a profile needs, or -1. The parser's time and memory are quadratic in
// both, so a small hostile file could stall it.
func tooIntricate(text string) int {
	const maxDepth, maxDots, maxKey = 8, 8, 256
	var depth, dots, length int
	var inHeader bool
	for i := 0; i < len(text); i++ {
		switch c := text[i]; c {
		case ' ', '\t':
		case '#':
			comment, _, _ := strings.Cut(text[i:], "\n")
			i += len(comment) - 1
		case '"', '\'':
			n := quotedLength(text[i:])
			i += n - 1
			length += n
		case '[', '{':
			inHeader = inHeader || depth == 0 && length == 0
			depth++
			dots, length = 0, 0
		case ']', '}':
			if inHeader && length > maxKey {
				return i
			}
			depth = max(0, depth-1)
		case '=':
			if length > maxKey {
				return i
			}
		case ',', '\n':
			dots, length = 0, 0
			inHeader = false
		case '.':
			dots++
		default:
			length++
		}
		if depth > maxDepth || dots > maxDots {
			return i
		}
	}
	return -1
}

// quotedLength measures the TOML string at the start of text.
func quotedLength(text string) int {
	quote := text[:1]
	if triple := strings.Repeat(quote, 3); strings.HasPrefix(text, triple) {
		quote = triple
	}
	for i := len(quote); i < len(text); i++ {
		switch {
		case text[i] == '\\' && quote[0] == '"':
			i++
		case strings.HasPrefix(text[i:], quote):
			if len(quote) == 1 {
				return i + 1
			}
			// Up to two more quotes belong to a multi-line string.
			return len(text) - len(strings.TrimLeft(text[i:], quote[:1]))
		}
	}
	return len(text)
}
