// Package test runs the real binary on the real kernel. Every test works in a
// world of its own: a throwaway home, with a project in it.
package test

import (
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"testing"
)

// binDir holds cordon and probe, and is on every world's PATH.
var binDir, cordon string

func TestMain(m *testing.M) {
	// A script's & has SIGINT ignored, and children would inherit that. They do not inherit a handler.
	if signal.Ignored(os.Interrupt) {
		signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	}
	// A guest under QEMU has no compiler.
	if binDir = os.Getenv("CORDON_TEST_BINARIES"); binDir != "" {
		cordon = binDir + "/cordon"
		m.Run()
		return
	}
	dir, err := os.MkdirTemp("", "cordon-test")
	if err == nil {
		binDir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	cordon = binDir + "/cordon"
	build("./probe", false)
	build("../cmd/cordon", raceDetector)
	m.Run()
}

func build(pkg string, race bool) {
	cmd := exec.Command("go", "build", "-buildvcs=false", "-o", binDir, pkg)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if race {
		cmd.Env = append(cmd.Env, "CGO_ENABLED=1", "GOFLAGS=-race")
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		log.Fatalf("build %s: %v\n%s", pkg, err, out)
	}
}
