package main

import (
	"context"
	"maps"
	"strings"
	"testing"
)

func outcomes(found results) map[string]outcome {
	all := map[string]outcome{}
	for test, r := range found {
		all[test] = r.outcome
	}
	return all
}

func TestEachSuitesResultsAreRead(t *testing.T) {
	t.Parallel()
	const junit = `<testsuites><testsuite>
		<testcase name="fine"/><testcase name="expected"><output>known</output></testcase>
		<testcase name="skip"><skipped>why</skipped></testcase><testcase name="error"><error>` + "\x1b" + `</error></testcase>
		<testcase name="twice"><failure>x</failure></testcase><testcase name="twice"/><testcase/>
		</testsuite></testsuites>`
	const metrics = "metrics:\n  - stressor: dup\n    bogo-ops: "
	stressed := func(o outcome) map[string]outcome { return map[string]outcome{"stress-ng.dup": o} }
	for name, c := range map[string]struct {
		unit  unit
		ended ended
		want  map[string]outcome
	}{
		"JUnit": {pythonModule("m"), ended{report: []byte(junit)},
			map[string]outcome{"fine": passed, "expected": passed, "skip": skipped, "error": failed, "twice": failed}},
		"Python crashed": {pythonModule("m"), ended{status: 139}, nil},
		"Go": {goPackage("os/exec"), ended{output: []byte("\x16=== RUN   TestA\n\x16--- PASS: TestA (0.00s)\n" +
			"\x16=== RUN   TestB\n\x16=== RUN   TestB/c\n\x16--- SKIP: TestB/c (0.00s)\n\x16--- FAIL: TestB (0.00s)\n\x16=== RUN   TestCrash\npanic\n")},
			map[string]outcome{"os/exec.TestA": passed, "os/exec.TestB/c": skipped, "os/exec.TestB": failed}},
		"stressor works":        {stressor("dup"), ended{report: []byte(metrics + "5")}, stressed(passed)},
		"stressor does nothing": {stressor("dup"), ended{report: []byte(metrics + "0")}, stressed(skipped)},
		"stressor is skipped":   {stressor("dup"), ended{}, stressed(skipped)},
		"stressor fails":        {stressor("dup"), ended{status: 2, report: []byte(metrics + "5")}, stressed(failed)},
		"stressor only says so": {stressor("dup"), ended{output: []byte("stress-ng: fail: x"), report: []byte(metrics + "5")}, stressed(failed)},
	} {
		found, err := c.unit.read(c.ended)
		if got := outcomes(found); err != nil || !maps.Equal(got, c.want) {
			t.Errorf("%s: got %v, %v; want %v", name, got, err, c.want)
		}
	}
}

func TestOnlyAnExplainedDifferencePasses(t *testing.T) {
	t.Parallel()
	causes, err := parseCauses(`cause = [{name = "filter", why = "Refused.", sandboxes = ["jail"], tests = '^known$', says = 'EPERM'}]`)
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		sandbox, test   string
		together, alone result
		want            string
		fails           bool
	}{
		"same":            {"jail", "new", result{outcome: passed}, result{}, "| suite | 1 | 1 |", false},
		"explained":       {"jail", "known", result{}, result{failed, "EPERM"}, "| suite | 1 | 0 |\n\nfilter (1): Refused.", false},
		"passes alone":    {"jail", "new", result{outcome: failed}, result{outcome: passed}, "jail: new: failed, but passed alone", false},
		"another test":    {"jail", "new", result{}, result{failed, "EPERM"}, "UNEXPLAINED", true},
		"another error":   {"jail", "known", result{}, result{failed, "ENOENT"}, "UNEXPLAINED\n    ENOENT", true},
		"another sandbox": {"other", "known", result{}, result{failed, "EPERM"}, "UNEXPLAINED", true},
		"a skip":          {"jail", "new", result{outcome: skipped}, result{outcome: skipped}, "new: skipped: UNEXPLAINED", true},
	} {
		comparer := comparer{sandboxes: []sandbox{{name: c.sandbox}}, causes: causes, jobs: 1}
		comparer.run = func(_ context.Context, s sandbox, _ unit, test string) (run, error) {
			switch {
			case s == outside():
				return run{results: results{c.test: {outcome: passed}, "broken anyway": {outcome: failed}}}, nil
			case test == "":
				return run{results: results{c.test: c.together}}, nil
			}
			return run{results: results{test: c.alone}}, nil
		}
		r, err := comparer.compare(t.Context(), "suite", []unit{pythonModule("m")})
		if err != nil {
			t.Fatal(err)
		}
		var printed strings.Builder
		err = report(&printed, comparer.sandboxes, causes, []row{r})
		if (err != nil) != c.fails || !strings.Contains(printed.String(), c.want) {
			t.Errorf("%s: got %v and\n%s\nwant %q", name, err, &printed, c.want)
		}
	}
}
