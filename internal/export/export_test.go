package export

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/opencontainers/runc/libcontainer/configs"
	"github.com/opencontainers/runc/libcontainer/configs/validate"
	"github.com/opencontainers/runtime-spec/specs-go"

	"cordon/profiles"
	"cordon/test/fixture"
)

func sample(project string) Layout {
	return Layout{
		Dir: project, Args: []string{"echo", "it's $HOME"}, Env: []string{"SET=a b", "TERM=from-the-host"}, Passed: []string{"TERM"},
		Pins: []string{project, project + "/.git"},
		Entries: []Entry{
			{Kind: Write, Path: project, Dir: true}, {Kind: Hidden, Path: project + "/.env"},
			{Kind: Read, Path: project + "/.git/config"}, {Kind: ReadOnlyLink, Path: project + "/sub/link"},
		},
	}
}

// runcsView is the part of a bundle that libcontainer checks. Its own conversion needs cgo.
func runcsView(dir string, s specs.Spec) *configs.Config {
	c := &configs.Config{Rootfs: dir + "/" + s.Root.Path, RootlessEUID: true, MaskPaths: s.Linux.MaskedPaths, ReadonlyPaths: s.Linux.ReadonlyPaths}
	names := map[specs.LinuxNamespaceType]configs.NamespaceType{
		"user": configs.NEWUSER, "mount": configs.NEWNS, "pid": configs.NEWPID, "ipc": configs.NEWIPC,
		"uts": configs.NEWUTS, "cgroup": configs.NEWCGROUP, "network": configs.NEWNET,
	}
	for _, n := range s.Linux.Namespaces {
		c.Namespaces.Add(names[n.Type], n.Path)
	}
	for _, m := range s.Linux.UIDMappings {
		c.UIDMappings = append(c.UIDMappings, configs.IDMap{ContainerID: int64(m.ContainerID), HostID: int64(m.HostID), Size: int64(m.Size)})
	}
	for _, m := range s.Linux.GIDMappings {
		c.GIDMappings = append(c.GIDMappings, configs.IDMap{ContainerID: int64(m.ContainerID), HostID: int64(m.HostID), Size: int64(m.Size)})
	}
	for _, m := range s.Mounts {
		c.Mounts = append(c.Mounts, &configs.Mount{Source: m.Source, Destination: m.Destination, Device: m.Type})
	}
	return c
}

func TestABundleIsValidAndHiddenFromItsOwnCommand(t *testing.T) {
	project := fixture.Dir(t)
	dir := project + "/out/bundle"
	_, err := OCI(sample(project), dir, false)
	fixture.Must(t, err)
	var s specs.Spec
	data, err := os.ReadFile(dir + "/config.json")
	fixture.Must(t, err)
	fixture.Must(t, json.Unmarshal(data, &s))
	fixture.Must(t, validate.Validate(runcsView(dir, s)))

	var got []string
	for _, m := range s.Mounts {
		if path, ours := strings.CutPrefix(m.Destination, project); ours {
			got = append(got, path+" "+m.Options[3]+" "+strings.TrimRight(strings.TrimPrefix(m.Source, project), "0123456789"))
		}
	}
	want := []string{
		" rw ", "/.env ro /out/bundle/files/", "/.git rw /.git", "/.git/config ro /.git/config",
		"/out rw /out", "/out/bundle ro /out/bundle/files/", "/sub ro /sub",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}

	s.Linux.UIDMappings = nil
	if validate.Validate(runcsView(dir, s)) == nil {
		t.Error("a rootless bundle without a uid passes")
	}
	if _, err := OCI(sample(project), dir, false); err == nil {
		t.Error("a bundle was written over another")
	}
}

func TestTheBwrapScriptKeepsWordsAndHoldsNoValueOfTheHosts(t *testing.T) {
	dir := fixture.Dir(t)
	script, _, err := Bwrap(sample("/a project"))
	fixture.Must(t, err)
	if strings.Contains(script, "from-the-host") {
		t.Errorf("the value is in\n%s", script)
	}
	// A shell function plays env, and prints what bubblewrap would be given.
	got := fixture.Run(t, dir, "", "sh", "-c", `env() { printf '<%s>' "$@"; }; TERM='at run time'; `+script)
	for _, want := range []string{
		"<-i><TERM=at run time><bwrap>", "<--setenv><SET><a b>", "<--bind></a project></a project>", "<--unshare-net>", "<--><echo><it's $HOME>",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("%s is not in %s", want, got)
		}
	}
}

func TestNarrowingNeverGivesMore(t *testing.T) {
	p := &profiles.Policy{Workspace: profiles.WorkspaceReview, Network: profiles.Network{Mode: profiles.NetworkPublic}}
	lost := strings.Join(Narrow(p), "\n")
	if p.Workspace != profiles.WorkspaceRead || p.Network.Mode != profiles.NetworkNone ||
		!strings.Contains(lost, "no network") || !strings.Contains(lost, "no review") {
		t.Errorf("got %+v, and was told\n%s", p, lost)
	}
}
