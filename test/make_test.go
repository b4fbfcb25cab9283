package test

import (
	"debug/elf"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// goEnv returns the settings with which a world can use this machine's Go.
func goEnv(t *testing.T, names ...string) []string {
	t.Helper()
	env := []string{"GOTOOLCHAIN=local", "GOPROXY=off", "GOFLAGS=-buildvcs=false"}
	for _, name := range names {
		value, err := exec.Command("go", "env", name).Output()
		must(t, err)
		env = append(env, name+"="+strings.TrimSpace(string(value)))
	}
	return env
}

func TestMakeRunAndInstall(t *testing.T) {
	w := newWorld(t)
	source, err := os.Getwd()
	must(t, err)
	w = w.withEnv(goEnv(t, "GOMODCACHE", "GOCACHE")...).withEnv("PATH="+os.Getenv("PATH"), "SOURCE="+source+"/..")
	w.bare(`(cd "$SOURCE" && tar c Makefile go.* cmd internal jail landlock profiles seccomp) | tar x`).succeeds()

	// Neither make nor a shell outside the jail may expand the command.
	const command = `x=$CORDON_ISOLATION; echo "$x" '$(shell id)' $(echo "it's")`
	w.withEnv("COMMAND=" + command).bare(`make -s run CMD="$COMMAND"`).prints("kernel-shared $(shell id) it's")

	w.bare("make -s install DESTDIR=../stage PREFIX=/opt/c && ../stage/opt/c/bin/cordon --version").shows("cordon ")
	binary, err := elf.Open(w.home + "/stage/opt/c/bin/cordon")
	must(t, err)
	defer binary.Close()
	for _, segment := range binary.Progs {
		if segment.Type == elf.PT_INTERP {
			t.Error("the binary is not static")
		}
	}
}
