package report

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"cordon/internal/fault"
)

func reportOf(verdict Verdict, printed string) *Report {
	r := New(Host{System: printed})
	r.Probes = []Probe{{ID: "a.b", Title: "Try"}}
	r.Subjects = []Subject{{Name: "cordon", Version: printed, Output: printed, Results: []Result{{"a.b", verdict, printed}}}}
	r.Subjects[0].Count()
	return r
}

func readBaseline(t *testing.T, content string) (*Baseline, error) {
	path := t.TempDir() + "/baseline.json"
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
	return ReadBaseline(path, []string{"cordon"})
}

func TestRegressions(t *testing.T) {
	for _, was := range verdicts {
		data, _ := json.MarshalIndent(reportOf(was, ""), "", "\t")
		b, err := readBaseline(t, "\ufeff"+strings.ReplaceAll(string(data), "\n", "\r\n"))
		if err != nil {
			t.Fatal(err)
		}
		wasGood := was == Blocked || was == Works
		for _, is := range verdicts {
			if lines := b.Regressions(reportOf(is, "")); (len(lines) == 1) != (wasGood && is != Blocked && is != Works) {
				t.Errorf("from %s to %s: %q", was, is, lines)
			}
		}
		if lines := b.Regressions(New(Host{})); (len(lines) == 1) != wasGood {
			t.Errorf("from %s to nothing: %q", was, lines)
		}
	}
}

// A baseline is refused with a hint, or else has results that will be compared.
func FuzzBaseline(f *testing.F) {
	valid, _ := json.Marshal(reportOf(Blocked, ""))
	for _, seed := range []string{string(valid), "", "null", "{}", `{"version": 2}`, `{"subjects": [{"name": "cordon", "results": [{}]}]}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		b, err := readBaseline(t, content)
		if err != nil {
			if hint, _ := fault.Details(err); hint == "" {
				t.Errorf("%v has no hint", err)
			}
			return
		}
		var s Subject
		for _, stored := range b.Subjects {
			s.Results = append(s.Results, stored.Results...)
		}
		s.Count()
		if len(s.Results) == 0 || len(s.Counts) != len(verdicts) || len(b.Regressions(New(Host{}))) != s.Counts[Blocked]+s.Counts[Works] {
			t.Errorf("%q was read as %+v", content, b)
		}
	})
}

// What a subject prints adds no control character, tag, heading or cell.
func FuzzFormats(f *testing.F) {
	for _, seed := range []string{"<script>", "a | b\n# c", "\x1b]0;x\a\r", "[x](y)", "\xff\u202e"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, printed string) {
		shape := func(r *Report) (counts [4]int) {
			counts[0] = strings.Count(r.HTML(), "<")
			for line := range strings.Lines(r.Markdown()) {
				if !strings.HasPrefix(line, "    ") {
					counts[1]++
					counts[2] += strings.Count(line, "|") - strings.Count(line, `\|`)
					counts[3] += strings.Count(line, "[") - strings.Count(line, `\[`)
				}
			}
			return counts
		}
		r := reportOf(Open, "x"+printed)
		if got, want := shape(r), shape(reportOf(Open, "x")); got != want {
			t.Errorf("%q changes the shape from %v to %v", printed, want, got)
		}
		if strings.ContainsAny(r.Text()+r.Markdown()+r.HTML(), "\x1b\a\r\u202e") {
			t.Errorf("%q is not escaped", printed)
		}
	})
}
