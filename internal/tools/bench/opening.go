package main

import (
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/initproc/notify" //nolint:depguard // Its filter is measured by itself.
	"cordon/landlock"
	"cordon/seccomp"
)

// opening measures what each layer adds to opening, reading and closing a small file in a repository.
func (f *fixture) opening(t *table, rounds, files int) {
	// One process differs from the next by a percent or so, and many of them even that out.
	const roundsPerProcess = 20
	g := goal{"opening small files", "a Landlock ruleset alone", 1.02}
	if !t.wants(g) {
		return
	}
	files = min(files, 500)
	dir := f.newProject("opening", teamFiles, files, "int x;\n")
	opener := f.lend(dir)
	mounts := f.sameBubblewrap(dir, opener, "open", "none")
	mounts.name = "namespaces and mounts"
	filter := slices.Index(mounts.args, "--seccomp")
	mounts.args = slices.Delete(mounts.args, filter, filter+2)
	alone := func(name, layers string) subject {
		return subject{name: name, dir: dir, args: []string{opener, "open", layers}}
	}
	const native, onlyLandlock, all = 0, 2, 6
	subjects := []subject{
		native: alone("nothing", "none"),
		mounts,
		onlyLandlock: alone("Landlock", "landlock"),
		alone("a seccomp filter that allows all", "empty"),
		alone("cordon's seccomp filter", "seccomp"),
		alone("that and the notification filter", "seccomp,notify"),
		all: {name: "all layers", dir: dir, args: f.jailed(opener, "open", "none")},
	}
	times := make([]series, len(subjects))
	for left := rounds; left > 0; left -= roundsPerProcess {
		var commands []*exec.Cmd
		for _, s := range subjects {
			cmd := f.commandFor(s)
			defer closeInputs(cmd)
			commands = append(commands, cmd)
		}
		workInTurn(times, commands, min(left, roundsPerProcess))
	}
	each := func(i int) string { return fmt.Sprintf("%.2f µs", 1000*ms(times[i].median())/float64(files)) }
	ratio := times[all].over(times[onlyLandlock])
	t.row(g, each(all), each(onlyLandlock), fmt.Sprintf("%.3fx", ratio), verdict(fmt.Sprintf("at most %.2fx", g.ratio), ratio <= g.ratio))
	for i := native + 1; i < len(subjects); i++ {
		layer := goal{measure: "  under " + subjects[i].name, against: "no jail"}
		t.row(layer, each(i), each(native), fmt.Sprintf("%.3fx", times[i].over(times[native])), "")
	}
}

// open is a worker. It takes the layers to put itself under, and reads the files of newProject as cat would.
func open(args []string) {
	runtime.LockOSThread()
	stayOnOneCPU()
	paths := must(filepath.Glob("pkg*/*/*.c"))
	check(unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	for layer := range strings.SplitSeq(args[0], ",") {
		switch layer {
		case "landlock":
			allowOnly(".")
		case "empty":
			// This costs what the kernel takes for having a filter at all: it never runs this one.
			allow := binary.LittleEndian.AppendUint64(nil, unix.BPF_RET|unix.SECCOMP_RET_ALLOW<<32)
			check(seccomp.Filter(allow).Load())
		case "seccomp":
			check(must(seccomp.New(seccomp.Options{Owner: &seccomp.Owner{UID: uint32(os.Getuid()), GID: uint32(os.Getgid())}})).Load())
		case "notify":
			// Nothing here is a call that it would pass on, so nobody has to listen.
			notifications := notify.Table{}
			notifications.AddPrivate(&notify.Private{})
			must(notify.Install(notifications.Filter()))
		}
	}
	var stat unix.Stat_t
	buffer := make([]byte, 4096)
	work(func() {
		for _, path := range paths {
			fd := must(unix.Open(path, unix.O_RDONLY, 0))
			check(unix.Fstat(fd, &stat))
			for n := 1; n > 0; {
				n = must(unix.Read(fd, buffer))
			}
			check(unix.Close(fd))
		}
	})
}

// stayOnOneCPU gives all the workers the same one, since a virtual machine's can differ in speed.
func stayOnOneCPU() {
	var allowed, first unix.CPUSet
	check(unix.SchedGetaffinity(0, &allowed))
	for cpu := 0; first.Count() == 0; cpu++ {
		if allowed.IsSet(cpu) {
			first.Set(cpu)
		}
	}
	check(unix.SchedSetaffinity(0, &first))
}

// allowOnly enforces the cheapest ruleset under which a directory can be worked on: one rule.
func allowOnly(dir string) {
	ruleset := must(landlock.New(must(landlock.Detect())))
	fd := must(unix.Open(dir, unix.O_PATH, 0))
	defer unix.Close(fd)
	check(ruleset.Allow(fd, landlock.Write))
	check(ruleset.Enforce())
}
