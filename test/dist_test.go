//go:build dist

package test

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

// mainJob is what cordon is for: the command commits, cannot read or delete the home, and
// what it deletes in the project comes back.
func (w *world) mainJob(cordon string) {
	w.t.Helper()
	w.bare(cordon + " run sh -c 'echo more >>README && git commit -qam jailed'").succeeds().says("weaker than a VM")
	w.bare(cordon + " run --checkpoint sh -c 'cat " + w.key + "; rm -rf " + w.home + "'").omits(secret)
	w.lacks(w.project + "/README")
	w.bare(cordon + " undo >/dev/null && git log -1 --format=%s && git status --porcelain").prints("jailed")
	w.holds(w.key, secret)
}

// TestDist works from two clones of the last commit.
func TestDist(t *testing.T) {
	w := newRepository(t)
	source, err := filepath.Abs("..")
	must(t, err)
	builder := w.in(w.root).withEnv(goEnv(t, "GOMODCACHE", "GOCACHE")...).withEnv("PATH="+os.Getenv("PATH"), "SOURCE="+source)
	builder.bare(`git config --global safe.directory '*' && git clone -q "file://$SOURCE" one && make -s -C one dist NFPM="$SOURCE/bin/nfpm"`).succeeds()
	builder.bare(`umask 077 && git clone -q "file://$SOURCE" another && TZ=Asia/Tokyo make -s -C another dist NFPM="$SOURCE/bin/nfpm"`).succeeds()
	builder.bare("cd another/dist && sha256sum -c ../../one/dist/SHA256SUMS | grep -c OK").prints("6")

	builder.bare("make -s -C one install PREFIX=" + w.root + "/built").succeeds()
	w.mainJob(w.root + "/built/bin/cordon")
	builder.bare("mkdir tar && tar -xf one/dist/*_" + runtime.GOARCH + ".tar.gz -C tar --strip-components 1").succeeds()
	w.mainJob(w.root + "/tar/bin/cordon")
	builder.bare("rpm -qlp one/dist/*.aarch64.rpm").shows("/usr/bin/cordon").shows("cordon.1.gz").shows("/usr/share/cordon/apparmor")
	builder.bare("dpkg -x one/dist/*_arm64.deb arm && od -An -j18 -N1 -tx1 arm/usr/bin/cordon").prints("b7")

	// dpkg installs into a root of the test's own. The scripts would act on the real one.
	builder.withPath("/usr/sbin", "/sbin").bare(`mkdir -p deb/var/lib/dpkg && dpkg --root="$PWD/deb" --log=/dev/null --force-not-root --unpack one/dist/*_` + runtime.GOARCH + ".deb").succeeds()
	w.mainJob(w.root + "/deb/usr/bin/cordon")
	share := w.in(w.root + "/deb/usr/share").withPath(w.root + "/deb/usr/bin")
	share.bare("MANWIDTH=200 man --warnings -l man/man1/cordon.1.gz").shows("weaker than a VM").shows("--no-namespaces").shows("--baseline").
		shows("cordon undo --dry-run").omits("[=false]").omits("warning:")
	share.bare(`bash -c '. /usr/share/bash-completion/bash_completion; . bash-completion/completions/cordon
		try() { COMP_WORDS=(cordon "$@") COMP_CWORD=$# COMP_LINE="cordon $*"; COMP_POINT=${#COMP_LINE}; __start_cordon; printf "%s\n" "${COMPREPLY[@]}" | sort -u; }
		try doc; try run --chec; try run --net pu; try run --read x printen; try run true --chec'`).prints("doctor\n--checkpoint\npublic\nprintenv")
	share.bare(`fish -c 'source fish/vendor_completions.d/cordon.fish; complete -C "cordon audit --base"'`).shows("--baseline")
	zsh := share.withEnv("PS1=ready:").withEnv("FPATH=" + share.dir + "/zsh/vendor-completions:" + share.bare(`zsh -fc 'printf %s $FPATH'`).stdout)
	term := zsh.onTerminal(zsh.command("zsh", "-f"))
	term.send("autoload compinit; compinit -uD; echo loaded-$((6*7))\n")
	term.expect("loaded-42")
	term.send("cordon ru\t--no-na\t")
	term.expect("mespaces")
}
