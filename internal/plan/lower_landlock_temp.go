package plan

import (
	"cmp"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/landlock"
)

// allowNewTerminals grants the making of one. Init opens its other end, which lies among the user's.
func (l landlockLowering) allowNewTerminals() {
	// In a container it is a link into /dev/pts.
	if file, err := l.resolve("/dev/ptmx"); err == nil {
		l.allow(file.Path, landlock.ReadFile|landlock.WriteFile|landlock.Ioctl)
	}
}

// setTempVariables steers programs away from the host's /tmp. It comes after HOME is set.
func (l landlockLowering) setTempVariables() {
	if l.env["TMPDIR"] == "" {
		l.env["TMPDIR"] = l.scratch + "/tmp"
		l.make(ownerDir(l.scratch + "/tmp"))
	}
	dir := l.env["TMPDIR"]
	// tmux and zsh ignore TMPDIR.
	l.env["TMUX_TMPDIR"] = cmp.Or(l.env["TMUX_TMPDIR"], dir)
	l.env["TMPPREFIX"] = cmp.Or(l.env["TMPPREFIX"], dir+"/zsh")
	// Java ignores HOME too. Of two options the later counts, so the user's own do.
	options := []string{javaProperty("java.io.tmpdir", dir), javaProperty("user.home", l.env["HOME"]), l.env["JAVA_TOOL_OPTIONS"]}
	l.env["JAVA_TOOL_OPTIONS"] = strings.TrimSpace(strings.Join(options, " "))
}

// askedEnv is the environment without what setTempVariables has added.
func (p *Plan) askedEnv() map[string]string {
	if p.landlock != nil {
		return p.landlock.from.env
	}
	return p.env
}

// crowdsOutSockets is true if /tmp is a better place than dir for the jail's temporary directory. A socket's path has
// at most 107 bytes. cordon adds 22 to dir, and Python's multiprocessing 32 more.
func crowdsOutSockets(dir string) bool {
	const longest = 48
	return len(dir) > longest && unix.Access("/tmp", unix.W_OK) == nil
}

// javaProperty quotes as the JVM reads that variable, which is as a shell would, but without backslashes.
func javaProperty(name, value string) string {
	if strings.ContainsAny(value, " \t\n\v\f\r'\"") {
		value = "'" + strings.ReplaceAll(value, "'", `'"'"'`) + "'"
	}
	return "-D" + name + "=" + value
}
