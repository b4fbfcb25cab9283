package main

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"cordon/internal/fault"
)

func learn(c *cobra.Command) action {
	set := describe(c, "[--] COMMAND [ARG...]",
		"Run COMMAND in a jail, granting nothing more, and print a profile for what it was denied.\nIts own output goes to stderr.",
		"cordon learn make test")
	set.SetInterspersed(false)
	quiet := set.BoolP("quiet", "q", false, "leave out the opening line, but no warning")
	flags := addPolicyFlags(set)
	return func(args []string) error {
		if len(args) == 0 {
			return fault.New("try: cordon learn -- make", "no command given")
		}
		cmd := flags.command()
		cmd.Args = args
		cmd.Stdout = os.Stderr
		cmd.Learn = true
		err := runJailed(cmd, flags, *quiet)
		if cmd.ID() == "" {
			return err
		}
		if err != nil {
			say("the command failed, and may have stopped at its first denial; add what you agree with, and learn again")
		}
		printErr := output(cmd.Learned())
		return errors.Join(printErr, err)
	}
}
