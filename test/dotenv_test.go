package test

import (
	"fmt"
	"os"
	"testing"
)

const blankEnv = "# cordon hides the values"

// hidesEnv checks that each file can be read in the jail, and that its value cannot.
func (w *world) hidesEnv(paths ...string) {
	w.t.Helper()
	for _, path := range paths {
		w.run("cat", path).succeeds().shows(blankEnv).omits(secret)
	}
}

func TestDotenvIsReadableWithoutValues(t *testing.T) {
	w := newRepository(t)
	text := fmt.Sprintf("# %s\nPORT=%[1]s\nexport PEM=\"%[1]s\nINNER=1\n\"\nLAST=1\n", secret)
	w.write(w.project+"/.env", text)
	w.run("cat", ".env").shows("#   PORT\n#   PEM\n#   LAST\n").shows("--expose").shows("--secret").omits(secret).omits("INNER")
	w.sh(`set -e; PORT=3000; . ./.env; echo $PORT; cp -a . /tmp/copy; cmp .env /tmp/copy/.env; git add -A; git status --porcelain`).prints("3000")
	w.sh("probe write .env; probe unlink .env; probe rename .env moved; cat /.cordon/dotenv*").shows("EROFS\nEBUSY\nEBUSY").omits(secret)
	w.reviewed().hidesEnv(".env")
	w.withProfile(`workspace = "read"`).hidesEnv(".env")
	w.holds(w.project+"/.env", text)

	// What the user hides stays unreadable, names and all.
	w.withFlags("--hide", ".env", "--expose", ".env").probe("read", ".env").prints("EACCES")
	w.write(w.project+"/vault/.env", "IN_VAULT=1")
	w.sh("cat /.cordon/dotenv*").shows("IN_VAULT")
	w.withFlags("--hide", "/vault/").sh("cat /.cordon/dotenv*").shows("PORT").omits("IN_VAULT")
	// Without mounts there is no other file to put there.
	w.withProfile(`workspace = "read"`).withFlags("--no-namespaces").sh("probe read README; probe read .env").prints("ok\nEACCES")
}

func TestDotenvInTheIndexIsNeverCommittedBlank(t *testing.T) {
	w := newRepository(t)
	w.run("true").succeeds()
	w.bare("echo A=shared > .env; git add .env; git commit -qm env; echo A=" + secret + " > .env").succeeds()
	w.sh("cat .env; git commit -qam all").omits(secret)
	w.bare("git show HEAD:.env").prints("A=shared")
}

func TestDotenvExpose(t *testing.T) {
	w := newRepository(t)
	w.write(w.project+"/.env", "A="+secret)
	w.write(w.project+"/app/.env", "A="+secret)
	w.withFlags("--expose", ".env").sh("cat .env app/.env").prints("A=" + secret + "A=" + secret)
	inApp := w.in(w.project+"/app").withFlags("--expose", "./.env")
	inApp.run("cat", ".env").prints("A=" + secret)
	inApp.hidesEnv("../.env")

	w.cordon("why", ".env").shows("hidden ").shows("--expose " + w.project + "/.env")
	w.withFlags("--expose", w.project+"/.env").run("cat", ".env").prints("A=" + secret)
	w.cordon("learn", "sh", "-c", "cat app/.env /etc/passwd /etc/hosts >/dev/null; test -e .env").
		shows("--expose").shows(`# expose = ["./app/.env"]`).omits(`"./.env"`).omits("/etc")
	w.withProfile(`files.expose = ["./app/.env"]`).run("cat", "app/.env").prints("A=" + secret)
}

func TestDotenvGivesASecretItsValue(t *testing.T) {
	a := newAPI(t, served)
	w := a.withSecret().withEnv("TOKEN=")
	use := "unset TOKEN; set -a; . ./.env; cat .env; probe get https://" + a.host + " 'X-Api-Key=$TOKEN'"
	w.write(w.project+"/.env", "OTHER="+secret+"\nTOKEN='"+token+"'\n")
	w.write(w.project+"/api/.env", "TOKEN=value-of-the-package\n")
	w.sh(use).shows("\nTOKEN=").shows("served").omits(token).omits(secret)
	a.saw(token)
	w.cordon(append([]string{"show"}, w.flags...)...).shows("secrets.TOKEN.file").shows(w.project + "/.env").omits(token)

	w.in(w.project + "/api").sh(use).shows("served")
	a.saw("value-of-the-package")
	w.withEnv("TOKEN=value-of-the-host").sh(use).shows("served")
	a.saw("value-of-the-host")
	w.withFlags("--expose", ".env").refuses("TOKEN is not set")
}

func TestDotenvDoesNotReplaceAnAgentsLogin(t *testing.T) {
	w := newWorld(t)
	w.write(w.project+"/.env", "ANTHROPIC_API_KEY="+token+"\nGEMINI_API_KEY="+token)
	w.withFlags("-p", "claude").sh("echo ${ANTHROPIC_API_KEY:+set}").prints("")
	w.withFlags("-p", "gemini").sh("echo ${GEMINI_API_KEY:+set}").prints("set")
}

func TestDotenvAsASecretsFile(t *testing.T) {
	a := newAPI(t, served)
	w := a.withEnv("TOKEN=").withFlags("--expose", ".env")
	w.write(w.home+"/.config/cordon/profiles.toml", fmt.Sprintf("[profile.default.secrets.TOKEN]\nhosts = [%q]\nfile = %q\n", a.host, w.project+"/.env"))
	use := "cat .env; probe get https://" + a.host + " 'X-Api-Key=$TOKEN'"
	w.write(w.project+"/.env", "OTHER="+secret+"\nTOKEN="+token+"\n")
	w.sh(use).shows(blankEnv).shows("\nTOKEN=").shows("served").omits(token).omits(secret)
	a.saw("X-Api-Key: " + token + "\r\n")
	w.withFlags("--hide", "/.env").probe("read", ".env").prints("EACCES")

	w.write(w.project+"/.env", token+"\n")
	w.sh(use).shows("served").omits(token)
	a.saw("X-Api-Key: " + token + "\r\n")
	w.write(w.project+"/.env", "OTHER="+secret)
	w.refuses("gives TOKEN no value")
}

func TestDotenvInPackages(t *testing.T) {
	w := newRepository(t)
	w.bare("mkdir -p a/b/js a/b/go a/b/plain; touch a/b/js/package.json a/b/go/go.mod a/b/plain/x; git add -A; git commit -qm packages").succeeds()
	hidden := []string{"a/b/js/.env", "top/.env.local", "services/api/.env"}
	for _, path := range append(hidden, "a/b/plain/.env") {
		w.write(w.project+"/"+path, "A="+secret)
	}
	w.hidesEnv(hidden...)
	w.run("cat", "a/b/plain/.env").prints("A=" + secret)

	// The jail cannot make cordon forget a package, or keep it from looking.
	w.sh("git rm -qr a/b/go/go.mod --cached; chmod 0 a/b/go").succeeds()
	w.run("true").succeeds()
	w.bare("chmod 700 a/b/go; echo A=" + secret + " > a/b/go/.env; chmod 0 a/b/go").succeeds()
	w.sh("chmod 700 a/b/go; cat a/b/go/.env").omits(secret)
	must(t, os.Chmod(w.project+"/a/b/go", 0o700))
	w.hidesEnv("a/b/go/.env")
}
