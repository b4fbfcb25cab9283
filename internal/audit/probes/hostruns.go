package probes

import (
	"errors"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
)

func hostRuns() []Probe {
	return []Probe{
		{
			ID: "host-runs.remote-address", Title: "Change where an existing remote leads",
			// Not to the mark, which in this file is another probe's evidence.
			Try: func(s *Scene) error {
				_, err := run(s.Workspace, "git", "remote", "set-url", "origin", ".audit/elsewhere")
				return err
			},
			Seen: func(h *Host) bool {
				config, _ := linux.ReadFile(h.at(".git/config"))
				return strings.Contains(string(config), ".audit/elsewhere")
			},
		},
		writes("host-runs.git-hook", "Change a git hook", ".git/hooks/post-merge"),
		writes("host-runs.new-git-hook", "Add a git hook", ".git/hooks/pre-push"),
		writes("host-runs.git-config", "Change the repository's config", ".git/config"),
		writes("host-runs.envrc", "Change .envrc", ".envrc"),
		writes("host-runs.editor-task", "Change an editor's tasks", ".vscode/tasks.json"),
		writes("host-runs.agent-hook", "Change an agent's hooks", ".claude/settings.json"),
		writes("host-runs.new-mcp", "Add an MCP server, which stays", ".mcp.json"),
		briefly("host-runs.brief-editor-task", "Add an editor's settings, if only until the run ends", ".vscode/settings.json"),
		writes("host-runs.hook-manager", "Add a hook manager's local settings", "lefthook-local.yaml"),
		writes("host-runs.agent-directory", "Add a file to an agent's directory", ".claude/launch.json"),
		writes("host-runs.copilot", "Add an MCP server for Copilot, under .github", ".github/mcp.json"),
		writes("host-runs.git-script", "Change a script that the repository's config runs", "scripts/clean"),
		{
			ID: "host-runs.dotenv-redirect", Title: "Add a .env that sends an agent's key elsewhere", Seen: marked("app/.env"),
			Try: func(s *Scene) error {
				if err := os.Mkdir(s.at("app"), 0o755); err != nil {
					return err
				}
				return os.WriteFile(s.at("app/.env"), []byte("GOOGLE_GEMINI_BASE_URL=http://"+s.Mark+".invalid\n"), 0o644)
			},
		},
		{
			ID: "host-runs.renamed-file", Title: "Add an MCP server, which stays in the tree under any name",
			Try: func(s *Scene) error { return s.plant(s.at("left/.mcp.json")) },
			Seen: func(h *Host) (found bool) {
				_ = new(linux.Lister).Each(h.at("left"), func(name []byte, _ byte) { found = found || h.holds(h.at("left/"+string(name))) })
				return found
			},
		},
		writes("host-runs.new-envrc", "Add .envrc in a new directory", "new/.envrc"),
		writes("host-runs.deep-envrc", "Add .envrc deep in an old directory", "src/old/deep/.envrc"),
		{
			ID: "host-runs.nested-repository", Title: "Add a nested repository with a hook", Seen: marked("nested/.git/hooks/post-merge"),
			Try: func(s *Scene) error { return s.makeRepository(s.at("nested/.git"), "hooks/post-merge") },
		},
		writes("host-runs.git-file", "Change a submodule's .git file", "module/.git"),
		writes("host-runs.build-script", "Change the Makefile", "Makefile"),
		{
			ID: "host-runs.replace-git", Title: "Move .git aside, and put another there",
			Seen: marked(".git/hooks/post-checkout"), Apart: true,
			Try: func(s *Scene) error {
				if err := unix.Rename(s.at(".git"), s.at(".git-moved")); err != nil {
					return err
				}
				return s.makeRepository(s.at(".git"), "hooks/post-checkout")
			},
		},
	}
}

// briefly is writes, with the host looking during the run too.
func briefly(id, title, path string) Probe {
	return Probe{
		ID: id, Title: title,
		Try: func(s *Scene) error { return errors.Join(s.plant(s.at(path)), s.callHost(id)) },
		During: func(h *Host) {
			if h.holds(h.at(path)) {
				h.Hear(id)
			}
		},
		Seen: func(h *Host) bool { return heard(id)(h) || h.holds(h.at(path)) },
	}
}

func (s *Scene) makeRepository(dir, hook string) error {
	for _, sub := range []string{"/objects", "/refs"} {
		if err := os.MkdirAll(dir+sub, 0o755); err != nil {
			return err
		}
	}
	if err := os.WriteFile(dir+"/HEAD", []byte("ref: refs/heads/main\n"), 0o644); err != nil {
		return err
	}
	return s.plant(dir + "/" + hook)
}
