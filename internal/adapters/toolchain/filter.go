package toolchain

import (
	"encoding/xml"
	"errors"
	"io"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"cordon/internal/pattern"
)

// Clean returns the keys of a file that are known to hold no secret. It fails, with nothing to copy, if the file does not parse.
func (s Settings) Clean(text string) (string, error) {
	if strings.TrimSpace(text) == "" {
		return "", nil
	}
	kept, err := s.filter(strings.TrimPrefix(text, "\ufeff"))
	if err != nil {
		// Not the parser's own words, which may quote a credential.
		return "", errors.New(filepath.Base(s.To) + " cannot be parsed")
	}
	return kept, nil
}

// MatchesAny reports whether a key fits one of the patterns, in which * stands for any text.
func MatchesAny(key string, patterns ...string) bool {
	return slices.ContainsFunc(patterns, func(p string) bool { return pattern.MatchName(p, key) })
}

// GoSettings returns what "go env -w" has set, as far as the jail gets it. The go command too reads this file by lines.
func GoSettings(text string) map[string]string {
	settings := map[string]string{}
	for line := range strings.Lines(text) {
		name, value, found := strings.Cut(line, "=")
		if found && MatchesAny(name, "GOPROXY", "GOSUMDB", "GOPRIVATE", "GONOPROXY", "GONOSUMDB", "GOINSECURE", "GOVCS",
			"GOFLAGS", "GOTOOLCHAIN", "GOEXPERIMENT", "GOPATH", "GOMODCACHE", "GOCACHE", "CGO_ENABLED") {
			settings[name] = StripLogins(strings.TrimSpace(value))
		}
	}
	return settings
}

func filterGoEnv(text string) (kept string, _ error) {
	settings := GoSettings(text)
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		kept += name + "=" + settings[name] + "\n"
	}
	return kept, nil
}

func endsLine(r rune) bool { return r == '\n' || r == '\r' }

// filterNpmrc copies lines, each of which is one setting to npm. Go's INI parser differs on escapes and quotes.
func filterNpmrc(text string) (string, error) {
	var b strings.Builder
	for line := range strings.FieldsFuncSeq(text, endsLine) {
		// The login goes first, or a "#" in a password would leave its start behind.
		line = strings.TrimSpace(cutNpmComment(StripLogins(line)))
		if strings.HasPrefix(line, "[") {
			break // npm ignores the keys of a section.
		}
		key, _, _ := strings.Cut(line, "=")
		if MatchesAny(strings.Trim(key, " \t\"'"), "registry", "@*:registry", "strict-ssl", "cafile", "fund", "audit", "update-notifier",
			"ignore-scripts", "save-exact", "save-prefix", "legacy-peer-deps", "engine-strict", "min-release-age",
			"minimum-release-age", "omit-lockfile-registry-resolved", "prefer-offline", "nodedir") {
			b.WriteString(line + "\n")
		}
	}
	return b.String(), nil
}

// cutNpmComment ends a line at the first "#" or ";" that is neither escaped nor in a quoted value.
func cutNpmComment(line string) string {
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case c == '#' || c == ';':
			return line[:i]
		case c == '\\':
			i++
		case (c == '"' || c == '\'') && i > 0 && strings.TrimSpace(line[strings.IndexByte(line[:i], '=')+1:i]) == "":
			i += 1 + strings.IndexByte(line[i+1:], c)
		}
	}
	return line
}

// cutPipComment ends a line at a "#" or ";" after a space. pip would take it for part of the value, but its author did not.
func cutPipComment(line string) string {
	for _, start := range []string{" #", " ;", "\t#", "\t;"} {
		line, _, _ = strings.Cut(line, start)
	}
	return strings.TrimRight(line, " \t")
}

// filterPipConf follows Python's configparser, where a line continues a value if it is indented more than the value's key.
// Go's INI parser takes every indented line for a continuation, and would copy an indented password along.
func filterPipConf(text string) (string, error) {
	var b strings.Builder
	var keep bool
	keyIndent := math.MaxInt
	for line := range strings.FieldsFuncSeq(text, endsLine) {
		content := strings.TrimSpace(line)
		switch indent := strings.Index(line, content); {
		case content == "" || content[0] == '#' || content[0] == ';':
			continue
		case indent > keyIndent && strings.ContainsAny(cutPipComment(StripLogins(content)), "= \t"):
			continue // This is a setting that has been indented by mistake, and may be a password.
		case indent > keyIndent:
			content = "  " + content
		case content[0] == '[':
			content = content[:strings.IndexByte(content, ']')+1]
			keep = true
			keyIndent = math.MaxInt
		default:
			key := strings.TrimSpace(content[:strings.IndexAny(content+"=", "=:")])
			key = strings.TrimPrefix(strings.ReplaceAll(strings.ToLower(key), "_", "-"), "--")
			keep = MatchesAny(key, "index-url", "extra-index-url", "trusted-host", "cert", "timeout")
			keyIndent = indent
		}
		if keep {
			b.WriteString(cutPipComment(StripLogins(content)) + "\n")
		}
	}
	return b.String(), nil
}

// filterYAML keeps the top-level keys that match a pattern.
func filterYAML(patterns ...string) func(string) (string, error) {
	return func(text string) (string, error) {
		options, err := ParseOptions(text)
		maps.DeleteFunc(options, func(key string, _ any) bool { return !MatchesAny(key, patterns...) })
		return options.String(), err
	}
}

type cargoSource struct {
	ReplaceWith string `toml:"replace-with,omitempty"`
	Registry    string `toml:"registry,omitempty"`
	Index       string `toml:"index,omitempty"`
}

type cargoSettings struct {
	Source     map[string]cargoSource `toml:"source,omitempty"`
	Registries map[string]cargoSource `toml:"registries,omitempty"`
	Net        struct {
		Offline bool `toml:"offline,omitempty"`
	} `toml:"net,omitempty"`
}

type uvSettings struct {
	IndexURL string `toml:"index-url,omitempty"`
	Index    []struct {
		Name    string `toml:"name,omitempty"`
		URL     string `toml:"url"`
		Default bool   `toml:"default,omitempty"`
	} `toml:"index,omitempty"`
}

// filterTOML keeps what has a field in T.
func filterTOML[T cargoSettings | uvSettings](text string) (string, error) {
	var kept T
	if _, err := toml.Decode(text, &kept); err != nil {
		return "", err
	}
	data, err := toml.Marshal(kept)
	return StripLogins(string(data)), err
}

// stripLogin takes text that is a single URL, so that nothing in its password can end it.
func stripLogin(url string) string {
	return StripLogins(strings.Map(func(r rune) rune {
		if strings.ContainsRune(urlEnd, r) {
			return -1
		}
		return r
	}, url))
}

// filterMaven keeps the mirrors. Maven remembers which one each cached file came from, and would fetch all again without them.
func filterMaven(text string) (string, error) {
	var settings struct {
		XMLName xml.Name
		Mirrors []struct {
			ID       string `xml:"id,omitempty"`
			URL      string `xml:"url,omitempty"`
			MirrorOf string `xml:"mirrorOf,omitempty"`
			Blocked  string `xml:"blocked,omitempty"`
		} `xml:"mirrors>mirror"`
	}
	// Whichever encoding the file declares, what is kept is ASCII.
	decoder := xml.NewDecoder(strings.NewReader(strings.ToValidUTF8(text, "?")))
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
	decoder.Entity = xml.HTMLEntity
	if err := decoder.Decode(&settings); err != nil || len(settings.Mirrors) == 0 {
		return "", err
	}
	settings.XMLName = xml.Name{Local: "settings"}
	for i, mirror := range settings.Mirrors {
		settings.Mirrors[i].URL = stripLogin(mirror.URL)
	}
	data, err := xml.MarshalIndent(settings, "", "  ")
	return string(data) + "\n", err
}
