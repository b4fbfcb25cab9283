package main

import (
	"bytes"
	"context"
	"encoding/xml"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"unicode"
)

const python = "/usr/bin/python3"

// pythonModules test the operating system's interfaces.
const pythonModules = `
	test_socket/udplite test_socket test_subprocess test_signal test_io test_selectors test_eintr test_os test_posix test_shutil
	test_pathlib test_tempfile test_glob test_fileio test_stat test_posixpath test_mmap test_fcntl test_ioctl test_pty
	test_openpty test_select test_poll test_epoll test_resource test_time test_pwd test_grp test_fork1
	test_wait3 test_wait4 test_popen test_thread test_threadsignals test_file_eintr test_asyncio.test_sock_lowlevel`

type cpython struct{}

func (cpython) String() string { return "cpython" }

func (cpython) prepare(ctx context.Context, _ string, only *regexp.Regexp) (units []unit, err error) {
	if exec.CommandContext(ctx, python, "-I", "-c", "import test.test_posix").Run() != nil {
		return nil, fmt.Errorf("%s lacks its tests; install libpython3.11-testsuite", python)
	}
	for _, name := range matching(only, pythonModules) {
		units = append(units, pythonModule(name))
	}
	return units, nil
}

type pythonModule string

func (m pythonModule) String() string { return string(m) }

// No resource is enabled, so the tests that want a network skip themselves.
func (m pythonModule) command(test string) []string {
	args := []string{python, "-m", "test", "--junit-xml", reportFile, "--tempdir", workspace}
	// A network namespace does not confine these socket families.
	for _, family := range []string{"*VSOCK*", "*QIPCRTR*", "*Bluetooth*"} {
		args = append(args, "--ignore", family)
	}
	// These run apart. Where they fail they crash the runner, which then reports nothing.
	const udpLite = "*UDPLITE*"
	module, isUDPLite := strings.CutSuffix(string(m), "/udplite")
	switch {
	case test != "":
		// The report leaves out why a subtest failed.
		return append(args, "--verbose", "--match", test, module)
	case isUDPLite:
		return append(args, "--match", udpLite, module)
	}
	return append(args, "--ignore", udpLite, module)
}

func (pythonModule) read(e ended) (results, error) {
	if len(e.report) == 0 {
		return nil, nil
	}
	var junit struct {
		Cases []struct {
			Name    string  `xml:"name,attr"`
			Skipped *string `xml:"skipped"`
			Failure *string `xml:"failure"`
			Error   *string `xml:"error"`
			Outcome *string `xml:"outcome"`
		} `xml:"testsuite>testcase"`
	}
	// Python writes control characters as they are, which XML forbids.
	legal := bytes.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' {
			return ' '
		}
		return r
	}, e.report)
	if err := xml.Unmarshal(legal, &junit); err != nil {
		return nil, err
	}
	found := results{}
	for _, c := range junit.Cases {
		// A test with a failed subtest has no name.
		if c.Name == "" {
			continue
		}
		found.add(c.Name, result{outcome: passed})
		if c.Skipped != nil {
			found.add(c.Name, result{skipped, *c.Skipped})
		}
		for _, said := range []*string{c.Failure, c.Error, c.Outcome} {
			if said != nil {
				found.add(c.Name, result{failed, *said})
			}
		}
	}
	return found, nil
}
