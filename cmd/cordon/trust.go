package main

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/fault"
	"cordon/internal/linux/terminal"
	"cordon/internal/text"
	"cordon/profiles"
)

func trust(args []string) error {
	set := newFlagSet("trust", "[flags]\n\nShow what this project's profiles add to the policy, and approve it.")
	revoke := set.Bool("revoke", false, "withdraw every approval for this project")
	var options profiles.Options
	addProfileFlags(set, &options)
	if proceed, err := set.parse(args); !proceed {
		return err
	}
	if err := set.noArguments(); err != nil {
		return err
	}
	if err := outsideJail("trust"); err != nil {
		return err
	}
	if *revoke {
		if err := profiles.Revoke(options); err != nil {
			return err
		}
		return output("Approvals withdrawn.\n")
	}
	stack, err := profiles.Open(options)
	if err != nil {
		return err
	}
	pending := stack.Pending(true)
	if err := stack.Approve(true); err != nil {
		return err
	}
	if len(pending) == 0 {
		return output("Nothing needs approval.\n")
	}
	return outputLines(column(append(pending, "Approved for "+stack.Root()+". To withdraw: cordon trust --revoke")...)...)
}

// outsideJail is for commands that would only seem to work inside: the store there is
// the private home's.
func outsideJail(name string) error {
	if os.Getenv("CORDON_ISOLATION") != "" {
		return fault.New("ask the user to run it outside", "cordon %s has no effect inside a jail", name)
	}
	return nil
}

// approve lets a run go on if its profiles need no approval, or get it now.
func approve(stack *profiles.Stack, o profiles.Options) error {
	pending := stack.Pending(false)
	if len(pending) == 0 {
		return stack.Accept()
	}
	say("this project's profile asks for more than it had (+ is granted, - is no longer restricted):")
	for _, line := range pending {
		say("  " + line)
	}
	if !canAsk() {
		return unapproved(o, "there is no terminal to ask at")
	}
	fmt.Fprint(os.Stderr, "cordon: approve? [y/N] ")
	if answer := strings.ToLower(readLine()); answer != "y" && answer != "yes" {
		return unapproved(o, "you did not give it")
	}
	return stack.Approve(false)
}

// unapproved names the same files and workspace, or it would approve something else.
func unapproved(o profiles.Options, why string) error {
	command := "cordon trust"
	if o.Workspace != "" {
		command += " --workspace " + text.ShellWord(o.Workspace)
	}
	for _, path := range o.Files {
		command += " -f " + text.ShellWord(path)
	}
	for _, name := range o.Profiles {
		command += " -p " + text.ShellWord(name)
	}
	return fault.New("to approve it, run: "+command, "the profile needs approval, and %s", why)
}

func canAsk() bool { return terminal.Is(unix.Stdin) && terminal.Is(unix.Stderr) }

// readLine takes a byte at a time, since what follows is the command's.
func readLine() string {
	var line []byte
	for b := make([]byte, 1); ; line = append(line, b[0]) {
		if n, _ := os.Stdin.Read(b); n == 0 {
			return ""
		} else if b[0] == '\n' || b[0] == '\r' {
			return strings.TrimSpace(string(line))
		}
	}
}
