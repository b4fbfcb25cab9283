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

	"cordon/internal/fault"
	"cordon/internal/linux"
)

// Limits are 0 where there is none.
type Limits struct {
	MemoryBytes int64
	// MilliCPUs is in thousandths of one core's time.
	MilliCPUs int64
	Tasks     int64
}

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
	dir string
	// made is false for systemd's, which it removes by itself.
	made bool
}

const mount = "/sys/fs/cgroup"

// Confine moves a process that has no children yet into a group of its own. It returns
// only once the kernel shows the limits in force.
func Confine(pid int, l Limits) (*Group, error) {
	const hint = "run it in a session of systemd's, or in a cgroup v2 group that is delegated to you (docs/limits.md); or remove limits.memory and limits.cpus"
	if missing := lacks(mount+"/cgroup.controllers", l); missing != "" {
		return nil, fault.New(hint, "cannot enforce the limits: cgroup v2 has no %s controller on this host", missing)
	}
	g, systemdErr := askSystemd(pid, l)
	if systemdErr == nil {
		return g, nil
	}
	g, err := makeDelegated(pid, l)
	if err != nil {
		return nil, fault.New(hint, "cannot enforce the limits with cgroup v2: %w; and %w", systemdErr, err)
	}
	return g, nil
}

func read(path string) string {
	data, _ := os.ReadFile(path)
	return strings.TrimSpace(string(data))
}

func write(path, text string) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}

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
	memory, memoryErr := strconv.ParseInt(read(g.dir+"/memory.max"), 10, 64)
	tasks, tasksErr := strconv.ParseInt(read(g.dir+"/pids.max"), 10, 64)
	var quota, per int64
	_, cpuErr := fmt.Sscan(read(g.dir+"/cpu.max"), &quota, &per)
	switch swap, swapErr := os.ReadFile(g.dir + "/memory.swap.max"); {
	case groupOf(pid) != g.dir:
		return errors.New("the jail was not moved into its group")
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
func (g *Group) Kills() (n int) {
	if g != nil {
		_, rest, _ := strings.Cut(read(g.dir+"/memory.events"), "oom_kill ")
		_, _ = fmt.Sscan(rest, &n)
	}
	return n
}

// Remove is for when the group is empty.
func (g *Group) Remove() {
	if g != nil && g.made {
		_ = os.Remove(g.dir)
	}
}
