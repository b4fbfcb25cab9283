package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"cordon/internal/doctor"
	"cordon/internal/fault"
	"cordon/internal/linux"
	"cordon/internal/linux/apparmor"
	"cordon/jail"
)

func runDoctor(c *cobra.Command) action {
	set := describe(c, "", "Try each layer of the jail on this host, and say how to fix what fails.",
		"cordon doctor", "cordon doctor --json")
	printProfile := set.Bool("apparmor", false, "print the AppArmor profile that Ubuntu 24.04 and later need")
	asJSON := set.Bool("json", false, "print it as JSON")
	return func([]string) error {
		if *printProfile {
			return printAppArmor()
		}
		// It takes a moment, and must clean up.
		linux.DropSignals(unix.SIGINT, unix.SIGTERM, unix.SIGHUP)
		r, err := doctor.Examine()
		if err != nil {
			return err
		}
		if *asJSON {
			err = outputJSON(r)
		} else {
			err = outputRows(describeHost(r)...)
		}
		if err == nil && !r.Healthy() {
			err = fault.New("the hints above say how to fix it; docs/hosts.md has more", "the default jail cannot start on this host")
		}
		return err
	}
}

func describeHost(r *doctor.Report) [][]string {
	rows := column(boundary, "")
	if r.Isolation == jail.IsolationGVisor {
		rows = column("The ceiling puts every jail on gVisor's kernel, with the host's TCP/IP stack. That is not a VM.", "")
	}
	for _, c := range r.Checks {
		word := "ok"
		if !c.OK && c.Needed {
			word = "FAILED"
		} else if !c.OK {
			word = "missing"
		}
		rows = append(rows, []string{word, c.Name, c.Detail})
		if c.Hint != "" {
			rows = append(rows, []string{"", "", "hint: " + c.Hint})
		}
	}
	title := fmt.Sprintf("Not enforced with Landlock ABI %d; a newer kernel enforces these:", r.LandlockABI)
	return append(rows, section(title, r.Gaps...)...)
}

func printAppArmor() error {
	self, err := os.Executable()
	if err != nil {
		return fault.New("mount /proc", "find cordon's own binary: %w", err)
	}
	if !apparmor.OnlyRootWrites(self) {
		warn("others than root can replace " + self + ", and any program put there would get the permission; " +
			"better install cordon in /usr/local/bin first")
	}
	defer say("to install it: " + apparmor.Command(self))
	return output(apparmor.Profile(self))
}
