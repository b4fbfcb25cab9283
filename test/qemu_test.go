//go:build qemu

package test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// TestQEMU boots an older kernel, which has cgroup v2 and runs systemd, and has it run the
// checks in testdata/qemu. Each prints a line that starts with PASS or FAIL.
func TestQEMU(t *testing.T) {
	w := newWorld(t).withPath("/usr/sbin", "/sbin")
	kernel, err := filepath.Abs(os.Getenv("KERNEL"))
	must(t, err)
	scripts, err := filepath.Abs("../testdata/qemu")
	must(t, err)
	r := w.finish(w.command("sh", scripts+"/boot.sh", kernel, binDir, w.root+"/image")).succeeds()
	checks, err := os.ReadFile(scripts + "/checks.sh")
	must(t, err)
	for line := range strings.Lines(string(checks)) {
		if name, ok := strings.CutPrefix(strings.TrimSpace(line), "check "); ok {
			if name, _, _ = strings.Cut(name, " "); !strings.Contains(r.stdout, "PASS "+name+"\r") {
				t.Errorf("%s did not pass", name)
			}
		}
	}
	if t.Failed() || testing.Verbose() {
		t.Log(r.stdout)
	}
}
