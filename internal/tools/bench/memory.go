package main

import (
	"bufio"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

// memory is that of supervisor and init, in MB. Both have the binary mapped, and their
// resident sets count it twice.
type memory struct{ once, twice float64 }

// resident measures once the command has printed a line.
func resident(cmd *exec.Cmd) (total memory, err error) {
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		return total, err
	}
	defer func() { err = errors.Join(err, stdin.Close(), cmd.Wait()) }()
	if _, err := bufio.NewReader(stdout).ReadString('\n'); err != nil {
		return total, err
	}
	for _, pid := range []int{cmd.Process.Pid, childOf(cmd.Process.Pid)} {
		status, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/smaps_rollup")
		if err != nil {
			return total, err
		}
		total.once += float64(field(status, "Pss")) * 1024 / 1e6
		total.twice += float64(field(status, "Rss")) * 1024 / 1e6
	}
	return total, nil
}

func childOf(parent int) int {
	statuses, _ := filepath.Glob("/proc/[0-9]*/status")
	for _, path := range statuses {
		if status, _ := os.ReadFile(path); field(status, "PPid") == parent {
			return field(status, "Pid")
		}
	}
	return 0
}

func field(status []byte, name string) int {
	_, rest, _ := strings.Cut(string(status), "\n"+name+":")
	line, _, _ := strings.Cut(rest, "\n")
	n, _ := strconv.Atoi(strings.TrimSpace(strings.TrimSuffix(line, "kB")))
	return n
}
