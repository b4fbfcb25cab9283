package git

import (
	"errors"
	"slices"
	"strings"

	"cordon/internal/linux"
)

// String returns the entries as a file that git reads back unchanged.
func (list Config) String() string {
	var b strings.Builder
	for i, e := range list {
		if i == 0 || e.section() != list[i-1].section() {
			b.WriteString(e.header() + "\n")
		}
		b.WriteString(e.line(e.Key) + "\n")
	}
	return b.String()
}

// section returns the setting without its key and value.
func (e Setting) section() Setting {
	return Setting{Section: e.Section, Subsection: e.Subsection, EmptySubsection: e.EmptySubsection}
}

func quoteEscape(s string) string {
	return strings.ReplaceAll(strings.ReplaceAll(s, `\`, `\\`), `"`, `\"`)
}

func (e Setting) header() string {
	if e.hasSubsection() {
		return "[" + e.Section + ` "` + quoteEscape(e.Subsection) + `"]`
	}
	return "[" + e.Section + "]"
}

func (e Setting) line(key string) string {
	if e.NoValue {
		return "\t" + key
	}
	value := strings.ReplaceAll(strings.ReplaceAll(quoteEscape(e.Value), "\n", `\n`), "\t", `\t`)
	if strings.ContainsAny(value, "#;\r") || strings.Trim(value, " ") != value {
		value = `"` + value + `"`
	}
	return "\t" + key + " = " + value
}

// values are the statements that one name has in a file.
type values []statement

func (v values) equal(other values) bool {
	return slices.EqualFunc(v, other, func(a, b statement) bool { return a.Setting == b.Setting })
}

// document is a config file that can be edited.
type document struct {
	text       []byte
	statements []statement
	// names are in the order in which they first appear.
	names  []string
	values map[string]values
}

// parseDocument returns, with an error, what came before it.
func parseDocument(text []byte) (*document, error) {
	d := &document{text: text, values: map[string]values{}}
	// Every name repeats its subsection, so a small file can have very large names.
	budget := 8 * linux.MaxFileSize
	err := parse(string(text), func(s statement) {
		budget -= len(s.Section) + len(s.Subsection)
		if budget < 0 {
			return
		}
		d.statements = append(d.statements, s)
		if s.Key == "" {
			return
		}
		name := s.Name()
		if d.values[name] == nil {
			d.names = append(d.names, name)
		}
		d.values[name] = append(d.values[name], s)
	})
	if budget < 0 {
		return d, errors.New("the names of its settings are too long")
	}
	return d, err
}

// with returns the text in which the given names have the values that they have in
// another document. Those are encoded anew, and all else stays as it is.
func (d *document) with(names []string, from *document) []byte {
	if len(names) == 0 {
		return d.text
	}
	e := edits{replaced: map[int]values{}, added: map[int]values{}}
	lastIn := map[Setting]int{}
	for _, s := range d.statements {
		lastIn[s.section()] = s.start
	}
	for _, name := range names {
		old, wanted := d.values[name], from.values[name]
		for i, s := range old {
			if value := wanted[min(i, len(wanted)):min(i+1, len(wanted))]; !value.equal(old[i : i+1]) {
				e.replaced[s.start] = value
			}
		}
		if len(wanted) <= len(old) {
			continue
		}
		more := wanted[len(old):]
		after, found := lastIn[more[0].section()]
		if len(old) > 0 {
			after = old[len(old)-1].start
		}
		if found {
			e.added[after] = append(e.added[after], more...)
		} else {
			e.appended = append(e.appended, more...)
		}
	}
	e.dropEmptiedHeaders(d.statements)
	return e.apply(d)
}

// edits name a statement by its start.
type edits struct {
	// replaced has one value in place of a statement, or none. added has those that go after it.
	replaced, added map[int]values
	// appended need a new section.
	appended values
}

func (e edits) dropEmptiedHeaders(statements []statement) {
	var had, has bool
	for _, s := range slices.Backward(statements) {
		has = has || len(e.added[s.start]) > 0
		if s.Key != "" {
			value, replaced := e.replaced[s.start]
			had, has = true, has || !replaced || len(value) > 0
			continue
		}
		if had && !has {
			e.replaced[s.start] = nil
		}
		had, has = false, false
	}
}

func (e edits) apply(d *document) []byte {
	w := lineWriter{newline: "\n"}
	if first, _, _ := strings.Cut(string(d.text), "\n"); strings.HasSuffix(first, "\r") {
		w.newline = "\r\n"
	}
	done := 0
	for _, s := range d.statements {
		w.Write(d.text[done:s.start])
		done = s.end
		if value, replaced := e.replaced[s.start]; replaced {
			w.endLine()
			w.settings(value)
		} else {
			w.Write(d.text[s.start:s.end])
		}
		w.settings(e.added[s.start])
	}
	w.Write(d.text[done:])
	for i, s := range e.appended {
		if i == 0 || s.section() != e.appended[i-1].section() {
			w.line(s.header())
		}
		w.line(s.line(s.spelling))
	}
	return []byte(w.String())
}

type lineWriter struct {
	strings.Builder
	newline string
}

func (w *lineWriter) endLine() {
	if text := w.String(); text != "" && text != byteOrderMark && !strings.HasSuffix(text, "\n") {
		w.WriteString(w.newline)
	}
}

func (w *lineWriter) line(text string) {
	w.endLine()
	// A backslash at the end of a file would make this line a part of the value above.
	above := strings.TrimSuffix(strings.TrimSuffix(w.String(), "\n"), "\r")
	if backslashes := len(above) - len(strings.TrimRight(above, `\`)); backslashes%2 == 1 {
		w.WriteString(w.newline)
	}
	w.WriteString(text + w.newline)
}

func (w *lineWriter) settings(list values) {
	for _, s := range list {
		w.line(s.line(s.spelling))
	}
}
