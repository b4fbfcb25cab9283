package cgroup

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// ConfineTasks limits only the number of tasks, for which cgroup v1 will do too.
func ConfineTasks(pid int, tasks int64) (*Group, error) {
	for line := range strings.Lines(read("/proc/" + strconv.Itoa(pid) + "/cgroup")) {
		_, own, isV1 := strings.Cut(strings.TrimSpace(line), ":pids:")
		if !isV1 {
			continue
		}
		parent := filepath.Join(mount, "pids", own)
		if _, err := os.Stat(parent + "/tasks"); err != nil || strings.Contains(own, "/..") {
			return nil, errors.New("the pids controller is not mounted")
		}
		removeStale(parent)
		g := &Group{dir: parent + "/" + jailPrefix + strconv.Itoa(pid), made: true}
		err := cmp.Or(os.MkdirAll(g.dir, 0o755), write(g.dir+"/pids.max", fmt.Sprint(tasks)), write(g.dir+"/cgroup.procs", strconv.Itoa(pid)))
		if err != nil {
			g.Remove()
			return nil, err
		}
		return g, nil
	}
	return Confine(pid, Limits{Tasks: tasks})
}
