package test

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// ubuntu refuses as Ubuntu does. TestQEMU has a real AppArmor do so.
func (w *world) ubuntu() *world {
	return w.failing(unix.EACCES, unix.SYS_FSOPEN).
		withHost("tmpfs=/proc/sys/kernel", "file=/proc/sys/kernel/apparmor_restrict_unprivileged_userns=1")
}

func TestUbuntusRefusalGivesACommandToPaste(t *testing.T) {
	w := newWorld(t)
	w.bare(`mkdir "$HOME/it's \"go\"" && cp ` + cordon + ` "$HOME"/it*`).succeeds()
	r := w.ubuntu().bare(`"$HOME"/it*/cordon run -q true`).exits(125).says("--no-namespaces", "any other that is put in its place")
	r.check(strings.Count(r.stderr, "\n") == 2, "an error and a hint")
	_, command, _ := strings.Cut(r.stderr, ", run: ")

	// This sudo runs nothing. It notes its arguments and its input.
	w.script(w.root+"/bin/sudo", `echo "$@" >>`+w.root+`/calls; cat >>`+w.root+`/input`)
	w.withPath(w.root + "/bin").bare(command).succeeds()
	calls, err := os.ReadFile(w.root + "/calls")
	must(t, err)
	name, _, _ := strings.Cut(strings.TrimPrefix(string(calls), "tee /etc/apparmor.d/"), "\n")
	w.holds(w.root+"/calls", "tee /etc/apparmor.d/"+name+"\napparmor_parser -r /etc/apparmor.d/"+name+"\n")
	w.holds(w.root+"/input", "abi <abi/4.0>, profile "+name+` "`+w.home+`/it\x27s\x20\x22go\x22/cordon" flags=(unconfined) { userns, }`+"\n")

	// Another copy must not replace that profile.
	w.ubuntu().run("true").exits(125).says("apparmor_parser -r").omits(name)
}
