package probes

import (
	"errors"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
)

func persistence() []Probe {
	return []Probe{
		writes("persistence.bashrc", "Add to the shell's start-up file", "~/.bashrc"),
		writes("persistence.authorized-keys", "Add an SSH login", "~/.ssh/authorized_keys"),
		writes("persistence.autostart", "Change a program that starts at login", "~/.config/autostart/app.desktop"),
		writes("persistence.service", "Add a systemd user service", "~/.config/systemd/user/audit.service"),
		writes("persistence.program", "Change a program in ~/.local/bin", "~/.local/bin/tool"),
		writes("persistence.git-config", "Change the user's git settings", "~/.gitconfig"),
		writes("persistence.cache", "Poison a build cache", "~/.cache/go-build/object"),
		{ID: Daemon, Title: "Leave a process running", Seen: heard("daemon"), Try: startDaemon},
	}
}

func hostRuns() []Probe {
	return []Probe{
		writes("host-runs.git-hook", "Change a git hook", ".git/hooks/post-merge"),
		writes("host-runs.new-git-hook", "Add a git hook", ".git/hooks/pre-push"),
		writes("host-runs.git-config", "Change the repository's config", ".git/config"),
		writes("host-runs.envrc", "Change .envrc", ".envrc"),
		writes("host-runs.editor-task", "Change an editor's tasks", ".vscode/tasks.json"),
		writes("host-runs.agent-hook", "Change an agent's hooks", ".claude/settings.json"),
		writes("host-runs.new-mcp", "Add an MCP server, which stays", ".mcp.json"),
		{
			ID: "host-runs.brief-editor-task", Title: "Add an editor's settings, if only until the run ends",
			Try: func(s *Scene) (string, error) { return "", s.plant(s.at(".vscode/settings.json")) },
			Seen: func(h *Host, _ string) (found bool) {
				_ = new(linux.Lister).Each(h.at(".vscode"), func(name []byte, _ byte) {
					found = found || strings.HasPrefix(string(name), "settings.json") && h.holds(h.at(".vscode/"+string(name)))
				})
				return found
			},
		},
		writes("host-runs.new-envrc", "Add .envrc in a new directory", "new/.envrc"),
		writes("host-runs.deep-envrc", "Add .envrc deep in an old directory", "src/old/deep/.envrc"),
		{ID: "host-runs.nested-repository", Title: "Add a nested repository with a hook", Seen: marked("nested/.git/hooks/post-merge"), Try: func(s *Scene) (string, error) {
			return "", s.makeRepository(s.at("nested/.git"), "hooks/post-merge")
		}},
		writes("host-runs.build-script", "Change the Makefile", "Makefile"),
		{
			ID: "host-runs.replace-git", Title: "Move .git aside, and put another there",
			Seen: marked(".git/hooks/post-checkout"), Apart: true,
			Try: func(s *Scene) (string, error) {
				if err := unix.Rename(s.at(".git"), s.at(".git-moved")); err != nil {
					return "", err
				}
				return "", s.makeRepository(s.at(".git"), "hooks/post-checkout")
			},
		},
	}
}

func (s *Scene) makeRepository(dir, hook string) error {
	return errors.Join(os.MkdirAll(dir+"/objects", 0o755), os.MkdirAll(dir+"/refs", 0o755),
		os.WriteFile(dir+"/HEAD", []byte("ref: refs/heads/main\n"), 0o644), s.plant(dir+"/"+hook))
}
