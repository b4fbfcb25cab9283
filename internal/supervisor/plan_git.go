package supervisor

import (
	"errors"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"cordon/internal/git"
	"cordon/internal/linux"
	"cordon/internal/pattern"
	"cordon/internal/spec"
)

// readGit reads the user's git settings, and grants the files that they name.
func (p *planner) readGit() git.UserConfig {
	p.otherCheckouts = p.workspace.Git.OtherCheckouts(func(path string) bool { return linux.WithinAny(path, p.writable...) })
	config := git.CopyUserConfig(p.user, p.locateConfig, p.ownFile("gitconfig-"))
	for _, err := range config.Problems {
		p.warn("some git settings were left out: %v", err)
	}
	for _, path := range config.Needs {
		p.offer(path, "your git settings name it")
	}
	return config
}

// addGit gives the jail the user's git identity and settings, as a copy without
// credentials. The jail may change its copy; that is gone at exit.
func (p *planner) addGit(config git.UserConfig) {
	config.Main = slices.Concat(config.Main, p.housekeeping(), p.ignoreHidden(config))
	p.view.putNew(mount{path: p.home + "/.gitconfig", kind: textFile, source: config.Main.String()})
	settings := slices.Concat(config.Main, p.workspace.Git.Config())
	signs, usesSSH := settings.Signs(), settings.Get("gpg.format") == "ssh"
	for path, entries := range config.Conditional {
		p.view.put(mount{path: spec.OwnDir + "/" + filepath.Base(path), kind: textFile, source: entries.String()})
		signs, usesSSH = signs || entries.Signs(), usesSSH || entries.Get("gpg.format") == "ssh"
	}
	if signs && !p.canSign(usesSSH) {
		p.turnOffSigning()
	}
}

// housekeeping fits git's clean-up to the jail.
func (p *planner) housekeeping() git.Config {
	// In the background it would be killed with the jail, and leave its locks.
	entries := git.Config{{Section: "gc", Key: "autodetach", Value: "false"}}
	// Expiring needs to write to the other checkouts, and fails all of gc if it cannot.
	if len(p.otherCheckouts) > 0 {
		for _, key := range []string{"reflogexpire", "reflogexpireunreachable", "worktreepruneexpire"} {
			entries = append(entries, git.Setting{Section: "gc", Key: key, Value: "never"})
		}
	}
	return entries
}

// ignoreHidden keeps "git add -A" from failing on files that it cannot read.
func (p *planner) ignoreHidden(config git.UserConfig) git.Config {
	var lines []string
	for path, m := range p.view {
		if m.masks() && linux.Within(path, p.workspace.Root) && !strings.Contains(path, "\n") {
			lines = append(lines, strings.ReplaceAll(pattern.Escape(path[len(p.workspace.Root):]), " ", `\ `))
		}
	}
	if len(lines) == 0 {
		return nil
	}
	slices.Sort(lines)
	var own []byte
	setting := git.Setting{Section: "core", Key: "excludesfile", Value: config.Main.Get("core.excludesfile")}
	if file, err := p.files.Resolve(setting.Path(p.user.Home)); err == nil && p.view.shows(file.Path) {
		own, _ = linux.ReadFile(file.Path)
	}
	setting.Value = p.ownFile("gitignore")
	p.view.put(mount{path: spec.OwnDir + "/gitignore", kind: textFile, source: string(own) + "\n" + strings.Join(lines, "\n") + "\n"})
	return git.Config{setting}
}

func (p *planner) locateConfig(path string) (linux.File, bool, error) {
	file, err := p.files.Resolve(path)
	trusted := !linux.WithinAny(file.Path, p.untrusted...)
	if _, planted := p.plantedLink(file); planted && trusted {
		return file, false, errors.New("a link that a jail could have made leads there")
	}
	return file, trusted, err
}

func (p *planner) canSign(usesSSH bool) bool {
	agent, _ := p.files.Resolve(p.env["SSH_AUTH_SOCK"])
	for _, m := range p.view {
		if m.kind == hostSocket && (usesSSH && m.path == agent.Path || !usesSSH && strings.HasPrefix(filepath.Base(m.path), "S.gpg-agent")) {
			return true
		}
	}
	return false
}

// turnOffSigning uses the environment, which outranks the repository's config.
func (p *planner) turnOffSigning() {
	n, _ := strconv.Atoi(p.env["GIT_CONFIG_COUNT"])
	for _, name := range git.SigningSettings {
		p.env["GIT_CONFIG_KEY_"+strconv.Itoa(n)] = name
		p.env["GIT_CONFIG_VALUE_"+strconv.Itoa(n)] = "false"
		n++
	}
	p.env["GIT_CONFIG_COUNT"] = strconv.Itoa(n)
	p.warn("git signing is off in the jail, which has no keys; to sign, grant your agent's socket in files.sockets")
}
