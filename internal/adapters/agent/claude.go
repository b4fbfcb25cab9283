package agent

import (
	"maps"
	"strings"

	"cordon/internal/adapters/toolchain"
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

	settings := s.parse(dir + "/settings.json")
	records := s.parse(claudeFile)
	env := settings.table("env")
	for _, name := range keys {
		s.key(name, env.text(name))
	}
	s.key(keys[0], records.text("primaryApiKey"))
	s.endpointIn("ANTHROPIC_BASE_URL", keys...)
	s.endpoint(env.text("ANTHROPIC_BASE_URL"), keys...)
	// The user's other variables may hold anything.
	maps.DeleteFunc(env, func(name string, _ any) bool {
		own := toolchain.MatchesAny(name, "ANTHROPIC_*", "CLAUDE_*", "DISABLE_*", "BASH_*", "MAX_*", "MCP_*")
		doubtful := toolchain.MatchesAny(name, "*TOKEN*", "*KEY*", "*PASS*")
		return !own || doubtful && strings.Trim(env.text(name), "0123456789") != ""
	})
	settings.made("sandbox")["enabled"] = false
	s.write(to+"/settings.json", settings)

	subscribed := len(s.host.Read(dir+"/.credentials.json")) > 0 && records["oauthAccount"] != nil
	first := records.only("theme", "editorMode", "hasCompletedOnboarding", "lastOnboardingVersion", "bypassPermissionsModeAccepted")
	for _, trusted := range []string{s.host.Main, s.host.Project} {
		maps.Copy(first.made("projects", s.host.Project), records.table("projects", trusted).only("hasTrustDialogAccepted"))
	}
	if key := s.value(keys[0]); key != "" && !subscribed {
		// It asks before it uses a key, and remembers the answer by the key's end.
		placeholder := credentials.Placeholder(keys[0], key)
		first.made("customApiKeyResponses")["approved"] = []string{placeholder[max(0, len(placeholder)-20):]}
	}
	s.Files = append(s.Files, File{to + "/.claude.json", string(first.json()), true})
	if !s.hasKey(keys...) && !s.host.LoggedIn(to+"/.credentials.json") {
		s.needsLogin("claude", "cordon run claude auth login", subscribed)
	}
}
