package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"cordon/internal/fault"
	"cordon/internal/state/runlog"
	"cordon/internal/text"
	"cordon/jail"
)

func showLog(c *cobra.Command) action {
	set := describe(c, "", "List this workspace's runs, the oldest first, with what each did and was denied.",
		"cordon log -n 1", "cordon log --follow --json")
	c.PreRunE = outsideJail
	asJSON := set.Bool("json", false, "print them as JSON, on one line; with -f, a line for each change")
	follow := set.BoolP("follow", "f", false, "go on printing what happens")
	most := set.IntP("count", "n", 0, "only the last `N` runs")
	all := set.Bool("all", false, "of every workspace")
	id, dir := addRunFlags(set)
	set.Lookup("run").Usage = "only the runs with `ID` in their ids"
	return func([]string) error {
		if *most < 0 {
			return fault.New("give a number from 1 up", "-n %d is not a count", *most)
		}
		w, s, err := locate(*dir)
		if err != nil && !*all {
			return err
		}
		view := logView{json: *asJSON, shown: map[string][]string{}}
		for first, stamp := true, ""; first || *follow; first = false {
			projects := []string{s.Project(w.Root)}
			if *all {
				projects = s.Projects()
			}
			if now := stampOf(projects); now != stamp || first {
				runs := slices.DeleteFunc(readRuns(projects, first), func(r *runlog.Run) bool { return !strings.Contains(r.ID, *id) })
				if stamp = now; first && *most > 0 {
					view.skip(runs[:max(0, len(runs)-*most)])
				}
				if err := view.show(runs, first, *all); err != nil {
					return err
				}
			}
			if *follow {
				time.Sleep(200 * time.Millisecond)
			}
		}
		return nil
	}
}

func stampOf(projects []string) (stamp string) {
	for _, project := range projects {
		stamp += runlog.In(project).Stamp()
	}
	return stamp
}

func readRuns(projects []string, warns bool) (all []*runlog.Run) {
	for _, project := range projects {
		runs, problems := runlog.In(project).Read()
		for _, problem := range problems {
			if warns {
				warn(problem)
			}
		}
		all = append(all, runs...)
	}
	slices.SortFunc(all, func(a, b *runlog.Run) int { return strings.Compare(a.ID, b.ID) })
	return all
}

// logView prints what it has not printed yet.
type logView struct {
	json  bool
	shown map[string][]string
	last  string
}

func (v *logView) skip(runs []*runlog.Run) {
	for _, r := range runs {
		v.shown[r.ID] = recordLines(r)
	}
}

func (v *logView) show(runs []*runlog.Run, first, withWorkspace bool) error {
	changed, lines := []*runlog.Run{}, []string(nil)
	for _, r := range runs {
		now := recordLines(r)
		news := slices.DeleteFunc(slices.Clone(now), func(line string) bool { return slices.Contains(v.shown[r.ID], line) })
		if v.shown[r.ID] = now; len(news) == 0 {
			continue
		}
		if changed = append(changed, r); v.last != r.ID {
			words := make([]string, len(r.Command))
			for i, word := range r.Command {
				words[i] = text.ShellWord(word)
			}
			if lines, v.last = append(lines, "run "+r.ID+": "+strings.Join(words, " ")), r.ID; withWorkspace {
				lines = append(lines, "  in       "+r.Workspace)
			}
		}
		lines = append(lines, news...)
	}
	switch {
	case len(changed) == 0 && !first:
		return nil
	case v.json:
		return outputEscaped(json.Marshal(struct {
			Isolation string        `json:"isolation"`
			Runs      []*runlog.Run `json:"runs"`
		}{jail.Isolation, changed}))
	case len(lines) == 0:
		return output("No runs are recorded here.\n")
	}
	return outputLines(column(lines...)...)
}

func recordLines(r *runlog.Run) (lines []string) {
	add := func(word string, texts ...string) {
		for _, text := range texts {
			if text != "" {
				lines = append(lines, fmt.Sprintf("  %-8s %s", word, text))
			}
		}
	}
	add("started", r.Started.Format(time.DateTime))
	add("jail", r.Label)
	for _, s := range r.Policy.Settings {
		add("policy", s.Key+" "+s.Value)
	}
	add("reached", r.HostsReached...)
	for _, d := range r.HostsDenied {
		add("denied", d.Host+": "+d.Reason)
	}
	for _, d := range r.HostsFailed {
		add("failed", d.Host+": "+d.Reason)
	}
	add("secret", r.SecretsUsed...)
	add("guard", r.GuardNotices()...)
	add("limit", r.LimitsHit...)
	add("changes", r.Changes)
	for _, kind := range r.Truncated {
		add(kind, "and more than a record holds")
	}
	if r.ExitStatus != nil {
		add("ended", fmt.Sprintf("with status %d, after %v", *r.ExitStatus, r.Ended.Sub(r.Started).Round(time.Millisecond)))
	} else {
		add("state", string(r.State))
	}
	return lines
}
