package test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// troubleshootingHas checks that the section with this heading quotes each text.
func troubleshootingHas(t *testing.T, heading string, texts ...string) {
	t.Helper()
	_, section, found := strings.Cut(manual(t)["../docs/troubleshooting.md"], "\n### "+heading)
	section, _, _ = strings.Cut(section, "\n#")
	for _, text := range texts {
		if !found || !strings.Contains(heading+section, text) {
			t.Errorf("docs/troubleshooting.md does not have %q under %q", text, heading)
		}
	}
}

// trouble is a failure that the page describes, with the page's fix.
type trouble struct {
	heading string
	// command fails, and prints text.
	command, text string
	// fix is a flag, or a line of a profile. PATH in it stands for path.
	fix, path string
}

// reproduce runs the command without the fix, and then with it. names fills in HOST and PORT.
func (c trouble) reproduce(w *world, names *strings.Replacer) {
	w.t.Helper()
	troubleshootingHas(w.t, c.heading, c.text, "`"+c.fix+"`")
	command := " " + names.Replace(c.command) + " 2>&1"
	r := w.bare("cordon run -q" + command)
	r.stdout = strings.NewReplacer(w.home, "/home/me", "api.test", "example.com").Replace(r.stdout)
	r.check(r.status != 0, "a failure").shows(c.text)

	flags := names.Replace(strings.ReplaceAll(c.fix, "PATH", c.path))
	if !strings.HasPrefix(c.fix, "-") {
		flags = ""
		w.addToProjectProfile(c.fix)
	}
	w.bare("cordon run -q " + flags + command).succeeds()
}

// addToProjectProfile adds "TABLE.KEY = VALUE" to the file that cordon init writes, as the page says to.
func (w *world) addToProjectProfile(setting string) {
	w.t.Helper()
	table, line, _ := strings.Cut(setting, ".")
	header := "[profile.default." + table + "]\n"
	before, after, _ := strings.Cut(w.bare("cordon init >&2 && cat profiles.toml").succeeds().stdout, header)
	w.write(w.project+"/profiles.toml", before+header+line+"\n"+after)
	w.bare("cordon trust").succeeds()
}

// withWebServer returns a host on which api.test is a server with the handler.
func (w *world) withWebServer(handler http.HandlerFunc) (*world, *strings.Replacer) {
	server := httptest.NewServer(handler)
	w.t.Cleanup(server.Close)
	return w.withNames("api.test"), strings.NewReplacer("HOST", "api.test", "PORT", portOf(server.Listener.Addr()))
}

// emptyReply is, to git, a repository with no refs.
func emptyReply(http.ResponseWriter, *http.Request) {}

func TestTroubleshootingFixesWork(t *testing.T) {
	for _, c := range []trouble{
		{"Device or resource busy", "rm .env", "rm: cannot remove '.env': Device or resource busy", `files.expose = ["/.env"]`, ""},
		{"Read-only file system", "touch .env", "cannot touch '.env': Read-only file system", "--expose PATH", "/.env"},
		{"Read-only file system", "--read ~/datasets touch ~/datasets/b.csv", "Read-only file system", "--write PATH", "~/datasets"},
		{"Could not resolve host", "git ls-remote http://HOST:PORT/r.git", "Could not resolve host: example.com", "--allow HOST:PORT", ""},
		{"Connection refused", "--allow HOST git ls-remote http://HOST:PORT/r.git", "Failed to connect to example.com port ", "--allow HOST:PORT", ""},
		{"Connection refused", "git ls-remote http://localhost:PORT/r.git", "Failed to connect to ", "--host-port PORT", ""},
		{"No such file or directory", "cat ~/datasets/a.csv", "cat: /home/me/datasets/a.csv: No such file or directory", "--read PATH", "~/datasets"},
		{"A value from .env is missing", "grep KEY= .env", "", `files.expose = ["/.env"]`, ""},
		{"command not found", "~/tools/lint", "cordon: error: /home/me/tools/lint: command not found", "--read PATH", "~/tools/lint"},
		{"command not found", "./script", "its interpreter or loader is not in the jail", "--read PATH", "~/tools/lint"},
		{"A variable is empty", "printenv NAME", "", "--env NAME", ""},
	} {
		t.Run(c.heading, func(t *testing.T) {
			w, names := newRepository(t).withEnv("NAME=value").withWebServer(emptyReply)
			w.write(w.project+"/.env", "KEY="+secret)
			w.write(w.home+"/datasets/a.csv", "1,2\n")
			w.script(w.home+"/tools/lint", "true")
			w.program(w.project+"/script", "#!"+w.home+"/tools/lint\n")
			c.reproduce(w, names)
		})
	}
}

func TestTroubleshootingFullTmp(t *testing.T) {
	w := newWorld(t)
	w.write(w.home+"/.config/cordon/profiles.toml", "[profile.default]\nlimits.tmp = \"1M\"\n")
	trouble{"No space left on device", "dd if=/dev/zero of=/tmp/big bs=1M count=2", "No space left on device", `limits.tmp = "8G"`, ""}.reproduce(w, strings.NewReplacer())
}

func TestTroubleshootingErrorsWithoutAGrantToFixThem(t *testing.T) {
	w := newRepository(t)
	for _, c := range []trouble{
		{heading: "Device or resource busy", command: "mv .git old", text: "mv: cannot move '.git' to 'old': Device or resource busy"},
		{heading: "Operation not permitted", command: "unshare -U true", text: "unshare: unshare failed: Operation not permitted"},
		{heading: "Invalid cross-device link", command: "ln README /tmp/README", text: "Invalid cross-device link"},
	} {
		troubleshootingHas(t, c.heading, c.text)
		w.sh(c.command).fails().says(c.text)
	}
	w.bare("mv .git old && unshare -U true").succeeds()
	w.sh("mv README /tmp/README").succeeds()
}

func TestTroubleshootingUnreachableHost(t *testing.T) {
	w := newWorld(t).withNames("api.test")
	troubleshootingHas(t, "Connection reset by peer", "`could not reach`", "$CORDON_DENIALS")
	host := "api.test:" + w.freePort()
	w.allowing(host).sh("git ls-remote http://" + host + `/r.git; cat "$CORDON_DENIALS"`).says("could not reach " + host).shows("could not reach " + host)
}

func TestTroubleshootingGitLogin(t *testing.T) {
	a := newAPI(t, func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != token {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	const text, url = "fatal: could not read Username for 'https://", "https://x:$TOKEN@HOST/repo.git"
	troubleshootingHas(t, "could not read Username", text, url, "`--secret TOKEN@HOST`")
	const git = `GIT_SSL_CAINFO=$SSL_CERT_FILE git ls-remote `
	a.allowing(a.host).sh(git + "https://" + a.host + "/repo.git").exits(128).says(text)
	a.withSecret().sh(git + strings.Replace(url, "HOST", a.host, 1)).succeeds()
}

func TestTroubleshootingFilesThatVanish(t *testing.T) {
	w := newRepository(t)
	troubleshootingHas(t, "A file is gone after the run", "`../report.md`", "`--write PATH`")
	w.sh("echo done >../report.md").succeeds()
	w.lacks(w.home + "/report.md")
	w.write(w.home+"/reports/old.md", "")
	w.withFlags("--write", "../reports").sh("echo done >../reports/report.md").succeeds()
	w.holds(w.home+"/reports/report.md", "done\n")

	troubleshootingHas(t, "A hook or a setting works only in the jail", "`cordon restore PATH`")
	w.sh("mkdir .vscode && echo {} >tasks && mv tasks .vscode/tasks.json").succeeds()
	w.lacks(w.project + "/.vscode")
	w.bare("cordon restore .vscode/tasks.json").succeeds()
	w.holds(w.project+"/.vscode/tasks.json", "{}\n")
}

func TestTroubleshootingHostErrors(t *testing.T) {
	w := newWorld(t)
	for text, host := range map[string]*world{
		"create namespaces":      w.withHost("file=/proc/sys/user/max_user_namespaces=0"),
		"create the jail's root": w.failing(unix.EACCES, unix.SYS_FSOPEN),
		"mount a fresh /proc":    w.withHost("bind=/dev/null=/proc/uptime"),
		"check Landlock":         w.failing(unix.ENOSYS, unix.SYS_LANDLOCK_CREATE_RULESET),
		"apply seccomp":          w.failing(unix.EINVAL, unix.SYS_SECCOMP),
	} {
		troubleshootingHas(t, "The machine cannot run a jail", "`"+text+"`")
		host.refuses(text)
	}
	w.run("true").succeeds()
}

func TestTroubleshootingRefusals(t *testing.T) {
	const refused, nothing = "The command line or the profile is refused", "There is nothing to show or undo"
	const profile = `printf '[profile.default]\n%s\n' >profiles.toml; cordon run true`
	for _, c := range []struct{ heading, command, text, fixed string }{
		{refused, fmt.Sprintf(profile, `env.pass = ["MYAPP_MODE"]`), "the profile needs approval", "cordon trust && cordon run true"},
		{refused, fmt.Sprintf(profile, `files.hdie = ["x"]`), "unknown key", fmt.Sprintf(profile, `files.hide = ["x"]`)},
		{refused, "cd; cordon run true", "which is your home directory", "cd; cordon run --workspace project true"},
		{refused, "cordon run --write ~/out true", "no such file or directory", "mkdir ~/out && cordon run --write ~/out true"},
		{refused, "cordon run --secret TOKEN@api.test true", "is not set on the host", "TOKEN=" + token + " cordon run --secret TOKEN@api.test true"},
		{refused, "cordon run --publish $TAKEN true", "address already in use", "cordon run --publish $FREE true"},
		{refused, "cordon run --no-namespaces --review true", "cannot be enforced with --no-namespaces", "cordon run --no-namespaces true"},
		{nothing, "cordon run --checkpoint touch a; cordon apply", "no changes wait for review", "cordon diff | grep b/a$"},
		{nothing, "cordon run touch a; cordon undo", "there is nothing to undo", "cordon run --checkpoint touch b && cordon undo && test ! -e b"},
	} {
		t.Run(c.text, func(t *testing.T) {
			w := newRepository(t).withNames()
			w = w.withEnv("TAKEN="+w.server(func(*net.TCPConn) {}), "FREE="+w.freePort())
			troubleshootingHas(t, c.heading, "`"+c.text+"`")
			w.bare(c.command).exits(125).says("cordon: error: ", c.text, "cordon: hint: ")
			w.bare(c.fixed).succeeds()
		})
	}
}
