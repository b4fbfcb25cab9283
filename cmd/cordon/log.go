package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"cordon/internal/fault"
	"cordon/internal/state/runlog"
)

func showLog(c *cobra.Command) action {
	set := describe(c, "", "List this workspace's recent runs, the oldest first, and what the newest did and was denied.",
		"cordon log -n 5", "cordon log --follow --json")
	c.PreRunE = outsideJail
	asJSON := set.Bool("json", false, "print all runs as JSON, on one line; with -f, a line for each change")
	follow := set.BoolP("follow", "f", false, "go on printing what happens")
	most := set.IntP("count", "n", 0, "the last `N` runs, in full; 0 means all")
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
		view := logView{json: *asJSON, withWorkspace: *all, id: *id, most: *most}
		view.brief = !*asJSON && *id == "" && !set.Changed("count")
		for ; ; time.Sleep(200 * time.Millisecond) {
			projects := []string{s.Project(w.Root)}
			if *all {
				projects = s.Projects()
			}
			if err := view.update(projects); err != nil || !*follow {
				return err
			}
		}
	}
}

// logView prints what it has not printed yet.
type logView struct {
	json, withWorkspace bool
	// brief shortens what has happened before the first update.
	brief bool
	// id and most choose the runs.
	id   string
	most int

	// shown holds each run's lines, and is nil before the first update.
	shown map[string][]string
	// stamp changes when a record does, and lastID is the run that the last line was about.
	stamp, lastID string
}

func (v *logView) update(projects []string) error {
	first := v.shown == nil
	var stamp string
	for _, project := range projects {
		stamp += runlog.In(project).Stamp()
	}
	if stamp == v.stamp && !first {
		return nil
	}
	v.stamp = stamp
	var runs []*runlog.Run
	for _, project := range projects {
		more, unreadable := runlog.In(project).Read()
		runs = append(runs, more...)
		if first {
			sayAll(unreadable...)
		}
	}
	runs = slices.DeleteFunc(runs, func(r *runlog.Run) bool { return !strings.Contains(r.ID, v.id) })
	slices.SortFunc(runs, func(a, b *runlog.Run) int { return strings.Compare(a.ID, b.ID) })
	if first && v.brief && len(runs) > 0 {
		return v.showBriefly(runs)
	}
	if first {
		v.shown = map[string][]string{}
		for _, r := range runs[:max(0, len(runs)-cmp.Or(v.most, len(runs)))] {
			v.shown[r.ID] = recordLines(r)
		}
	}
	return v.show(runs, first)
}

func (v *logView) showBriefly(runs []*runlog.Run) error {
	v.shown = map[string][]string{}
	for _, r := range runs {
		v.shown[r.ID] = recordLines(r)
	}
	return outputLines(briefLog(runs, v.withWorkspace)...)
}

func (v *logView) show(runs []*runlog.Run, first bool) error {
	changed := []*runlog.Run{}
	var lines []string
	for _, r := range runs {
		before := v.shown[r.ID]
		v.shown[r.ID] = recordLines(r)
		news := slices.DeleteFunc(slices.Clone(v.shown[r.ID]), func(line string) bool { return slices.Contains(before, line) })
		if len(news) == 0 {
			continue
		}
		changed = append(changed, r)
		if v.lastID != r.ID {
			v.lastID = r.ID
			lines = append(lines, heading(r))
			if v.withWorkspace {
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
		}{commonIsolation(mapped(changed, func(r *runlog.Run) string { return r.Isolation })), changed}))
	case len(lines) == 0:
		return output("No runs are recorded here.\n")
	}
	return outputLines(lines...)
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
	add("granted", r.Granted...)
	add("reached", r.HostsReached...)
	for _, d := range r.HostsDenied {
		add("denied", d.Host+": "+d.Reason)
	}
	for _, d := range r.HostsFailed {
		add("failed", d.Host+": "+d.Reason)
	}
	add("push", mapped(r.Pushes, runlog.Push.String)...)
	add("secret", r.SecretsUsed...)
	add("guard", r.GuardNotices()...)
	add("limit", r.LimitsHit...)
	add("exec", r.ExecPrograms...)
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
