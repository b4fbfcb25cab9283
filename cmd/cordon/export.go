package main

import (
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"cordon/internal/export"
	"cordon/internal/fault"
	"cordon/internal/linux"
	"cordon/internal/linux/terminal"
	"cordon/internal/text"
)

const exportForms = "oci DIR -- COMMAND | bwrap -- COMMAND | seccomp"

func exportPolicy(c *cobra.Command) action {
	set := describe(c, exportForms, "Write this policy for another sandbox: a bundle for rootless runc or gVisor's runsc, a\n"+
		"bubblewrap command, or an OCI seccomp profile. What it cannot express is listed on stderr.",
		"cordon export oci ../bundle -- make test", "cordon export seccomp >seccomp.json")
	pty := set.Bool("terminal", false, "have a bundle's runtime give the command a terminal")
	flags := addPolicyFlags(set)
	return func(args []string) error {
		words, command := args, []string(nil)
		if i := set.ArgsLenAtDash(); i >= 0 {
			words, command = words[:i], words[i:]
		}
		if err := checkExport(words, command); err != nil {
			return err
		}
		layout, err := flags.layout(command)
		if err != nil {
			return err
		}
		lost, err := writeExport(words, layout, *pty)
		if err != nil {
			return err
		}
		sayList("what "+words[0]+" cannot express:", lost)
		if words[0] == "oci" {
			sayHowToRun(words[1], layout.HostNetwork, *pty)
		}
		return nil
	}
}

func writeExport(words []string, layout export.Layout, pty bool) (lost []string, err error) {
	switch words[0] {
	case "oci":
		return export.OCI(layout, words[1], pty)
	case "bwrap":
		script, lost, err := export.Bwrap(layout)
		if err != nil {
			return nil, err
		}
		return lost, output(script)
	}
	profile, lost, err := export.Seccomp(layout)
	if err != nil {
		return nil, err
	}
	return append(lost, "this is the syscall filter alone, without the policy's files, network and limits"), outputJSON(profile)
}

func checkExport(words, command []string) error {
	targets := []string{"oci", "bwrap", "seccomp"}
	const hint = "use: cordon export " + exportForms
	switch {
	case len(words) == 0:
		return fault.New(hint, "no target given")
	case !slices.Contains(targets, words[0]):
		return fault.New(text.Suggest(words[0], targets), "unknown target %q", words[0])
	case words[0] == "oci" && (len(words) < 2 || words[1] == ""):
		return fault.New(hint, "no directory given for the bundle")
	case words[0] == "oci" && len(words) > 2, words[0] != "oci" && len(words) > 1:
		return fault.New("put -- before the command", "unexpected argument %q", words[len(words)-1])
	case words[0] != "seccomp" && len(command) == 0:
		return fault.New(hint, "no command given")
	}
	return nil
}

// layout plans the part of the policy that another sandbox can enforce.
func (f *policyFlags) layout(command []string) (export.Layout, error) {
	policy, err := f.approved(command)
	if err != nil {
		return export.Layout{}, err
	}
	// That setting is about this host. The target makes its own namespaces.
	policy.NoNamespaces = false
	if err := f.checkWhole(policy, command); err != nil {
		return export.Layout{}, err
	}
	lost := export.Narrow(policy)
	plan, err := f.command(policy, command).Plan()
	if err != nil {
		return export.Layout{}, err
	}
	warn(plan.Warnings()...)
	layout, err := plan.Layout(linux.CurrentUser(nil).Env)
	layout.Lost = lost
	return layout, err
}

func sayHowToRun(dir string, hostNetwork, pty bool) {
	network := "none"
	if hostNetwork {
		network = "host"
	}
	say("with runc, which is kernel-shared too: runc run --bundle " + text.ShellWord(dir) + " NAME")
	say("with gVisor: runsc " + export.RunscFlags + " --network=" + network + " run --bundle " + text.ShellWord(dir) + " NAME")
	if hostNetwork {
		say("runsc may need root for the host's network; --network=none does not")
	}
	if !pty && terminal.Is(unix.Stdin) {
		say("for an interactive command, export with --terminal")
	}
}
