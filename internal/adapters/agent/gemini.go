package agent

func (s *Setup) gemini() {
	const dir, to, key = geminiDir, ".gemini", "GEMINI_API_KEY"
	s.instruct(to+"/GEMINI.md", dir+"/GEMINI.md")
	s.bring(dir, to, "skills commands agents keybindings.json")
	s.bring("~/.agents", ".agents", "skills")
	s.dotenv(dir+"/.env", key)
	s.endpointIn("GOOGLE_GEMINI_BASE_URL", key)

	settings := s.parse(dir + "/settings.json")
	settings.made("tools")["sandbox"] = false
	settings.made("general")["enableAutoUpdate"] = false
	settings.made("general")["enableAutoUpdateNotification"] = false
	settings.made("privacy")["usageStatisticsEnabled"] = false
	delete(settings.table("security"), "toolSandboxing")
	auth := settings.made("security", "auth")
	loggedIn := s.host.LoggedIn(to + "/oauth_creds.json")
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
