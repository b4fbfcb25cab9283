package main

import (
	"fmt"
	"os"

	"cordon/internal/fault"
	"cordon/internal/text"
)

// say writes one line to stderr; stdout belongs to the command. Everything is
// escaped here, so that no message has to know which of its words are untrusted.
func say(line string) {
	fmt.Fprintln(os.Stderr, "cordon: "+text.Escape(line))
}

func warn(line string) { say("warning: " + line) }

// report prints the cause and the next step, and returns the exit status.
func report(err error) int {
	hint, status := fault.Details(err)
	say("error: " + err.Error())
	if hint != "" {
		say("hint: " + hint)
	}
	return status
}

// output writes what the user asked to see.
func output(s string) error {
	_, err := os.Stdout.WriteString(s)
	return err
}
