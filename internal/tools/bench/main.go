// Bench measures cordon against its peers, in turn and as an ordinary user.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"path/filepath"
	"slices"
	"syscall"
)

type options struct {
	rounds, files  int
	user, packages string
	details        bool
}

func main() {
	var o options
	flag.IntVar(&o.rounds, "rounds", 300, "starts of each subject")
	flag.IntVar(&o.files, "files", 100_000, "files in the large workspace")
	flag.StringVar(&o.user, "user", "nobody", "whom root runs the subjects as; firejail needs an ordinary account")
	flag.StringVar(&o.packages, "packages", "", "a node_modules `directory` with Codex and sandbox-runtime")
	flag.BoolVar(&o.details, "details", false, "measure other kinds of start, the guard, checkpoints and the proxy instead")
	flag.Parse()
	log.SetFlags(0)
	err := errors.New("usage: bench [flags] CORDON")
	if role := roles[flag.Arg(0)]; role != nil {
		err = role(flag.Args()[1:])
	} else if flag.NArg() == 1 && o.rounds > 0 {
		err = run(flag.Arg(0), o)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func run(binary string, o options) error {
	f, err := newFixture(binary, o.user)
	if err != nil {
		return err
	}
	defer f.remove()
	if o.packages != "" {
		f.packages, _ = filepath.Abs(o.packages)
	}
	empty, err := f.newProject("empty", nil, 0, "")
	if err != nil {
		return err
	}
	fmt.Printf("medians of %d rounds, in turn, as uid %d\n", o.rounds, f.uid)
	if !o.details {
		return f.targets(empty, o.rounds, o.files)
	}
	if err := f.starts(empty, o.rounds, 3*o.files); err != nil {
		return err
	}
	if err := f.history(o.rounds, o.files); err != nil {
		return err
	}
	return f.network(empty, o.rounds)
}

// starts measures what each feature adds to one, and the guard.
func (f *fixture) starts(empty string, rounds, files int) error {
	team, teamErr := f.newProject("team", teamFiles(), 0, "")
	large, largeErr := f.newProject("large", teamFiles(), files, "")
	golang, goErr := f.newProject("module", map[string]string{"go.mod": ""}, 0, "")
	if err := errors.Join(teamErr, largeErr, goErr); err != nil {
		return err
	}
	syscall.Sync()
	with := func(flags ...string) []string { return f.jailed(slices.Concat(flags, []string{"true"})...) }
	err := f.compare(rounds, []subject{
		{name: "bubblewrap, minimal root", dir: empty, args: minimalBubblewrap()},
		{name: "cordon, empty directory", dir: empty, args: with()},
		{name: "cordon, the same with --net none", dir: empty, args: with("--net", "none")},
		{name: "cordon, the same with an allow list", dir: empty, args: with("-p", "github")},
		{name: "cordon, the same with a secret", dir: empty, args: with("--secret", "BENCH_TOKEN@api.example.com")},
		{name: "cordon, the same with --no-namespaces", dir: empty, args: with("--no-namespaces")},
		{name: "cordon, repository with a profile", dir: team, args: with()},
		{name: fmt.Sprintf("cordon, the same with %d files", files), dir: large, args: with()},
		{name: "cordon, Go module with two caches", dir: golang, args: with()},
	})
	if err != nil {
		return err
	}
	fmt.Printf("one walk of %d files\n", files)
	err = f.compare(1+rounds/20, []subject{
		{name: "find -name '*.pem'", dir: large, args: []string{"find", ".", "-name", "*.pem"}},
		{name: "cordon, whole run with 15 patterns", dir: large, args: with(hideFlags()...)},
	})
	quarantine, mask, windowErr := f.guardLatency(team, 1+rounds/6)
	fmt.Printf("a new guarded file is quarantined in %.2f ms, and a mask restored in %.2f ms\n", ms(quarantine), ms(mask))
	return errors.Join(err, windowErr)
}
