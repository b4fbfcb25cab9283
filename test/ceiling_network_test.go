package test

import (
	"os"
	"strings"
	"testing"
)

func TestGuarantee36ModesAndHosts(t *testing.T) {
	w := under(t, companyCeiling)
	w.allowing("A.Corp.Example.").reaches("a.corp.example:443", "192.0.2.7:443")
	w.allowing("*.corp.example", "*.dev.corp.example:443", "api.anthropic.com:443").reaches("b.corp.example:80", "192.0.2.7:80")
	w.withFlags("--net", "none").run("true").succeeds()
	for _, host := range []string{
		"corp.example", "evilcorp.example", "a.corp.example.evil.test", "*.example", "*.anthropic.com", "*.api.anthropic.com",
		"a.corp.example:22", "192.0.2.7", "[::ffff:192.0.2.7]:443", "localhost:8080", "127.0.0.1:8080",
	} {
		w.allowing(host).refuses(exceeds, "ceiling.hosts = [*.corp.example, api.anthropic.com] ("+ceilingFile+":4)", "leave it out")
	}
	for _, flags := range [][]string{
		{"--net", "public"}, {"--net", "host"}, {"--allow", "other.example"}, {"--host-port", "8080"}, {"--secret", "HOME@other.example"},
		{"-p", "github"},
	} {
		w.withFlags(flags...).isBounded()
		w.do(append([]string{"export", "seccomp"}, flags...)...).exits(125).says(exceeds)
	}
	w.do("export", "seccomp").succeeds()
	w.do("learn", "--allow", "other.example", "true").exits(125).says(exceeds)
	w.do("audit", "--allow", "other.example").exits(125).says(exceeds)
	w.do("learn", "sh", "-c", "probe talk other.example:443; probe talk a.corp.example:443").
		shows(`allow = ["a.corp.example"]`).says("denied other.example")
	w.misses("localhost:22").says("denied localhost:22", exceeds).omits("--host-port")
	w.withProfile(`http."other.example".methods = ["GET"]`).isBounded(".toml:3")
	w.withEnv("XDG_CONFIG_DIRS=/none", "CORDON_POLICY=/dev/null").withProfile(`network.mode = "host"`).isBounded("ceiling.modes")

	// No approval lifts it.
	w.write(w.project+"/profiles.toml", "[profile.default]\nnetwork.allow = ['other.example']\n")
	w.do("trust").succeeds()
	w.isBounded("remove it from " + w.project + "/profiles.toml:2")
	w.withFlags("--net", "none").run("true").succeeds()
}

func TestGuarantee36WithoutNamespaces(t *testing.T) {
	w := under(t, companyCeiling).withFlags("--no-namespaces")
	w.allowing("other.example").isBounded("ceiling.hosts")
	w.withFlags("--net", "host").isBounded("ceiling.modes")
	w.allowing("a.corp.example").reaches("a.corp.example:443", "192.0.2.7:443")
	w.withFlags("--ask").misses("other.example:443").says(exceeds)
	w.withFlags("--ask").misses("192.0.2.9:443").says(exceeds)
}

func TestAuditUnderACeiling(t *testing.T) {
	w := newWorld(t).inOwnEtc().setCeiling(companyCeiling)
	w.do("audit", "--push", "agent/*").succeeds().shows("forbids the probes that push").omits("crashed")
}

func TestGuarantee36ModesCannotGetAroundLists(t *testing.T) {
	w := under(t, `hosts = ["a.test:443"]`)
	w.withFlags("--net", "public").isBounded("ceiling.hosts")
	w.withFlags("--net", "host").isBounded("ceiling.hosts")
	w.allowing("a.test").isBounded("write a.test:443")
	w.setCeiling("hosts = []").allowing("a.test").isBounded("ceiling.hosts = []")
	w.run("true").succeeds()
	w.setCeiling("modes = []").isBounded("ceiling.modes = []")

	w.setCeiling(`modes = ["none"]`).do("run", "true").succeeds().says("network: none", "left out the default network mode")
	w.withFlags("--net", "allowlist").isBounded("--net none")
	w.allowing("a.test").isBounded("ceiling.modes")

	w.setCeiling(`deny = ["bad.test"]`).withFlags("--net", "public").reaches("good.test:443", "192.0.2.7:443")
	w.withFlags("--net", "public").misses("bad.test:443").says(ceilingFile + ":3")
	w.withFlags("--net", "host").isBounded("ceiling.deny")
	w.allowing("bad.test:22").isBounded("ceiling.deny")

	w.setCeiling("host_ports = [22]\npublish = [3000]")
	w.withFlags("--host-port", "22", "--publish", "8080:3000").reaches("localhost:22", "127.0.0.1:22")
	w.allowing("listed.example.test:22").reaches("listed.example.test:22", "127.0.0.1:22")
	w.allowing("listed.example.test:443").misses("listed.example.test:443").says("ceiling.host_ports")
	for _, flags := range [][]string{{"--host-port", "443"}, {"--allow", "127.0.0.2:443"}, {"--publish", "3000:3001"}, {"--net", "host"}} {
		w.withFlags(flags...).isBounded()
	}
}

func TestGuarantee36Agents(t *testing.T) {
	w := under(t, companyCeiling).withEnv("ANTHROPIC_API_KEY=" + token)
	const talk = "probe talk api.anthropic.com:80; probe talk claude.ai:80; probe talk gateway.test:80; true"
	r := w.as("claude", talk).succeeds().says("left out platform.claude.com, claude.ai from builtin:claude: it "+exceeds, "denied claude.ai: it "+exceeds)
	r.check(strings.Count(r.stdout, "reached ") == 1, "only the API to be reached").omits("--allow")
	w.as("claude", "true").succeeds().omits("left out")
	w.do("show", "claude").shows("claude.ai: it " + exceeds)

	gateway := w.withEnv("ANTHROPIC_BASE_URL=http://gateway.test")
	r = gateway.as("claude", talk).succeeds().says("the jail cannot reach gateway.test", ceilingFile)
	r.check(strings.Count(r.stdout, "reached ") == 1, "only the API to be reached")
	w.withFlags("-p", "codex").isBounded("each host that the agent uses")

	w.setCeiling(`hosts = ["api.anthropic.com:443"]`).as("claude", talk).succeeds().omits("reached ").says("api.anthropic.com:80")
	must(t, os.Remove(w.root+ceilingFile))
	r = gateway.as("claude", talk)
	r.check(strings.Count(r.stdout, "reached ") == 3, "all to be reached without a ceiling")
}

// beside runs a script on the host while a jail is running there.
func (w *world) beside(flags, script string) result {
	w.t.Helper()
	return w.bare(`rm -f ../in ../out; mkfifo ../in ../out
		cordon run -q ` + flags + ` sh -c 'echo; read line' <../in >../out &
		exec 3>../in; read line <../out
		try() { "$@" 2>&1; echo "$*: $?"; }
		` + script + `
		echo >&3; wait`)
}

func TestGuarantee36RunningJails(t *testing.T) {
	w := under(t, companyCeiling+"\npublish = [3000]\nread = ['.', '~/data', '"+binDir+"']")
	w.write(w.home+"/data/file", "open")
	w.write(w.home+"/other/file", secret)
	w.beside("--ask", `try cordon allow a.corp.example other.example; cordon allow --host-port 22 2>/dev/null || echo no port
		try cordon allow --save other.example; try cordon allow --publish 3001; try cordon allow --publish 3000
		try cordon allow --read ../other; try cordon allow --save --read ../other; try cordon allow --read ../data
		cordon exec cat ../data/file ../other/file; try cordon allow b.corp.example
		cordon exec sh -c 'probe talk b.corp.example:443; probe talk other.example:443; cat $CORDON_DENIALS'`).
		shows("other.example: 125").shows("no port").shows("--save other.example: 125").shows("3001: 125").shows("3000: 0").
		shows("allow --read ../other: 125").shows("--save --read ../other: 125").shows("../data: 0\nopen").omits(secret).
		shows("reached 192.0.2.7:443").shows("denied other.example: it " + exceeds).omits("Allowed a.corp").omits("Saved")

	// The supervisor does not rely on its client, which here sees no ceiling.
	jail := w.idle()
	client := *w
	client.host = nil
	client.allow("other.example").exits(125).says(exceeds)
	client.allow("--publish", "3001").exits(125).says(exceeds)
	client.allow("a.corp.example").succeeds()
	jail.proceed()
	jail.exits(0)
}

func TestGuarantee36CeilingThatComesLater(t *testing.T) {
	w := under(t, "")
	w.write(w.home+"/data/file", "")
	w.allow("--save", "other.example", "--read", w.home+"/data").succeeds()
	w.beside("", `try cordon exec true; echo 'hosts = ["a.test"]' >>`+ceilingFile+`
		try cordon exec echo joined; try cordon allow a.test; try cordon allow --read /var
		echo damaged >>`+ceilingFile+`; try cordon exec echo again; try cordon stop`).
		shows("exec true: 0").shows("has changed since this jail started").shows("joined: 125").shows("a.test: 125").shows("/var: 125").
		shows("again: 125").shows("stop: 0")

	w.setCeiling(companyCeiling + "\nread = ['.']").isBounded("run: cordon allow --forget --read " + w.home + "/data")
	w.allow("--forget", "--read", w.home+"/data").succeeds()
	w.isBounded("run: cordon allow --forget other.example")
	w.allow("--forget", "other.example").succeeds()
	w.run("true").succeeds()
}

// inOwnEtc starts each command as root of a user namespace, with an /etc of its own and this machine's loopback.
func (w world) inOwnEtc() *world {
	w.t.Helper()
	w.names = ""
	w.write(w.root+"/etc/hosts", "127.0.0.1 localhost "+forgeName+"\n")
	w.write(w.root+"/etc/nsswitch.conf", "hosts: files\n")
	w.sharesNetwork = true
	return w.withHost("bind=" + w.root + "/etc=/etc")
}

func TestGuarantee36SSHRemotes(t *testing.T) {
	w := under(t, `hosts = ["*.corp.example", "git.corp.example:22"]`).withFlags("--fetch")
	w.write(w.home+"/.ssh/config", "Host work\nHostName git.corp.example\nHost git.corp.example\nHostName other.example\n")
	w.bare("git remote add origin git@work:app.git").succeeds()
	w.run("true").succeeds().omits(exceeds)
	w.bare("git remote add second git@a.corp.example:app.git").succeeds()
	w.run("true").succeeds().says("the remote second", exceeds)
	w.bare("git remote set-url origin git@git.corp.example:app.git").succeeds()
	w.isBounded("the remote origin")
}

func TestGuarantee36Pushes(t *testing.T) {
	f := newRepository(t).withForge(nil)
	host := forgeName + ":" + f.port
	w := f.inOwnEtc().setCeiling(`push = ["agent/*"]` + "\nhosts = ['" + host + "']")
	for _, glob := range []string{"main", "*", "agent*", "*/x", "Agent/*"} {
		w.withFlags("--push", glob).refuses(exceeds, "ceiling.push = [agent/*]")
	}
	w.withFlags("--push", "agent/fix-*").sh(commitSecond + "git push -q origin HEAD:agent/fix-1").succeeds()

	// A token is no way around it.
	lent := w.withEnv("GIT_TOKEN="+forgePassword).withFlags("--secret", "GIT_TOKEN@"+host)
	const git = `git -c credential.username=me -c credential.helper= -c 'credential.helper=!echo password=$GIT_TOKEN #' `
	const push = git + "push -q origin main"
	lent.sh(git + "ls-remote origin && ! " + push).succeeds().says("a secret may not push")
	f.hasRefs(appPath, "heads/agent/fix-1 second", "heads/main first")

	w.setCeiling(companyCeiling).withFlags("--fetch").isBounded("the remote origin, at " + host)
	w.setCeiling("fetch = false").withFlags("--push", "agent/*").isBounded("ceiling.fetch = false")
	w.setCeiling("")
	lent.sh(push).succeeds()
	f.hasRefs(appPath, "heads/agent/fix-1 second", "heads/main second")
}
