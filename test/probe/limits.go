package main

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// spawn starts up to so many processes that wait, and prints how many it could.
func spawn(args []string) error {
	count, err := strconv.Atoi(args[0])
	started := 0
	for ; started < count && err == nil; started++ {
		_, err = os.StartProcess("/bin/sleep", []string{"sleep", "1000"}, new(os.ProcAttr))
	}
	fmt.Println(started)
	return err
}

// consume touches so many MiB.
func consume(args []string) error {
	size, err := strconv.Atoi(args[0])
	if err == nil && len(bytes.Repeat([]byte{1}, size<<20)) == 0 {
		return unix.EINVAL
	}
	return err
}

// spin prints the share of one core, in percent, that it gets.
func spin([]string) error {
	var usage unix.Rusage
	began := time.Now()
	for time.Since(began) < 2*time.Second {
		continue
	}
	err := unix.Getrusage(unix.RUSAGE_SELF, &usage)
	fmt.Println(100 * (usage.Utime.Nano() + usage.Stime.Nano()) / int64(time.Since(began)))
	return err
}
