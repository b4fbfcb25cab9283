package agent

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
	"github.com/tailscale/hujson"

	"cordon/internal/adapters/toolchain"
	"cordon/internal/workspace/dotenv"
)

// document is another program's settings, whose keys are not ours to know.
type document map[string]any

// parse returns an empty document for a file that is missing, or cannot be understood.
func (s *Setup) parse(path string) document {
	d := document{}
	data := bytes.TrimPrefix(s.host.Read(path), []byte("\ufeff"))
	var err error
	if strings.HasSuffix(path, ".toml") {
		err = toml.Unmarshal(data, &d)
	} else if len(bytes.TrimSpace(data)) > 0 {
		d, err = parseJSON(data)
	}
	if err != nil {
		s.cannotParse(path)
		return document{}
	}
	return d
}

// cannotParse leaves out the parser's own words, which may quote a key.
func (s *Setup) cannotParse(path string) {
	s.Problems = append(s.Problems, fmt.Errorf("%s cannot be parsed", filepath.Base(path)))
}

// parseJSON allows comments and trailing commas.
func parseJSON(data []byte) (document, error) {
	// Claude Code's records run to megabytes of plain JSON, for which hujson would build a second tree.
	if d, err := decodeObject(data); err == nil {
		return d, nil
	}
	// Standardize overwrites its input, and wants a line break after a last comment.
	data, err := hujson.Standardize(slices.Concat(data, []byte("\n")))
	if err != nil {
		return document{}, err
	}
	return decodeObject(data)
}

func decodeObject(data []byte) (document, error) {
	d := document{}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(data, &fields); err != nil {
		return d, err
	}
	for key, raw := range fields {
		var value any
		switch {
		case key == "permission":
			// In opencode's rules the order counts, and the keys are patterns, not names.
			value = raw
		case raw[0] == '{':
			inner, _ := decodeObject(raw)
			value = map[string]any(inner)
		default:
			decoder := json.NewDecoder(bytes.NewReader(raw))
			decoder.UseNumber()
			_ = decoder.Decode(&value)
		}
		d[key] = value
	}
	return d, nil
}

// write saves a document for the jail, without credentials.
func (s *Setup) write(path string, d document) {
	scrub(map[string]any(d))
	content := d.json()
	if strings.HasSuffix(path, ".toml") {
		content, _ = toml.Marshal(d)
	}
	s.Files = append(s.Files, File{Path: path, Content: string(content)})
}

func (d document) json() []byte {
	data, _ := json.MarshalIndent(d, "", "  ")
	return append(data, '\n')
}

// table returns the one at a path of keys, or nil.
func (d document) table(keys ...string) document {
	for _, key := range keys {
		d, _ = d[key].(map[string]any)
	}
	return d
}

// made is table, and makes what is missing.
func (d document) made(keys ...string) document {
	for _, key := range keys {
		if d.table(key) == nil {
			d[key] = map[string]any{}
		}
		d = d.table(key)
	}
	return d
}

func (d document) text(key string) string {
	text, _ := d[key].(string)
	return text
}

func (d document) only(keys ...string) document {
	kept := document{}
	for _, key := range keys {
		if value, ok := d[key]; ok {
			kept[key] = value
		}
	}
	return kept
}

func (d document) keys() []string { return slices.Sorted(maps.Keys(d)) }

// scrub removes what holds credentials by its name, and MCP servers, whose arguments may
// too, and which would lack their hosts.
func scrub(value any) any {
	switch v := value.(type) {
	case string:
		if strings.HasPrefix(v, "http") {
			return toolchain.StripLogins(v)
		}
	case []any:
		for i := range v {
			v[i] = scrub(v[i])
		}
	case []map[string]any:
		for _, table := range v {
			scrub(table)
		}
	case map[string]any:
		for key, inner := range v {
			v[key] = scrub(inner)
			if isPrivate(key, inner) {
				delete(v, key)
			}
		}
	}
	return value
}

func isPrivate(key string, value any) bool {
	name := strings.NewReplacer("_", "", "-", "").Replace(strings.ToLower(key))
	if toolchain.MatchesAny(name, "mcp", "mcpservers", "queryparams", "otel", "*headers") {
		return true
	}
	text, isText := value.(string)
	namesVariable := name == "envkey" || strings.HasPrefix(text, "{env:")
	return isText && !namesVariable && toolchain.MatchesAny(name, "*secret*", "*passw*", "*authorization*",
		"*apikey*", "*accesskey*", "*privatekey*", "*token", "*key", "*credential", "*credentials", "*auth")
}

// dotenv takes one key from a .env file. The file is never copied.
func (s *Setup) dotenv(path, name string) { s.key(name, dotenv.Value(s.host.Read(path), name)) }
