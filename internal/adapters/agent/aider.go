package agent

import "strings"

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
