// Package cgroup limits a jail's memory, CPU and tasks with cgroups.
package cgroup

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/fault"
	"cordon/internal/linux"
)

// Limits are 0 where there is none.
type Limits struct {
	MemoryBytes int64
	// MilliCPUs is in thousandths of one core's time.
	MilliCPUs int64
	Tasks     int64
	// Unasked limits are defaults. For those, no other process is moved, and the jail leaves no limit behind.
	Unasked bool
}

// IsZero reports whether there is nothing to limit.
func (l Limits) IsZero() bool { return len(l.controllers()) == 0 }

// onlyTasks is true if cgroup v1 will do too.
func (l Limits) onlyTasks() bool { return l.MemoryBytes == 0 && l.MilliCPUs == 0 }

func (l Limits) controllers() (names []string) {
	if l.MemoryBytes > 0 {
		names = append(names, "memory")
	}
	if l.MilliCPUs > 0 {
		names = append(names, "cpu")
	}
	if l.Tasks > 0 {
		names = append(names, "pids")
	}
	return names
}

// period is the kernel's and systemd's default, in microseconds.
const period = 100_000

// Group holds one jail.
type Group struct {
	// Notice tells of a change to the host that outlasts the run, if there was one.
	Notice string
	dir    string
	// made is false for systemd's, which it removes by itself.
	made   bool
	limits Limits
}

const mount = "/sys/fs/cgroup"

// Confine moves init, which has no children yet, into a group of its own. It returns
// only once the kernel shows the limits in force.
func (h *Host) Confine(l Limits) (*Group, error) {
	g, err := h.confine(h.Init, l)
	if err != nil {
		return nil, err
	}
	g.limits = l
	return g, nil
}

func (h *Host) confine(pid int, l Limits) (*Group, error) {
	const hint = "run it in a session of systemd's, or in a cgroup v2 group that is delegated to you (docs/limits.md); " +
		"or remove limits.memory and limits.cpus"
	if parent, isV1, err := pidsV1(pid); isV1 && l.onlyTasks() {
		if err != nil {
			return nil, err
		}
		return makeGroup(parent, pid, []setting{{"pids.max", fmt.Sprint(l.Tasks)}})
	}
	if err := checkControllers(l); err != nil {
		return nil, fault.New(hint, "cannot enforce the limits: %w", err)
	}
	var systemdErr error
	if l.Unasked {
		systemdErr = h.checkSystemd(l)
	}
	if systemdErr == nil {
		var g *Group
		if g, systemdErr = askSystemd(pid, l); systemdErr == nil {
			return g, nil
		}
	}
	g, err := makeDelegated(pid, l)
	if err != nil {
		g.Remove()
		return nil, fault.New(hint, "cannot enforce the limits with cgroup v2: %w; and %w", systemdErr, err)
	}
	return g, nil
}

func read(path string) string {
	data, _ := os.ReadFile(path)
	return strings.TrimSpace(string(data))
}

// setting is a file of a group's, and its text.
type setting struct{ file, text string }

// makeGroup writes the settings in order, and stops at the first that fails.
func makeGroup(parent string, pid int, settings []setting) (*Group, error) {
	removeStale(parent)
	g := &Group{dir: parent + "/" + jailPrefix + strconv.Itoa(pid), made: true}
	if err := os.MkdirAll(g.dir, 0o755); err != nil {
		return nil, err
	}
	// The process goes in last, once the limits are there.
	for _, s := range append(settings, setting{"cgroup.procs", strconv.Itoa(pid)}) {
		err := linux.WriteSetting(g.dir+"/"+s.file, s.text)
		if err != nil && (s.file != swapFile || !linux.Missing(err)) {
			g.Remove()
			return nil, fmt.Errorf("write %s/%s: %w", g.dir, s.file, err)
		}
	}
	return g, nil
}

// swapFile is missing on a kernel that does not count swap.
const swapFile = "memory.swap.max"

// lacks returns a controller that the limits need, and a file does not list.
func lacks(path string, l Limits) string {
	listed := strings.Fields(read(path))
	for _, name := range l.controllers() {
		if !slices.Contains(listed, name) {
			return name
		}
	}
	return ""
}

func groupOf(pid int) string {
	for line := range strings.Lines(read("/proc/" + strconv.Itoa(pid) + "/cgroup")) {
		if path, ok := strings.CutPrefix(strings.TrimSpace(line), "0::"); ok && !strings.Contains(path, "/..") {
			return filepath.Join(mount, path)
		}
	}
	return ""
}

func (g *Group) verify(pid int, l Limits) error {
	if groupOf(pid) != g.dir {
		return errors.New("the jail was not moved into its group")
	}
	return g.enforces(l)
}

func (g *Group) enforces(l Limits) error {
	memory, memoryErr := strconv.ParseInt(read(g.dir+"/memory.max"), 10, 64)
	tasks, tasksErr := strconv.ParseInt(read(g.dir+"/pids.max"), 10, 64)
	var quota, per int64
	_, cpuErr := fmt.Sscan(read(g.dir+"/cpu.max"), &quota, &per)
	switch swap, swapErr := os.ReadFile(g.dir + "/" + swapFile); {
	case l.MemoryBytes > 0 && (memoryErr != nil || memory > l.MemoryBytes || !linux.Missing(swapErr) && string(swap) != "0\n"):
		return errors.New("the memory controller is not delegated to you")
	case l.Tasks > 0 && (tasksErr != nil || tasks > l.Tasks):
		return errors.New("the pids controller is not delegated to you")
	case l.MilliCPUs > 0 && (cpuErr != nil || quota*1000 > l.MilliCPUs*per):
		return errors.New("the cpu controller is not delegated to you")
	}
	return nil
}

// Kills counts the processes that the kernel has killed for want of memory.
func (g *Group) Kills() int {
	if g == nil || g.limits.MemoryBytes == 0 {
		return 0
	}
	return g.count("memory.events", "oom_kill")
}

// LimitsTasks is false for a nil Group.
func (g *Group) LimitsTasks() bool { return g != nil && g.limits.Tasks > 0 }

// RefusedForks counts those that the limit on tasks has stopped.
func (g *Group) RefusedForks() int {
	if !g.LimitsTasks() {
		return 0
	}
	return g.count("pids.events", "max")
}

func (g *Group) count(file, event string) (n int) {
	if _, rest, found := strings.Cut(read(g.dir+"/"+file), event+" "); found {
		_, _ = fmt.Sscan(rest, &n)
	}
	return n
}

// Empty kills what is left in the group. Without namespaces the jail would outlive an init that the kernel has killed for memory.
func (g *Group) Empty() {
	const tries, pause = 500, 10 * time.Millisecond
	for try := 0; g != nil && try < tries; try++ {
		left := strings.Fields(read(g.dir + "/cgroup.procs"))
		if len(left) == 0 {
			return
		}
		// cgroup v1 lacks this file.
		if linux.WriteSetting(g.dir+"/cgroup.kill", "1") != nil {
			for _, number := range left {
				if pid, err := strconv.Atoi(number); err == nil && pid > 0 {
					_ = unix.Kill(pid, unix.SIGKILL)
				}
			}
		}
		time.Sleep(pause)
	}
}

// Remove is for when the group is empty.
func (g *Group) Remove() {
	if g != nil && g.made {
		_ = os.Remove(g.dir)
	}
}
