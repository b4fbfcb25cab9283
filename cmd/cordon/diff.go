package main

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"cordon/internal/fault"
	"cordon/internal/linux/terminal"
	"cordon/internal/workspace/history"
	"cordon/internal/workspace/patch"
)

type diffOptions struct {
	stat, pager, ignored bool
	color                string
	// most bounds the lines of a summary, unless it is 0.
	most int
}

func diff(c *cobra.Command) action {
	set := describe(c, "[PATH...]", "Show the changes that wait for review, or else those of the newest run that changed files.",
		"cordon diff --stat", "cordon diff src")
	c.PreRunE = outsideJail
	id, dir := addRunFlags(set)
	var o diffOptions
	set.BoolVar(&o.stat, "stat", false, "list the files, with how many lines change")
	set.BoolVar(&o.ignored, "ignored", false, "show the files that git ignores too, and not only a count")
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
		r, err := p.ToShow(*id)
		if err != nil {
			return err
		}
		switch {
		case r.Ended == 0:
			say("so far, " + describeRun(r) + " has changed this; it is still going on")
		case r.Kind != history.Review:
			say(describeRun(r) + " changed this; to take it back: cordon undo --run " + r.ID)
		}
		if len(r.LeftOut) > 0 {
			say("the checkpoint left out " + strings.Join(atMost(r.LeftOut, 3), ", ") + ", so changes there are not shown")
		}
		return showDiff(r, p.realPaths(args), o)
	}
}

func showDiff(r *history.Run, paths []string, o diffOptions) error {
	atTerminal := terminal.Is(unix.Stdout)
	color := o.color == "always" || o.color == "auto" && atTerminal && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	return r.View(paths, o.ignored, func(v *history.View) error {
		if r.Ended != 0 {
			if err := r.Verify(v.Changes); err != nil {
				return err
			}
		}
		return paged(o.pager && atTerminal, func(to io.Writer) (err error) {
			p := patch.Printer{Out: bufio.NewWriter(to), Run: v, Color: color}
			if o.stat {
				err = p.Stat(o.most)
			} else {
				err = p.Diff()
			}
			// What was printed before a failure is still worth seeing.
			flushErr := p.Out.Flush()
			return cmp.Or(err, flushErr)
		})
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
