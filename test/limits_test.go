package test

import (
	"os"
	"strconv"
	"strings"
	"testing"
)

func TestTimeout(t *testing.T) {
	w := newWorld(t)
	w.withFlags("--timeout", "1h").sh("exit 3").exits(3)
	w.withFlags("--timeout", "2s").sh("trap 'echo polite; exit 0' TERM; kill -STOP $$; sleep 1000").exits(124).shows("polite").says("limits.timeout")
	w.withProfile("limits.timeout = '1s'").sh("trap '' TERM; sleep 1000").exits(124)
	w.do("log").shows("limit    timeout").shows("status 124")
}

func (r result) number() int {
	n, _ := strconv.Atoi(strings.Fields(r.stdout + " 0")[0])
	return n
}

func TestProcessLimit(t *testing.T) {
	w := newWorld(t)
	w.probe("spawn", "100").prints("100\nok")
	w = w.withProfile("limits.processes = 40")
	for _, limited := range []*world{w, w.withoutCgroups()} {
		r := limited.sh("ulimit -p unlimited 2>/dev/null; exec probe spawn 100").shows("EAGAIN")
		r.check(r.number() > 20 && r.number() <= 45, "about 40 processes")
		// Those that have ended make room.
		limited.sh("i=0; while [ $((i += 1)) -le 100 ]; do /bin/true || exit; done").succeeds()
	}
}

func (w *world) withoutCgroups() *world {
	if _, err := os.Stat("/sys/fs/cgroup"); err != nil {
		return w
	}
	return w.withHost("tmpfs=/sys/fs/cgroup")
}

func TestPrivateDirectoriesHaveASize(t *testing.T) {
	w := newWorld(t)
	for _, dir := range []string{"/tmp", "/var/tmp", "/dev/shm", "$HOME"} {
		fill := "head -c 3000000 /dev/zero >" + dir + "/large"
		w.sh(fill).succeeds()
		w.withProfile("limits.tmp = '2M'").sh(fill).fails().says("No space left")
	}
	w.sh(`test $(df -k --output=size /tmp | tail -1) -lt $(($(awk '/MemTotal/ { print $2 }' /proc/meminfo) / 3))`).succeeds()
}

func TestLimitsWithoutCgroupsAreRefused(t *testing.T) {
	w := newWorld(t).withoutCgroups()
	w.withProfile("limits.memory = '1G'").refuses("cgroup v2", "memory")
	w.withProfile("limits.cpus = 1.5").refuses("cgroup v2", "cpu")
	w.withProfile("limits.cpus = 1.5").cordon("show").shows("limits.cpus")
}
