package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"
)

// targets prints the one table: the start against each peer, work against no jail, and memory.
func (f *fixture) targets(empty string, rounds, files int) error {
	same, sameErr := f.sameBubblewrap(empty)
	others, otherErr := f.otherSandboxes(empty)
	if err := errors.Join(sameErr, otherErr); err != nil {
		return err
	}
	subjects := append([]subject{{name: "cordon", dir: empty, args: f.jailed("true")}, {name: "bubblewrap, minimal root", dir: empty, args: minimalBubblewrap()}, same}, others...)
	starts, err := f.timeInTurn(subjects, rounds)
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer func() { _ = table.Flush() }()
	fmt.Fprintln(table, "measure\tagainst\tcordon\tthe other\tratio\ttarget\t")
	row := func(measure, against string, ours, theirs time.Duration, limit float64) {
		ratio := float64(ours) / float64(theirs)
		got, target := fmt.Sprintf("%.2fx", ratio), fmt.Sprintf("at most %.2fx", limit)
		if limit < 1 {
			got, target = fmt.Sprintf("%.1fx faster", 1/ratio), fmt.Sprintf("%.0fx faster", 1/limit)
		}
		fmt.Fprintf(table, "%s\t%s\t%.1f ms\t%.1f ms\t%s\t%s\t%s\n", measure, against, ms(ours), ms(theirs), got, target, verdict(ratio <= limit))
	}
	limits := map[string]float64{
		subjects[1].name: 1.75, same.name: 1, "runc, same policy": 1.0 / 3, "firejail": 1.0 / 4, "Codex's sandbox": 1.0 / 5, "sandbox-runtime": 1.0 / 40,
	}
	for i, s := range subjects[1:] {
		row("start", s.name, starts[0], starts[i+1], limits[s.name])
	}
	work, err := f.workloads(files)
	for _, w := range work {
		var times []time.Duration
		if err == nil {
			times, err = f.timeInTurn([]subject{{name: w.name, dir: w.dir, args: f.jailed(w.args...)}, w}, 1+rounds/15)
		}
		if err != nil {
			return err
		}
		row(w.name, "no jail", times[0], times[1], 1.05)
	}
	held, err := resident(f.command(empty, f.jailed("sh", "-c", "echo ready; exec cat")...))
	fmt.Fprintf(table, "resident memory\tshared pages counted once\t%.1f MB\t\t\tat most 20 MB\t%s\n", held.once, verdict(held.once <= 20))
	fmt.Fprintf(table, "resident memory\tshared pages counted twice\t%.1f MB\t\t\tat most 20 MB\t%s\n", held.twice, verdict(held.twice <= 20))
	return err
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "MISSED"
}

func (f *fixture) jailed(command ...string) []string {
	return append([]string{f.cordon, "run", "-q"}, command...)
}

// workloads each take long enough for the start not to decide them.
func (f *fixture) workloads(files int) ([]subject, error) {
	tree, treeErr := f.newProject("tree", map[string]string{"README": ""}, files, "int x;\n")
	module, moduleErr := f.newProject("build", map[string]string{
		"go.mod": "module build\n\ngo 1.21\n", "main.go": "package main\n\nimport \"net/http\"\n\nfunc main() { _ = http.ListenAndServe(stamp, nil) }\n",
	}, 0, "")
	root, goErr := exec.Command("go", "env", "GOROOT").Output()
	f.path = strings.TrimSpace(string(root)) + "/bin:" + f.path
	// Each build has a new package to compile and link, and finds the rest in the host's cache.
	build := []string{"sh", "-c", `echo "package main; const stamp = \"$(date +%N)\"" >stamp.go && CGO_ENABLED=0 go build -buildvcs=false`}
	err := errors.Join(treeErr, moduleErr, goErr, f.command(module, build...).Run(), f.command(tree, "sh", "-c", "git commit -qm first && sleep 1 && git status >/dev/null").Run())
	syscall.Sync()
	return []subject{
		{name: "a Go build", dir: module, args: build},
		{name: fmt.Sprintf("git status, %d files", files), dir: tree, args: []string{"git", "status", "--porcelain"}},
		{name: "reading them all", dir: tree, args: []string{"sh", "-c", "find pkg* -type f -exec cat {} +"}},
	}, err
}
