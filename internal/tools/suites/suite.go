package main

import (
	"context"
	"fmt"
	"regexp"
	"strings"
)

// A suite is another project's tests.
type suite interface {
	fmt.Stringer
	// prepare returns the units whose names match, and puts what they need in programs.
	prepare(ctx context.Context, programs string, only *regexp.Regexp) ([]unit, error)
}

func suites() []suite { return []suite{cpython{}, golang{}, stressNG{}} }

// A unit is what one process tests: a module, a package or a stressor.
type unit interface {
	fmt.Stringer
	// command runs one test, or all if test is empty. It starts in the workspace.
	command(test string) []string
	// read takes the results from what the command printed, and from its report, which may be missing.
	read(ended) (results, error)
}

// reportFile is where in the workspace a command writes its results.
const reportFile = "report"

// ended is what a command left.
type ended struct {
	status         int
	output, report []byte
}

// outcome is ordered from the worst to the best.
type outcome int

const (
	// unreported is the outcome of a test that the run did not reach, or did not finish.
	unreported outcome = iota
	failed
	skipped
	passed
)

func (o outcome) String() string { return [...]string{"no result", "failed", "skipped", "passed"}[o] }

type result struct {
	outcome outcome
	// said is the suite's account of a failure or a skip.
	said string
}

// results are keyed by the test's name.
type results map[string]result

// add keeps the worse result of a test that ran twice.
func (r results) add(test string, next result) {
	if earlier, ok := r[test]; !ok || next.outcome < earlier.outcome {
		r[test] = next
	}
}

func (r results) passes() (tests []string) {
	for test, result := range r {
		if result.outcome == passed {
			tests = append(tests, test)
		}
	}
	return tests
}

// A run is what one command gave.
type run struct {
	results
	output string
}

// of lets the whole output speak for a test that has no result.
func (r run) of(test string) result {
	if found, ok := r.results[test]; ok {
		return found
	}
	return result{unreported, r.output}
}

func matching(only *regexp.Regexp, list string) (names []string) {
	for name := range strings.FieldsSeq(list) {
		if only.MatchString(name) {
			names = append(names, name)
		}
	}
	return names
}
