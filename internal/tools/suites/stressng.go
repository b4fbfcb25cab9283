package main

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// leftOut are the stressors that would burden or change the whole machine.
const leftOut = `
	bind-mount cpu-online oom-pipe reboot swap umount quota klog rtc sysfs icmp-flood rawpkt
	io iomix bigheap mlock mmapfork mmapmany sockmany tmpfs pageswap`

type stressNG struct{}

func (stressNG) String() string { return "stress-ng" }

// prepare takes the stressors that check their own results.
func (stressNG) prepare(ctx context.Context, _ string, only *regexp.Regexp) (units []unit, err error) {
	list, err := exec.CommandContext(ctx, "stress-ng", "--verifiable").Output()
	if err != nil {
		return nil, fmt.Errorf("%w; install stress-ng", err)
	}
	for line := range strings.Lines(string(list)) {
		if isHeading := strings.Contains(line, ":"); isHeading {
			continue
		}
		for _, name := range matching(only, line) {
			if !slices.Contains(strings.Fields(leftOut), name) {
				units = append(units, stressor(name))
			}
		}
	}
	return units, nil
}

type stressor string

func (s stressor) String() string { return string(s) }

// The limit on descriptors keeps a stressor from taking all of the machine's terminals.
func (s stressor) command(string) []string {
	return []string{"prlimit", "--as=2147483648", "--fsize=1073741824", "--nproc=512", "--nofile=256", "--core=0",
		"stress-ng", "--" + string(s), "1", "--" + string(s) + "-ops", "5", "--timeout", "5", "--verify", "--minimize",
		"--pty-max", "8", "--oomable", "--metrics", "--yaml", reportFile}
}

func (s stressor) read(e ended) (results, error) {
	const noResource, notImplemented = 3, 4
	var report struct {
		Metrics []struct {
			Operations int `yaml:"bogo-ops"`
		}
	}
	if err := yaml.Unmarshal(e.report, &report); err != nil {
		return nil, err
	}
	r := result{passed, string(e.output)}
	switch {
	case e.status == noResource, e.status == notImplemented:
		r.outcome = skipped
	// Some stressors report a failure, and still exit 0.
	case e.status != 0, bytes.Contains(e.output, []byte("stress-ng: fail:")):
		r.outcome = failed
	case len(report.Metrics) == 0, report.Metrics[0].Operations == 0:
		r.outcome = skipped
	}
	return results{"stress-ng." + string(s): r}, nil
}
