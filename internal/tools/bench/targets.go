package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"
)

// targets prints the one table: the start against each peer, work against no jail, and memory.
func (f *fixture) targets(empty string, rounds, files int) {
	own := subject{name: "cordon", dir: empty, args: f.jailed("true")}
	subjects := append([]subject{own, minimalBubblewrap(empty), f.sameBubblewrap(empty)}, f.peers(empty)...)
	starts := inTurn(subjects, rounds, f.time)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer func() { _ = table.Flush() }()
	fmt.Fprintln(table, "measure\tagainst\tcordon\tthe other\tratio\ttarget\t")
	verdict := map[bool]string{true: "met", false: "MISSED"}
	row := func(measure string, against subject, ours, theirs time.Duration) {
		ratio := float64(ours) / float64(theirs)
		result := fmt.Sprintf("%.2fx\tat most %.2fx", ratio, against.target)
		if against.target < 1 {
			result = fmt.Sprintf("%.1fx faster\t%.0fx faster", 1/ratio, 1/against.target)
		}
		fmt.Fprintf(table, "%s\t%s\t%.1f ms\t%.1f ms\t%s\t%s\n",
			measure, against.name, ms(ours), ms(theirs), result, verdict[ratio <= against.target])
	}
	for i, s := range subjects[1:] {
		row("start", s, starts[0], starts[i+1])
	}
	tree := f.newProject("tree", map[string]string{"README": ""}, files, "int x;\n")
	f.sh(tree, "git commit -qm first && sleep 1 && git status >/dev/null")
	for _, w := range f.workloads(tree, files) {
		times := inTurn([]subject{{dir: w.dir, args: f.jailed(w.args...)}, w}, 1+rounds/15, f.time)
		row(w.name, subject{name: "no jail", target: 1.05}, times[0], times[1])
	}
	for _, s := range f.recording(tree) {
		status := subject{name: "git status", dir: tree, args: []string{"git", "status", "--porcelain"}, target: s.target}
		times := inTurn([]subject{s, status}, 1+rounds/15, f.time)
		row(s.name, status, times[0], times[1])
	}
	once, twice := resident(f.command(empty, f.jailed("sh", "-c", "echo ready; exec cat")...))
	const memoryRow = "resident memory\tshared pages counted %s\t%.1f MB\t\t\tat most 20 MB\t%s\n"
	fmt.Fprintf(table, memoryRow, "once", once, verdict[once <= 20])
	fmt.Fprintf(table, memoryRow, "twice", twice, verdict[twice <= 20])
}

// recording changes ten files in a checkpointed run, and returns what is measured against git status after that.
func (f *fixture) recording(tree string) []subject {
	f.sh(tree, `"$0" run -q --checkpoint sh -c 'for f in $(find pkg* -type f | head -10); do echo "int y;" >>$f; done' 2>/dev/null`)
	syscall.Sync()
	checkpointed := f.jailed("--checkpoint", "echo")
	return []subject{
		{name: "a repeat checkpoint, until the command runs", target: 1.2, dir: tree, args: checkpointed, untilOutput: true},
		{name: "the whole of that run", target: 1.2, dir: tree, args: checkpointed},
		{name: "diff of ten changed files", target: 1, dir: tree, args: []string{f.cordon, "diff"}, isChatty: true},
	}
}

// workloads each take long enough for the start not to decide them.
func (f *fixture) workloads(tree string, files int) []subject {
	module := f.newProject("build", map[string]string{
		"go.mod":  "module build\n\ngo 1.21\n",
		"main.go": "package main\n\nimport \"net/http\"\n\nfunc main() { _ = http.ListenAndServe(stamp, nil) }\n",
	}, 0, "")
	f.path = strings.TrimSpace(string(must(exec.Command("go", "env", "GOROOT").Output()))) + "/bin:" + f.path
	// Each build has a new package to compile and link, and finds the rest in the host's cache.
	const build = `echo "package main; const stamp = \"$(date +%N)\"" >stamp.go && CGO_ENABLED=0 go build -buildvcs=false`
	f.sh(module, build)
	syscall.Sync()
	return []subject{
		{name: "a Go build", dir: module, args: []string{"sh", "-c", build}},
		{name: fmt.Sprintf("git status, %d files", files), dir: tree, args: []string{"git", "status", "--porcelain"}},
		{name: "reading them all", dir: tree, args: []string{"sh", "-c", "find pkg* -type f -exec cat {} +"}},
	}
}

// minimalBubblewrap is the least root in which a dynamic program runs, with the
// same namespaces as cordon's.
func minimalBubblewrap(dir string) subject {
	args := []string{"bwrap", "--unshare-all", "--die-with-parent", "--ro-bind", "/usr", "/usr"}
	for _, top := range []string{"/bin", "/lib", "/lib64"} {
		if target, err := os.Readlink(top); err == nil {
			args = append(args, "--symlink", target, top)
		} else {
			args = append(args, "--ro-bind-try", top, top)
		}
	}
	return subject{name: "bubblewrap, minimal root", target: 1.75, dir: dir, args: append(args, "--proc", "/proc", "--dev", "/dev", "true")}
}

// sameBubblewrap is what "cordon export bwrap" prints, without the shell around it. A
// fake bwrap records the arguments and the descriptors.
func (f *fixture) sameBubblewrap(dir string) subject {
	recorded := f.home + "/recorded"
	f.sh(dir, `mkdir "$1" && printf '#!/bin/sh\nexec "%s" record "%s" "$@"\n' "$2" "$1" >"$1/bwrap" && chmod +x "$1/bwrap" &&
		"$0" export bwrap -- true 2>/dev/null >"$1/script" && PATH=$1:$PATH sh "$1/script"`, recorded, f.self)
	args := strings.Split("bwrap\x00"+string(must(os.ReadFile(recorded+"/args"))), "\x00")
	inputs := must(filepath.Glob(recorded + "/fd?"))
	return subject{name: "bubblewrap, same mounts and filter", target: 1, dir: dir, args: args, inputs: inputs}
}

// peers returns the sandboxes that run here, set up as the audit's presets are, and says why the rest do not.
func (f *fixture) peers(dir string) (subjects []subject) {
	bundle := f.home + "/bundle"
	f.sh(dir, `"$0" export oci "$1" -- true 2>/dev/null`, bundle)
	add := func(name string, timesFaster float64, args ...string) {
		cmd := f.command(dir, args...)
		cmd.Stderr = nil
		if out, err := cmd.CombinedOutput(); err != nil {
			fmt.Printf("not measured: %s: %v %.200q\n", name, err, out)
		} else {
			subjects = append(subjects, subject{name: name, target: 1 / timesFaster, dir: dir, args: args, peer: true})
		}
	}
	add("runc, same policy", 3, "runc", "--root", f.home+"/runc", "run", "--bundle", bundle, "bench")
	add("firejail", 4, "firejail", "--quiet", "--whitelist="+dir, "--private-tmp", "--private-dev", "--net=none", "true")
	add("Codex's sandbox", 5, f.packages+"/.bin/codex", "sandbox", "--permission-profile", ":workspace", "--", "true")
	add("sandbox-runtime", 40, f.srt("true")...)
	return subjects
}

// srt runs a program under Anthropic's sandbox-runtime.
func (f *fixture) srt(program string) []string {
	write(f.dir+"/srt.json", `{"network": {"allowedDomains": ["bench.test", "127.0.0.1"], "deniedDomains": []},
		"filesystem": {"denyRead": [], "allowWrite": ["."], "denyWrite": []}}`)
	node, _ := exec.LookPath("node")
	return []string{node, f.packages + "/.bin/srt", "--settings", f.dir + "/srt.json", program}
}
