package test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cordon/internal/state"
)

// liveShell is one shell in a jail, which was running before any grant.
type liveShell struct {
	*process
	w *world
}

const liveScript = `echo ready; while read -r line; do eval "$line" 2>&1 </dev/null; printf '\nstatus %s\n' $?; done`

func (w *world) liveShell() liveShell {
	w.t.Helper()
	return liveShell{w.start(w.jailed("sh", "-c", liveScript)), w}
}

func (s liveShell) do(line string) result {
	s.w.t.Helper()
	_, err := fmt.Fprintln(s.stdin, line)
	must(s.w.t, err)
	r := result{t: s.w.t, args: []string{line}}
	for {
		text, err := s.stdout.ReadString('\n')
		must(s.w.t, err)
		if _, err := fmt.Sscanf(text, "status %d", &r.status); err == nil {
			return r
		}
		r.stdout += text
	}
}

// end returns what cordon has said.
func (s liveShell) end() result {
	s.w.t.Helper()
	s.stdin.Close()
	s.exits(0)
	return result{t: s.w.t, stderr: s.stderr.String()}
}

// replace saves a file as an editor does.
func (w *world) replace(path, content string) {
	w.t.Helper()
	w.write(w.root+"/replacement", content)
	must(w.t, os.Rename(w.root+"/replacement", path))
}

func TestGuaranteeALiveGrantIsTheFlag(t *testing.T) {
	w := newWorld(t).withFlags("--hide", "*.pem", "--hide", "vault/")
	for _, tree := range []string{"data", "out"} {
		for name, content := range map[string]string{"file": "plain", "certs/key.pem": secret, "vault/x": secret, "certs/other": "other"} {
			w.write(w.home+"/"+tree+"/"+name, content)
		}
		w.symlink(w.key, w.home+"/"+tree+"/link")
	}
	w.write(w.home+"/single", "one")
	w.write(w.home+"/.local/share/note", "note")
	w.write(w.home+"/.config/cordon/profiles.toml", "version = 1\n")
	const look = `cd; for t in data out; do cat $t/file $t/certs/other; echo; for f in certs/key.pem vault/x link; do probe read $t/$f; done; ` +
		`probe rename $t/certs $t/moved; chmod 644 $t/file 2>&1; done; cat single .local/share/note; ls .local/state/cordon 2>&1; ` +
		`touch data/new single .config/cordon/profiles.toml 2>&1; probe rename .config/cordon .config/x; echo written >out/new`
	grants := []string{"--read", "../data", "--write", "../out", "--read", "~/single", "--read", "~/.local", "--write", "~/.config"}

	s := w.liveShell()
	s.do("cat ~/data/file").fails()
	w.allow(grants...).succeeds().shows("Allowed reading " + w.home + "/data in the running jail").shows("Allowed writing")
	live := s.do(look).succeeds().omits(secret).shows("plainother\nEACCES\nEACCES\nENOENT\nEROFS").shows("ENOENT\nEBUSY").shows("onenote")
	w.holds(w.home+"/out/new", "written\n")
	w.lacks(w.home + "/data/new")
	w.withFlags(grants...).sh(look).prints(strings.TrimSpace(live.stdout))

	// A mask that the host knocks off comes back.
	w.replace(w.home+"/data/certs/key.pem", "new "+secret)
	eventually(t, "the mask", func() bool { return strings.Contains(s.do("probe read data/certs/key.pem").stdout, "EACCES") })
	s.do("cat $CORDON_DENIALS").shows("the user has allowed reading " + w.home + "/data")
	s.end().omits("left outside")
	w.do("log", "-n", "2").shows("granted  writing " + w.home + "/out")
}

func TestGuaranteeALiveGrantNeverShowsWhatIsHidden(t *testing.T) {
	w := newWorld(t).withFlags("--hide", "*.pem")
	w.write(w.home+"/data/file", "plain")
	for i := range 50 {
		w.write(fmt.Sprintf("%s/data/%d.pem", w.home, i), secret)
	}
	s := w.liveShell()
	s.do(`(until read -r x <~/data/file || [ "$x" ]; do read -r y <~/data/9.pem; printf %s "$y"; done; cat ~/data/*) >/tmp/seen 2>/dev/null &`)
	w.allow("--read", "../data").succeeds()
	s.do("wait; cat /tmp/seen").prints("plain")
}

func TestGuaranteeALiveGrantOutsideTheHome(t *testing.T) {
	w := newWorld(t)
	for _, name := range []string{"srv/app", "srv/lib", "var/x", "var/x/sub", "var/tmp", "mnt", "opt/x"} {
		w.write(w.root+"/"+name+"/file", filepath.Base(name))
	}
	w.write(w.root+"/var/x/key.pem", secret)
	w.write(w.root+"/script", `
		mkfifo /tmp/$$.in /tmp/$$.out; cd /srv/app
		cordon run -q --hide '*.pem' sh -c 'while read -r line; do eval "$line" 2>&1; echo end; done' </tmp/$$.in >/tmp/$$.out &
		exec 3>/tmp/$$.in 4</tmp/$$.out; rm /tmp/$$.in /tmp/$$.out
		inside() { echo "$1" >&3; while read -r line <&4 && [ "$line" != end ]; do echo "$line"; done; }
		inside 'probe read ../lib/file; probe read /var/x/file'
		cordon allow --write ../lib --read /var/x --read /mnt --read /opt/x >&2
		inside 'cat ../lib/file /var/x/file /mnt/file /opt/x/file; echo; realpath ../lib; echo new >../lib/new'
		inside 'probe read /var/x/key.pem; for dir in /var/x /var/x/sub /srv /; do probe create $dir/made; done'
		inside 'real=$(realpath /var/x); probe rename $real /run/moved; probe rename ${real%/*} /moved'
		echo new >/var/x/saved; mv /var/x/saved /var/x/key.pem
		until inside 'probe read /var/x/key.pem' | grep -q EACCES; do :; done
		cordon allow --write /mnt >&2; inside 'echo new >/mnt/new'
		cordon allow --write /opt/x; echo $?
		exec 3>&-; wait`)
	host := w.withHost("bind="+w.root+"/srv=/srv", "bind="+w.root+"/var=/var", "bind="+w.root+"/mnt=/mnt", "bind="+w.root+"/opt=/opt",
		"tmpfs=/var/x/sub")
	host.bare("sh "+w.root+"/script").prints("ENOENT\nENOENT\nlibxmntx\n/srv/lib\nEACCES\nEROFS\nEROFS\nEROFS\nEROFS\nEBUSY\nEROFS\n125").
		says("/var/x is a link to", "reading /opt/x is already allowed", "no Landlock rule", " run --read /var/x --read /mnt --write /srv/lib").
		omits("/srv/lib is a link")
	w.holds(w.root+"/srv/lib/new", "new\n")
	w.holds(w.root+"/mnt/new", "new\n")
}

func TestLiveGrantKeepsTheJailsOwnFiles(t *testing.T) {
	w := newWorld(t).withFlags("--net", "none")
	for _, name := range []string{"data/file", "way/deep/file", "empty/file", "way/beside/file"} {
		w.write(w.home+"/"+name, "host")
	}
	s := w.liveShell()
	s.do("cd; mkdir data empty; echo mine >data/work; ln -s project way").succeeds()
	w.allow("--read", "../data", "--write", "../way/deep", "--read", "../empty").succeeds().
		says("what the jail had at "+w.home+"/data is now at", "had at "+w.home+"/way is").omits("had at " + w.home + "/empty")
	s.do("cat data/file way/deep/file empty/file data.cordon-old-*/work").prints("hosthosthostmine")
	w.lacks(w.project + "/deep")

	s.do("echo later >way/note").succeeds()
	w.allow("--read", "../way").exits(125).says("would cover " + w.home + "/way/note")
	s.do("mv way/note note").succeeds()
	w.allow("--read", "../way").succeeds()
	s.do("cat way/beside/file; echo new >way/deep/new").prints("host")
	w.holds(w.home+"/way/deep/new", "new\n")
	s.end().says("left outside")
	w.do("kept").shows("data.cordon-old-").shows("/note").omits("/empty").omits("/deep")
}

func TestLiveGrantFollowsLinksAsTheFlagDoes(t *testing.T) {
	w := newWorld(t).withFlags("--net", "host")
	w.write(w.root+"/disk/sets/file", "data")
	w.symlink(w.root+"/disk", w.home+"/disk")
	s := w.liveShell()
	s.do("ln -s ~/.ssh innocent").succeeds()
	w.allow("--read", "innocent").exits(125).says("which a jail could have made")
	s.do("cat innocent/* ~/.ssh/*").fails().omits(secret)

	w.allow("--read", "~/disk/sets").succeeds()
	s.do("cat ~/disk/sets/file " + w.root + "/disk/sets/file; probe create ~/disk/sets/new").shows("datadataEROFS")
	w.allow("--write", "~/disk/sets").succeeds()
	s.do("mkdir ~/disk/sets/new").succeeds()
	w.allow("--read", "~/disk/sets").shows("already")
	s.end().omits("left outside")
}

func TestLiveGrantIsRefusedAsTheFlagIs(t *testing.T) {
	w := newRepository(t).withFlags("--hide", "vault")
	w.write(w.home+"/vault/file", secret)
	w.write(w.project+"/.env", "KEY="+secret)
	w.write(w.home+"/gone/file", "")
	w.write(w.home+"/data/file", "")
	w.allow("--read", "../data").exits(125).says("no jail is running")
	s := w.withFlags("--read", "../gone").liveShell()
	must(t, os.RemoveAll(w.home+"/gone"))
	for _, c := range [][3]string{
		{"--read", "/", "whole file system"}, {"--read", "/proc/1", "the jail has its own"}, {"--read", "../missing", "must exist"},
		{"--write", "~/.local/state/cordon", "belongs to cordon"}, {"--read", "~/.local/state/cordon", "stays hidden"},
		{"--read", "../vault", "stays hidden"}, {"--read", ".env", "--expose"}, {"--write", ".git/hooks", "run by git"},
		{"--read", "", "empty"}, {"--", "../data", "cordon allow --read ../data"},
	} {
		w.allow(c[0], c[1]).exits(125).says(c[2]).omits("start it again")
	}
	s.do("cat .env ~/*/file ~/.local/state/cordon/v1/projects/*/log").fails().omits(secret).omits("policy")
	w.allow("--read", "../data", "--write", ".").succeeds().shows("Allowed reading").shows("already")
}

func TestLiveGrantGivesTheRestartCommand(t *testing.T) {
	w := newWorld(t)
	w.write(w.home+"/my data/file", "data")
	w.write(w.home+"/first/file", "first")
	script := `if all=$(cat ../first/file '../my data/file'); then echo $all; else echo ready; read go; fi`
	for i, c := range []struct {
		flags       []string
		path, cause string
	}{{nil, w.home, "own home"}, {[]string{"--no-namespaces", "--read", "../first"}, "my data", "only Landlock"}} {
		p := w.start(w.withFlags(c.flags...).withFlags("--env", "API_KEY="+secret).jailed("sh", "-c", script))
		id := w.runIDs()[0]
		w.allow("--read", "../first").succeeds().shows([]string{"Allowed", "already"}[i])
		r := w.in(w.home).allow("--run", id, "--read", c.path).exits(125).says(c.cause).omits(secret)
		p.proceed()
		p.exits(0)
		_, command, _ := strings.Cut(r.stderr, "start it again: ")
		w.in(w.root).withEnv("API_KEY=x").bare(command).prints("firstdata")
	}
}

func TestLiveGrantIsGuarded(t *testing.T) {
	w := newRepository(t)
	w.write(w.home+"/dotfiles/hooks/pre-commit", "mine")
	w.write(w.home+"/dotfiles/notes", "")
	w.bare("git config --global core.hooksPath ~/dotfiles/hooks; git config include.path ~/dotfiles/later; git init -q ../lib").succeeds()
	s := w.liveShell()
	w.allow("--write", "../dotfiles").succeeds()
	w.allow("--write", "../lib").succeeds().says("hooks and settings are read-only")
	s.do("echo evil >../lib/.git/hooks/pre-commit").fails()
	s.do("git -C ../lib commit -q --allow-empty -m work && git init -q ../lib/new && git -C ../lib/new config alias.x '!evil'").succeeds()
	s.do("cd ../dotfiles; echo new >notes").succeeds()
	s.do("echo evil >hooks/pre-commit || mv hooks moved").fails()
	s.do(`printf '[core]\npager = evil\n' >later`)
	s.end().says("dotfiles/later", "lib/new/.git/config")
	w.bare("git -C ../lib/new config alias.x").exits(1)
	w.holds(w.home+"/dotfiles/hooks/pre-commit", "mine")
	w.holds(w.home+"/dotfiles/notes", "new\n")
	w.lacks(w.home + "/dotfiles/later")
}

func TestLiveGrantLeavesAReviewAlone(t *testing.T) {
	w := newRepository(t)
	w.write(w.project+"/src/file", "old")
	w.write(w.home+"/out/file", "")
	s := w.withFlags("--review").liveShell()
	w.allow("--write", "src", "--write", "../out").succeeds().shows("already")
	w.allow("--write", w.home).exits(125).says("add --run " + w.runIDs()[0])
	s.do("echo new >src/file && echo new >../out/file").succeeds()
	s.end()
	w.holds(w.project+"/src/file", "old")
	w.holds(w.home+"/out/file", "new\n")
}

func TestTheJailCannotGrantAPath(t *testing.T) {
	w := newWorld(t)
	w.sh("unset CORDON_ISOLATION; cordon allow --read ~/.ssh; cordon allow --save --read /usr; cat ~/.ssh/*").fails().omits(secret)
	w.cordon("show").omits("--save")
	w.allow("--save", "--read", "../.ssh").succeeds()
	w.sh("cat ~/.ssh/*").prints(secret)
}

func TestAllowSavesPaths(t *testing.T) {
	w := newWorld(t)
	w.write(w.home+"/sets/file", "data")
	w.write(w.home+"/$out/file", "")
	w.symlink("sets", w.home+"/data")
	s := w.liveShell()
	w.allow("--save", "--read", "../data", "--write", "../$out").succeeds().shows("Saved reading " + w.home + "/data").shows("Allowed writing")
	s.do("cat ~/data/file").prints("data")
	s.end()
	w.sh(`cat ~/data/file; echo new >~/'$out'/file; ! touch ~/data/file`).prints("data")
	w.holds(w.home+"/$out/file", "new\n")
	w.cordon("why", "../data/file").shows("cordon allow --save")
	w.cordon("show").shows("cordon allow --save")
	w.write(w.home+"/other/README", "")
	w.in(w.home + "/other").sh("cat ~/data/file").fails()
	w.allow("--save", "--read", "/").exits(125).says("whole file system")

	w.bare("ln -sfn .ssh ../data").succeeds()
	w.sh("cat ~/data/* ~/.ssh/*").fails().omits(secret).says("now leads to "+w.home+"/.ssh", "cordon allow --forget --read")
	must(t, os.RemoveAll(w.home+"/$out"))
	w.allow("--forget", "--read", "../data", "--write", "../$out").succeeds()
	w.sh("true").succeeds().omits("saved")
	w.allow("--forget", "--read", "../data").exits(125).says("not saved")
}

func TestStoredPathsStillOpen(t *testing.T) {
	w := newWorld(t)
	record, err := os.ReadFile("../testdata/stored/paths-v1")
	must(t, err)
	path := w.home + "/.local/state/cordon/v1/projects/" + state.Name(w.project) + "/paths"
	w.write(path, string(record))
	w.sh("true").succeeds().says("it led to /elsewhere")
	w.allow("--forget", "--read", "/usr/share").succeeds()
	w.write(path, string(record[1:]))
	w.refuses("the saved paths")
}

func TestTheAgentsNoteIsTrue(t *testing.T) {
	w := newWorld(t).withFlags("-p", "claude", "--hide", "hidden")
	w.write(w.project+"/hidden", secret)
	note := w.sh("cat ~/.claude/CLAUDE.md").shows("mode 000").omits(w.home)
	for _, command := range []string{"allow --read PATH", "allow --write PATH", "allow HOST", "allow --host-port", "allow --publish", "run --socket"} {
		note.shows("`cordon " + command)
	}
	w.sh("stat -c %a hidden; probe read hidden; probe read ~/.ssh; probe read ~/.none; probe create /usr/new").prints("0\nEACCES\nENOENT\nENOENT\nEROFS")
	w.cordon("why", w.key).shows("cordon allow --read " + w.key)
	w.cordon("why", "/usr/lib").omits("cordon allow")
}

func TestLiveGrantRestartResumesTheAgent(t *testing.T) {
	const id = "11111111-2222-4333-8444-555555555555"
	w := newWorld(t)
	w.script(w.root+"/bin/claude", `dir=~/.claude/projects/$(pwd | tr -c 'a-zA-Z0-9\n' -); mkdir -p $dir
		echo '{"type":"user","cwd":"'$PWD'","sessionId":"`+id+`","message":{"role":"user","content":"hi"}}' >$dir/`+id+`.jsonl
		echo ready; read go`)
	p := w.start(w.withPath(w.root+"/bin").jailed("claude", "fix it"))
	w.allow("--write", "/usr/lib").exits(125).says("run --write /usr/lib -q -- claude --resume " + id).omits("fix it")
	p.proceed()
	p.exits(0)
}

func TestLiveGrantCannotWriteASecretsCommand(t *testing.T) {
	w := newWorld(t)
	w.script(w.home+"/tools/token", "echo "+secret)
	keys := "network.allow = ['a.test']\n[profile.default.secrets.TOKEN]\nhosts = ['a.test']\ncommand = ['" + w.home + "/tools/token']"
	w.withProfile(keys).withFlags("--write", "../tools").refuses("tools/token")
	s := w.withProfile(keys).liveShell()
	w.allow("--write", "../tools").exits(125).says("tools/token")
	w.allow("--read", "../tools").succeeds()
	s.do("echo >~/tools/token").fails()
}

func TestLiveGrantEndsTheTrustInABrowser(t *testing.T) {
	w := newWorld(t).withBrowser()
	w.bare("mkdir " + w.root + "/few && ln -s $(command -v sh) " + w.root + "/few").succeeds()
	w.withEnv("PATH="+binDir+":"+w.root+"/few").asking("https://a.test/", "https://b.test/")
	w.do("open", "https://a.test/").succeeds()
	w.opened("https://a.test/")
	w.allow("--write", w.root+"/desktop").succeeds()
	w.do("open", "https://b.test/").exits(125).says("where no jail can write")
}
