//go:build libseccomp

// Generate compiles the syscall tables with libseccomp. It writes the filters
// and the syscall numbers into the directory that it is given.
package main

import (
	"fmt"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	libseccomp "github.com/seccomp/libseccomp-golang"

	"cordon/seccomp/internal/tables"
)

type architecture struct {
	name  string
	token libseccomp.ScmpArch
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: generate DIRECTORY")
	}
	for _, arch := range []architecture{
		{"amd64", libseccomp.ArchAMD64},
		{"arm64", libseccomp.ArchARM64},
	} {
		if err := generate(os.Args[1], arch); err != nil {
			log.Fatalf("%s: %v", arch.name, err)
		}
	}
}

func generate(dir string, arch architecture) error {
	numbers, err := number(arch)
	if err != nil {
		return err
	}
	filter, err := compileFilter(arch, numbers)
	if err != nil {
		return err
	}
	var table []byte
	for _, call := range slices.Sorted(maps.Keys(numbers)) {
		table = fmt.Appendln(table, call, numbers[call])
	}
	files := map[string][]byte{"default_" + arch.name + ".bpf": filter, "numbers_" + arch.name + ".txt": table}
	for _, f := range tables.Fragments() {
		name := strings.ToLower(f.Name) + "_" + arch.name + ".bpf"
		for _, stage := range f.Stages {
			program, err := compileExceptions(arch, slices.DeleteFunc(stage, func(e tables.Exception) bool {
				_, exists := numbers[e.Call]
				return !exists
			}))
			if err != nil {
				return err
			}
			files[name] = append(files[name], program...)
		}
	}
	for name, data := range files {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o644); err != nil {
			return err
		}
	}
	return nil
}

// number maps each call in the tables that arch has to its number there.
func number(arch architecture) (map[string]uint32, error) {
	numbers := map[string]uint32{}
	recent := map[string]bool{}
	for _, r := range tables.Recent {
		recent[r.Name] = true
		if !r.AMD64Only || arch.name == "amd64" {
			numbers[r.Name] = r.Number
		}
	}
	for _, group := range tables.Groups {
		for _, call := range slices.DeleteFunc(group.Calls(), func(call string) bool { return recent[call] }) {
			n, err := libseccomp.GetSyscallFromNameByArch(call, arch.token)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", call, err)
			}
			// libseccomp gives a negative number to a call that arch lacks.
			if n >= 0 {
				numbers[call] = uint32(n)
			}
		}
	}
	return numbers, nil
}
