package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"cordon/internal/fault"
	"cordon/internal/linux/terminal"
	"cordon/internal/text"
	"cordon/internal/workspace/history"
	"cordon/internal/workspace/patch"
	"cordon/internal/workspace/tree"
)

func apply(c *cobra.Command) action {
	set := describe(c, "[PATH...]", "Bring the changes of a --review run into the workspace, or those under each PATH.",
		"cordon apply", "cordon apply src README.md")
	c.PreRunE = outsideJail
	id, dir := addRunFlags(set)
	skip := set.Bool("skip-conflicts", false, "apply all but what you have changed in the meantime")
	return func(args []string) error {
		p, err := openPast("apply", *dir)
		if err != nil {
			return err
		} else if p.unfinished != nil || p.finished {
			// Going on might apply an older review.
			return p.unfinished
		}
		r, err := p.Pending(*id)
		if err != nil {
			return err
		}
		return p.apply(r, p.realPaths(args), *skip)
	}
}

func (p *past) apply(r *history.Run, paths []string, skipConflicts bool) error {
	plan, err := p.PlanApply(r, paths)
	if err != nil {
		return err
	}
	sayAll(listChanges(r, plan.Conflicts, 40, func(tree.Change) string { return "conflict" })...)
	if len(plan.Conflicts) > 0 && !skipConflicts {
		const hint = "apply the others with --skip-conflicts or by path, and merge these by hand; the jail's versions are in "
		return fault.New(hint+r.Upper(0),
			"%d of the paths have changed in the workspace since the run began, so nothing was applied", len(plan.Conflicts))
	}
	plan.SkipConflicts()
	outcome, err := p.Do(plan)
	if err != nil {
		return err
	}
	lines := []string{"Applied " + describeRun(r) + ": " + outcome.Tally.String() + ". To take it back: cordon undo"}
	if outcome.Tally == (history.Tally{}) {
		lines = []string{"There was nothing to apply."}
	}
	if outcome.Left != (history.Tally{}) {
		lines = append(lines, "Still waiting: "+outcome.Left.String()+". cordon discard drops that.")
	}
	return reportOutcome(outcome, lines...)
}

func discard(c *cobra.Command) action {
	set := describe(c, "", "Drop the changes of a --review run that have not been applied.",
		"cordon discard")
	c.PreRunE = outsideJail
	id, dir := addRunFlags(set)
	return func([]string) error {
		p, err := openPast("discard", *dir)
		if err != nil {
			return err
		}
		// One that is damaged has to be named.
		r, err := p.Pending(*id)
		if err != nil && (r == nil || *id == "" && r.Err != nil) {
			return err
		}
		return p.discard(r)
	}
}

func (p *past) discard(r *history.Run) error {
	if err := p.Discard(r); err != nil {
		return err
	}
	return outputLines("Discarded " + describeRun(r) + ".")
}

// offerReview asks until the user has decided. Whatever fails leaves the review waiting.
func offerReview(dir, id string) {
	p, err := openPast("run", dir)
	if err != nil {
		return
	}
	r, err := p.Pending(id)
	if err != nil || terminal.Foreground(unix.Stdin) != unix.Getpgrp() {
		return
	}
	_ = showDiff(r, nil, diffOptions{stat: true, most: 15})
	for {
		// What was typed at the command, or by the terminal in answer to it, is no answer.
		_ = unix.IoctlSetInt(unix.Stdin, unix.TCFLSH, unix.TCIFLUSH)
		fmt.Fprint(os.Stderr, "cordon: [d]iff, [a]pply, discard (spelled out), or [l]ater? ")
		switch answer := strings.ToLower(readLine()); answer {
		case "d", "diff":
			err = showDiff(r, nil, diffOptions{color: "auto", pager: true})
		case "a", "apply":
			if err = p.apply(r, nil, false); err == nil {
				return
			}
		case "discard":
			if err = p.discard(r); err == nil {
				return
			}
		case "", "l", "later":
			return
		default:
			say(text.ShellWord(answer) + " is none of those")
			continue
		}
		if err != nil {
			report(err)
		}
	}
}

type diffOptions struct {
	stat, pager bool
	color       string
	// most bounds the lines of a summary, unless it is 0.
	most int
}

func diff(c *cobra.Command) action {
	set := describe(c, "[PATH...]", "Show the changes of a --review run that have not been applied.",
		"cordon diff --stat", "cordon diff src")
	c.PreRunE = outsideJail
	id, dir := addRunFlags(set)
	var o diffOptions
	set.BoolVar(&o.stat, "stat", false, "list the files, with how many lines change")
	set.StringVar(&o.color, "color", "auto", "use colour: `WHEN` is always, never, or auto (the default) for a terminal")
	set.Lookup("color").NoOptDefVal = "always"
	noPager := set.Bool("no-pager", false, "do not use $PAGER at a terminal")
	return func(args []string) error {
		o.pager = !*noPager
		if o.color != "auto" && o.color != "always" && o.color != "never" {
			return fault.New("use always, never or auto", "--color=%s is not known", o.color)
		}
		p, err := openPast("diff", *dir)
		if err != nil {
			return err
		} else if p.unfinished != nil {
			warn(p.unfinished.Error())
		}
		r, err := p.Pending(*id)
		if err != nil {
			return err
		}
		return showDiff(r, p.realPaths(args), o)
	}
}

func showDiff(r *history.Run, paths []string, o diffOptions) error {
	changes, err := r.Select(paths)
	if err != nil {
		return err
	}
	atTerminal := terminal.Is(unix.Stdout)
	color := o.color == "always" || o.color == "auto" && atTerminal && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	return paged(o.pager && atTerminal, func(to io.Writer) error {
		out := bufio.NewWriter(to)
		err := r.Read(func(files history.Reader) error {
			p := patch.Printer{Out: out, Run: r, Files: files, Color: color}
			if o.stat {
				return p.Stat(changes, o.most)
			}
			return p.Diff(changes)
		})
		// What was printed before a failure is still worth seeing.
		flushErr := out.Flush()
		return cmp.Or(err, flushErr)
	})
}

// paged runs the user's pager in the root directory, where no relative PATH leads to the jail's work.
func paged(wanted bool, write func(io.Writer) error) error {
	pager, isSet := os.LookupEnv("PAGER")
	if _, err := exec.LookPath("less"); !isSet && err == nil {
		pager = "less"
	}
	if !wanted || pager == "" {
		return write(os.Stdout)
	}
	cmd := &exec.Cmd{Path: "/bin/sh", Args: []string{"/bin/sh", "-c", pager}, Dir: "/", Stdout: os.Stdout, Stderr: os.Stderr}
	cmd.Env = append([]string{"LESS=FRX"}, os.Environ()...)
	// Ctrl-C is the pager's.
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	defer signal.Stop(interrupts)
	input, err := cmd.StdinPipe()
	if err != nil || cmd.Start() != nil {
		return write(os.Stdout)
	}
	err = write(input)
	input.Close()
	_ = cmd.Wait()
	if errors.Is(err, unix.EPIPE) {
		return nil
	}
	return err
}
