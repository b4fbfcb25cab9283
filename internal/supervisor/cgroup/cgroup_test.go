package cgroup

import (
	"context"
	"errors"
	"os"
	"slices"
	"testing"

	systemd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"
)

func TestScopeSurvivesOneKillForMemory(t *testing.T) {
	unknown := dbus.Error{Name: "org.freedesktop.DBus.Error.PropertyReadOnly"}
	denied := dbus.Error{Name: "org.freedesktop.DBus.Error.AccessDenied"}
	for name, c := range map[string]struct {
		// refusal is systemd's answer to OOMPolicy.
		refusal error
		result  string
		// asked says, for each request, whether it had OOMPolicy.
		asked []bool
		ok    bool
	}{
		"a systemd that has the property": {nil, "done", []bool{true}, true},
		"systemd 249":                     {unknown, "done", []bool{true, false}, true},
		"any other refusal":               {denied, "done", []bool{true}, false},
		"a job that fails":                {nil, "failed", []bool{true}, false},
	} {
		var asked []bool
		var last string
		start := func(_ context.Context, unit, _ string, list []systemd.Property, done chan<- string) (int, error) {
			has := func(name, value string) bool {
				return slices.ContainsFunc(list, func(p systemd.Property) bool { return p.Name == name && p.Value.String() == value })
			}
			if !has("MemoryMax", "@t 1024") || !has("MemorySwapMax", "@t 0") || unit == last {
				t.Errorf("%s: asked for %s with %v", name, unit, list)
			}
			last = unit
			asked = append(asked, has("OOMPolicy", `"continue"`))
			if has("OOMPolicy", `"continue"`) && c.refusal != nil {
				return 0, c.refusal
			}
			done <- c.result
			return 1, nil
		}
		unit, err := startScope(t.Context(), start, properties(1, Limits{MemoryBytes: 1024}))
		if (err == nil) != c.ok || c.ok && unit != last || !slices.Equal(asked, c.asked) {
			t.Errorf("%s: got %q, %v, after %v", name, unit, err, asked)
		}
	}
}

// A plain directory plays the cgroup: a file that is missing is a limit that cannot be written.
func TestNoProcessJoinsAGroupWithoutItsLimits(t *testing.T) {
	for _, limitWorks := range []bool{true, false} {
		parent := t.TempDir()
		dir := parent + "/cordon-1"
		err := errors.Join(os.Mkdir(dir, 0o755), os.WriteFile(dir+"/cgroup.procs", nil, 0o644))
		if limitWorks {
			err = errors.Join(err, os.WriteFile(dir+"/memory.max", nil, 0o644))
		}
		if err != nil {
			t.Fatal(err)
		}
		_, err = makeGroup(parent, 1, []setting{{"memory.max", "1024"}, {swapFile, "0"}})
		if joined := read(dir+"/cgroup.procs") == "1"; joined != limitWorks || (err == nil) != limitWorks {
			t.Errorf("with a limit that works %t: joined %t, %v", limitWorks, joined, err)
		}
	}
}

func TestLimitsAreReadBack(t *testing.T) {
	limits := Limits{MemoryBytes: 1024, MilliCPUs: 500, Tasks: 10}
	inForce := map[string]string{"memory.max": "1024\n", swapFile: "0\n", "cpu.max": "50000 100000\n", "pids.max": "10\n"}
	for _, spoilt := range []setting{
		{}, {"memory.max", "max\n"}, {"memory.max", "4096\n"}, {swapFile, "max\n"},
		{"cpu.max", "max 100000\n"}, {"cpu.max", "60000 100000\n"}, {"pids.max", "max\n"}, {"pids.max", "11\n"},
	} {
		g := &Group{dir: t.TempDir()}
		for file, text := range inForce {
			if file == spoilt.file {
				text = spoilt.text
			}
			if err := os.WriteFile(g.dir+"/"+file, []byte(text), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if err := g.enforces(limits); (err == nil) != (spoilt == setting{}) {
			t.Errorf("with %q: %v", spoilt, err)
		}
	}
}
