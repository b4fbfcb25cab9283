package test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// checkIn writes the project's own default profile.
func (w *world) checkIn(keys string) {
	w.t.Helper()
	w.write(w.project+"/profiles.toml", "version = 1\n[profile.default]\n"+keys+"\n")
}

func (w *world) trust(args ...string) result {
	w.t.Helper()
	return w.finish(w.command(append([]string{cordon, "trust"}, args...)...)).succeeds()
}

func (w *world) needsApproval(change ...string) {
	w.t.Helper()
	w.refuses(append(change, "cordon trust")...)
}

func (w *world) runsUnasked() {
	w.t.Helper()
	w.run("echo", "started").prints("started").omits("approv")
}

func TestGuarantee02ARepositoryCannotWidenItsOwnPolicy(t *testing.T) {
	w := newRepository(t)
	w.write(w.home+"/.config/cordon/profiles.toml", "[profile.online]\nnetwork.mode = \"host\"\n")
	for keys, change := range map[string]string{
		`files.read = ["~/.ssh"]`:         "+ files.read ~/.ssh",
		`files.write = ["../.ssh"]`:       "+ files.write ../.ssh (" + w.home + "/.ssh)",
		`files.cache = ["~/.ssh"]`:        "+ files.cache",
		`files.state = ["~/.tool"]`:       "+ files.state",
		`files.shared = ["~/.tool/a.b"]`:  "+ files.shared",
		`files.sockets = ["/run/x.sock"]`: "+ files.sockets",
		`files.devices = ["/dev/kvm"]`:    "+ files.devices",
		`files.expose = [".git/hooks"]`:   "+ files.expose",
		`network.mode = "host"`:           "+ network.mode host",
		`network.allow = ["a.example"]`:   "+ network.allow a.example",
		`env.pass = ["*"]`:                "+ env.pass *",
		`env.set = { LD_PRELOAD = "x" }`:  "+ env.set LD_PRELOAD=x",
		`syscalls.allow = ["@bpf"]`:       "+ syscalls.allow",
		`extends = ["online"]`:            "+ network.mode host",
		`extends = ["rust"]`:              "+ extends builtin:rust",
	} {
		w.checkIn(keys)
		w.needsApproval(change)
	}

	// No terminal never means yes, and nor does anything that the jail can do.
	w.checkIn(`files.read = ["~/.ssh"]`)
	w.bare("echo y | cordon run cat " + w.key).exits(125).omits(secret)
	w.bare("mv profiles.toml wide.toml").succeeds()
	w.withFlags("-f", "wide.toml").needsApproval("cordon trust -f wide.toml")
	w.sh("mkdir .cordon && cp wide.toml .cordon/profiles.toml && env -u CORDON_ISOLATION cordon trust").shows("Approved")
	w.needsApproval(".cordon/profiles.toml")
	w.trust().shows("+ files.read")
	w.run("cat", w.key).prints(secret)
	w.run("cordon", "trust").exits(125).says("inside a jail")
	w.trust("--revoke")
	w.needsApproval()
}

func TestNarrowingAppliesAtOnceAndDroppingItAsks(t *testing.T) {
	for keys, change := range map[string]string{
		`workspace = "read"`:         "- workspace read",
		`files.hide = ["README"]`:    "- files.hide README",
		`files.protect = ["README"]`: "- files.protect README",
		`syscalls.deny = ["@debug"]`: "- syscalls.deny @debug",
		`network.mode = "none"`:      "- network.mode none",
		`network.mode = "allowlist"`: "- network.mode at most allowlist",
	} {
		t.Run(keys, func(t *testing.T) {
			w := newWorld(t)
			w.write(w.home+"/.config/cordon/profiles.toml", "[profile.default]\nnetwork.mode = \"host\"\n")
			w.runsUnasked()
			w.checkIn(keys)
			w.runsUnasked()
			w.checkIn("")
			w.needsApproval(change)
			must(t, os.Remove(w.project+"/profiles.toml"))
			w.needsApproval(change, "missing")
			w.trust()
			w.runsUnasked()
		})
	}
}

func TestApprovalIsAskedOnceAndShowsOnlyTheDifference(t *testing.T) {
	w := newRepository(t)
	w.write(w.home+"/first/inner/file", "")
	w.write(w.home+"/second/file", "")
	w.write(w.project+"/go.mod", "")
	w.checkIn("files.write = [\"~/first\"]\nenv.pass = [\"A_*\", \"B\"]")
	w.trust()
	for _, same := range []string{
		"# a comment\nenv.pass = [\"B\", \"A_*\", \"B\"]\nfiles.write = [\"$HOME/first/\"]\ndescription = \"new\"",
		"files.write = [\"../first\"]\nenv.pass = [\"A_*\", \"B\", \"PATH\"]\nworkspace = \"write\"\nextends = [\"go\"]",
	} {
		w.checkIn(same)
		w.runsUnasked()
		w.withFlags("--no-auto", "--net", "host", "--read", w.key, "-p", "rust").runsUnasked()
	}
	w.checkIn("files.read = [\"~/first/inner\"]\nenv.pass = [\"A_1\"]")
	w.runsUnasked()

	w.checkIn("files.read = [\"~/first/inner\", \"~/second\"]")
	term := w.onTerminal(w.jailed("echo", "started"))
	if question := term.expect("[y/N]"); !strings.Contains(question, "~/second") || strings.Contains(question, "first") {
		t.Errorf("the question is not the difference:\n%s", question)
	}
	term.send("\n")
	term.expect("did not give it")
	w.needsApproval()
	term = w.onTerminal(w.jailed("sh", "-c", `read line; echo "got $line"`))
	term.expect("[y/N]")
	term.send("y\ntyped ahead\n")
	term.expect("got typed ahead")
	w.runsUnasked()
}

func TestSwitchingBranchesWithDifferentProfiles(t *testing.T) {
	w := newRepository(t)
	w.checkIn(`files.read = ["~/.ssh"]`)
	w.bare("git add -A && git commit -qm wide && git branch wide").succeeds()
	w.trust()
	w.checkIn(`files.hide = ["/README"]`)
	w.bare("git commit -qam narrow && git branch narrow").succeeds()
	w.sh("git switch -q wide && probe read " + w.key + " && grep -c ssh profiles.toml").prints("ENOENT\n1")
	w.bare("git status --porcelain").prints("")
	w.probe("read", w.key).prints("ok")
	w.sh("echo 'files.write = [\"~\"]' >> profiles.toml").succeeds()
	w.needsApproval("+ files.write")
}

func TestNamedProfilesAreApprovedWhenUsed(t *testing.T) {
	w := newWorld(t)
	w.write(w.home+"/.config/cordon/profiles.toml", "[profile.strict]\nworkspace = \"read\"\n")
	w.checkIn("[profile.wide]\nnetwork.mode = \"host\"\n[profile.review]\nworkspace = \"read\"")
	w.runsUnasked()
	w.withFlags("-p", "wide").needsApproval("+ network.mode host")

	// A jail guts one profile before its first use, and takes the name of the user's.
	w.checkIn("[profile.review]\n[profile.strict]\n[profile.writes]\nworkspace = \"write\"")
	w.runsUnasked()
	w.withFlags("-p", "review").needsApproval("- workspace read")
	w.withFlags("-p", "strict").needsApproval("- workspace read", "your own profile")
	w.withFlags("-p", "writes").runsUnasked()
	w.trust()
	w.withFlags("-p", "review", "-p", "strict").runsUnasked()

	w.checkIn("[profile.writes]\nworkspace = \"write\"")
	w.withFlags("-p", "strict", "-p", "writes").needsApproval("+ workspace write")
	w.withFlags("-p", "strict").probe("create", "file").prints("EROFS")
}

func TestGuarantee03ApprovalBindsToTheRealPath(t *testing.T) {
	w := newRepository(t)
	w.write(w.home+"/harmless/file", "")
	w.symlink("harmless", w.home+"/data")
	w.checkIn(`files.read = ["~/data"]`)
	w.bare("git add -A && git commit -qm profile").succeeds()
	w.trust()
	w.symlink("project", w.home+"/alias")
	w.bare("git worktree add -q ../linked && cp -a . ../copy && cp -a ../linked ../forged").succeeds()
	w.in(w.home + "/alias").runsUnasked()
	w.in(w.home + "/linked").runsUnasked()
	w.in(w.home + "/copy").needsApproval()
	w.in(w.home + "/forged").needsApproval()

	w.bare("ln -sfn .ssh ~/data").succeeds()
	w.needsApproval(w.home + "/.ssh")
}

func TestDamagedApprovalMeansAskingAgain(t *testing.T) {
	w := newWorld(t)
	w.checkIn("files.read = [\"~/.ssh\"]\nfiles.hide = [\"/README\"]")
	w.trust()
	paths, _ := filepath.Glob(w.home + "/.local/state/cordon/v1/projects/*/approvals")
	good, err := os.ReadFile(paths[0])
	must(t, err)
	for _, damaged := range []string{"", "yes", string(good[:len(good)/2]), strings.Replace(string(good), "README", "readme", 1)} {
		w.write(paths[0], damaged)
		w.needsApproval("damaged", "+ files.read")
	}
	// What the record forbade is lost, so a file that grants nothing is no safer.
	must(t, os.Remove(w.project+"/profiles.toml"))
	w.trust("--revoke")
	w.needsApproval("damaged")
	w.trust()
	w.runsUnasked()
	w.write(paths[0], "cordon approvals 2\n")
	w.refuses("newer cordon")
}

func TestJailCannotShedTheProfileByMovingTheWorkspace(t *testing.T) {
	w := newRepository(t)
	w.write(w.project+"/app/key.pem", secret)
	w.checkIn(`files.hide = ["*.pem"]`)
	w.sh("probe rename .git gone; git init -q app").prints("EBUSY")
	w.in(w.project + "/app").needsApproval("- files.hide *.pem")

	w.write(w.project+"/lib/key", secret)
	anchored := w.withProfile(`files.hide = ["/lib/key"]`)
	anchored.sh("git init -q lib; cp profiles.toml lib").succeeds()
	anchored.in(w.project+"/lib").probe("read", "key").prints("EACCES")
	w.in(w.project+"/lib").probe("read", "key").prints("ok")
}

func TestInitDoesNotApproveDeletingTheFile(t *testing.T) {
	w := newWorld(t)
	w.cordon("init").succeeds()
	w.trust()
	w.checkIn(`files.hide = ["/README"]`)
	w.sh("rm profiles.toml").succeeds()
	w.needsApproval("- files.hide")
}

func TestProjectFileThatIsNotAFile(t *testing.T) {
	w := newWorld(t)
	w.symlink(w.key, w.project+"/profiles.toml")
	w.run("true").exits(125).says("leads out").omits(secret)
	w.bare("rm profiles.toml && mkfifo profiles.toml").succeeds()
	w.refuses("not a regular file")
}

func TestTrustedProfileFileIsReadOnlyInside(t *testing.T) {
	w := newWorld(t)
	w.write(w.home+"/team/team.toml", "[profile.default]\nfiles.write = [\"~/team\"]\n")
	w.withFlags("-f", "../team/team.toml").sh("probe create ../team/new; probe write ../team/team.toml").prints("ok\nEROFS")
}

func TestTrustAsksAtATerminal(t *testing.T) {
	w := newWorld(t)
	w.checkIn(`files.read = ["~/.ssh"]`)
	// What is asked for must be in sight even if the output is not.
	term := w.onTerminal(w.command("sh", "-c", "cordon trust >/dev/null; echo status $?"))
	term.expect("+ files.read ~/.ssh")
	term.expect("[y/N]")
	term.send("\n")
	term.expect("nothing was approved")
	term.expect("status 125")
	w.needsApproval()

	term = w.onTerminal(w.command(cordon, "trust"))
	term.expect("[y/N]")
	term.send("y\n")
	term.expect("Approved")
	w.runsUnasked()
	w.onTerminal(w.command(cordon, "trust")).expect("Nothing needs approval")

	w.trust("--revoke")
	w.needsApproval()
	term = w.onTerminal(w.command(cordon, "trust", "--yes"))
	term.expect("+ files.read ~/.ssh")
	term.expect("Approved")
	w.runsUnasked()
}

//nolint:misspell // The misspelling is the input.
func TestMisspelledDefaultProfileIsNamed(t *testing.T) {
	w := newWorld(t)
	w.write(w.project+"/profiles.toml", "[profile.defualt.files]\nhide = [\"README\"]\n")
	for _, r := range []result{w.run("true"), w.cordon("show"), w.trust(), w.cordon("profiles")} {
		r.succeeds().says(`warning: ` + w.project + `/profiles.toml:1: profile "defualt" is not applied; did you mean "default"?`)
		r.check(strings.Count(r.stderr, "defualt") == 1, "it to be said once")
	}
	w.withFlags("-p", "defualt").run("true").succeeds().omits("did you mean")
}
