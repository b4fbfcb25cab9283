package test

import (
	"os"
	"testing"
)

func (w *world) onGVisor() *world { return w.withFlags("--runtime", "gvisor") }

// withoutRunsc hides the one that this machine may have.
func (w *world) withoutRunsc() *world {
	w.write(w.root+"/not-a-program", "")
	for _, path := range []string{"/usr/bin/runsc", "/usr/local/bin/runsc"} {
		if _, err := os.Stat(path); err == nil {
			w = w.withHost("bind=" + w.root + "/not-a-program=" + path)
		}
	}
	return w
}

// withBrokenRunsc is enough for planning.
func (w *world) withBrokenRunsc() *world {
	w.script(w.root+"/tools/runsc", "echo out of order >&2; exit 1")
	return w.withPath(w.root + "/tools")
}

func TestGVisorFailsClosedWithoutRunsc(t *testing.T) {
	w := newWorld(t).withoutRunsc()
	w.sh("echo $CORDON_ISOLATION").prints("kernel-shared")
	w.onGVisor().refuses("needs runsc", "apt install runsc")
	w.withProfile(`runtime = "gvisor"`).refuses("needs runsc")
	w.bare("cordon doctor").succeeds().shows("apt install runsc")
	w.withBrokenRunsc().onGVisor().refuses("start gVisor", "out of order")
	w.withFlags("--runtime", "gviser").refuses("unknown runtime", `"gvisor"`)
}

func TestGVisorTakesNoRunscThatAJailCouldWrite(t *testing.T) {
	w := newWorld(t).withoutRunsc()
	show := func(w *world, flags string) result { return w.bare("cordon show --runtime gvisor " + flags) }
	for _, dir := range []string{w.project + "/bin", w.home + "/bin", w.home + "/other/bin"} {
		w.script(dir+"/runsc", "true")
	}
	w.symlink(w.project+"/bin/runsc", w.home+"/links/runsc")
	const planted = "a jail could have changed"
	show(w.withPath(w.project+"/bin"), "").exits(125).says(planted)
	show(w.withPath(w.home+"/links"), "").exits(125).says(planted)
	show(w.withPath("bin"), "").exits(125).says("needs runsc")

	own := w.withPath(w.home + "/bin")
	show(own, "--json").shows(`"isolation": "gvisor"`)
	show(own, "--write ~/bin").exits(125).says(planted)
	w.withFlags("--write", w.home+"/bin").run("true").succeeds()
	show(own, "").exits(125).says(planted)

	other := w.withPath(w.home + "/other/bin")
	show(other, "").succeeds()
	w.in(w.home + "/other").run("true").succeeds()
	show(other, "").exits(125).says(planted)
}

func TestARepositoryCannotTurnGVisorOff(t *testing.T) {
	w := newWorld(t).withBrokenRunsc()
	const project, onGVisor = "/profiles.toml", `"isolation": "gvisor"`
	w.bare("cordon show --json").shows(`"isolation": "kernel-shared"`)
	w.write(w.project+project, "[profile.default]\nruntime = 'gvisor'\n")
	w.refuses("start gVisor")
	w.write(w.project+project, "")
	w.refuses("- runtime gvisor", "cordon trust")

	w.write(w.home+"/.config/cordon/profiles.toml", "[profile.default]\nruntime = 'gvisor'\n")
	w.bare("cordon trust --yes && cordon show --json").shows(onGVisor)
	w.withFlags("--runtime", "native").sh("echo $CORDON_ISOLATION").prints("kernel-shared")
	w.write(w.project+project, "[profile.default]\nruntime = 'native'\n")
	w.refuses("cannot turn gVisor off")
}

func TestGVisorRefusesWhatItCannotEnforce(t *testing.T) {
	w := newWorld(t).withBrokenRunsc().onGVisor()
	socket := w.listen("unix", w.home+"/socket")
	w.withFlags("--socket", socket).refuses("socket "+socket, "cannot be enforced on gVisor")
	w.withProfile(`files.devices = ["/dev/zero"]`).refuses("device /dev/zero", "cannot be enforced on gVisor")
	w.withProfile(`syscalls.allow = ["@io_uring"]`).refuses("syscalls.allow", "cannot be enforced on gVisor")
	w.withFlags("--read", "/sys/class").refuses("/sys/class", "cannot be enforced on gVisor")
	w.withFlags("--no-namespaces").refuses("gVisor cannot run without namespaces")
	w.bare("cordon learn --runtime gvisor true").exits(125).says("learn cannot tell")
}
