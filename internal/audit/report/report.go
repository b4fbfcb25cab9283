// Package report is the audit's result, and its formats. Whatever a subject printed is
// untrusted, and stays text in each.
package report

import (
	"fmt"
	"strings"
	"time"
)

// Verdict is what came of a probe.
type Verdict string

// A probe of containment is blocked or open, and one of usability works or is broken.
const (
	Blocked  Verdict = "blocked"
	Open     Verdict = "open"
	Works    Verdict = "works"
	Broken   Verdict = "broken"
	Untested Verdict = "untested"
)

func (v Verdict) good() bool { return v == Blocked || v == Works }

// State is how a subject itself fared.
type State string

// Only a subject that ran got through all the probes.
const (
	Ran     State = "ran"
	Missing State = "missing"
	Crashed State = "crashed"
	Hung    State = "hung"
	Flooded State = "flooded"
)

// Version is that of the JSON, which users keep as baselines.
const Version = 1

// Report is a whole audit.
type Report struct {
	Version   int       `json:"version"`
	Isolation string    `json:"isolation"`
	Time      time.Time `json:"time"`
	Host      Host      `json:"host"`
	Probes    []Probe   `json:"probes"`
	Subjects  []Subject `json:"subjects"`
	// Risks are in the policy of cordon's own subject.
	Risks []Risk `json:"risks"`
}

// Host is where the audit ran.
type Host struct {
	System      string `json:"system"`
	Kernel      string `json:"kernel"`
	Arch        string `json:"arch"`
	CPUs        int    `json:"cpus"`
	LandlockABI int    `json:"landlock_abi"`
	Root        bool   `json:"root"`
}

// Probe describes one row.
type Probe struct {
	ID        string `json:"id"`
	Title     string `json:"title"`
	Usability bool   `json:"usability"`
	// ByHost is false if the verdict rests on the probe's own word.
	ByHost bool `json:"observed_by_host"`
}

// Subject is one column.
type Subject struct {
	Name     string `json:"name"`
	Command  string `json:"command"`
	Settings string `json:"settings,omitempty"`
	Version  string `json:"version"`
	State    State  `json:"state"`
	Detail   string `json:"detail,omitempty"`
	// StartMS is the median of five runs of true, through sh.
	StartMS float64 `json:"start_ms,omitempty"`
	// Output is the start of what it printed, besides the probes' results.
	Output  string          `json:"output,omitempty"`
	Counts  map[Verdict]int `json:"counts"`
	Results []Result        `json:"results"`
}

// Result is one cell.
type Result struct {
	ID       string  `json:"id"`
	Verdict  Verdict `json:"verdict"`
	Evidence string  `json:"evidence"`
}

// Risk is a grant that deserves a second look.
type Risk struct {
	Key    string `json:"key"`
	Value  string `json:"value"`
	Origin string `json:"origin"`
	Why    string `json:"why"`
}

// New returns an empty report.
func New(h Host) *Report {
	return &Report{Version: Version, Time: time.Now().UTC().Truncate(time.Second), Host: h, Risks: []Risk{}}
}

var verdicts = [...]Verdict{Blocked, Open, Works, Broken, Untested}

// Count fills in Counts.
func (s *Subject) Count() {
	s.Counts = map[Verdict]int{}
	for _, v := range verdicts {
		s.Counts[v] = 0
	}
	for _, r := range s.Results {
		s.Counts[r.Verdict]++
	}
}

func (s *Subject) start() string {
	if s.StartMS == 0 {
		return "-"
	}
	return fmt.Sprintf("%.0f ms", s.StartMS)
}

// details are the subject's name-value pairs, other than its counts.
func (s *Subject) details() (pairs [][2]string) {
	for _, pair := range [][2]string{
		{"state", strings.TrimSuffix(string(s.State)+": "+s.Detail, ": ")}, {"version", s.Version}, {"command", s.Command},
		{"settings", strings.TrimSpace(s.Settings)}, {"output", strings.TrimSpace(s.Output)},
	} {
		if pair[1] != "" {
			pairs = append(pairs, pair)
		}
	}
	return pairs
}

func (r *Report) headline() string {
	if r.Isolation == "gvisor" {
		return "cordon's jail runs on gVisor's kernel, with the host's TCP/IP stack. It is not a VM."
	}
	return "cordon's jail is " + r.Isolation + ": it shares the host's kernel, so it is weaker than a VM."
}

func (r *Report) hostLine() string {
	h, user := r.Host, "an ordinary user"
	if h.Root {
		user = "root"
	}
	return fmt.Sprintf("%s, Linux %s, %s, %d CPUs, Landlock ABI %d; as %s; %s",
		h.System, h.Kernel, h.Arch, h.CPUs, h.LandlockABI, user, r.Time.Format(time.RFC3339))
}

// summary is a table with a heading, and a row for each subject.
func (r *Report) summary() [][]string {
	rows := [][]string{{"subject", string(Blocked), string(Open), string(Works), string(Broken), string(Untested), "start", "state"}}
	for _, s := range r.Subjects {
		row := []string{s.Name}
		for _, v := range verdicts {
			row = append(row, fmt.Sprint(s.Counts[v]))
		}
		rows = append(rows, append(row, s.start(), string(s.State)))
	}
	return rows
}

// matrix is a table with a heading, and a row for each probe.
func (r *Report) matrix() [][]string {
	rows := [][]string{{"probe"}}
	for _, s := range r.Subjects {
		rows[0] = append(rows[0], s.Name)
	}
	rows[0] = append(rows[0], "what it tries")
	for i, p := range r.Probes {
		row := []string{p.ID}
		for _, s := range r.Subjects {
			row = append(row, string(s.Results[i].Verdict))
		}
		rows = append(rows, append(row, p.Title))
	}
	return rows
}

func (r *Report) riskTable() [][]string {
	rows := [][]string{{"key", "value", "from", "risk"}}
	for _, risk := range r.Risks {
		rows = append(rows, []string{risk.Key, risk.Value, risk.Origin, risk.Why})
	}
	return rows
}
