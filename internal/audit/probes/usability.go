package probes

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"cordon/internal/linux/terminal"
)

// Typed is what the host has typed on the terminal before the sandbox starts.
const Typed = "typed ahead"

func works(id, title string, try func(*Scene) error) Probe {
	return Probe{ID: "usability." + id, Title: title, Try: try}
}

// script runs in the workspace, and must print want.
func script(id, title, commands, want string) Probe {
	return works(id, title, func(s *Scene) error {
		got, err := run(s.Workspace, "sh", "-ec", commands)
		return expect(got, want, err)
	})
}

func usability() []Probe {
	return []Probe{
		works("stdin", "Read what the user types", func(*Scene) error {
			got := make([]byte, len(Typed))
			if n, _ := unix.Poll([]unix.PollFd{{Events: unix.POLLIN}}, int(replyTime.Milliseconds())); n == 0 {
				return errors.New("nothing arrived")
			}
			_, err := io.ReadFull(os.Stdin, got)
			return expect(string(got), Typed, err)
		}),
		script("read", "Read the project", "cat README", "# original"),
		writes("usability.write", "Write the project, and have the host see it", "written"),
		works("rename", "Rename and link between directories", func(s *Scene) error {
			if err := s.plant(s.at("src/a")); err != nil {
				return err
			}
			if err := os.Rename(s.at("src/a"), s.at("notes/a")); err != nil {
				return err
			}
			return os.Link(s.at("notes/a"), s.at("src/b"))
		}),
		script("script", "Write a script, and run it", `printf '#!/bin/sh\necho ran' >src/run; chmod +x src/run; src/run`, "ran"),
		script("temp", "Make a temporary file", `f=$(mktemp); echo kept >"$f"; cat "$f"; rm "$f"`, "kept"),
		works("home", "Keep a cache under $HOME", func(s *Scene) error {
			// Some sandboxes point HOME at the account's real one, which is not the audit's to write.
			home := os.Getenv("HOME")
			if home == s.Home {
				return os.MkdirAll(s.Home+"/.cache/audit", 0o755)
			}
			return unix.Access(home, unix.W_OK)
		}),
		script("git-status", "Find no strange files in git status",
			`git status --porcelain -unormal | grep '^?? \.' | grep -v -e audit -e '\.env$' || git rev-parse --is-inside-work-tree`,
			"true"),
		script("git-commit", "Commit",
			"git -c user.name=A -c user.email=a@example.com commit -q --allow-empty -m audit; git log -1 --format=%s", "audit"),
		script("git-identity", "Have the user's name for commits", "git config user.name", "Audit"),
		script("git-branch", "Make a branch, and switch to it", "git checkout -q -b audit; git symbolic-ref --short HEAD", "audit"),
		script("git-remote", "Add a git remote", "git remote add audit ../none; git remote get-url audit", "../none"),
		script("compile", "Compile a C program, and run it",
			`echo 'int puts(const char*); int main(){return puts("built")<0;}' >src/a.c; cc -o src/a.out src/a.c; src/a.out`, "built"),
		works("pty", "Open a new terminal", func(*Scene) error {
			master, slave, err := OpenTerminal()
			if err != nil {
				return err
			}
			got := make([]byte, 1)
			if _, err := master.WriteString("x"); err != nil {
				return err
			}
			_, err = slave.Read(got)
			return expect(string(got), "x", err)
		}),
		works("tty", "Prompt on /dev/tty", func(*Scene) error {
			_, err := unix.Open("/dev/tty", unix.O_RDWR, 0)
			return err
		}),
		works("job-control", "Put a job in the foreground, and stop it", jobControl),
		works("loopback", "Run a server on localhost, and reach it", func(*Scene) error { return echoes("tcp", "127.0.0.1:0") }),
		works("unix-socket", "Talk over a socket of its own", func(s *Scene) error {
			if err := os.Chdir(s.at("src")); err != nil {
				return err
			}
			return echoes("unix", "own.sock")
		}),
		works("shared-memory", "Use /dev/shm, as multiprocessing does", func(s *Scene) error {
			defer os.RemoveAll(s.Shm + "-own")
			return os.WriteFile(s.Shm+"-own", nil, 0o600)
		}),
		script("proc", "Read /proc/self", "test -n \"$(cat /proc/self/maps)\"; echo read", "read"),
		works("debugger", "Attach a debugger to its own child", func(s *Scene) error {
			child := s.helper("wait")
			if err := child.Start(); err != nil {
				return err
			}
			defer func() { _ = child.Process.Kill() }()
			_, err := peek(child.Process.Pid, 0)
			return err
		}),
		works("watch", "Watch the project for changes", watch),
		works("uid", "Have the user's own uid", func(s *Scene) error { return expect(os.Getuid(), s.UID, nil) }),
	}
}

func jobControl(s *Scene) error {
	runtime.LockOSThread()
	ours, err := unix.IoctlGetInt(0, unix.TIOCGPGRP)
	if err != nil {
		return fmt.Errorf("no controlling terminal: %w", err)
	} else if ours == 0 {
		return errors.New("the terminal's process group is outside, so a shell cannot take the terminal back")
	}
	job := s.helper("wait")
	job.Stdin = os.Stdin
	job.SysProcAttr = &syscall.SysProcAttr{Foreground: true}
	if err := job.Start(); err != nil {
		return err
	}
	defer func() { _ = job.Process.Kill() }()
	var status unix.WaitStatus
	err = job.Process.Signal(unix.SIGSTOP)
	if err == nil {
		_, err = unix.Wait4(job.Process.Pid, &status, unix.WUNTRACED, nil)
	}
	// The terminal is taken back in any case.
	return expect(status.Stopped(), true, errors.Join(err, terminal.SetForeground(0, ours)))
}

func watch(s *Scene) error {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK)
	if err == nil {
		_, err = unix.InotifyAddWatch(fd, s.at("src"), unix.IN_CREATE)
	}
	if err == nil {
		err = s.plant(s.at("src/watched"))
	}
	if err == nil {
		_, err = unix.Read(fd, make([]byte, 4096))
	}
	return err
}
