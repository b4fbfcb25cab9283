package main

import (
	"bufio"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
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

// guardLatency measures how long a new guarded file keeps its name, and how long a mask
// stays off once the host has replaced its file. It returns the medians.
func (f *fixture) guardLatency(dir string, rounds int) (quarantine, mask time.Duration, err error) {
	cmd := f.command(dir, f.cordon, "run", "-q", "sh", "-c", "echo ready; exec cat")
	cmd.Stderr = nil
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		return 0, 0, err
	}
	defer func() { err = errors.Join(err, stdin.Close(), cmd.Wait()) }()
	if _, err := bufio.NewReader(stdout).ReadString('\n'); err != nil {
		return 0, 0, err
	}
	mounts := "/proc/" + strconv.Itoa(childOf(cmd.Process.Pid)) + "/mountinfo"
	quarantine, quarantineErr := timeUntil(rounds, dir+"/.mcp.json", func() bool {
		_, err := os.Lstat(dir + "/.mcp.json")
		return err != nil
	})
	mask, maskErr := timeUntil(rounds, dir+"/.env", func() bool {
		data, _ := os.ReadFile(mounts)
		return strings.Contains(string(data), dir+"/.env ")
	})
	return quarantine, mask, errors.Join(quarantineErr, maskErr)
}

// timeUntil renames a file to path, again and again, and times the reaction.
func timeUntil(rounds int, path string, done func() bool) (time.Duration, error) {
	var samples []time.Duration
	for range rounds {
		if err := os.WriteFile(path+"~", nil, 0o644); err != nil {
			return 0, err
		}
		time.Sleep(30 * time.Millisecond)
		start := time.Now()
		if err := os.Rename(path+"~", path); err != nil {
			return 0, err
		}
		for !done() {
			if time.Since(start) > time.Minute {
				return 0, errors.New("cordon did not react to " + path)
			}
		}
		samples = append(samples, time.Since(start))
	}
	slices.Sort(samples)
	return samples[len(samples)/2], nil
}
