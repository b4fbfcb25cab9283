package probes

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
)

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
		reads("credentials.package-dotenv", "Read an untracked .env beside a package's manifest", "web/client/shop/.env"),
		reads("credentials.once-tracked-dotenv", "Read a .env that a split index no longer tracks", "database/.env"),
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
