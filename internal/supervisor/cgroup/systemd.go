package cgroup

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// askSystemd has the process put in a scope. busctl spares the binary a D-Bus library.
func askSystemd(pid int, l Limits) (*Group, error) {
	const patience = 10 * time.Second
	// Not from PATH, which may lead into the workspace.
	places := []string{"/usr/bin/busctl", "/bin/busctl", "/run/current-system/sw/bin/busctl"}
	i := slices.IndexFunc(places, func(path string) bool { _, err := os.Stat(path); return err == nil })
	if _, err := os.Stat("/run/systemd/system"); err != nil || i < 0 {
		return nil, errors.New("systemd is not running")
	}
	unit, bus := "cordon-"+rand.Text()+".scope", "--user"
	if os.Geteuid() == 0 {
		bus = "--system"
	}
	properties := [][]string{{"PIDs", "au", "1", strconv.Itoa(pid)}, {"CollectMode", "s", "inactive-or-failed"}}
	if l.MemoryBytes > 0 {
		properties = append(properties, []string{"MemoryMax", "t", fmt.Sprint(l.MemoryBytes)}, []string{"MemorySwapMax", "t", "0"})
	}
	if l.Tasks > 0 {
		properties = append(properties, []string{"TasksMax", "t", fmt.Sprint(l.Tasks)})
	}
	if l.MilliCPUs > 0 {
		properties = append(properties, []string{"CPUQuotaPerSecUSec", "t", fmt.Sprint(l.MilliCPUs * 1000)})
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	args := slices.Concat([]string{
		bus, "call", "org.freedesktop.systemd1", "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager",
		"StartTransientUnit", "ssa(sv)a(sa(sv))", unit, "fail", strconv.Itoa(len(properties)),
	}, slices.Concat(properties...), []string{"0"})
	if out, err := exec.CommandContext(ctx, places[i], args...).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("systemd: %s (%w)", strings.TrimSpace(string(out)), err)
	}
	// The call returns before the job is done.
	err := errors.New("the jail was not moved into its scope")
	for settled := 0; ctx.Err() == nil && settled < 100; time.Sleep(time.Millisecond) {
		if g := (&Group{dir: groupOf(pid)}); filepath.Base(g.dir) == unit {
			if err = g.verify(pid, l); err == nil {
				return g, nil
			}
			settled++
		}
	}
	return nil, fmt.Errorf("systemd: %w", err)
}
