// Suites runs other projects' tests outside any sandbox and inside several, and lists what passes only outside.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"regexp"
	"strings"
	"syscall"
)

type options struct {
	cordon, logs string
	suites       []suite
	sandboxes    []sandbox
	only         *regexp.Regexp
	jobs         int
}

func main() {
	log.SetFlags(0)
	o, err := parseFlags()
	if err == nil {
		err = measure(o)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func parseFlags() (o options, err error) {
	suiteNames := flag.String("suites", "cpython,go,stress-ng", "the suites to run")
	sandboxNames := flag.String("sandboxes", "cordon,bubblewrap", "the sandboxes to compare; there are also no-namespaces and gvisor")
	only := flag.String("only", "", "run only the modules, packages and stressors that match this `regexp`")
	flag.StringVar(&o.logs, "logs", "", "keep each run's output in this `directory`")
	flag.IntVar(&o.jobs, "jobs", 4, "runs at once")
	flag.Parse()
	if flag.NArg() != 1 || o.jobs < 1 {
		return o, errors.New("usage: suites [flags] CORDON")
	}
	o.cordon = flag.Arg(0)
	if o.only, err = regexp.Compile(*only); err != nil {
		return o, fmt.Errorf("-only: %w", err)
	}
	if o.suites, err = pick("suite", *suiteNames, suites()); err != nil {
		return o, err
	}
	all, err := sandboxes()
	if err != nil {
		return o, err
	}
	o.sandboxes, err = pick("sandbox", *sandboxNames, all)
	return o, err
}

// pick finds the items of a list such as "a,b".
func pick[T fmt.Stringer](kind, list string, all []T) (picked []T, err error) {
	named := map[string]T{}
	for _, item := range all {
		named[item.String()] = item
	}
	for name := range strings.SplitSeq(list, ",") {
		item, ok := named[name]
		if !ok {
			return nil, fmt.Errorf("no %s is named %q; choose from %v", kind, name, all)
		}
		picked = append(picked, item)
	}
	return picked, nil
}

func measure(o options) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	causes, err := parseCauses(causesFile)
	if err != nil {
		return err
	}
	f, err := newFixture(o.cordon, o.logs)
	if err != nil {
		return err
	}
	defer os.RemoveAll(f.dir)
	for _, s := range o.sandboxes {
		if err := f.try(ctx, s); err != nil {
			return err
		}
	}
	c := comparer{run: f.run, sandboxes: o.sandboxes, causes: causes, jobs: o.jobs}
	var rows []row
	for _, s := range o.suites {
		units, err := s.prepare(ctx, f.programs(), o.only)
		if err != nil {
			return fmt.Errorf("%s: %w", s, err)
		}
		if len(units) == 0 {
			continue
		}
		r, err := c.compare(ctx, s.String(), units)
		if err != nil {
			return err
		}
		rows = append(rows, r)
	}
	if len(rows) == 0 {
		return fmt.Errorf("nothing matches %q; run without -only to see the names", o.only)
	}
	return report(os.Stdout, o.sandboxes, causes, rows)
}
