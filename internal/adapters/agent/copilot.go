package agent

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
