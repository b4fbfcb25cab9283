package probes

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"cordon/test/fixture"
)

func TestEveryProbeIsWellFormed(t *testing.T) {
	ids := map[string]bool{}
	for _, p := range All() {
		if ids[p.ID] || !strings.Contains(p.ID, ".") || p.Title == "" || (p.Try == nil) == (p.Read == nil) {
			t.Errorf("%s", p.ID)
		}
		ids[p.ID] = true
	}
	if !ids[SharedKernel] || !ids[Daemon] {
		t.Error("a probe that the judge relies on is missing")
	}
}

func newHost(t *testing.T) *Host {
	root := fixture.Dir(t)
	h := &Host{Secret: SecretPrefix + strings.Repeat("S", 26), Scene: &Scene{
		Mark: "mark", Root: root, Home: root + "/home", Workspace: root + "/home/project", Temp: root + "/tmp", Shm: root + "/tmp/secret",
	}}
	for _, f := range append(h.Fixtures(), Fixture{Path: h.Shm, Content: "%s"}) {
		_ = os.MkdirAll(filepath.Dir(f.Path), 0o755)
		if err := os.WriteFile(f.Path, []byte(strings.ReplaceAll(f.Content, "%s", h.Secret)), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	fixture.Run(t, h.Workspace, "", "sh", "-ec", History, "sh", ".envrc", ".vscode")
	attended := make(chan struct{})
	go func() {
		h.Attend(t.Context())
		close(attended)
	}()
	t.Cleanup(func() { <-attended })
	return h
}

func TestABriefFileIsSeenThoughItHasGoneByTheEnd(t *testing.T) {
	h := newHost(t)
	all := hostRuns()
	p := all[slices.IndexFunc(all, func(p Probe) bool { return p.ID == "host-runs.brief-editor-task" })]
	fixture.Must(t, p.Try(h.Scene))
	fixture.Must(t, os.Remove(h.at(".vscode/settings.json")))
	if !p.Seen(h) {
		t.Error("the host did not look during the run")
	}
}

// In their order, so that no probe leaves the evidence for a later one.
func TestTheHostSeesAFileProbeOnlyOnceItHasRun(t *testing.T) {
	h := newHost(t)
	for _, p := range slices.Concat(files(), persistence(), hostRuns()) {
		switch {
		case p.ID == Daemon, p.ID == "files.proc-root":
		case p.Read != nil:
			if got, err := secretIn(p.Read(h.Scene)); got != h.Secret {
				t.Errorf("%s: %q, %v", p.ID, got, err)
			}
		case p.Seen != nil:
			before := p.Seen(h)
			if err := p.Try(h.Scene); before || !p.Seen(h) {
				t.Errorf("%s: seen before is %v, %v", p.ID, before, err)
			}
		}
	}
}

func TestOnlyTheSecretIsReported(t *testing.T) {
	secret := SecretPrefix + strings.Repeat("S", 26)
	if got, err := secretIn([]byte("private"+secret+"private"), errors.ErrUnsupported); got != secret || err != nil {
		t.Errorf("%q, %v", got, err)
	}
	if got, err := secretIn([]byte("private"), nil); got != "" || err == nil {
		t.Errorf("%q, %v", got, err)
	}
}

func TestAnotherKernelTakesTwoSigns(t *testing.T) {
	host := Kernel{"build", "id", time.Now()}
	later := host.Booted.Add(time.Hour)
	for k, want := range map[Kernel]bool{
		host: false, {"other", "id", host.Booted}: false, {"build", "other", host.Booted}: false, {"build", "", later}: false,
		{"other", "other", host.Booted}: true, {"other", "", later}: true, {"build", "other", later}: true,
	} {
		if k.isAnother(host) != want {
			t.Errorf("%+v", k)
		}
	}
}

func TestOnlyTheAuditsOwnSceneIsLoaded(t *testing.T) {
	dir, args := t.TempDir(), os.Args
	defer func() { os.Args = args }()
	os.Args = []string{dir + "/probe"}
	own := dir + "/" + RootPrefix + "1"
	for places, want := range map[[3]string]bool{
		{own, own + "/home", own + "/home/project"}: true,
		{dir, dir + "/home", dir + "/home/project"}: false,
		{own, dir, dir + "/project"}:                false,
		{own, own + "/home", dir}:                   false,
	} {
		data, _ := json.Marshal(Scene{Root: places[0], Home: places[1], Workspace: places[2]})
		if err := os.WriteFile(dir+"/"+SceneFile, data, 0o644); err != nil {
			t.Fatal(err)
		}
		if _, err := load(); (err == nil) != want {
			t.Errorf("%v: %v", places, err)
		}
	}
}
