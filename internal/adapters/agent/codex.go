package agent

import (
	"cmp"
	"maps"
	"strings"
)

func (s *Setup) codex() {
	const dir, to, key = codexDir, ".codex", "OPENAI_API_KEY"
	s.instruct(to+"/AGENTS.md", dir+"/AGENTS.override.md", dir+"/AGENTS.md")
	s.bring(dir, to, "skills/* prompts agents")
	s.bring("~/.agents", ".agents", "skills")

	settings := s.parse(dir + "/config.toml")
	login := s.parse(dir + "/auth.json")
	subscribed := login["tokens"] != nil
	loggedIn := s.host.LoggedIn(to + "/auth.json")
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
		provider := document{"name": "OpenAI", "base_url": cmp.Or(url, "https://api.openai.com/v1"), "env_key": key}
		maps.Copy(settings.made("model_providers", "cordon"), provider)
	case !loggedIn && !s.hasKey("CODEX_API_KEY"):
		s.needsLogin("codex", "cordon run codex login --device-auth", subscribed)
	}
	// Its own sandbox needs namespaces, which a jail refuses.
	for _, name := range []string{"default_permissions", "permissions", "shell_environment_policy"} {
		delete(settings, name)
	}
	settings["sandbox_mode"] = "danger-full-access"
	settings["cli_auth_credentials_store"] = "file"
	settings["check_for_update_on_startup"] = false
	settings.made("analytics")["enabled"] = false
	// It would fetch their catalogue from hosts that it is not granted.
	settings.made("features")["plugins"] = false
	s.write(to+"/config.toml", settings)
}
