package test

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	"cordon/internal/linux"
)

var (
	atOnce = flag.Int("at-once", 20, "jails that TestLoad holds at one time")
	inARow = flag.Int("in-a-row", 50, "jails that TestLoad starts one after another")
)

func TestLoad(t *testing.T) {
	w := newRepository(t).withProfile(`files.cache = ["~/.cache/tool"]`)
	w.write(w.home+"/.cache/tool/warm", "")
	w = w.withEnv("TMPDIR="+w.root, "LOAD="+w.root)
	// Each jail at once has its own layer of a cache, which is kept, and all share one record.
	const state = `find ../.. | grep -v -e '/cache/[0-9]' -e '/log\.1$' | sort; cat /proc/self/mountinfo`
	w.run("true").succeeds()
	before := w.bare(state).stdout

	var running []*process
	for i := range *atOnce {
		running = append(running, w.start(w.withFlags("--env", "LOAD").jailed("sh", "-c", fmt.Sprintf("echo %d >~/.cache/tool/own; echo ready; read go; cat ~/.cache/tool/own", i))))
	}
	for _, p := range running {
		p.proceed()
	}
	for i, p := range running {
		p.expect(fmt.Sprint(i))
		p.exits(0)
	}
	// These also start at once.
	w.bare(fmt.Sprintf(`for i in $(seq %d); do cordon run -q %s echo ran & done | grep -c ran`, *atOnce, strings.Join(w.flags, " "))).prints(fmt.Sprint(*atOnce))
	for left := *inARow; left > 0; left -= 500 {
		w.bare(fmt.Sprintf(`for i in $(seq %d); do cordon run -q %s true || exit; done`, min(left, 500), strings.Join(w.flags, " "))).succeeds().omits("warning")
	}

	w.bare(state).prints(strings.TrimSpace(before))
	if left := append(processesWith("environ", "LOAD="+w.root), processesWith("mountinfo", w.project)...); len(left) > 0 {
		t.Errorf("%v are left", left)
	}
}

// The namespace's own limits make a leak of descriptors or namespaces fail a later start.
func TestLoadLeavesNothingInTheKernel(t *testing.T) {
	limits := newWorld(t).withHost("file=/proc/sys/user/max_inotify_instances=30", "file=/proc/sys/user/max_mnt_namespaces=30")
	limits.bare(fmt.Sprintf("for i in $(seq %d); do cordon run -q true || exit; done", min(*inARow*2, 1000))).succeeds()
}

func TestRunningOutIsAClearRefusal(t *testing.T) {
	w := newRepository(t)
	for limit, want := range map[string]string{
		"max_user_namespaces": "max_user_namespaces", "max_net_namespaces": "limit on namespaces", "max_mnt_namespaces": "limit on namespaces",
		"max_pid_namespaces": "limit on namespaces", "max_inotify_instances": "max_user_instances", "max_inotify_watches": "max_user_watches",
	} {
		if linux.Sysctl("user/"+limit) == "" {
			t.Fatal("this kernel lacks", limit)
		}
		w.withHost("file=/proc/sys/user/" + limit + "=0").refuses(want)
	}
}
