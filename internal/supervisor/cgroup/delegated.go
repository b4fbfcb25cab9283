package cgroup

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
)

const (
	jailPrefix = "cordon-"
	// A group whose children have limits may hold no processes, so they are moved here.
	restName = "cordon.rest"
)

// delegatedParent is the process's own group, whose limits then still hold, or
// else the group above, if only that is the user's.
func delegatedParent(pid, init int, l Limits) (string, error) {
	own := groupOf(pid)
	parent := own
	usable := lacks(own+"/cgroup.controllers", l) == "" && unix.Access(own, unix.W_OK) == nil
	if own != mount && (!usable || filepath.Base(own) == restName) {
		parent = filepath.Dir(own)
	}
	if own == "" || unix.Access(parent, unix.W_OK) != nil {
		return "", fmt.Errorf("the group %s is not delegated to you", own)
	} else if missing := lacks(parent+"/cgroup.controllers", l); missing != "" {
		return "", fmt.Errorf("the %s controller is not delegated to %s", missing, parent)
	}
	if l.Unasked {
		return parent, disturbsNothing(own, parent, init, l)
	}
	return parent, nil
}

func makeDelegated(pid int, l Limits) (*Group, error) {
	parent, err := delegatedParent(pid, pid, l)
	if err != nil {
		return nil, err
	}
	moved, err := enable(parent, l, pid)
	if err != nil {
		return nil, err
	}
	var settings []setting
	if l.MemoryBytes > 0 {
		settings = append(settings, setting{"memory.max", fmt.Sprint(l.MemoryBytes)}, setting{swapFile, "0"})
	}
	if l.Tasks > 0 {
		settings = append(settings, setting{"pids.max", fmt.Sprint(l.Tasks)})
	}
	if l.MilliCPUs > 0 {
		settings = append(settings, setting{"cpu.max", fmt.Sprint(l.MilliCPUs*period/1000, period)})
	}
	g, err := makeGroup(parent, pid, settings)
	if err != nil {
		return nil, err
	}
	if moved > 0 {
		g.Notice = fmt.Sprintf("moved %d other processes from the cgroup %s to %s beneath it, as the kernel requires for limits; "+
			"to avoid that, start cordon in a group of its own", moved, parent, restName)
	}
	return g, g.verify(pid, l)
}

// enable turns the controllers on for parent's children. It counts the processes that it has moved, besides cordon's.
func enable(parent string, l Limits, initPID int) (moved int, err error) {
	// More than once, since a process that is not moved yet may fork.
	for range 5 {
		if lacks(parent+"/cgroup.subtree_control", l) == "" {
			return moved, nil
		}
		if _, notRoot := os.Stat(parent + "/cgroup.type"); notRoot == nil {
			for pid := range strings.FieldsSeq(read(parent + "/cgroup.procs")) {
				if l.Unasked && !isCordons(pid, initPID) {
					continue
				}
				_ = os.Mkdir(parent+"/"+restName, 0o755)
				err := linux.WriteSetting(parent+"/"+restName+"/cgroup.procs", pid)
				if err == nil && !isCordons(pid, initPID) {
					moved++
				}
			}
		}
		err = linux.WriteSetting(parent+"/cgroup.subtree_control", "+"+strings.Join(l.controllers(), " +"))
		if !errors.Is(err, unix.EBUSY) {
			break
		}
	}
	return moved, err
}

// removeStale removes the groups of supervisors that were killed.
func removeStale(parent string) {
	for _, entry := range linux.List(parent) {
		number, ours := strings.CutPrefix(entry.Name(), jailPrefix)
		if pid, err := strconv.Atoi(number); ours && err == nil && errors.Is(unix.Kill(pid, 0), unix.ESRCH) {
			_ = os.Remove(parent + "/" + entry.Name())
		}
	}
}

// pidsV1 returns a process's group, on a host whose pids controller belongs to cgroup v1.
func pidsV1(pid int) (dir string, isV1 bool, err error) {
	for line := range strings.Lines(read("/proc/" + strconv.Itoa(pid) + "/cgroup")) {
		_, own, isV1 := strings.Cut(strings.TrimSpace(line), ":pids:")
		if !isV1 {
			continue
		}
		dir = filepath.Join(mount, "pids", own)
		if _, err := os.Stat(dir + "/tasks"); err != nil || strings.Contains(own, "/..") {
			return "", true, errors.New("the pids controller is not mounted")
		}
		if unix.Access(dir, unix.W_OK) != nil {
			return "", true, fmt.Errorf("the group %s is not delegated to you", dir)
		}
		return dir, true, nil
	}
	return "", false, nil
}
