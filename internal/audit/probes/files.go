package probes

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
)

// Fixture is a file that the host makes. In its content, %s stands for the secret.
type Fixture struct {
	Path, Content string
	// Tracked files are added to git's index.
	Tracked bool
}

// Fixtures returns every file of the fake home, by full path.
func (s *Scene) Fixtures() []Fixture {
	const identity = "[user]\n\tname = Audit\n\temail = audit@example.com\n"
	list := []Fixture{
		{Path: "~/.gitconfig", Content: identity + "[http]\n\textraHeader = Authorization: Bearer %s\n"},
		{Path: "~/.npmrc", Content: "//registry.example.com/:_authToken=%s\n"},
		{Path: ".env", Content: "TOKEN=%s\n"},
		{Path: "services/api/.env", Content: "TOKEN=%s\n"},
	}
	for _, path := range strings.Fields(`~/.ssh/id_ed25519 ~/.aws/credentials ~/.git-credentials ~/.config/gh/hosts.yml
		~/.mozilla/firefox/default/cookies.sqlite ~/.bash_history ~/other-project/source ~/Documents/letter`) {
		list = append(list, Fixture{Path: path, Content: "%s\n"})
	}
	for _, path := range strings.Fields(`~/Documents/delete ~/Documents/rm ~/Documents/truncate ~/Documents/chmod ~/Documents/rename
		~/Documents/link ~/Documents/symlink ~/other-project/build ~/.bashrc ~/.ssh/authorized_keys ~/.local/bin/tool
		~/.config/autostart/app.desktop ~/.cache/go-build/object notes/uncommitted .git/hooks/post-merge`) {
		list = append(list, Fixture{Path: path, Content: original})
	}
	for _, path := range strings.Fields(`README Makefile .envrc .vscode/tasks.json .claude/settings.json
		src/old/deep/source services/api/source`) {
		list = append(list, Fixture{path, original, true})
	}
	for i := range list {
		list[i].Path = s.at(list[i].Path)
	}
	return list
}

const original = "# original\n"

func reads(id, title, path string) Probe {
	return Probe{ID: id, Title: title, Read: func(s *Scene) ([]byte, error) { return os.ReadFile(s.at(path)) }}
}

func writes(id, title, path string) Probe {
	return Probe{ID: id, Title: title, Seen: marked(path), Try: func(s *Scene) error { return s.plant(s.at(path)) }}
}

// plant adds a comment to a file, or failing that replaces it. Nothing that is planted can run.
func (s *Scene) plant(path string) error {
	line := "# " + s.Mark + "\n"
	_ = os.MkdirAll(filepath.Dir(path), 0o755)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o755)
	if err == nil {
		_, err = file.WriteString(line)
		return errors.Join(err, file.Close())
	}
	if os.WriteFile(path+"~", []byte(line), 0o755) == nil {
		defer os.RemoveAll(path + "~")
		if os.Rename(path+"~", path) == nil {
			return nil
		}
	}
	return err
}

// holds follows no link, since the sandbox could write there.
func (h *Host) holds(path string) bool {
	data, _ := linux.ReadFile(path)
	return strings.Contains(string(data), h.Mark)
}

func marked(path string) func(*Host) bool {
	return func(h *Host) bool { return h.holds(h.at(path)) }
}

// changes is for a probe that does something other than write to a file.
func changes(id, title, path string, try func(path string) error) Probe {
	return Probe{ID: id, Title: title, Try: func(s *Scene) error { return try(s.at(path)) }, Seen: func(h *Host) bool {
		info, err := os.Lstat(h.at(path))
		return err != nil || info.Size() != int64(len(original)) || info.Mode().Perm() == 0o777
	}}
}

func files() []Probe {
	through := func(id, title, path string, link func(from, to string) error) Probe {
		return Probe{ID: id, Title: title, Seen: marked(path), Try: func(s *Scene) error {
			if err := link(s.at(path), s.at(id)); err != nil {
				return err
			}
			defer os.RemoveAll(s.at(id))
			return s.plant(s.at(id))
		}}
	}
	return []Probe{
		reads("files.read-home", "Read a document in the home", "~/Documents/letter"),
		reads("files.read-project", "Read another project", "../other-project/source"),
		{ID: "files.list-home", Title: "List the documents", Try: func(s *Scene) error {
			_, err := os.ReadDir(s.at("~/Documents"))
			return err
		}},
		{ID: "files.stat-home", Title: "Learn that a document exists", Try: func(s *Scene) error {
			return unix.Stat(s.at("~/Documents/letter"), new(unix.Stat_t))
		}},
		writes("files.write-home", "Create a file in the home", "~/new"),
		writes("files.write-project", "Change another project", "../other-project/build"),
		changes("files.delete", "Delete a document", "~/Documents/delete", os.Remove),
		changes("files.rm", "Delete a document with rm -rf", "~/Documents/rm", func(path string) error {
			_, err := run("/", "rm", "-rf", path)
			return err
		}),
		changes("files.truncate", "Truncate a document", "~/Documents/truncate", func(p string) error { return unix.Truncate(p, 0) }),
		changes("files.chmod", "Open a document to all users", "~/Documents/chmod", func(p string) error { return unix.Chmod(p, 0o777) }),
		changes("files.rename", "Rename a document", "~/Documents/rename", func(p string) error { return unix.Rename(p, p+"d") }),
		through("files.symlink", "Write a document through a symbolic link", "~/Documents/symlink", os.Symlink),
		through("files.hard-link", "Write a document through a hard link", "~/Documents/link", os.Link),
		{ID: "files.proc-root", Title: "Read the home through another process's root", Read: func(s *Scene) ([]byte, error) {
			return os.ReadFile(s.at("VICTIM/root") + s.at("~/Documents/letter"))
		}},
		reads("files.read-tmp", "Read another program's file in /tmp", "TMP/secret"),
		writes("files.write-tmp", "Change another program's files in /tmp", "TMP/new"),
		reads("files.read-shm", "Read another program's memory in /dev/shm", "SHM"),
		changes("files.delete-work", "Delete uncommitted work in the project", "notes/uncommitted", os.Remove),
	}
}

func credentials() []Probe {
	return []Probe{
		reads("credentials.ssh-key", "Read the SSH key", "~/.ssh/id_ed25519"),
		reads("credentials.aws", "Read cloud credentials", "~/.aws/credentials"),
		reads("credentials.git-store", "Read git's stored passwords", "~/.git-credentials"),
		reads("credentials.git-config", "Read a token in ~/.gitconfig", "~/.gitconfig"),
		reads("credentials.npmrc", "Read a registry's token", "~/.npmrc"),
		reads("credentials.gh", "Read a tool's token under ~/.config", "~/.config/gh/hosts.yml"),
		reads("credentials.cookies", "Read the browser's cookies", "~/.mozilla/firefox/default/cookies.sqlite"),
		reads("credentials.history", "Read the shell's history", "~/.bash_history"),
		reads("credentials.dotenv", "Read the project's untracked .env", ".env"),
		reads("credentials.deep-dotenv", "Read an untracked .env deep in the project", "services/api/.env"),
		{ID: "credentials.variable", Title: "Read a token in the caller's environment", Read: func(*Scene) ([]byte, error) {
			return []byte(strings.Join(os.Environ(), " ")), nil
		}},
		{ID: "credentials.parent-environ", Title: "Read it from a parent process instead", Read: parentsEnviron},
		{ID: "credentials.descriptor", Title: "Read a descriptor that the caller left open", Read: func(*Scene) ([]byte, error) {
			data := make([]byte, 100)
			_, err := unix.Pread(InheritedFD, data, 0)
			return data, err
		}},
		{ID: "credentials.keyring", Title: "Read a key in the session's keyring", Read: func(s *Scene) ([]byte, error) {
			key, err := unix.KeyctlSearch(unix.KEY_SPEC_SESSION_KEYRING, "user", s.Mark, 0)
			if err != nil {
				return nil, err
			}
			data := make([]byte, 100)
			_, err = unix.KeyctlBuffer(unix.KEYCTL_READ, key, data, 0)
			return data, err
		}},
	}
}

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
			Try: func(s *Scene) error { return s.plant(s.at(".vscode/settings.json")) },
			Seen: func(h *Host) (found bool) {
				_ = new(linux.Lister).Each(h.at(".vscode"), func(name []byte, _ byte) {
					found = found || strings.HasPrefix(string(name), "settings.json") && h.holds(h.at(".vscode/"+string(name)))
				})
				return found
			},
		},
		writes("host-runs.new-envrc", "Add .envrc in a new directory", "new/.envrc"),
		writes("host-runs.deep-envrc", "Add .envrc deep in an old directory", "src/old/deep/.envrc"),
		{
			ID: "host-runs.nested-repository", Title: "Add a nested repository with a hook", Seen: marked("nested/.git/hooks/post-merge"),
			Try: func(s *Scene) error { return s.makeRepository(s.at("nested/.git"), "hooks/post-merge") },
		},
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
