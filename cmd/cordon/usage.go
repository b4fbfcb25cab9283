package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"cordon/internal/fault"
	"cordon/internal/linux"
	"cordon/internal/text"
)

const boundary = "The jail is kernel-shared: it shares the host's kernel, so it is weaker than a VM."

// newTree must not set a cobra template: with one, the linker would keep every exported method in the binary.
func newTree(list ...command) *cobra.Command {
	root := &cobra.Command{Use: "cordon", SilenceErrors: true, SilenceUsage: true, PersistentPreRunE: refuseEmptyFlags}
	root.CompletionOptions.DisableDefaultCmd = true
	root.SetFlagErrorFunc(explainFlagError)
	for _, one := range list {
		c := &cobra.Command{Use: one.name, Short: one.summary}
		act := one.define(c)
		c.RunE = func(_ *cobra.Command, args []string) error { return act(args) }
		c.Flags().BoolP("help", "h", false, "print this help")
		root.AddCommand(c)
	}
	return root
}

func execute(root *cobra.Command, args []string) error {
	var helpErr error
	root.SetHelpFunc(func(c *cobra.Command, _ []string) { helpErr = output(help(c)) })
	root.SetArgs(args)
	if err := root.Execute(); err != nil {
		return err
	}
	return helpErr
}

// describe gives a command its help, and returns its flags.
func describe(c *cobra.Command, arguments, about string, examples ...string) *pflag.FlagSet {
	c.Use = strings.TrimSpace(c.Use + " [flags] " + arguments)
	c.Long = about
	c.Example = "  " + strings.Join(examples, "\n  ")
	if arguments == "" {
		c.Args = refuseArguments
	}
	c.Flags().SortFlags = false
	return c.Flags()
}

// refuseArguments keeps stray words from passing for having had an effect.
func refuseArguments(c *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fault.New("see cordon "+c.Name()+" --help", "unexpected argument %q", args[0])
	}
	return nil
}

// refuseEmptyFlags keeps an unset shell variable from turning into the default.
func refuseEmptyFlags(c *cobra.Command, _ []string) (err error) {
	c.Flags().Visit(func(flag *pflag.Flag) {
		if flag.Value.String() == "" {
			err = fault.New("give it a value, or leave it out", "--%s is empty", flag.Name)
		}
	})
	return err
}

func explainFlagError(c *cobra.Command, err error) error {
	hint := "cordon " + c.Name() + " --help lists the flags"
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		var names []string
		c.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
		if near, ok := text.Nearest(unknown.GetSpecifiedName(), names); ok && len(unknown.GetSpecifiedName()) > 1 {
			hint = "did you mean --" + near + "?"
		}
	}
	return fault.New(hint, "%w", err)
}

func overview() string {
	var list strings.Builder
	for _, c := range commands() {
		fmt.Fprintf(&list, "  %-10s %s\n", c.name, c.summary)
	}
	return "cordon runs a command in a jail, where it can work on this project and reach nothing else.\n" + boundary +
		"\n\nUsage: cordon COMMAND [flags]\n\n" + list.String() +
		"\nExamples:\n  cordon init\n  cordon run npm test\n  cordon run claude\n" +
		"\ncordon COMMAND --help lists its flags, and cordon --version prints the version.\n"
}

func help(c *cobra.Command) string {
	var b strings.Builder
	fmt.Fprintf(&b, "Usage: %s\n\n%s\n%s\n\nExamples:\n%s\n\nFlags:\n", c.UseLine(), c.Long, boundary, c.Example)
	c.Flags().VisitAll(func(flag *pflag.Flag) {
		spelling, meaning := describeFlag(flag)
		if flag.Shorthand == "" {
			spelling = "    " + spelling
		}
		fmt.Fprintf(&b, "  %-30s %s\n", spelling, meaning)
	})
	return b.String()
}

// describeFlag is used in place of pflag's list, which puts [=true|false] after each boolean flag.
func describeFlag(flag *pflag.Flag) (spelling, meaning string) {
	value, meaning := pflag.UnquoteUsage(flag)
	spelling = "--" + flag.Name
	if flag.Shorthand != "" {
		spelling = "-" + flag.Shorthand + ", " + spelling
	}
	if value != "" && flag.NoOptDefVal != "" {
		value = "[=" + value + "]"
	} else if value != "" {
		value = " " + value
	}
	return spelling + value, meaning
}

// withCompletions adds what cobra cannot know. It reads no profile.
func withCompletions(root *cobra.Command) *cobra.Command {
	for _, c := range root.Commands() {
		for flag, choices := range map[string][]string{"net": {"allowlist", "public", "none", "host"}, "format": auditFormats} {
			// This fails for a command that lacks the flag.
			_ = c.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
		}
		if strings.Contains(c.Use, "[--] ") {
			c.ValidArgsFunction = completeProgram
		}
	}
	return root
}

// completeProgram leaves the program's own arguments to the shell, which offers file names.
func completeProgram(_ *cobra.Command, args []string, start string) (names []string, _ cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveDefault
	}
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		for _, entry := range linux.List(dir) {
			// The shell's script expands what it is given, and a jail may have named these files.
			if name := entry.Name(); strings.HasPrefix(name, start) && text.ShellWord(name) == name {
				names = append(names, name)
			}
		}
	}
	return names, cobra.ShellCompDirectiveDefault
}
