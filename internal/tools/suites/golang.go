package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path"
	"regexp"
	"strings"
)

const goPackages = "net os os/exec os/signal syscall"

type golang struct{}

func (golang) String() string { return "go" }

func (golang) prepare(ctx context.Context, programs string, only *regexp.Regexp) (units []unit, err error) {
	goroot, err := goTool(ctx, nil, "env", "GOROOT")
	if err != nil {
		return nil, err
	}
	// The tests read their own sources, and data that packages share.
	sources := strings.TrimSpace(string(goroot)) + "/src/"
	if err := os.CopyFS(programs+"/testdata", os.DirFS(sources+"testdata")); err != nil {
		return nil, err
	}
	for _, name := range matching(only, goPackages) {
		dir := path.Join(programs, goPackage(name).dir())
		if err := os.CopyFS(dir, os.DirFS(sources+name)); err != nil {
			return nil, err
		}
		if _, err := goTool(ctx, nil, "test", "-c", "-vet=off", "-o", dir+".test", name); err != nil {
			return nil, err
		}
		units = append(units, goPackage(name))
	}
	return units, nil
}

func goTool(ctx context.Context, input []byte, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), os.Stderr
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%q: %w", cmd.Args, err)
	}
	return output, nil
}

type goPackage string

func (p goPackage) String() string { return string(p) }

func (p goPackage) dir() string { return "go-" + path.Base(string(p)) }

// The tests run in a copy of their directory, since some write there. -short and -ipv4 leave out those that want a network.
func (p goPackage) command(test string) []string {
	const script = `cp -R "$0" "$0.test" "$0/../testdata" . && cd "${0##*/}" && exec "$PWD.test" "$@"`
	args := []string{"sh", "-c", script, programsInside + "/" + p.dir(), "-test.v=test2json", "-test.short"}
	if p == "net" {
		args = append(args, "-ipv4=false")
	}
	if test != "" {
		// A subtest's name may hold slashes of its own, so its whole test runs.
		top, _, _ := strings.Cut(strings.TrimPrefix(test, string(p)+"."), "/")
		args = append(args, "-test.run=^"+regexp.QuoteMeta(top)+"$")
	}
	return args
}

func (p goPackage) read(e ended) (results, error) {
	events, err := goTool(context.Background(), e.output, "tool", "test2json")
	if err != nil {
		return nil, err
	}
	found, said := results{}, map[string]string{}
	for decoder := json.NewDecoder(bytes.NewReader(events)); decoder.More(); {
		var event struct{ Action, Test, Output string }
		if err := decoder.Decode(&event); err != nil {
			return nil, err
		}
		if event.Test == "" {
			continue
		}
		test := string(p) + "." + event.Test
		switch event.Action {
		case "output":
			// A test fails for what its subtests say.
			for name := test; strings.HasPrefix(name, string(p)+"."); name = path.Dir(name) {
				said[name] += event.Output
			}
		case "pass":
			found.add(test, result{outcome: passed})
		case "skip":
			found.add(test, result{skipped, said[test]})
		case "fail":
			found.add(test, result{failed, said[test]})
		}
	}
	return found, nil
}
