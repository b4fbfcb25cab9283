package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// residentKiB adds up the supervisor's and init's resident sets while a command
// runs. Pages that the two share are counted twice.
func (f *fixture) residentKiB() (total int, err error) {
	cmd := f.command(f.cordon, "run", "-q", "sh", "-c", "echo ready; exec cat")
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, stdin.Close(), cmd.Wait()) }()
	if _, err := bufio.NewReader(stdout).ReadString('\n'); err != nil {
		return 0, err
	}
	statuses, _ := filepath.Glob("/proc/[0-9]*/status")
	found := 0
	for _, path := range statuses {
		status, _ := os.ReadFile(path)
		if field(status, "Pid") == cmd.Process.Pid || field(status, "PPid") == cmd.Process.Pid {
			total, found = total+field(status, "VmRSS"), found+1
		}
	}
	if found != 2 {
		return 0, fmt.Errorf("found %d processes where the supervisor and init should be", found)
	}
	return total, nil
}

func field(status []byte, name string) int {
	_, rest, _ := strings.Cut(string(status), "\n"+name+":")
	line, _, _ := strings.Cut(rest, "\n")
	n, _ := strconv.Atoi(strings.TrimSpace(strings.TrimSuffix(line, "kB")))
	return n
}
