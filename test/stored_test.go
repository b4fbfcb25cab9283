package test

import (
	"os"
	"path/filepath"
	"testing"

	"cordon/internal/state"
)

// testdata/stored holds a project's directory as each format version wrote it. Those files
// must never change: what a release has stored opens in every later one.
func TestStoredFormatsStillOpen(t *testing.T) {
	const home = "/tmp/fmt/home"
	w := newWorld(t)
	project := w.root + "/fmt/home/.local/state/cordon/v1/projects/" + state.Name(home+"/project")
	must(t, os.MkdirAll(w.root+"/fmt/home/project", 0o755))
	must(t, os.MkdirAll(filepath.Dir(project), 0o700))
	must(t, os.CopyFS(project, os.DirFS("../testdata/stored/v1")))
	w.bare("cp " + cordon + " " + w.root).succeeds()
	// The records hold real paths, so the world takes the place of /tmp.
	w.in("/").withHost("bind="+w.root+"=/tmp").withEnv("HOME="+home, "PATH=/tmp:/usr/bin:/bin").bare(`cd && cd project &&
		cordon log && cordon why --host api.example.com && cordon undo && cordon apply && cat link new`).
		succeeds().shows("rm file link").shows("allowed api.example.com").shows("kept text\nreviewed\n")
}
