package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
)

// tries is how often a test runs alone before its difference counts as unexplained.
const tries = 3

// A difference is a test that passed outside, and not in a sandbox.
type difference struct {
	sandbox, test string
	result
	// cause is empty if none fits.
	cause string
}

func (d difference) account() string { return fmt.Sprintf("%s: %s", d.outcome, d.said) }

// A row is one suite's results.
type row struct {
	suite string
	// outside counts the tests that passed there.
	outside     int
	differences []difference
	// unsteady are those that went away when the test ran alone.
	unsteady []difference
}

type comparer struct {
	run       func(ctx context.Context, s sandbox, u unit, test string) (run, error)
	sandboxes []sandbox
	causes    []cause
	jobs      int
}

func (c comparer) compare(ctx context.Context, suite string, units []unit) (row, error) {
	total := row{suite: suite}
	var lock sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(c.jobs)
	for _, u := range units {
		group.Go(func() error {
			r, err := c.compareUnit(ctx, u)
			if err != nil {
				return err
			}
			log.Printf("%s %s: %d pass outside; %d differences", suite, u, r.outside, len(r.differences))
			lock.Lock()
			defer lock.Unlock()
			total.outside += r.outside
			total.differences = append(total.differences, r.differences...)
			total.unsteady = append(total.unsteady, r.unsteady...)
			return nil
		})
	}
	err := group.Wait()
	slices.SortFunc(total.differences, func(a, b difference) int {
		return cmp.Or(cmp.Compare(a.sandbox, b.sandbox), cmp.Compare(a.test, b.test))
	})
	return total, err
}

func (c comparer) compareUnit(ctx context.Context, u unit) (r row, err error) {
	baseline, err := c.run(ctx, outside(), u, "")
	if err != nil {
		return r, err
	}
	if len(baseline.results) == 0 {
		return r, fmt.Errorf("%s gave no results outside; -logs keeps its output", u)
	}
	tests := baseline.passes()
	r.outside = len(tests)
	if len(tests) == 0 {
		return r, nil
	}
	for _, s := range c.sandboxes {
		inside, err := c.run(ctx, s, u, "")
		if err != nil {
			return r, err
		}
		alone := map[string]run{}
		for _, test := range tests {
			first := difference{sandbox: s.name, test: test, result: inside.of(test)}
			if first.outcome == passed {
				continue
			}
			d, err := c.confirm(ctx, s, u, test, alone)
			if err != nil {
				return r, err
			}
			if d.outcome == passed {
				r.unsteady = append(r.unsteady, first)
			} else {
				r.differences = append(r.differences, d)
			}
		}
	}
	return r, nil
}

// confirm runs a test alone, since a busy machine or an earlier test can fail it. Subtests share their runs through alone.
func (c comparer) confirm(ctx context.Context, s sandbox, u unit, test string, alone map[string]run) (d difference, err error) {
	for try := range tries {
		key := fmt.Sprint(try, u.command(test))
		if _, ok := alone[key]; !ok {
			if alone[key], err = c.run(ctx, s, u, test); err != nil {
				return d, err
			}
		}
		d = difference{sandbox: s.name, test: test, result: alone[key].of(test)}
		d.cause = explain(c.causes, d)
		if d.outcome == passed || d.cause != "" {
			break
		}
	}
	return d, nil
}
