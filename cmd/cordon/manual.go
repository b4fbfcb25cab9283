//go:build dist

package main

import (
	_ "embed"
	"errors"
	"fmt"
	"strings"

	"cordon/internal/fault"
	"cordon/internal/linux/apparmor"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

//go:embed manual.1
var manualTemplate string

func init() { writeManual = writeShareFiles }

// writeShareFiles writes the man page, the completions and the AppArmor profile under a share directory.
func writeShareFiles(args []string) error {
	if len(args) != 1 {
		return fault.New("try: cordon write-manual DIR", "give one directory")
	}
	cobra.EnableCommandSorting = false
	root := newTree(commands()...)
	var bash, zsh, fish strings.Builder
	err := errors.Join(root.GenBashCompletionV2(&bash, false), root.GenZshCompletion(&zsh), root.GenFishCompletion(&fish, true))
	if err != nil {
		return err
	}
	for path, content := range map[string]string{
		"man/man1/cordon.1":                     manPage(root),
		"bash-completion/completions/cordon":    bash.String(),
		"zsh/site-functions/_cordon":            zsh.String(),
		"fish/vendor_completions.d/cordon.fish": fish.String(),
		"cordon/apparmor":                       apparmor.Profile("/usr/bin/cordon"),
	} {
		if err := create(args[0], path, content); err != nil {
			return err
		}
	}
	return nil
}

// manPage is used in place of cobra/doc, which writes a page for each command, with [=false] after each boolean flag.
func manPage(root *cobra.Command) string {
	roff := strings.NewReplacer(`\`, `\e`, "-", `\-`, "~", `\(ti`).Replace
	var b strings.Builder
	run := root.Commands()[0]
	for _, c := range root.Commands() {
		fmt.Fprintf(&b, ".SS %s\n.B %s\n.PP\n%s\n.PP\n.EX\n%s\n.EE\n", c.Name(), roff(c.UseLine()), roff(c.Long), roff(c.Example))
		likeRun := c != run && c.Flags().Lookup("net") != nil
		if likeRun {
			b.WriteString(".PP\nIt takes the policy flags of\n.BR run .\n")
		}
		c.Flags().VisitAll(func(flag *pflag.Flag) {
			isPolicyFlag := run.Flags().Lookup(flag.Name) != nil && flag.Name != "quiet"
			if spelling, meaning := describeFlag(flag); flag.Name != "help" && (!likeRun || !isPolicyFlag) {
				fmt.Fprintf(&b, ".TP\n.B %s\n\\&%s\n", roff(spelling), roff(meaning))
			}
		})
	}
	return strings.Replace(manualTemplate, "COMMAND-LIST\n", b.String(), 1)
}
