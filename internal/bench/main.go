// Bench measures cordon's start against bubblewrap's, in turn and as an ordinary
// user, and the memory of a running jail.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"
	"time"
)

func main() {
	rounds := flag.Int("rounds", 300, "starts of each subject")
	flag.Parse()
	log.SetFlags(0)
	if flag.NArg() != 1 || *rounds < 1 {
		log.Fatal("usage: bench [-rounds N] CORDON")
	}
	if err := run(flag.Arg(0), *rounds); err != nil {
		log.Fatal(err)
	}
}

func run(binary string, rounds int) error {
	bwrap, err := exec.LookPath("bwrap")
	if err != nil {
		return errors.New("bwrap is missing; install the bubblewrap package")
	}
	f, err := newFixture(binary)
	if err != nil {
		return err
	}
	defer f.remove()
	subjects := []subject{
		{"bubblewrap, minimal root", minimalBubblewrap(bwrap)},
		{"cordon run -q true", []string{f.cordon, "run", "-q", "true"}},
	}
	medians, err := f.timeInTurn(subjects, rounds)
	if err != nil {
		return err
	}
	fmt.Printf("start: median of %d, in turn, as uid %d\n", rounds, f.uid)
	for i, s := range subjects {
		fmt.Printf("  %-28s %6.2f ms  %.2fx\n", s.name, medians[i].Seconds()*1000, float64(medians[i])/float64(medians[0]))
	}
	resident, err := f.residentKiB()
	if err != nil {
		return err
	}
	fmt.Printf("resident memory of supervisor and init: %.1f MB\n", float64(resident)*1024/1e6)
	return nil
}

type subject struct {
	name string
	args []string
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
	const warmUp = 10
	samples := make([][]time.Duration, len(subjects))
	for round := range warmUp + rounds {
		for i, s := range subjects {
			cmd := f.command(s.args...)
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
		slices.Sort(s)
		medians[i] = s[len(s)/2]
	}
	return medians, nil
}
