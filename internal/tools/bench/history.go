package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// history measures checkpoints against git status, and reviews against a plain start.
func (f *fixture) history(rounds, files int) error {
	small, smallErr := f.newProject("history-small", teamFiles(), 0, "")
	large, largeErr := f.newProject("history", teamFiles(), files, "int x;\n")
	if err := errors.Join(smallErr, largeErr); err != nil {
		return err
	}
	run := func(flag string, command ...string) []string {
		return append([]string{f.cordon, "run", "-q", flag}, command...)
	}
	syscall.Sync()
	first, _, err := f.once(large, run("--checkpoint", "true")...)
	if err != nil {
		return err
	}
	fmt.Printf("a tree of %d files, whose first checkpoint took %.0f ms\n", files, ms(first))
	err = errors.Join(f.compare(1+rounds/20, []subject{
		{name: "git status", dir: large, args: []string{"git", "status", "--porcelain"}},
		{name: "whole run with --checkpoint", dir: large, args: run("--checkpoint", "true")},
		{name: "the same, changing a file", dir: large, args: run("--checkpoint", "sh", "-c", "echo x >>counter")},
	}), f.compare(rounds, []subject{
		{name: "start", dir: large, args: run("--", "true")},
		{name: "start with --review", dir: large, args: run("--review", "true")},
	}))
	if err != nil {
		return err
	}
	for _, c := range []struct {
		dir            string
		files, changed int
	}{{small, 0, 10}, {large, files, 10}, {large, files, 1000}} {
		script := fmt.Sprintf("mkdir new%d && for i in $(seq %[1]d); do echo $i >new%[1]d/$i; done", c.changed)
		_, _, runErr := f.once(c.dir, run("--review", "sh", "-c", script)...)
		diff, _, diffErr := f.once(c.dir, f.cordon, "diff")
		apply, _, applyErr := f.once(c.dir, f.cordon, "apply")
		if err := errors.Join(runErr, diffErr, applyErr); err != nil {
			return err
		}
		fmt.Printf("  %4d changes among %6d files: diff %.1f ms, apply %.1f ms\n", c.changed, c.files, ms(diff), ms(apply))
	}
	return f.largeFile(small, int64(files)*50_000)
}

func (f *fixture) largeFile(dir string, size int64) error {
	_, without, err := f.once(dir, f.cordon, "run", "-q", "--checkpoint", "true")
	_, _, writeErr := f.once(dir, "sh", "-c", fmt.Sprintf("yes | head -c %d >large", size))
	took, with, runErr := f.once(dir, f.cordon, "run", "-q", "--checkpoint", "rm", "large")
	_, undoing, undoErr := f.once(dir, f.cordon, "undo")
	fmt.Printf("peak memory of a checkpoint: %.1f MB; with a file of %.1f GB: %.1f MB, in %.1f s; undoing its removal: %.1f MB\n",
		without, float64(size)/1e9, with, took.Seconds(), undoing)
	return errors.Join(err, writeErr, runErr, undoErr, os.Remove(dir+"/large"))
}

// once returns how long a command took, and the peak resident memory of its largest process.
func (f *fixture) once(dir string, args ...string) (took time.Duration, peakMB float64, err error) {
	cmd := f.command(dir, append([]string{f.self, "once"}, args...)...)
	out, err := cmd.Output()
	if err == nil {
		_, err = fmt.Sscan(string(out), &took, &peakMB)
	}
	return took, peakMB, err
}

// once is a role of its own, since a child's peak starts at its parent's.
func once(args []string) error {
	cmd, began := exec.Command(args[0], args[1:]...), time.Now()
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%q: %w\n%s", args, err, out)
	}
	fmt.Println(int64(time.Since(began)), float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)*1024/1e6)
	return nil
}
