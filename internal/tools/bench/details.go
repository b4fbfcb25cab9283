package main

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"syscall"
)

// starts measures what each feature adds to one, and the guard.
func (f *fixture) starts(empty string, rounds, files int) {
	team := f.newProject("team", teamFiles, 0, "")
	large := f.newProject("large", teamFiles, files, "")
	module := f.newProject("module", map[string]string{"go.mod": ""}, 0, "")
	syscall.Sync()
	start := func(name, dir string, flags ...string) subject {
		return subject{name: "cordon, " + name, dir: dir, args: append(f.jailed(flags...), "true")}
	}
	f.compare(rounds, minimalBubblewrap(empty),
		start("empty directory", empty),
		start("the same with --net none", empty, "--net", "none"),
		start("the same with an allow list", empty, "-p", "github"),
		start("the same with a secret", empty, "--secret", "BENCH_TOKEN@api.example.com"),
		start("the same with --no-namespaces", empty, "--no-namespaces"),
		start("repository with a profile", team),
		start(fmt.Sprintf("the same with %d files", files), large),
		start("Go module with two caches", module))

	// Each matches at any depth, and the first is a large directory.
	const patterns = `vault/ *.pem *.key *.p12 *.pfx *.jks id_rsa* *.tfstate **/credentials.json
		.npmrc .netrc *.kdbx **/private/*.txt secret* *.sqlite`
	var hide []string
	for glob := range strings.FieldsSeq(patterns) {
		hide = append(hide, "--hide", glob)
	}
	fmt.Printf("one walk of %d files\n", files)
	find := subject{name: "find -name '*.pem'", dir: large, args: []string{"find", ".", "-name", "*.pem"}}
	f.compare(1+rounds/20, find, start("whole run with 15 patterns", large, hide...))
	f.guard(team, 1+rounds/6)
}

// guard measures how long a new guarded file keeps its name, and how long a mask
// stays off once the host has replaced its file.
func (f *fixture) guard(dir string, rounds int) {
	cmd := f.command(dir, f.jailed("sh", "-c", "echo ready; exec cat")...)
	cmd.Stderr = nil
	whileRunning(cmd, func(initPID int) {
		quarantine := reaction(rounds, dir+"/.mcp.json", func() bool { return syscall.Access(dir+"/.mcp.json", 0) != nil })
		mask := reaction(rounds, dir+"/.env", func() bool {
			return bytes.Contains(must(os.ReadFile(fmt.Sprintf("/proc/%d/mountinfo", initPID))), []byte(dir+"/.env "))
		})
		fmt.Printf("a new guarded file is quarantined in %.2f ms, and a mask restored in %.2f ms\n", ms(quarantine), ms(mask))
	})
}

// history measures checkpoints against git status, and reviews against a plain start.
func (f *fixture) history(rounds, files int) {
	small := f.newProject("history-small", teamFiles, 0, "")
	large := f.newProject("history", teamFiles, files, "int x;\n")
	syscall.Sync()
	first, _ := f.once(large, f.jailed("--checkpoint", "true")...)
	fmt.Printf("a tree of %d files, whose first checkpoint took %.0f ms\n", files, ms(first))
	f.compare(1+rounds/20,
		subject{name: "git status", dir: large, args: []string{"git", "status", "--porcelain"}},
		subject{name: "whole run with --checkpoint", dir: large, args: f.jailed("--checkpoint", "true")},
		subject{name: "the same, changing a file", dir: large, args: f.jailed("--checkpoint", "sh", "-c", "echo x >>counter")})
	f.compare(rounds,
		subject{name: "start", dir: large, args: f.jailed("true")},
		subject{name: "start with --review", dir: large, args: f.jailed("--review", "true")})
	f.review(small, 0, 10)
	f.review(large, files, 10)
	f.review(large, files, 1000)
	f.largeFile(small, int64(files)*50_000)
}

func (f *fixture) review(dir string, files, changed int) {
	script := fmt.Sprintf("mkdir new%d && for i in $(seq %[1]d); do echo $i >new%[1]d/$i; done", changed)
	f.once(dir, f.jailed("--review", "sh", "-c", script)...)
	diff, _ := f.once(dir, f.cordon, "diff")
	apply, _ := f.once(dir, f.cordon, "apply")
	fmt.Printf("  %4d changes among %6d files: diff %.1f ms, apply %.1f ms\n", changed, files, ms(diff), ms(apply))
}

func (f *fixture) largeFile(dir string, size int64) {
	_, without := f.once(dir, f.jailed("--checkpoint", "true")...)
	f.sh(dir, fmt.Sprintf("yes | head -c %d >large", size))
	took, with := f.once(dir, f.jailed("--checkpoint", "rm", "large")...)
	_, undoing := f.once(dir, f.cordon, "undo")
	fmt.Printf("peak memory of a checkpoint: %.1f MB; with a file of %.1f GB: %.1f MB, in %.1f s; undoing its removal: %.1f MB\n",
		without, float64(size)/1e9, with, took.Seconds(), undoing)
	check(os.Remove(dir + "/large"))
}
