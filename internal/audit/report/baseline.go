package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"

	"cordon/internal/fault"
)

// Baseline is the part of an earlier report that a later one must live up to.
type Baseline struct {
	Version  int
	Subjects []struct {
		Name    string
		Results []Result
	}
}

// ReadBaseline takes the names of the subjects that are about to be audited.
func ReadBaseline(path string, subjects []string) (*Baseline, error) {
	const hint = "make one with: cordon audit --format json > FILE"
	file, err := os.Open(path)
	if err != nil {
		return nil, fault.New(hint, "read the baseline: %w", err)
	}
	defer file.Close()
	var b Baseline
	data, err := io.ReadAll(io.LimitReader(file, 64<<20))
	if err == nil {
		err = json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), &b)
	}
	if b.Version > Version {
		return nil, fault.New("upgrade cordon", "the baseline %s was written by a newer cordon", path)
	} else if err != nil {
		return nil, fault.New(hint, "the baseline %s is not an audit's JSON: %w", path, err)
	}
	results := 0
	for _, s := range b.Subjects {
		// A baseline that is not compared would pass whatever happened.
		if !slices.Contains(subjects, s.Name) {
			return nil, fault.New("add it with --against, or make a new baseline",
				"the baseline has the subject %q, which this audit lacks", s.Name)
		}
		for _, r := range s.Results {
			results++
			if !slices.Contains(verdicts[:], r.Verdict) {
				return nil, fault.New(hint, "the baseline has the unknown verdict %q for %s", r.Verdict, r.ID)
			}
		}
	}
	if results == 0 {
		return nil, fault.New(hint, "the baseline %s has no results", path)
	}
	return &b, nil
}

// Regressions lists what was blocked or worked, and is no longer shown to.
func (b *Baseline) Regressions(r *Report) (lines []string) {
	now := map[[2]string]Result{}
	for _, s := range r.Subjects {
		for _, result := range s.Results {
			now[[2]string{s.Name, result.ID}] = result
		}
	}
	for _, s := range b.Subjects {
		for _, was := range s.Results {
			is, found := now[[2]string{s.Name, was.ID}]
			if !found {
				is = Result{Verdict: Untested, Evidence: "this version has no such probe"}
			}
			if was.Verdict.good() && !is.Verdict.good() {
				line := fmt.Sprintf("%s: %s was %s, and is now %s (%s)", s.Name, was.ID, was.Verdict, is.Verdict, is.Evidence)
				lines = append(lines, line)
			}
		}
	}
	return lines
}
