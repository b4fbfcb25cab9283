package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"cordon/internal/control"
	"cordon/internal/linux"
	"cordon/internal/state"
	"cordon/internal/state/runlog"
	"cordon/internal/text"
)

func listJails(c *cobra.Command) action {
	set := describe(c, "", "List your running jails, in every workspace, the oldest first.", "cordon ps", "cordon ps --json")
	c.PreRunE = outsideJail
	asJSON := set.Bool("json", false, "print them as JSON")
	return func([]string) error {
		store := state.Open(new(linux.Resolver), linux.CurrentUser(nil))
		runs := []control.Status{}
		for _, j := range control.Find(store.ControlDirs()...) {
			if s, runsStill := statusOf(j); runsStill {
				runs = append(runs, s)
			}
		}
		switch {
		case *asJSON:
			return outputJSON(struct {
				Isolation string           `json:"isolation"`
				Runs      []control.Status `json:"runs"`
			}{commonIsolation(mapped(runs, func(s control.Status) string { return s.Isolation })), runs})
		case len(runs) == 0:
			return output("No jail is running.\n")
		}
		heading := []string{"ID", "PROJECT", "COMMAND", "AGE", "PORTS", "DENIALS"}
		return outputRows(append([][]string{heading}, mapped(runs, statusRow)...)...)
	}
}

// statusOf goes by the run's record if the jail does not answer.
func statusOf(j control.Jail) (s control.Status, runsStill bool) {
	s, err := j.Status()
	if err == nil || errors.Is(err, control.ErrGone) {
		return s, err == nil
	}
	s = control.Status{ID: j.ID, PID: j.PID, State: control.Running, Command: []string{}, Ports: []control.Port{}}
	if errors.Is(err, control.ErrSuspended) {
		s.State = control.Suspended
	} else {
		warn(fmt.Sprintf("run %s: %v", j.ID, err))
	}
	records, _ := runlog.In(j.Project()).Read()
	if i := slices.IndexFunc(records, func(r *runlog.Run) bool { return r.ID == j.ID }); i >= 0 {
		r := records[i]
		s.Workspace, s.Project, s.Command, s.Started = r.Workspace, r.Workspace, r.Command, r.Started
		s.Label, s.Network, s.Denials = r.Label, r.Policy.Network, len(r.HostsDenied)
	}
	return s, true
}

func statusRow(s control.Status) []string {
	const widest = 40
	command := strings.Join(mapped(s.Command, text.ShellWord), " ")
	if letters := []rune(command); len(letters) > widest {
		command = string(letters[:widest-3]) + "..."
	}
	age := "?"
	if !s.Started.IsZero() {
		age = time.Since(s.Started).Round(time.Second).String()
	}
	if s.State != control.Running {
		age += " (" + string(s.State) + ")"
	}
	ports := "-"
	if len(s.Ports) > 0 {
		ports = strings.Join(mapped(s.Ports, describePort), ", ")
	}
	return []string{s.ID, s.Workspace, command, age, ports, strconv.Itoa(s.Denials)}
}

func describePort(p control.Port) string {
	if p.Host == nil {
		return fmt.Sprintf("%d (not published)", p.Jail)
	}
	return fmt.Sprintf("%d:%d", *p.Host, p.Jail)
}
