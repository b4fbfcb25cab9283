package agent

import (
	"maps"
	"slices"
	"strings"
)

// provider has the variables for its key, and for another address.
type provider struct{ name, key, url string }

// providers are those whose keys opencode's profile keeps outside.
var providers = []provider{
	{"anthropic", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"},
	{"openai", "OPENAI_API_KEY", "OPENAI_BASE_URL"},
	{"google", "GEMINI_API_KEY", ""},
	{"openrouter", "OPENROUTER_API_KEY", ""},
	{"opencode", "OPENCODE_API_KEY", ""},
}

func (s *Setup) opencode() {
	const dir, to = opencodeDir, ".config/opencode"
	s.instruct(to+"/AGENTS.md", dir+"/AGENTS.md", "~/.claude/CLAUDE.md")
	s.bring(dir, to, "skill skills command commands agent agents themes")
	s.bring("~/.agents", ".agents", "skills")
	s.bring("~/.claude", ".claude", "skills")

	settings := document{}
	logins := s.parse("${XDG_DATA_HOME:-~/.local/share}/opencode/auth.json")
	for _, name := range []string{"config.json", "opencode.json", "opencode.jsonc"} {
		maps.Copy(settings, s.parse(dir+"/"+name))
	}
	ready := s.host.LoggedIn(".local/share/opencode/auth.json")
	for _, p := range providers {
		options := settings.table("provider", p.name, "options")
		s.key(p.key, logins.table(p.name).text("key"))
		if !strings.HasPrefix(options.text("apiKey"), "{") {
			s.key(p.key, options.text("apiKey"))
		}
		s.endpointIn(p.url, p.key)
		ready = ready || s.hasKey(p.key)
	}
	for _, name := range settings.table("provider").keys() {
		options := settings.table("provider", name, "options")
		var keys []string
		if variable, ok := strings.CutPrefix(options.text("apiKey"), "{env:"); ok {
			keys = append(keys, strings.TrimSuffix(variable, "}"))
		} else if i := slices.IndexFunc(providers, func(p provider) bool { return p.name == name }); i >= 0 {
			keys = append(keys, providers[i].key)
		}
		s.endpoint(options.text("baseURL"), keys...)
	}
	// Plugins come from a registry that the jail is not granted.
	delete(settings, "plugin")
	// With these it takes its kit for plugins as installed, and does not ask at each start.
	s.Files = append(s.Files, File{to + "/node_modules/.keep", "", true},
		File{to + "/package-lock.json", `{"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}`, true})
	s.write(to+"/opencode.json", settings)
	if !ready && len(s.Endpoints) == 0 {
		s.needsLogin("opencode", "cordon run opencode auth login", len(logins) > 0)
	}
}
