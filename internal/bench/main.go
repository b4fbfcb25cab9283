// Bench measures cordon's start against bubblewrap's, in turn and as an ordinary
// user, and its walk against find's, its memory, the guard's windows, and its
// relay against a direct connection and sandbox-runtime.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"
)

func main() {
	rounds := flag.Int("rounds", 300, "starts of each subject")
	files := flag.Int("files", 300_000, "files in the large workspace")
	withSRT := flag.Bool("srt", true, "install sandbox-runtime with npm, and measure its network too")
	flag.Parse()
	log.SetFlags(0)
	if role := roles[flag.Arg(0)]; role != nil {
		if err := role(flag.Args()[1:]); err != nil {
			log.Fatal(err)
		}
		return
	}
	if flag.NArg() != 1 || *rounds < 1 {
		log.Fatal("usage: bench [-rounds N] [-files N] [-srt=false] CORDON")
	}
	if err := run(flag.Arg(0), *rounds, *files, *withSRT); err != nil {
		log.Fatal(err)
	}
}

func run(binary string, rounds, files int, withSRT bool) error {
	bwrap, err := exec.LookPath("bwrap")
	if err != nil {
		return errors.New("bwrap is missing; install the bubblewrap package")
	}
	f, err := newFixture(binary)
	if err != nil {
		return err
	}
	defer f.remove()
	empty, emptyErr := f.newProject("empty", nil, 0, "")
	team, teamErr := f.newProject("team", teamFiles(), 0, "")
	large, largeErr := f.newProject("large", teamFiles(), files, "")
	golang, goErr := f.newProject("module", map[string]string{"go.mod": ""}, 0, "")
	if err := errors.Join(emptyErr, teamErr, largeErr, goErr); err != nil {
		return err
	}
	syscall.Sync()

	start := []string{f.cordon, "run", "-q", "true"}
	with := func(flags ...string) []string { return slices.Concat(start[:3], flags, start[3:]) }
	fmt.Printf("start of true: median of %d, in turn, as uid %d\n", rounds, f.uid)
	err = f.compare(rounds, []subject{
		{"bubblewrap, minimal root", empty, minimalBubblewrap(bwrap)},
		{"cordon, empty directory", empty, start},
		{"cordon, the same with --net none", empty, with("--net", "none")},
		{"cordon, the same with an allow list", empty, with("-p", "github")},
		{"cordon, the same with a secret", empty, with("--secret", "BENCH_TOKEN@api.example.com")},
		{"cordon, repository with a profile", team, start},
		{fmt.Sprintf("cordon, the same with %d files", files), large, start},
		{"cordon, Go module with two caches", golang, start},
	})
	if err != nil {
		return err
	}
	fmt.Printf("one walk of %d files\n", files)
	err = f.compare(1+rounds/20, []subject{
		{"find -name '*.pem'", large, []string{"find", ".", "-name", "*.pem"}},
		{"cordon, whole run with 15 patterns", large, with(hideFlags()...)},
	})
	if err != nil {
		return err
	}
	resident, residentErr := residentKiB(f.command(team, f.cordon, "run", "-q", "sh", "-c", "echo ready; exec cat"))
	disarm, cover, windowErr := f.windows(team, 1+rounds/6)
	if err := errors.Join(residentErr, windowErr); err != nil {
		return err
	}
	fmt.Printf("resident memory of supervisor and init: %.1f MB\n", float64(resident)*1024/1e6)
	fmt.Printf("a new guarded file is disarmed in %.2f ms, and a cover restored in %.2f ms\n", ms(disarm), ms(cover))
	if err := f.history(rounds, files/3); err != nil {
		return err
	}
	return f.network(empty, rounds, withSRT)
}

type subject struct {
	name, dir string
	args      []string
}

func ms(d time.Duration) float64 { return d.Seconds() * 1000 }

// compare prints each subject's median, and its ratio to the first one's.
func (f *fixture) compare(rounds int, subjects []subject) error {
	medians, err := f.timeInTurn(subjects, rounds)
	for i, median := range medians {
		fmt.Printf("  %-38s %7.2f ms  %.2fx\n", subjects[i].name, ms(median), float64(median)/float64(medians[0]))
	}
	return err
}

// minimalBubblewrap is the least root in which a dynamic program runs, with the
// same namespaces as cordon's.
func minimalBubblewrap(bwrap string) []string {
	args := []string{bwrap, "--unshare-all", "--die-with-parent", "--ro-bind", "/usr", "/usr"}
	for _, dir := range []string{"/bin", "/lib", "/lib64"} {
		if target, err := os.Readlink(dir); err == nil {
			args = append(args, "--symlink", target, dir)
		} else {
			args = append(args, "--ro-bind-try", dir, dir)
		}
	}
	return append(args, "--proc", "/proc", "--dev", "/dev", "true")
}

func (f *fixture) timeInTurn(subjects []subject, rounds int) ([]time.Duration, error) {
	const warmUp = 3
	samples := make([][]time.Duration, len(subjects))
	for round := range warmUp + rounds {
		for i, s := range subjects {
			cmd := f.command(s.dir, s.args...)
			// The kernel tears namespaces down in the background, and one subject's
			// must not be charged to the next.
			time.Sleep(20 * time.Millisecond)
			start := time.Now()
			if err := cmd.Run(); err != nil {
				return nil, fmt.Errorf("%s: %w", s.name, err)
			}
			if round >= warmUp {
				samples[i] = append(samples[i], time.Since(start))
			}
		}
	}
	medians := make([]time.Duration, len(subjects))
	for i, s := range samples {
		medians[i] = median(s)
	}
	return medians, nil
}
