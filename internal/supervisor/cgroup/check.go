package cgroup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/godbus/dbus/v5"

	"cordon/internal/linux"
)

// Host tells which limits Confine could put in force, and changes nothing. It asks systemd at most once.
type Host struct {
	// Init is the jail's process, if there is one yet.
	Init int

	asked      bool
	manager    string
	managerErr error
}

// Check returns why a jail cannot have these limits, or nil.
func (h *Host) Check(l Limits) error {
	if l.onlyTasks() {
		if _, isV1, err := pidsV1(os.Getpid()); isV1 {
			return err
		}
	}
	if err := checkControllers(l); err != nil {
		return err
	}
	systemdErr := h.checkSystemd(l)
	if systemdErr == nil {
		return nil
	}
	if _, err := delegatedParent(os.Getpid(), h.Init, l); err != nil {
		return fmt.Errorf("%w; and %w", systemdErr, err)
	}
	return nil
}

func checkControllers(l Limits) error {
	if missing := lacks(mount+"/cgroup.controllers", l); missing != "" {
		return fmt.Errorf("cgroup v2 has no %s controller on this host", missing)
	}
	return nil
}

func (h *Host) checkSystemd(l Limits) error {
	if !h.asked {
		h.asked = true
		h.manager, h.managerErr = managersGroup()
	}
	if h.managerErr != nil {
		return h.managerErr
	}
	if missing := lacks(h.manager+"/cgroup.controllers", l); missing != "" {
		return fmt.Errorf("systemd: the %s controller is not delegated to you", missing)
	}
	if !l.Unasked {
		return nil
	}
	// A scope goes into a slice under the manager's group.
	return keepsLimits(groupOf(os.Getpid()), h.manager, l)
}

// managersGroup is the group of the systemd that would make the scope.
func managersGroup() (string, error) {
	if !systemdRuns() {
		return "", noSystemdError{}
	}
	ctx, cancel := context.WithTimeout(context.Background(), shortPatience)
	defer cancel()
	conn, err := dialBus(ctx)
	if err != nil {
		return "", fmt.Errorf("systemd: %w", err)
	}
	defer func() { _ = conn.Close() }()
	var path string
	const service = "org.freedesktop.systemd1"
	err = conn.Object(service, "/org/freedesktop/systemd1").
		CallWithContext(ctx, "org.freedesktop.DBus.Properties.Get", dbus.FlagNoAutoStart, service+".Manager", "ControlGroup").
		Store(&path)
	if err != nil {
		return "", fmt.Errorf("systemd: %w", err)
	}
	// From another PID namespace its processes are listed as 0. There it would take the jail's PID for some other process's.
	group := filepath.Join(mount, path)
	if !slices.ContainsFunc(strings.Fields(read(group+"/init.scope/cgroup.procs")), func(pid string) bool { return pid != "0" }) {
		return "", errors.New("systemd runs outside this container")
	}
	return group, nil
}

// keepsLimits fails if a jail that moves from one group to beneath another would leave a limit behind.
func keepsLimits(from, to string, l Limits) error {
	for dir := from; linux.Within(dir, mount) && !linux.Within(to, dir); dir = filepath.Dir(dir) {
		for _, file := range []string{"memory.max", "memory.high", "cpu.max", "cpuset.cpus", "io.max"} {
			if text := read(dir + "/" + file); text != "" && !strings.HasPrefix(text, "max") {
				return fmt.Errorf("the jail would escape %s/%s", dir, file)
			}
		}
		// systemd gives every unit one of these, so only a stricter one counts.
		if tasks, err := strconv.ParseInt(read(dir+"/pids.max"), 10, 64); err == nil && tasks < l.Tasks {
			return fmt.Errorf("the jail would escape %s/pids.max", dir)
		}
	}
	return nil
}

// FitTasks lowers a limit on tasks to the one that cordon is under, so that a jail in a new group keeps that.
func FitTasks(tasks int64) int64 {
	for dir := groupOf(os.Getpid()); linux.Within(dir, mount); dir = filepath.Dir(dir) {
		if held, err := strconv.ParseInt(read(dir+"/pids.max"), 10, 64); err == nil {
			tasks = min(tasks, held)
		}
	}
	return tasks
}

// disturbsNothing fails unless a group can be made under parent while every other process stays where it is.
func disturbsNothing(own, parent string, init int, l Limits) error {
	_, notRoot := os.Stat(parent + "/cgroup.type")
	if notRoot == nil && lacks(parent+"/cgroup.subtree_control", l) != "" {
		for pid := range strings.FieldsSeq(read(parent + "/cgroup.procs")) {
			if !isCordons(pid, init) {
				return fmt.Errorf("other processes would have to leave the group %s", parent)
			}
		}
	}
	return keepsLimits(own, parent, l)
}

func isCordons(pid string, init int) bool {
	return pid == strconv.Itoa(os.Getpid()) || init != 0 && pid == strconv.Itoa(init)
}
