package test

import (
	"os"
	"strings"
	"testing"
)

func TestGuarantee36Paths(t *testing.T) {
	w := under(t, `read = ["~/data", "~/linked", "~/teams/*/public"]
write = [".", "~/data/out"]
sockets = ["~/run/allowed"]
devices = []`)
	for _, dir := range []string{"data/out", "database", "private", "teams/a/public", "teams/a/own", "run"} {
		w.write(w.home+"/"+dir+"/file", dir)
	}
	w.symlink("../private", w.home+"/data/link")
	w.symlink("private", w.home+"/linked")
	w.symlink("data", w.home+"/shortcut")
	w.withFlags("--read", "../shortcut", "--read", "../teams/a/public", "--read", "/usr/share", "--write", "../data/out").
		sh("cat ../teams/a/public/file >../data/out/file && touch mine").succeeds()
	w.holds(w.home+"/data/out/file", "teams/a/public")
	for _, path := range []string{"database", "data/link", "data/../private", "linked", "teams/a", "teams/a/own", "."} {
		w.withFlags("--read", w.home+"/"+path).refuses(exceeds, "ceiling.read = ["+w.home+"/data,", ceilingFile+":3")
	}
	w.withFlags("--write", "../data").isBounded("writing "+w.home+"/data", "ceiling.write")
	w.withProfile(`files.cache = ["~/private"]`).isBounded("ceiling.read")
	w.withProfile(`files.devices = ["/dev/null"]`).isBounded("ceiling.devices = []")
	w.withFlags("--socket", w.listen("unix", w.home+"/run/allowed")).run("true").succeeds()
	w.withEnv("SSH_AUTH_SOCK="+w.listen("unix", w.home+"/run/agent")).withFlags("-p", "ssh-agent").isBounded("ceiling.sockets")
	// ~ is the account's.
	w.write(w.root+"/other/data/file", "")
	w.withEnv("HOME="+w.root+"/other").withFlags("--read", w.root+"/other/data").isBounded()
	w.do("learn", "cat", w.home+"/private/file").shows("no grant gives this, because it " + exceeds)

	w.setCeiling(`read = ["~/project", "~/data"]` + "\n" + `write = ["~/project"]`).run("true").succeeds()
	w.withFlags("--workspace", w.home+"/data").in(w.home + "/data").isBounded("writing the workspace")
	w.withProfile(`workspace = "read"`).in(w.home + "/data").run("true").succeeds()
	w.withProfile(`workspace = "read"`).in(w.home + "/private").isBounded("reading the workspace")
	// Writing is reading too.
	w.setCeiling(`read = ["."]`).withFlags("--write", "../private").isBounded("ceiling.read")
}

func TestGuarantee36PathsThatCordonAdds(t *testing.T) {
	w := under(t, `read = [".", "~/tools"]`)
	w.write(w.project+"/package.json", "{}")
	w.script(w.home+"/tools/bin/allowed", "echo ran")
	w.script(w.home+"/private/bin/tool", "echo "+secret)
	w.write(w.home+"/private/_cacache/file", secret)
	w.write(w.home+"/private/notes.md", secret)
	w.write(w.home+"/sdk/file", secret)
	w.write(w.home+"/.config/cordon/profiles.toml", `[profile.mine]
files.state = ["~/.mine/"]
agent = { dir = "~/.mine", instructions = ["~/private/notes.md"], jail_instructions = "notes.md" }`)
	w = w.withPath(w.home+"/tools/bin", w.home+"/private/bin").withEnv("npm_config_cache="+w.home+"/private").withFlags("-p", "go", "-p", "mine")
	const look = "allowed; tool; cat ~/private/_cacache/file ~/sdk/file ~/.mine/notes.md; echo kept >~/private/_cacache/new"
	w.sh(look).succeeds().shows("ran").omits(secret).
		says("left out "+w.home+"/private/bin: it "+exceeds, w.home+"/private/_cacache", w.home+"/sdk", "notes.md")
	must(t, os.Remove(w.root+ceilingFile))
	r := w.sh(look)
	r.check(strings.Count(r.stdout, secret) == 4, "all four without a ceiling")
}
