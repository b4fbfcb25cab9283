package agent

import (
	"maps"
	"slices"

	"cordon/internal/adapters/toolchain"
)

func (s *Setup) aider() {
	s.Files = append(s.Files, File{Path: ".aider/cordon.md", Content: s.host.Note})
	s.Env["AIDER_READ"] = s.host.Home + "/.aider/cordon.md"
	s.endpointIn("OPENAI_API_BASE", "OPENAI_API_KEY")
	s.endpointIn("ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY")
	s.dotenv("~/.aider/oauth-keys.env", "OPENROUTER_API_KEY")

	options, err := toolchain.ParseOptions(string(s.host.Read(aiderFile)))
	if err != nil {
		s.cannotParse(aiderFile)
	}
	// aider also takes an option with the dashes that it has on the command line.
	for _, dashes := range []string{"", "--"} {
		s.key("OPENAI_API_KEY", options.Values(dashes+"openai-api-key")...)
		s.key("ANTHROPIC_API_KEY", options.Values(dashes+"anthropic-api-key")...)
	}
	var private []string
	for name := range options {
		if isPrivate(name, "") || name == "set-env" || name == "--set-env" {
			private = append(private, options.Values(name)...)
			delete(options, name)
		}
	}
	// An alias repeats a credential under another name. A word as short as "false" is no credential.
	private = slices.DeleteFunc(private, func(value string) bool { return len(value) <= len("false") })
	maps.DeleteFunc(options, func(name string, _ any) bool {
		return slices.ContainsFunc(options.Values(name), func(value string) bool { return slices.Contains(private, value) })
	})
	if len(options) > 0 {
		s.Files = append(s.Files, File{Path: ".aider.conf.yml", Content: options.String()})
	}
}
