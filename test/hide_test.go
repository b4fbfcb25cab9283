package test

import (
	"fmt"
	"testing"
)

func TestHideBeatsAGrantInEitherOrder(t *testing.T) {
	w := newWorld(t)
	w.write(w.home+"/data/secrets/key", secret)
	w.write(w.home+"/data/public", "")
	grant, hide := `files.write = ["~/data", "~/data/secrets/key"]`, `files.hide = ["secrets/"]`
	const script = "cd ~/data; probe write public; probe read secrets/key; probe create secrets/new; probe chmod secrets; probe rename secrets x"
	for _, order := range [][2]string{{grant, hide}, {hide, grant}, {grant, `files.hide = ["$HOME/data/secrets"]`}} {
		w.withProfile(order[0]).withProfile(order[1]).sh(script).prints("ok\nEACCES\nEACCES\nEROFS\nEBUSY")
	}
	w.withProfile(grant).probe("read", w.home+"/data/secrets/key").prints("ok")
	w.withFlags("--read", w.key, "--hide", "id_*").probe("read", w.key).prints("EACCES")
	w.withFlags("--read", w.key, "--hide", "~/.ssh").probe("read", w.key).prints("EACCES")
	for _, glob := range []string{"secrets/", "**/secrets/k*"} {
		for _, keys := range []string{`files.read = ["~/data/secrets/key"]`, `files.read = ["~/data/secrets"]`, `files.cache = ["~/data"]`} {
			w.withProfile(keys).withFlags("--hide", glob).probe("read", w.home+"/data/secrets/key").prints("EACCES")
		}
	}
	w.withFlags("--hide", "~").refuses("would hide the workspace")
}

func TestPatternsAreAsInGitignore(t *testing.T) {
	w := newRepository(t)
	files := "a.pem d/b.pem d/e/c.pem top d/top keys/k d/keys/k x/keys d/e/f bin/tool"
	w.bare("mkdir -p d/e d/keys keys x bin; touch " + files).succeeds()
	for _, glob := range []string{"*.pem", "**/*.pem", "/*.pem", "d/*.pem", "d/**/*.pem", "top", "/top", "keys/", "keys", "d/e", "d/*", "d/**", "?.pe[lm]", "/bin"} {
		w.write(w.root+"/ignore", glob)
		want := w.bare("git -c core.excludesFile=" + w.root + "/ignore check-ignore " + files).succeeds().stdout
		r := w.withFlags("--hide", glob).sh("for f in " + files + "; do test -r $f || echo $f; done")
		r.check(r.stdout == want, "%s to hide %q", glob, want)
	}
	w.in(w.project+"/d").withFlags("--hide", "e/f").probe("read", "e/f").prints("EACCES")
}

func TestProtect(t *testing.T) {
	w := newWorld(t)
	w.write(w.project+"/ops/deploy/script", "kept")
	protected := w.withProfile("files.protect = [\"deploy/\", \"/.github/workflows\"]\nfiles.expose = [\"*\"]\nfiles.write = [\"ops/deploy\"]")
	protected.sh("cat ops/deploy/script; probe write ops/deploy/script; probe create ops/deploy/new; probe rename ops x").prints("keptEROFS\nEROFS\nEBUSY")
	protected.sh("mkdir w; echo x > w/ci.yml; mkdir .github; mv w .github/workflows").says("held ", "files.protect")
	w.lacks(w.project + "/.github/workflows")
	w.probe("write", "ops/deploy/script").prints("ok")
}

func TestUntrackedEnvFilesAreHidden(t *testing.T) {
	w := newRepository(t)
	w.bare("echo shared > .env.test; git add -A; git commit -qm env; echo edited >> .env.test; mkdir -p app .env.d").succeeds()
	for _, name := range []string{".env", ".env.local", ".env.example", "app/.env"} {
		w.write(w.project+"/"+name, "x")
	}
	const readable = "for f in .env .env.local .env.example .env.test .env.d; do grep -qs cordon $f || echo $f; done"
	w.sh(readable).prints(".env.example\n.env.test\n.env.d")
	w.sh("probe write .env; probe unlink .env; probe link .env alias").prints("EROFS\nEBUSY\nEXDEV")
	w.in(w.project + "/app").sh("grep -c ^x .env; git add -A ..; git diff --cached --name-only").prints("0\n.env.example\n.env.test")
	w.withProfile(`files.expose = ["/.env"]`).sh(readable).prints(".env\n.env.example\n.env.test\n.env.d")

	// One that the jail makes is its own until the run ends.
	w.sh("echo own > .env.new; sleep 0.1; cat .env.new").prints("own")
	// The user can start tracking one.
	w.bare("git add .env.local").succeeds()
	w.run("cat", ".env.local").prints("x")
}

func TestJailCannotUnhideAnEnvFile(t *testing.T) {
	const track = "git update-index --add --cacheinfo 100644,$(git hash-object -w /dev/null),"
	w := newRepository(t)
	w.write(w.project+"/.env", secret)
	w.write(w.project+"/app/.env", secret)
	app := w.in(w.project + "/app")
	w.sh(track + ".env; " + track + ".env.later; git commit -qm x").succeeds()
	w.write(w.project+"/.env.later", secret)
	w.sh("probe read .env; probe read .env.later").prints("EACCES\nEACCES")

	w.sh("echo changeme > .env.own; git add .env.own").succeeds()
	w.probe("read", ".env.own").prints("ok")
	w.write(w.project+"/.env.own", secret)
	w.probe("read", ".env.own").prints("EACCES")

	// Once seen, a nested one stays hidden, and its parent stays where it is.
	app.hidesEnv(".env")
	w.hidesEnv("app/.env")
	w.sh("probe rename app moved; cd app; git init -q; " + track + ".env").prints("EBUSY")
	app.probe("read", ".env").prints("EACCES")
}

func TestJailCannotUnhideByLockingADirectory(t *testing.T) {
	w := newWorld(t)
	w.write(w.project+"/a/b/key.pem", secret)
	for _, glob := range []string{"*.pem", "/a/b/key.pem"} {
		w.bare("chmod 000 a").succeeds()
		w.withFlags("--hide", glob).sh("chmod 755 a; cat a/b/key.pem").fails().omits(secret)
	}
	w.bare("chmod 755 a").succeeds()
	w.sh("chmod 755 a; cat a/b/key.pem").prints(secret)
}

func TestHiddenTrackedFileIsNeverCommittedAsChanged(t *testing.T) {
	w := newRepository(t)
	w.write(w.project+"/secrets/key", secret)
	w.write(w.project+"/key.pem", secret)
	w.bare("git add -A; git commit -qm keys").succeeds()
	for _, glob := range []string{"secrets/", "key.pem"} {
		w.withFlags("--hide", glob).sh("echo x >> README; git commit -qam all; git add -A; git commit -qm added; git commit -qm named README")
		w.bare("git status --porcelain; git show HEAD:secrets/key HEAD:key.pem").prints(secret + secret)
	}
}

func TestManyHiddenFiles(t *testing.T) {
	w := newWorld(t)
	for i := range 1500 {
		w.write(fmt.Sprintf("%s/big/%d/%0100d.pem", w.project, i%3, i), secret)
	}
	for _, glob := range []string{"*.pem", "big/*"} {
		w.withFlags("--hide", glob).sh("cat README big/*/*").shows("hello").omits(secret)
	}
}
