//go:build qemu

package test

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
)

// TestQEMU boots older kernels, which have cgroup v2 and run systemd, and has each run the
// guarantees' tests and the other checks in testdata/qemu. The first also boots without Landlock.
// With TESTS, a pattern, each runs only those tests.
func TestQEMU(t *testing.T) {
	kernels := strings.Fields(os.Getenv("KERNELS"))
	all := os.Getenv("TESTS") == ""
	if all && archOf(kernels[0]) == "amd64" {
		t.Run("without Landlock", func(t *testing.T) { boot(t, kernels[0], "disabled", "lsm=yama") })
		t.Run("power cut", func(t *testing.T) { cutPower(t, kernels[0]) })
	}
	for _, kernel := range kernels {
		t.Run(filepath.Base(kernel), func(t *testing.T) {
			t.Run("guarantees", func(t *testing.T) { boot(t, kernel, "guarantees", "checks=guarantees") })
			if all && archOf(kernel) == "amd64" {
				t.Run("limits", func(t *testing.T) { boot(t, kernel, "", "") })
			}
			// AppArmor has had rules for user namespaces since Linux 6.7.
			if all && filepath.Base(kernel) == "linux-6.12" {
				t.Run("AppArmor", func(t *testing.T) { boot(t, kernel, "apparmor", "checks=apparmor") })
			}
		})
	}
}

func archOf(kernel string) string {
	if strings.HasSuffix(kernel, "arm64") {
		return "arm64"
	}
	return "amd64"
}

// guestBinaries builds cordon, the probe and, if they are to run, these tests.
func guestBinaries(t *testing.T, arch string, withTests bool) string {
	if arch == runtime.GOARCH && !withTests {
		return binDir
	}
	dir := t.TempDir()
	for _, args := range [][]string{
		{"build", "-buildvcs=false", "-o", dir, "../cmd/cordon", "./probe"},
		{"test", "-c", "-buildvcs=false", "-ldflags=-s -w", "-o", dir + "/test.test", "."},
	} {
		compile := exec.Command("go", args...)
		compile.Env = append(os.Environ(), "CGO_ENABLED=0", "GOARCH="+arch)
		if out, err := compile.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
	}
	return dir
}

// groupOfCheck names the boot that a check is for, and is empty for the one with the limits.
func groupOfCheck(name string) string {
	if group, _, _ := strings.Cut(name, "-"); slices.Contains([]string{"disabled", "guarantees", "apparmor"}, group) {
		return group
	}
	return ""
}

// boot wants a line that starts with PASS from each check of a group.
func boot(t *testing.T, kernel, group, option string) {
	binaries := guestBinaries(t, archOf(kernel), group == "guarantees")
	// One at a time, since a guest has two emulated CPUs, and times them.
	cmd := exec.Command("sh", "-c", `exec timeout 3600 sh "$PWD/../testdata/qemu/boot.sh" "$@"`, "-", kernel, binaries, t.TempDir(), option)
	cmd.Env = append(os.Environ(), "PATH="+os.Getenv("PATH")+":/usr/sbin:/sbin")
	if group != "apparmor" {
		cmd.Env = append(cmd.Env, "APPARMOR=")
	}
	out, err := cmd.CombinedOutput()
	checks, readErr := os.ReadFile("../testdata/qemu/checks.sh")
	if err != nil || readErr != nil {
		t.Error(err, readErr)
	}
	for line := range strings.Lines(string(checks)) {
		words := strings.Fields(line)
		if len(words) > 1 && words[0] == "check" && groupOfCheck(words[1]) == group && !strings.Contains(string(out), "PASS "+words[1]+"\r") {
			t.Errorf("%s did not pass", words[1])
		}
	}
	if t.Failed() || testing.Verbose() {
		t.Logf("%s", out)
	}
}

// cutPower kills a guest as soon as it has made its records, and has the next boot use them.
func cutPower(t *testing.T, kernel string) {
	dir := t.TempDir()
	// boot.sh runs the checks that lie beside it.
	first := exec.Command("sh", "-c", `cp ../testdata/qemu/boot.sh "$0"; cp ../testdata/qemu/power.sh "$0/checks.sh"
		exec sh "$0/boot.sh" "$1" "$2" "$0/image"`, dir, kernel, binDir)
	first.Env = append(os.Environ(), "PATH="+os.Getenv("PATH")+":/usr/sbin:/sbin")
	killAt(t, first, "CUT NOW")
	out := killAt(t, exec.Command("sh", "-c", `exec qemu-system-x86_64 -accel tcg,thread=single -m 2048 -smp 2 -nographic -no-reboot -nic none \
		-drive "file=$0/disk,if=none,format=raw,id=home" -device nvme,serial=home,drive=home \
		-kernel "$1"/boot/vmlinuz-* -initrd "$0/initramfs" -append "console=ttyS0 quiet loglevel=1 panic=-1 no_timer_check"`, dir, kernel), "ALL DONE")
	for _, want := range []string{"control: lost", "ended: old old", "running: old", "review: new new", "applied: new old", "hosts: allowed"} {
		if !strings.Contains(out, want+"\n") {
			t.Errorf("want %q in\n%s", want, out)
		}
	}
}

// killAt returns what a guest has printed up to a line.
func killAt(t *testing.T, guest *exec.Cmd, last string) (out string) {
	console, err := guest.StdoutPipe()
	must(t, err)
	guest.Stderr = guest.Stdout
	must(t, guest.Start())
	defer func() { _, _ = guest.Process.Kill(), guest.Wait() }()
	defer time.AfterFunc(10*time.Minute, func() { _ = guest.Process.Kill() }).Stop()
	for lines := bufio.NewScanner(console); lines.Scan(); {
		out += lines.Text() + "\n"
		if lines.Text() == last {
			return out
		}
	}
	t.Fatalf("the guest ended before %q:\n%s", last, out)
	return out
}
