package main

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"cordon/landlock"
	"cordon/seccomp"
)

// nest adds a sandbox of its own, as browsers do, and checks that it holds.
func nest([]string) error {
	abi, err := landlock.Detect()
	if err != nil {
		return err
	}
	ruleset, err := landlock.New(abi)
	if err != nil {
		return err
	}
	filter, err := seccomp.New(seccomp.Options{Deny: []string{"uname"}})
	if err != nil {
		return err
	}
	if err := errors.Join(ruleset.Enforce(), filter.Load()); err != nil {
		return err
	}
	read, uname := open("/etc/passwd", unix.O_RDONLY), unix.Uname(new(unix.Utsname))
	if !errors.Is(read, unix.EACCES) || !errors.Is(uname, unix.EPERM) {
		return fmt.Errorf("the inner limits do not hold: %s", fmt.Sprint(read, uname))
	}
	return nil
}
