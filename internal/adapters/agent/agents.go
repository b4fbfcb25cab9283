package agent

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"cordon/internal/credentials"
)

func (s *Setup) claude() {
	const dir, to = claudeDir, ".claude"
	keys := []string{"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"}
	// Then .claude.json, with its lock and temporary files, is inside the kept directory.
	s.Env["CLAUDE_CONFIG_DIR"] = s.host.Home + "/" + to
	s.instruct(to+"/CLAUDE.md", dir+"/CLAUDE.md")
	s.bring(dir, to, "skills commands agents rules output-styles hooks keybindings.json")
	// What CLAUDE.md imports, and a status line's script.
	s.Brought = append(s.Brought, Brought{dir, to, "*.md", "CLAUDE.md"}, Brought{From: dir, To: to, Each: "statusline*"})

	settings, records := s.parse(dir+"/settings.json"), s.parse(claudeFile)
	env := settings.table("env")
	for _, name := range keys {
		s.key(name, env.text(name))
	}
	s.key(keys[0], records.text("primaryApiKey"))
	s.endpointIn("ANTHROPIC_BASE_URL", keys...)
	s.endpoint(env.text("ANTHROPIC_BASE_URL"), keys...)
	// The user's other variables may hold anything.
	maps.DeleteFunc(env, func(name string, _ any) bool {
		own := slices.ContainsFunc([]string{"ANTHROPIC_", "CLAUDE_", "DISABLE_", "BASH_", "MAX_", "MCP_"}, func(start string) bool { return strings.HasPrefix(name, start) })
		doubtful := slices.ContainsFunc([]string{"TOKEN", "KEY", "PASS"}, func(part string) bool { return strings.Contains(name, part) })
		return !own || doubtful && strings.Trim(env.text(name), "0123456789") != ""
	})
	settings.made("sandbox")["enabled"] = false
	s.write(to+"/settings.json", settings)

	subscribed := len(s.host.Read(dir+"/.credentials.json")) > 0 && records["oauthAccount"] != nil
	first := records.only("theme", "editorMode", "hasCompletedOnboarding", "lastOnboardingVersion", "bypassPermissionsModeAccepted")
	maps.Copy(first.made("projects", s.host.Project), records.table("projects", s.host.Project).only("hasTrustDialogAccepted"))
	if key := s.value(keys[0]); key != "" && !subscribed {
		// It asks before it uses a key, and remembers the answer by the key's end.
		standIn := credentials.Placeholder(keys[0], key)
		first.made("customApiKeyResponses")["approved"] = []string{standIn[max(0, len(standIn)-20):]}
	}
	s.Files = append(s.Files, File{to + "/.claude.json", string(first.json()), true})
	if !s.hasKey(keys...) && !s.host.LoggedIn(to+"/.credentials.json") {
		s.needsLogin("claude", "cordon run claude auth login", subscribed)
	}
}

func (s *Setup) codex() {
	const dir, to, key = codexDir, ".codex", "OPENAI_API_KEY"
	s.instruct(to+"/AGENTS.md", dir+"/AGENTS.override.md", dir+"/AGENTS.md")
	s.bring(dir, to, "skills/* prompts agents")
	s.bring("~/.agents", ".agents", "skills")

	settings, login := s.parse(dir+"/config.toml"), s.parse(dir+"/auth.json")
	subscribed, loggedIn := login["tokens"] != nil, s.host.LoggedIn(to+"/auth.json")
	if !subscribed {
		s.key(key, login.text(key))
	}
	url := cmp.Or(settings.text("openai_base_url"), s.host.Env["OPENAI_BASE_URL"])
	s.endpoint(url, key, "CODEX_API_KEY")
	switch name := settings.text("model_provider"); {
	case name != "" && name != "openai":
		provider := settings.table("model_providers", name)
		s.endpoint(provider.text("base_url"), strings.Fields(provider.text("env_key"))...)
	case s.hasKey(key) && !subscribed && !loggedIn:
		// Its own provider would want the key saved by "codex login".
		settings["model_provider"] = "cordon"
		maps.Copy(settings.made("model_providers", "cordon"), document{"name": "OpenAI", "base_url": cmp.Or(url, "https://api.openai.com/v1"), "env_key": key})
	case !loggedIn && !s.hasKey("CODEX_API_KEY"):
		s.needsLogin("codex", "cordon run codex login --device-auth", subscribed)
	}
	// Its own sandbox needs namespaces, which a jail refuses.
	for _, name := range []string{"default_permissions", "permissions", "shell_environment_policy"} {
		delete(settings, name)
	}
	maps.Copy(settings, document{"sandbox_mode": "danger-full-access", "cli_auth_credentials_store": "file", "check_for_update_on_startup": false})
	settings.made("analytics")["enabled"] = false
	// It would fetch their catalogue from hosts that it is not granted.
	settings.made("features")["plugins"] = false
	s.write(to+"/config.toml", settings)
}

func (s *Setup) gemini() {
	const dir, to, key = geminiDir, ".gemini", "GEMINI_API_KEY"
	s.instruct(to+"/GEMINI.md", dir+"/GEMINI.md")
	s.bring(dir, to, "skills commands agents keybindings.json")
	s.bring("~/.agents", ".agents", "skills")
	s.dotenv(dir+"/.env", key)
	s.endpointIn("GOOGLE_GEMINI_BASE_URL", key)

	settings := s.parse(dir + "/settings.json")
	settings.made("tools")["sandbox"] = false
	settings.made("general")["enableAutoUpdate"], settings.made("general")["enableAutoUpdateNotification"] = false, false
	settings.made("privacy")["usageStatisticsEnabled"] = false
	delete(settings.table("security"), "toolSandboxing")
	auth, loggedIn := settings.made("security", "auth"), s.host.LoggedIn(to+"/oauth_creds.json")
	subscribed := auth.text("selectedType") == "oauth-personal"
	switch {
	case auth.text("selectedType") == "" && loggedIn:
		auth["selectedType"] = "oauth-personal"
	case auth.text("selectedType") == "" && s.hasKey(key):
		auth["selectedType"] = "gemini-api-key"
	case !loggedIn && (subscribed || !s.hasKey(key)):
		s.needsLogin("gemini", "cordon run gemini, and follow its prompt", subscribed)
	}
	s.write(to+"/settings.json", settings)
	s.Files = append(s.Files, File{to + "/trustedFolders.json", string(s.parse(dir + "/trustedFolders.json").json()), true})
}

// providers are those whose keys the profiles of opencode and aider keep outside, with the
// variable in which each takes another address.
var providers = []struct{ name, key, url string }{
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

	settings, logins := document{}, s.parse("${XDG_DATA_HOME:-~/.local/share}/opencode/auth.json")
	for _, name := range []string{"config.json", "opencode.json", "opencode.jsonc"} {
		maps.Copy(settings, s.parse(dir+"/"+name))
	}
	ready := s.host.LoggedIn(".local/share/opencode/auth.json")
	for _, p := range providers {
		options := settings.table("provider", p.name, "options")
		if s.key(p.key, logins.table(p.name).text("key")); !strings.HasPrefix(options.text("apiKey"), "{") {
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
		} else if i := slices.IndexFunc(providers, func(p struct{ name, key, url string }) bool { return p.name == name }); i >= 0 {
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

func (s *Setup) aider() {
	s.Files = append(s.Files, File{Path: ".aider/cordon.md", Content: s.host.Note})
	s.Env["AIDER_READ"] = s.host.Home + "/.aider/cordon.md"
	s.endpointIn("OPENAI_API_BASE", "OPENAI_API_KEY")
	s.endpointIn("ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY")
	s.dotenv("~/.aider/oauth-keys.env", "OPENROUTER_API_KEY")
	// YAML, by its top-level keys: what is indented belongs to the key above.
	var kept strings.Builder
	private := false
	for line := range strings.Lines(string(s.host.Read("~/.aider.conf.yml"))) {
		if name, value, isKey := strings.Cut(line, ":"); isKey && !strings.ContainsAny(line[:1], " \t-#") {
			private = isPrivate(strings.Trim(name, `"' `), "") || name == "set-env"
			if name == "openai-api-key" || name == "anthropic-api-key" {
				s.key(strings.ToUpper(strings.ReplaceAll(name, "-", "_")), firstWord(value))
			}
		}
		if !private && !strings.HasPrefix(strings.TrimSpace(line), "#") {
			kept.WriteString(line)
		}
	}
	if kept.Len() > 0 {
		s.Files = append(s.Files, File{Path: ".aider.conf.yml", Content: kept.String()})
	}
}

func (s *Setup) copilot() {
	const dir, to = copilotDir, ".copilot"
	s.instruct(to+"/copilot-instructions.md", dir+"/copilot-instructions.md")
	s.bring(dir, to, "skills agents instructions")
	s.bring("~/.agents", ".agents", "skills")
	s.endpointIn("COPILOT_PROVIDER_BASE_URL", "COPILOT_PROVIDER_API_KEY")
	settings := s.parse(dir + "/settings.json")
	delete(settings, "sandbox")
	// The jail has no keychain.
	settings["storeTokenPlaintext"] = true
	s.write(to+"/settings.json", settings)
	if !s.hasKey("COPILOT_GITHUB_TOKEN") && len(s.Endpoints) == 0 && !s.host.LoggedIn(to+"/config.json") {
		s.needsLogin("copilot", "cordon run copilot login --device-code", false)
	}
}

func (s *Setup) dotenv(path, name string) {
	for line := range strings.Lines(string(s.host.Read(path))) {
		if value, ok := strings.CutPrefix(strings.TrimPrefix(strings.TrimSpace(line), "export "), name+"="); ok {
			s.key(name, firstWord(value))
		}
	}
}

func firstWord(text string) string { return strings.Trim(append(strings.Fields(text), "")[0], `"'`) }
