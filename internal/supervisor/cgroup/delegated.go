package cgroup

import (
	"cmp"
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

// makeDelegated works under the process's own group, whose limits then still hold, or
// else beside it, if only the group above is the user's.
func makeDelegated(pid int, l Limits) (*Group, error) {
	own := groupOf(pid)
	parent := own
	if usable := lacks(own+"/cgroup.controllers", l) == "" && unix.Access(own, unix.W_OK) == nil; own != mount && (!usable || filepath.Base(own) == restName) {
		parent = filepath.Dir(own)
	}
	if own == "" || unix.Access(parent, unix.W_OK) != nil {
		return nil, fmt.Errorf("the group %s is not delegated to you", own)
	} else if missing := lacks(parent+"/cgroup.controllers", l); missing != "" {
		return nil, fmt.Errorf("the %s controller is not delegated to %s", missing, parent)
	}
	if err := enable(parent, l); err != nil {
		return nil, err
	}
	removeStale(parent)
	g := &Group{dir: parent + "/" + jailPrefix + strconv.Itoa(pid), made: true}
	err := os.MkdirAll(g.dir, 0o755)
	if l.MemoryBytes > 0 {
		err = cmp.Or(err, write(g.dir+"/memory.max", fmt.Sprint(l.MemoryBytes)))
		_ = write(g.dir+"/memory.swap.max", "0")
	}
	if l.Tasks > 0 {
		err = cmp.Or(err, write(g.dir+"/pids.max", fmt.Sprint(l.Tasks)))
	}
	if l.MilliCPUs > 0 {
		err = cmp.Or(err, write(g.dir+"/cpu.max", fmt.Sprint(l.MilliCPUs*period/1000, period)))
	}
	if err = cmp.Or(err, write(g.dir+"/cgroup.procs", strconv.Itoa(pid)), g.verify(pid, l)); err != nil {
		g.Remove()
		return nil, err
	}
	return g, nil
}

func enable(parent string, l Limits) (err error) {
	// More than once, since a process that is not moved yet may fork.
	for range 5 {
		if lacks(parent+"/cgroup.subtree_control", l) == "" {
			return nil
		}
		if _, notRoot := os.Stat(parent + "/cgroup.type"); notRoot == nil {
			for pid := range strings.FieldsSeq(read(parent + "/cgroup.procs")) {
				_ = os.Mkdir(parent+"/"+restName, 0o755)
				_ = write(parent+"/"+restName+"/cgroup.procs", pid)
			}
		}
		if err = write(parent+"/cgroup.subtree_control", "+"+strings.Join(l.controllers(), " +")); !errors.Is(err, unix.EBUSY) {
			return err
		}
	}
	return err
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
