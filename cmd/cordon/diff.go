package main

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"cordon/internal/fault"
	"cordon/internal/linux/terminal"
	"cordon/internal/workspace/history"
	"cordon/internal/workspace/patch"
)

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
