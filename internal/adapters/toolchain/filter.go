package toolchain

import (
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"cordon/internal/pattern"
)

// keepLines keeps the lines whose key, up to the separator, fits a pattern.
func keepLines(text, separator string, keys ...string) string {
	var b strings.Builder
	for line := range strings.Lines(text) {
		key, _, _ := strings.Cut(line, separator)
		if slices.ContainsFunc(keys, func(k string) bool { return pattern.MatchName(k, strings.TrimRight(key, " \t\r\n")) }) {
			b.WriteString(strings.TrimRight(StripLogins(line), "\r\n") + "\n")
		}
	}
	return b.String()
}

func filterGoEnv(text string) string {
	return keepLines(text, "=", "GOPROXY", "GOSUMDB", "GOPRIVATE", "GONOPROXY", "GONOSUMDB", "GOINSECURE", "GOVCS",
		"GOFLAGS", "GOTOOLCHAIN", "GOEXPERIMENT", "GOPATH", "GOMODCACHE", "GOCACHE", "CGO_ENABLED")
}

// GoSettings returns what "go env -w" has set, as far as the jail gets it.
func GoSettings(text string) map[string]string {
	settings := map[string]string{}
	for line := range strings.Lines(filterGoEnv(text)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		settings[name] = value
	}
	return settings
}

func filterNpmrc(text string) string {
	return keepLines(text, "=", "registry", "@*:registry", "strict-ssl", "cafile", "fund", "audit", "update-notifier",
		"ignore-scripts", "save-exact", "save-prefix", "legacy-peer-deps", "engine-strict", "min-release-age",
		"minimum-release-age", "omit-lockfile-registry-resolved", "prefer-offline", "nodedir")
}

func filterYarnrc(text string) string {
	return keepLines(text, ":", "npmRegistryServer", "enableTelemetry", "enableScripts", "nodeLinker")
}

// filterPipConf leaves out a value that goes on for several lines.
func filterPipConf(text string) string {
	return keepLines(strings.ReplaceAll(text, "_url", "-url"), "=", "[*]", "index-url", "extra-index-url", "trusted-host", "cert", "timeout")
}

func filterGemrc(text string) string {
	return keepLines(text, "://", ":sources:", "- http*", "  - http*")
}

func filterBundler(text string) string {
	return keepLines(text, ": ", "---", "BUNDLE_MIRROR__*", "BUNDLE_JOBS", "BUNDLE_RETRY", "BUNDLE_PATH")
}

func filterCargo(text string) string {
	type source struct {
		ReplaceWith string `toml:"replace-with,omitempty"`
		Registry    string `toml:"registry,omitempty"`
		Index       string `toml:"index,omitempty"`
	}
	return filterTOML(text, &struct {
		Source     map[string]source `toml:"source,omitempty"`
		Registries map[string]source `toml:"registries,omitempty"`
		Net        struct {
			Offline bool `toml:"offline,omitempty"`
		} `toml:"net,omitempty"`
	}{})
}

func filterUv(text string) string {
	return filterTOML(text, &struct {
		IndexURL string `toml:"index-url,omitempty"`
		Index    []struct {
			Name    string `toml:"name,omitempty"`
			URL     string `toml:"url"`
			Default bool   `toml:"default,omitempty"`
		} `toml:"index,omitempty"`
	}{})
}

// filterTOML keeps what has a field in shape.
func filterTOML[T any](text string, shape *T) string {
	if _, err := toml.Decode(text, shape); err != nil {
		return ""
	}
	data, _ := toml.Marshal(shape)
	return StripLogins(string(data))
}

// filterMaven keeps the mirrors. Maven remembers which one each cached file came
// from, and would fetch all again without them. Not encoding/xml, which would add to
// every start.
func filterMaven(text string) string {
	for {
		before, rest, found := strings.Cut(text, "<!--")
		if !found {
			break
		}
		_, after, _ := strings.Cut(rest, "-->")
		text = before + after
	}
	var b strings.Builder
	for _, mirror := range strings.Split(text, "<mirror>")[1:] {
		mirror, _, _ = strings.Cut(mirror, "</mirror>")
		b.WriteString("<mirror>")
		for _, tag := range []string{"id", "url", "mirrorOf", "blocked"} {
			_, rest, found := strings.Cut(mirror, "<"+tag+">")
			if value, _, _ := strings.Cut(rest, "<"); found {
				b.WriteString("<" + tag + ">" + StripLogins(value) + "</" + tag + ">")
			}
		}
		b.WriteString("</mirror>\n")
	}
	if b.Len() == 0 {
		return ""
	}
	return "<settings><mirrors>\n" + b.String() + "</mirrors></settings>\n"
}
