package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

// minimalBubblewrap is the least root in which a dynamic program runs, with the
// same namespaces as cordon's.
func minimalBubblewrap() []string {
	args := []string{"bwrap", "--unshare-all", "--die-with-parent", "--ro-bind", "/usr", "/usr"}
	for _, dir := range []string{"/bin", "/lib", "/lib64"} {
		if target, err := os.Readlink(dir); err == nil {
			args = append(args, "--symlink", target, dir)
		} else {
			args = append(args, "--ro-bind-try", dir, dir)
		}
	}
	return append(args, "--proc", "/proc", "--dev", "/dev", "true")
}

// sameBubblewrap is what "cordon export bwrap" prints, without the shell around it. A
// fake bwrap records the arguments and the descriptors.
func (f *fixture) sameBubblewrap(dir string) (subject, error) {
	s, recorded := subject{name: "bubblewrap, same mounts and filter", dir: dir}, f.home+"/recorded"
	script := `mkdir "$1" && printf '#!/bin/sh\nexec "%s" record "%s" "$@"\n' "$2" "$1" >"$1/bwrap" && chmod +x "$1/bwrap" &&
		"$0" export bwrap -- true 2>/dev/null >"$1/script" && PATH=$1:$PATH sh "$1/script"`
	err := f.command(dir, "sh", "-c", script, f.cordon, recorded, f.self).Run()
	args, readErr := os.ReadFile(recorded + "/args")
	s.args = append([]string{"bwrap"}, strings.Split(string(args), "\x00")...)
	s.inputs, _ = filepath.Glob(recorded + "/fd?")
	return s, errors.Join(err, readErr)
}

const firstInput = 4

func record(args []string) error {
	err := os.WriteFile(args[0]+"/args", []byte(strings.Join(args[1:], "\x00")), 0o644)
	for i, arg := range args {
		if arg == "--seccomp" || arg == "--file" || arg == "--ro-bind-data" {
			fd, _ := strconv.Atoi(args[i+1])
			data, readErr := io.ReadAll(os.NewFile(uintptr(fd), "input"))
			err = errors.Join(err, readErr, os.WriteFile(fmt.Sprint(args[0], "/fd", fd), data, 0o644))
		}
	}
	return err
}

// otherSandboxes returns those that run here, set up as the audit's presets are, and says why the rest do not.
func (f *fixture) otherSandboxes(dir string) (subjects []subject, err error) {
	bundle := f.home + "/bundle"
	err = f.command(dir, "sh", "-c", `"$0" export oci "$1" -- true 2>/dev/null`, f.cordon, bundle).Run()
	for _, s := range []subject{
		{name: "runc, same policy", dir: dir, args: []string{"runc", "--root", f.home + "/runc", "run", "--bundle", bundle, "bench"}},
		{name: "firejail", dir: dir, args: []string{"firejail", "--quiet", "--whitelist=" + dir, "--private-tmp", "--private-dev", "--net=none", "true"}},
		{name: "Codex's sandbox", dir: dir, args: []string{f.packages + "/.bin/codex", "sandbox", "--permission-profile", ":workspace", "--", "true"}},
		{name: "sandbox-runtime", dir: dir, args: append(f.srt(), "true")},
	} {
		s.quiet, s.slow = true, true
		cmd := f.command(dir, s.args...)
		cmd.Stderr = nil
		if out, err := cmd.CombinedOutput(); err != nil {
			fmt.Printf("not measured: %s: %v %.200q\n", s.name, err, out)
		} else {
			subjects = append(subjects, s)
		}
	}
	return subjects, err
}

// srt returns the start of a command under Anthropic's sandbox-runtime.
func (f *fixture) srt() []string {
	const settings = `{"network": {"allowedDomains": ["bench.test", "127.0.0.1"], "deniedDomains": []},
		"filesystem": {"denyRead": [], "allowWrite": ["."], "denyWrite": []}}`
	_ = os.WriteFile(f.dir+"/srt.json", []byte(settings), 0o644)
	node, _ := exec.LookPath("node")
	return []string{node, f.packages + "/.bin/srt", "--settings", f.dir + "/srt.json"}
}
