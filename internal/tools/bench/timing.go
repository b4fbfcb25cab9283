package main

import (
	"fmt"
	"os"
	"time"
)

type subject struct {
	name, dir string
	args      []string
	// inputs are files for descriptors 4 and up.
	inputs []string
	// A slow subject runs in every fifth round.
	quiet, slow bool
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

func (f *fixture) timeInTurn(subjects []subject, rounds int) ([]time.Duration, error) {
	const warmUp = 2
	samples := make([][]time.Duration, len(subjects))
	for round := -warmUp; round < rounds; round++ {
		for turn := range subjects {
			// Each round starts with another, so that none always follows the same one.
			i := (turn + round + warmUp) % len(subjects)
			if subjects[i].slow && round%5 != 0 {
				continue
			}
			took, err := f.time(subjects[i])
			if err != nil {
				return nil, fmt.Errorf("%s: %w", subjects[i].name, err)
			} else if round >= 0 {
				samples[i] = append(samples[i], took)
			}
		}
	}
	medians := make([]time.Duration, len(subjects))
	for i, s := range samples {
		medians[i] = median(s)
	}
	return medians, nil
}

func (f *fixture) time(s subject) (time.Duration, error) {
	cmd := f.command(s.dir, s.args...)
	if s.quiet {
		cmd.Stderr = nil
	}
	for i, path := range s.inputs {
		file, err := os.Open(path)
		if err != nil {
			return 0, err
		}
		defer file.Close()
		if i == 0 {
			cmd.ExtraFiles = make([]*os.File, firstInput-3)
		}
		cmd.ExtraFiles = append(cmd.ExtraFiles, file)
	}
	// The kernel tears namespaces down in the background, and one subject's
	// must not be charged to the next.
	time.Sleep(20 * time.Millisecond)
	start := time.Now()
	err := cmd.Run()
	return time.Since(start), err
}
