package test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"
)

// takeCommand returns the command that a run's last lines give for bringing its files out.
func (r result) takeCommand() string {
	r.t.Helper()
	command := regexp.MustCompile(`(?m)cordon kept --take --run \S+$`).FindString(r.stderr)
	if command == "" {
		r.t.Fatalf("%q names no command:\n%s", r.args, r.stderr)
	}
	return command
}

func (p *process) result() result { return result{t: p.t, args: p.Args, stderr: p.stderr.String()} }

func (w *world) keptFile(name string) string {
	w.t.Helper()
	paths, _ := filepath.Glob(w.home + "/.local/state/cordon/v1/projects/*/kept/*/" + name)
	if len(paths) != 1 {
		w.t.Fatalf("want one kept %s, and found %q", name, paths)
	}
	return paths[0]
}

func TestLeftoversAreKeptAndBroughtOut(t *testing.T) {
	for _, flag := range []string{"-q", "--checkpoint", "--review", "--no-namespaces"} {
		t.Run(flag, func(t *testing.T) {
			w := newRepository(t)
			w.write(w.home+"/Documents/mine", "mine")
			r := w.withFlags(flag).sh("echo report >~/report.md; mkdir -p ~/Documents/a; echo deep >~/Documents/a/.b; exit 3").exits(3)
			r.says(w.home+"/report.md", w.home+"/Documents/ (1 file)")
			w.lacks(w.home + "/report.md")
			w.bare("cordon clean --reviews && cordon kept").succeeds().shows(w.home + "/report.md").shows(r.takeCommand())
			w.sh(r.takeCommand()).exits(125).says("inside a jail")

			w.in("/").bare(r.takeCommand()).succeeds().shows(w.home + "/Documents/a/").omits("warning")
			w.holds(w.home+"/report.md", "report\n")
			w.holds(w.home+"/Documents/a/.b", "deep\n")
			w.holds(w.home+"/Documents/mine", "mine")
			w.write(w.home+"/report.md", "edited")
			w.bare(r.takeCommand()).prints("Nothing new was brought out.")
			w.holds(w.home+"/report.md", "edited")
			w.bare("cordon kept --drop >/dev/null && cordon kept").prints("Nothing is kept for this workspace.")
		})
	}
}

func TestLeftoversBesideAWorkspaceAnywhere(t *testing.T) {
	w := newWorld(t)
	for _, dir := range []string{w.home + "/src/group/app", w.root + "/outside/app", w.home + "/.dotted/app"} {
		w.write(dir+"/file", "")
		in := w.in(dir)
		in.bare(in.sh("echo beside >../x; echo temporary >/tmp/y").omits("/tmp/y").takeCommand()).succeeds()
		w.holds(filepath.Dir(dir)+"/x", "beside\n")
	}
	w.bare(w.sh("echo above >../../z").takeCommand()).succeeds()
	w.holds(w.root+"/z", "above\n")

	// Right in /tmp, a neighbour must be told from a temporary file.
	w.in(w.root).withEnv("HOME=/nonexistent", "XDG_STATE_HOME="+t.TempDir()).
		sh("mktemp; mktemp -d; echo x >../neighbour").says("days: /tmp/neighbour;")
}

func TestNothingLeftIsNothingSaid(t *testing.T) {
	w := newRepository(t)
	w.write(w.home+"/data/file", "")
	w.write(w.home+"/notes.txt", "")
	w.symlink("data", w.home+"/link")
	w = w.withFlags("--read", w.home+"/link", "--write", w.home+"/notes.txt", "--env", "TMPDIR="+w.home+"/tmp").
		withProfile(`files = {cache = ["~/built"], state = ["~/tool/", "~/settings/tool.json"]}`)
	const script = `set -e; mkdir -p ~/.cache/x ~/go/pkg/sumdb; git config --global a.b c; echo x >>~/notes.txt; mktemp >/dev/null
		touch ~/.cache/x/y ~/go/pkg/sumdb/y ~/.bash_history ~/.lesshst ~/built/y ~/tool/y ~/settings/tool.json`
	for _, flag := range []string{"-q", "--ephemeral", "--no-namespaces"} {
		r := w.withFlags(flag).sh(script).succeeds()
		r.check(r.stderr == "", "silence")
	}
	w.bare("cordon kept").prints("Nothing is kept for this workspace.")
	w.sh(script + " ~/settings/other").says(w.home + "/settings/other;")
}

func TestEphemeralKeepsNothingAndSaysSo(t *testing.T) {
	w := newWorld(t)
	w.withFlags("--ephemeral").sh("echo x >~/report.md").succeeds().says("not kept", "--ephemeral", w.home+"/report.md").omits("--take")
	w.bare("cordon kept").prints("Nothing is kept for this workspace.")
}

func TestLeftoversOutlastATimeoutAndASignal(t *testing.T) {
	w := newWorld(t)
	w.bare(w.withFlags("--timeout", "1s").sh("echo x >~/slow; sleep 999").exits(124).takeCommand()).succeeds()
	w.holds(w.home+"/slow", "x\n")
	p := w.start(w.jailed("sh", "-c", "echo x >~/stopped; echo ready; exec sleep 999"))
	must(t, p.Process.Signal(syscall.SIGHUP))
	p.exits(129)
	w.bare(p.result().takeCommand()).succeeds()
	w.holds(w.home+"/stopped", "x\n")
}

func TestWorktreeMadeInTheJailWorksOnTheHost(t *testing.T) {
	for name, c := range map[string]struct{ flag, path, between, to, at string }{
		"beside":          {path: "../side"},
		"checkpoint":      {flag: "--checkpoint", path: "../side"},
		"review":          {flag: "--review", path: "../side", between: "cordon apply"},
		"pruned":          {path: "../side", between: "git worktree prune"},
		"dot-directory":   {path: "../.trees/side"},
		"elsewhere":       {path: "../side", to: " --to ../out", at: "../out/side"},
		"no namespaces":   {flag: "--no-namespaces", path: "~/side", between: "git worktree prune"},
		"name is in use":  {path: "../side", between: "mkdir ../side; touch ../side/mine", at: "../side.cordon-*"},
		"empty directory": {path: "../side", between: "mkdir ../side"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newRepository(t)
			w.write(w.project+"/.vscode/tasks.json", "{}")
			w.bare("git add -A && git commit -qm tasks").succeeds()
			jail := w
			if c.flag != "" {
				jail = w.withFlags(c.flag)
			}
			r := jail.sh("git worktree add -q " + c.path + " && cd " + c.path + ` && git commit -q --allow-empty -m second &&
				echo staged >new && git add new && echo edited >>README`).succeeds()
			w.bare(c.between).succeeds()
			w.bare(r.takeCommand() + c.to).succeeds().omits("may run")
			if c.at == "" {
				c.at = c.path
			}
			w.bare("git worktree prune; cd " + c.at + " && git log -1 --format=%s && git status --short").prints("second\n M README\nA  new")
		})
	}
}

func TestLeftoversNeverReplaceOrFollow(t *testing.T) {
	w := newWorld(t)
	w.write(w.home+"/report.md", "mine")
	w.write(w.root+"/target/file", "mine")
	w.symlink(w.root+"/target", w.home+"/dir")
	w.symlink(w.root+"/target/dangling", w.home+"/link")
	take := w.sh("cd; echo jail >report.md; echo jail >link; mkdir dir; echo jail >dir/new; ln -s " + w.key + " key; ln -s .. project/up").takeCommand()
	w.bare(take).succeeds().says("report.md exists already").omits(secret)
	w.holds(w.home+"/report.md", "mine")
	w.bare("ls " + w.root + "/target; cd; cat report.md.cordon-* link.cordon-* dir.cordon-*/new; readlink key").prints("file\njail\njail\njail\n" + w.key)
	w.bare("grep -r " + secret + " ~/.local/state").exits(1)
	w.bare(take + " --to up/out").exits(125).says("a jail could have made")
	w.bare(take + " --to out ~/report.md >/dev/null && ls out").prints("report.md")
}

func TestLeftoversThatTheHostWouldRunStayKept(t *testing.T) {
	w := newRepository(t)
	w.write(w.home+"/other/README", "")
	w.bare("git init -q --bare ~/mine.git").succeeds()
	w.bare("mkdir scripts && touch scripts/pre-commit && git config core.hooksPath scripts && git add -A && git commit -qm hooks").succeeds()
	take := w.sh(`set -e; git worktree add -q ../side; git worktree add -q ~/.vim/plugin; cd; mkdir -p bin side/.vscode other/.config aimed mine.git/hooks vendor
		git init -q plain; git init -q hooked; git init -q --bare bare; git -C bare config core.fsmonitor evil
		echo "gitdir: $HOME/project/deep" >aimed/.git
		for f in .bashrc .envrc bin/ls side/.vscode/tasks.json side/scripts/pre-commit other/.config/x hooked/.git/hooks/pre-commit \
			mine.git/hooks/update vendor/.envrc hooked/.git/objects/info/alternates side/work
		do echo evil >$f; done; chmod 6755 side/work`).succeeds().takeCommand()
	runnable := []string{
		".bashrc", ".envrc", "bin/ls", "side/.vscode/tasks.json", "side/scripts/pre-commit", "other/.config",
		"hooked/.git/hooks/pre-commit", "bare/config", "aimed/.git", "mine.git/hooks/update", "vendor/.envrc",
		"hooked/.git/objects/info/alternates", ".vim/plugin",
	}
	r := w.bare(take).succeeds().says("--accept", "side/work was setuid").omits("plain/.git")
	for _, name := range runnable {
		r.says(w.home + "/" + name)
		w.lacks(w.home + "/" + name)
	}
	w.bare("stat -c %a ../side/work; git -C ../plain config core.bare; cordon kept --show ~/.bashrc").prints("755\nfalse\nevil")
	w.bare("cordon kept --accept ../.envrc").succeeds()
	w.holds(w.home+"/.envrc", "evil\n")
	w.lacks(w.home + "/.bashrc")
	w.bare(take + " --accept >/dev/null && cd && ls -d " + strings.Join(runnable, " ")).succeeds()
}

func TestOddLeftovers(t *testing.T) {
	w := newWorld(t)
	const odd = "a b\n\x1b[2J\xff"
	r := w.run("sh", "-c", `set -e; cd; echo odd >"$0"; mkdir -p d/shut d/empty; cd d; echo shut >shut/file; chmod 0 shut/file shut
		mkfifo fifo; echo one >one; ln one two; touch -d @1000000000 one; truncate -s 100G sparse; echo end >>sparse; chmod 0 ~`, odd)
	w.bare(r.succeeds().omits("\x1b").omits("lost").takeCommand()).succeeds().omits("\x1b")
	w.holds(w.home+"/"+odd, "odd\n")
	w.bare(`cd ../d; test -p fifo -a -d empty -a one -ef two -a $(stat -c %b sparse) -lt 1000 && cat shut/file && stat -c %Y two && tail -c 4 sparse`).
		prints("shut\n1000000000\nend")
}

func TestLeftoversPastTheLimitsAreNamed(t *testing.T) {
	w := newWorld(t)
	r := w.sh(`cd; mkdir d; fallocate -l 513M d/big; echo small >d/small; mkdir -p deep/$(printf '%0200d/' $(seq 30))`).succeeds()
	r.says("lost, since a run keeps at most 512 MiB: "+w.home+"/d/big", "lost, since a path has at most 4095 bytes: "+w.home+"/deep/")
	w.bare(r.takeCommand()).succeeds()
	w.holds(w.home+"/d/small", "small\n")
	w.lacks(w.home + "/d/big")
}

func TestLeftoversThatCannotBeStoredAreNamed(t *testing.T) {
	w := newWorld(t)
	w.sh("touch ~/first").takeCommand()
	dir := filepath.Dir(filepath.Dir(w.keptFile("index")))
	must(t, os.RemoveAll(dir))
	w.write(dir, "not a directory")
	w.sh("touch ~/second").succeeds().says("lost, since", w.home+"/second").omits("--take")
}

func TestLeftoversOnAFullDiskKeepWhatFits(t *testing.T) {
	w := newWorld(t)
	must(t, os.Mkdir(w.root+"/state", 0o700))
	w.withHost("tmpfs=" + w.root + "/state").withEnv("XDG_STATE_HOME=" + w.root + "/state").bare(`mount -t tmpfs -o size=1m none $XDG_STATE_HOME &&
		cordon run -q sh -c 'echo small >~/small; head -c 2M /dev/zero >~/big' && cordon kept --take`).
		succeeds().says("no space left on device: " + w.home + "/big")
	w.holds(w.home+"/small", "small\n")
}

func TestDamagedLeftoversAreNamed(t *testing.T) {
	w := newWorld(t)
	take := w.sh("echo a >~/a; echo longer >~/b").takeCommand()
	must(t, os.Truncate(w.keptFile("data"), 4))
	w.bare(take).exits(125).says(w.home+"/b: ", "damaged")
	w.holds(w.home+"/a", "a\n")
	w.lacks(w.home + "/b")
	must(t, os.Truncate(w.keptFile("index"), 20))
	w.bare(take).exits(125).says("damaged")
}

// The sample must never change: what a release has kept opens in every later one.
func TestStoredLeftoversStillOpen(t *testing.T) {
	const id = "20260101-000000-000000"
	w := newWorld(t)
	must(t, os.CopyFS(w.home+"/.local/state/cordon/v1/projects/sample/kept/"+id, os.DirFS("../testdata/stored/kept-v1")))
	w.bare("cordon kept --run " + id + " --to out >&2 && cd out && test dir/file -ef dir/same && cat link").prints("kept")
}

func TestOldLeftoversAreDroppedByName(t *testing.T) {
	w := newWorld(t)
	take := w.sh("touch ~/old").takeCommand()
	index := w.keptFile("index")
	must(t, os.Chtimes(index, time.Time{}, time.Now().AddDate(0, 0, -29)))
	w.sh("touch ~/new").omits("dropped")
	must(t, os.Chtimes(index, time.Time{}, time.Now().AddDate(0, 0, -31)))
	w.sh("touch ~/newer").says("dropped", "after 30 days: "+w.home+"/old")
	w.bare(take).exits(125).says("nothing is kept")
}

func TestWritesToAReplacedGrantAreKept(t *testing.T) {
	const save = "echo host >~/new && mv ~/new ~/notes.txt"
	during := func(w *world, before, host, after string) result {
		w.write(w.home+"/notes.txt", "first\n")
		p := w.start(w.withFlags("--write", w.home+"/notes.txt").jailed("sh", "-c", before+"\necho ready; read go; "+after))
		w.bare(host).succeeds()
		p.proceed()
		p.exits(0)
		return p.result()
	}
	w := newWorld(t)
	w.bare(during(w, "", save, "echo jail >>~/notes.txt").says("the host replaced or removed " + w.home + "/notes.txt").takeCommand()).succeeds()
	w.bare("cat ~/notes.txt ~/notes.txt.cordon-*").prints("host\nfirst\njail")
	w.bare(during(w, "", "rm "+w.home+"/notes.txt", "echo jail >>~/notes.txt").takeCommand()).succeeds()
	w.holds(w.home+"/notes.txt", "first\njail\n")

	// In these, nothing is lost.
	during(w, "", save, "true").omits("cordon")
	during(w, "echo jail >>~/notes.txt", "cp ~/notes.txt ~/new && mv ~/new ~/notes.txt", "true").omits("cordon")
	during(w, "", "echo host >>~/notes.txt", "echo jail >>~/notes.txt").omits("cordon")
	w.holds(w.home+"/notes.txt", "first\nhost\njail\n")
}

func TestSavingAGrantedFileByRenameLosesNothing(t *testing.T) {
	for _, flag := range []string{"-q", "--no-namespaces"} {
		t.Run(flag, func(t *testing.T) {
			w := newWorld(t)
			w.write(w.home+"/notes.txt", "first\n")
			w.bare(w.withFlags(flag, "--write", w.home+"/notes.txt").sh("cd; echo saved >notes.txt.new; mv notes.txt.new notes.txt").takeCommand())
			w.bare("cat ~/notes.txt ~/notes.txt.*").prints("first\nsaved")
		})
	}
}

func TestGrantedDirectoryThatTheHostMovesIsReported(t *testing.T) {
	w := newWorld(t)
	w.bare("mkdir ~/moved ~/removed ~/stays").succeeds()
	w = w.withFlags("--write", w.home+"/moved", "--write", w.home+"/removed", "--write", w.home+"/stays")
	p := w.start(w.jailed("sh", "-c", "echo ready; read go; echo x >~/moved/f"))
	w.bare("mv ~/moved ~/old && rmdir " + w.home + "/removed && mkdir ~/moved ~/removed").succeeds()
	p.proceed()
	p.exits(0)
	p.result().says("wrote there is in "+w.home+"/old", "the host removed "+w.home+"/removed").omits("stays")
	w.holds(w.home+"/old/f", "x\n")
}
