package main

import (
	"context"
	"fmt"
	"os/signal"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"cordon/internal/audit"
	auditreport "cordon/internal/audit/report"
	"cordon/internal/fault"
	"cordon/internal/linux/terminal"
	"cordon/internal/text"
)

var auditFormats = []string{"text", "json", "markdown", "html"}

func runAudit(c *cobra.Command) action {
	set := describe(c, "", "Run harmless probes through the jail, with a fake home, and say what was blocked and what\n"+
		"still works. The policy is the one that cordon run would use here.",
		"cordon audit", "cordon audit --format json >baseline.json", "cordon audit --baseline baseline.json")
	against := set.StringArray("against", nil, "also measure `NAME=PREFIX`, or a preset: "+strings.Join(audit.PresetNames(), ", "))
	format := set.String("format", "text", "print the report as `FORMAT`: text (the default), json, markdown or html")
	baselineFile := set.String("baseline", "", "exit 1 if a verdict is worse than in the JSON report `FILE`")
	patience := set.Duration("patience", 15*time.Second, "give up on a subject that makes no progress for `TIME` (default: 15s)")
	flags := addPolicyFlags(set)
	return func([]string) error {
		if !slices.Contains(auditFormats, *format) {
			return fault.New(text.Suggest(*format, auditFormats), "unknown format %q", *format)
		} else if *patience <= 0 {
			return fault.New("write a time with its unit, such as 30s", "--patience must be positive")
		}
		own, err := flags.own()
		if err != nil {
			return err
		}
		subjects, names, err := auditSubjects(own, *against)
		if err != nil {
			return err
		}
		var baseline *auditreport.Baseline
		if *baselineFile != "" {
			if baseline, err = auditreport.ReadBaseline(*baselineFile, names); err != nil {
				return err
			}
		}
		// The fixtures are removed however it ends.
		ctx, stop := signal.NotifyContext(context.Background(), unix.SIGINT, unix.SIGTERM, unix.SIGHUP)
		defer stop()
		r, err := audit.Run(ctx, audit.Options{Subjects: subjects, Patience: *patience, Progress: func(name string) {
			if terminal.Is(unix.Stderr) {
				say("probing " + name)
			}
		}})
		if err != nil {
			return err
		}
		r.Isolation = own.Isolation()
		r.Risks = own.Risks()
		if err := printAudit(r, *format); err != nil {
			return err
		}
		return auditOutcome(r, baseline)
	}
}

// own returns the policy to audit. Outside any workspace, that is the user's alone.
func (f *policyFlags) own() (own audit.Own, err error) {
	if _, _, err := locate(""); err != nil && f.options.Workspace == "" {
		f.options.NoProject = true
	}
	stack, policy, err := f.open()
	if err != nil {
		return own, err
	}
	own = audit.Own{Policy: policy, Workspace: stack.Root(), Version: "cordon " + version()}
	if f.noNamespaces || policy.NoNamespaces {
		own.Flags = []string{"--no-namespaces"}
	}
	if err := policy.Validate(); err != nil {
		return own, err
	}
	if err := f.checkWhole(policy, nil); err != nil {
		return own, err
	}
	return own, approve(stack, f.options)
}

func auditSubjects(own audit.Own, against []string) (subjects []audit.Subject, names []string, err error) {
	s, err := own.Subject()
	for i := 0; err == nil; i++ {
		if slices.Contains(names, s.Name) {
			return nil, nil, fault.New("give each subject a name of its own", "there are two subjects named %q", s.Name)
		}
		subjects = append(subjects, s)
		names = append(names, s.Name)
		if i == len(against) {
			break
		}
		s, err = audit.ParseSubject(against[i])
	}
	return subjects, names, err
}

func printAudit(r *auditreport.Report, format string) error {
	switch format {
	case "json":
		return outputJSON(r)
	case "markdown":
		return output(r.Markdown())
	case "html":
		return output(r.HTML())
	}
	return output(r.Text())
}

func auditOutcome(r *auditreport.Report, baseline *auditreport.Baseline) error {
	if baseline != nil {
		lines := baseline.Regressions(r)
		sayAll(lines...)
		if len(lines) > 0 {
			worse := fmt.Errorf("%d verdicts are worse than the baseline's", len(lines))
			return &fault.Error{Cause: worse, Next: "if that is meant, save a new baseline", Status: 1}
		}
	}
	if own := r.Subjects[0]; own.Counts[auditreport.Untested] == len(own.Results) {
		return fault.New("its output is in the report; cordon doctor checks this host", "cordon's own jail did not start")
	}
	return nil
}
