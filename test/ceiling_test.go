package test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"cordon/jail"
	"cordon/profiles"
)

const (
	ceilingFile = "/etc/cordon/policy.toml"
	exceeds     = "exceeds the administrator's ceiling"
	// companyCeiling is the manual's first example.
	companyCeiling = `modes = ["none", "allowlist"]` + "\n" + `hosts = ["*.corp.example", "api.anthropic.com"]`
)

// administered is a host with an /etc of its own, in namespaces where every address answers. The test's user is its root.
func (w *world) administered() *world {
	w.t.Helper()
	w = w.onInternet("80,443,22")
	w.write(w.root+"/etc/passwd", "root:x:0:0::"+w.home+":/bin/sh\n")
	must(w.t, os.Chmod(w.root+"/etc", 0o755))
	return w
}

// setCeiling writes the file of a world that is administered.
func (w *world) setCeiling(keys string) *world {
	w.t.Helper()
	w.write(w.root+ceilingFile, "version = 1\n[ceiling]\n"+keys+"\n")
	return w
}

// under is a repository on a host with a ceiling.
func under(t *testing.T, keys string) *world {
	t.Helper()
	return newRepository(t).administered().setCeiling(keys)
}

// isBounded checks that the ceiling, and nothing else, refuses a run.
func (w *world) isBounded(parts ...string) {
	w.t.Helper()
	w.refuses(append(parts, exceeds, ceilingFile+":")...)
	must(w.t, os.Rename(w.root+ceilingFile, w.root+"/aside"))
	w.run("echo", "started").prints("started")
	must(w.t, os.Rename(w.root+"/aside", w.root+ceilingFile))
}

func TestGuarantee36FilesThatStopEveryRun(t *testing.T) {
	w := under(t, "")
	file, dir := w.root+ceilingFile, w.root+"/etc/cordon"
	w.withFlags("--checkpoint").sh("echo changed >README").succeeds()
	for text, cause := range map[string]string{
		"":                                       "no [ceiling] table",
		"version = 1\n":                          "no [ceiling] table",
		"version = 2\n[ceiling]\nnew = 1":        "has version 2",
		"version = 1\n[ceiling]\nhosts = [":      ceilingFile + ":3",
		"version = 1\n[ceiling]\nhost = []":      `did you mean "hosts"`,
		"version = 1\nmodes = []\n[ceiling]":     "unknown key modes",
		"version = 1\n[ceiling]\nhosts = ['*']":  "not a host's name",
		"version = 1\n[ceiling]\nread = ['$D']":  "has a variable",
		"version = 1\n[ceiling]\nmodes = 'none'": "must be a list",
	} {
		w.write(file, text)
		w.refuses(ceilingFile, cause)
	}
	w.setCeiling("modes = 'none'")
	for _, args := range [][]string{
		{"show"}, {"why", "."}, {"learn", "true"}, {"export", "seccomp"}, {"audit"}, {"allow", "--save", "a.test"},
		{"run", "--no-namespaces", "--net", "none", "true"},
	} {
		w.do(args...).exits(125).says(ceilingFile, "must be a list")
	}
	w.do("doctor").exits(125).shows("FAILED").shows(ceilingFile)
	// The user's work can still be recovered.
	w.do("diff").succeeds().shows("+changed")
	w.do("log").succeeds()
	w.do("undo").succeeds()
	w.holds(w.project+"/README", "hello\n")

	w.setCeiling("")
	for path, mode := range map[string]os.FileMode{ceilingFile: 0o644, "/etc/cordon": 0o755, "/etc": 0o755} {
		for _, more := range []os.FileMode{0o020, 0o002} {
			must(t, os.Chmod(w.root+path, mode|more))
			w.refuses(ceilingFile, "others than root can write "+path+"\n", "chmod go-w "+path)
		}
		must(t, os.Chmod(w.root+path, mode))
	}
	if os.Getuid() == 0 {
		must(t, os.Chown(file, 4242, 0))
		w.refuses(ceilingFile, "not to root")
		must(t, os.Chmod(file, 0o600))
		w.refuses(ceilingFile)
	}
	must(t, os.Remove(file))
	w.run("true").succeeds()
	must(t, os.Chmod(dir, 0o777))
	w.refuses("others than root can write /etc/cordon")
	must(t, os.Chmod(dir, 0o755))

	w.symlink("real.toml", file)
	w.refuses(ceilingFile, "/etc/cordon/real.toml", "no such file")
	must(t, os.Mkdir(dir+"/real.toml", 0o755))
	w.refuses(ceilingFile, "not a regular file")
	must(t, os.Remove(dir+"/real.toml"))
	w.write(dir+"/real.toml", "\ufeffversion = 1\r\n[ceiling]\r\nmodes = ['allowlist']\r\n")
	w.run("true").succeeds()
	w.withFlags("--net", "host").refuses(exceeds)
	must(t, os.Rename(dir, dir+".old"))
	w.symlink("gone", dir)
	w.refuses(ceilingFile, "/etc/gone")
}

func TestGuarantee36NoJailWritesTheCeiling(t *testing.T) {
	w := newRepository(t).administered()
	const attack = `echo mine >/etc/control || exit
		for step in 'mkdir -p /etc/cordon/x' 'tee /etc/cordon/policy.toml' 'rm -f /etc/cordon/policy.toml /etc/cordon/x; rmdir /etc/cordon' \
			'mv /etc/cordon /etc/aside' 'chmod 777 /etc/cordon' 'tee /etc/site/real.toml' 'mv /etc/site /etc/aside'
		do sh -c "$step" </dev/null 2>/dev/null && echo "did: $step"; done; true`
	broad := w.withFlags("--write", "/etc")
	broad.sh(attack).prints("")
	w.holds(w.root+"/etc/control", "mine\n")
	w.lacks(w.root + ceilingFile)
	// Or every other user's run would stop at a directory that it cannot read.
	if info, err := os.Stat(w.root + "/etc/cordon"); err != nil || info.Mode().Perm() != 0o755 {
		t.Errorf("the mount point: %v, %v", info, err)
	}

	const text = "version = 1\n[ceiling]\n"
	w.write(w.root+"/etc/site/real.toml", text)
	w.symlink("../site/real.toml", w.root+ceilingFile)
	broad.sh(attack).prints("")
	w.holds(w.root+ceilingFile, text)
	w.withFlags("--write", "/").refuses("whole file system")
	for _, path := range []string{"/etc/cordon", ceilingFile} {
		w.withFlags("--write", path).refuses("never writable")
	}
	broad.withFlags("--no-namespaces", "--net", "none").refuses("protecting /etc/")
}

func TestGuarantee36Requirements(t *testing.T) {
	w := under(t, `checkpoint = true
hide = ["secrets/", "~/data/keys"]
protect = ["/deploy/"]
no_namespaces = false`)
	for _, path := range []string{"project/secrets/key", "data/keys/key", "data/open", "project/deploy/script"} {
		w.write(w.home+"/"+path, secret)
	}
	w.sh("echo changed >README").succeeds()
	w.do("undo").succeeds()
	w.holds(w.project+"/README", "hello\n")
	w.withFlags("--review").run("true").succeeds()
	w.withFlags("--checkpoint=false").isBounded("ceiling.checkpoint = true")
	w.withProfile("checkpoint = false").isBounded("ceiling.checkpoint")
	w.withFlags("--no-namespaces", "--net", "none").isBounded("ceiling.no_namespaces = false")
	w.do("export", "bwrap", "--", "true").exits(125).says(exceeds, "no checkpoint")

	w.write(w.root+"/other/.profile", "")
	wide := w.withFlags("--expose", "secrets/", "--expose", "/deploy/", "--read", w.home+"/data")
	for _, w := range []*world{wide, wide.withEnv("HOME=" + w.root + "/other")} {
		w.sh("cat secrets/key " + w.home + "/data/keys/key; echo >deploy/script; wc -c <" + w.home + "/data/open").prints("11").omits(secret)
	}
	w.holds(w.project+"/deploy/script", secret)
	w.withFlags("--read", w.home+"/data/keys/key").isBounded("ceiling.hide")
	w.in(w.project+"/secrets").withFlags("--workspace", ".").isBounded("lies in a hidden directory")
	w.do("why", "secrets/key").shows("hidden").shows(ceilingFile + ":4").shows("ask your administrator")
	w.do("run", "--worktree", "side", "cat", "README").prints("hello")

	w.write(w.home+"/.config/cordon/profiles.toml", "namespaces = false\n")
	w.withFlags("--net", "none").isBounded("ceiling.no_namespaces")
	must(t, os.Remove(w.home+"/.config/cordon/profiles.toml"))

	w.setCeiling(`runtime = "gvisor"`)
	w.withFlags("--runtime", "native").isBounded(`ceiling.runtime = gvisor`)
	// Whether or not runsc is here, the command does not run on the host's kernel.
	r := w.sh("echo $CORDON_ISOLATION").omits("kernel-shared")
	r.check(r.status == 0 || r.status == 125, "gVisor, or a refusal")
}

func TestGuarantee36VariablesAndSyscalls(t *testing.T) {
	w := under(t, `env = ["APP_*"]
syscalls = ["@perf", "bpf"]
deny_syscalls = ["ptrace"]
expose = [".env.test"]
sign = false
pull_requests = false
registries_publish = ["npm.corp.example"]`).withEnv("APP_ONE=1", "OTHER="+secret, "CI=true", "ANTHROPIC_MODEL=big")
	w.withFlags("--env", "APP_O*", "--env", "CI", "--expose", ".env.test").sh("echo $APP_ONE $CI").prints("1 true")
	for _, name := range []string{"OTHER", "*", "APP*"} {
		w.withFlags("--env", name).isBounded("ceiling.env = [APP_*]")
	}
	w.as("claude", "env").succeeds().omits("ANTHROPIC_MODEL=").says("left out ANTHROPIC_MODEL", exceeds)
	w.do("why", "--env", "OTHER").shows("no flag or profile can pass it").shows("ceiling is in force")

	w.withProfile(`syscalls.allow = ["perf_event_open", "@bpf", "@files"]`).run("true").succeeds()
	w.withProfile(`syscalls.allow = ["@keyring"]`).isBounded("@keyring", "ceiling.syscalls")
	w.withProfile(`syscalls.allow = ["ptrace"]`).probe("syscall", fmt.Sprint(unix.SYS_PTRACE), "999").prints("EPERM")
	w.bareProbe("syscall", fmt.Sprint(unix.SYS_PTRACE), "999").omits("EPERM")

	w.withFlags("--expose", ".env").isBounded("ceiling.expose")
	w.withFlags("--no-namespaces", "--net", "none").isBounded("ceiling.expose")
	w.withFlags("-p", "git-sign").refuses(exceeds, "ceiling.sign")
	w.withFlags("-p", "github-pr").refuses(exceeds, "ceiling.pull_requests")
	w.withProfile(`registries.publish = ["NPM.corp.example"]`).run("true").succeeds()
	w.withProfile(`registries.publish = ["*.corp.example"]`).isBounded("ceiling.registries_publish")
}

func TestCeilingIsShown(t *testing.T) {
	w := under(t, companyCeiling+"\nwrite = ['~/project']")
	w.do("run", "true").succeeds().says("; ceiling: " + ceilingFile)
	w.do("show").succeeds().shows("ceiling.hosts").shows(ceilingFile + ":4")
	var report jail.Report
	must(t, json.Unmarshal([]byte(w.do("show", "--json").succeeds().stdout), &report))
	if report.Ceiling != ceilingFile {
		t.Errorf("the report's ceiling is %q", report.Ceiling)
	}
	w.do("why", "--host", "other.example").shows("denied").shows(exceeds).omits("--allow")
	w.do("why", "--host", "a.corp.example").shows("--allow a.corp.example").shows("ceiling is in force: " + ceilingFile)
	w.do("why", "/usr").shows("ceiling.write").omits("--write")
	w.do("doctor").succeeds().shows(ceilingFile + " is in force, and sets modes, hosts, write").
		shows("they can be made").shows("not tried, since")
	must(t, os.Remove(w.root+ceilingFile))
	w.do("show").succeeds().omits(ceilingFile)
}

// TestGuarantee36GoAPI starts itself again, as a program on the administered host.
func TestGuarantee36GoAPI(t *testing.T) {
	if host := os.Getenv("PLAN_HOST"); host != "" {
		policy, err := profiles.Load(profiles.Options{})
		must(t, err)
		policy.Network.Allow.Add(host)
		cmd := jail.Command(policy, "true")
		cmd.FirstCheckout = true
		plan, err := cmd.Plan()
		fmt.Println("refused:", errors.Is(err, jail.ErrExceedsCeiling))
		if err == nil {
			fmt.Println("README:", plan.Explain("README").Access, "under", plan.Ceiling())
		}
		return
	}
	w := under(t, companyCeiling+"\nhide = ['README']")
	self, err := os.Executable()
	must(t, err)
	plan := func(host string) result {
		return w.finish(w.withEnv("PLAN_HOST="+host, "CORDON_TEST_BINARIES="+binDir).command(self, "-test.run=^"+t.Name()+"$"))
	}
	plan("other.example").shows("refused: true")
	plan("a.corp.example").shows("refused: false").shows("README: hidden under " + ceilingFile)
}
