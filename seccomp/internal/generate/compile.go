//go:build libseccomp

package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	libseccomp "github.com/seccomp/libseccomp-golang"
	"golang.org/x/sys/unix"

	"cordon/seccomp/internal/prelude"
	"cordon/seccomp/internal/tables"
)

var (
	refuse = libseccomp.ActErrno.SetReturnCode(int16(unix.EPERM))
	absent = libseccomp.ActErrno.SetReturnCode(int16(unix.ENOSYS))
)

// compileFilter joins three programs into one: the exceptions, the recent
// calls and the groups. libseccomp cannot give one syscall both a rule with
// arguments and a different rule without, so it compiles them apart.
func compileFilter(arch architecture, numbers map[string]uint32) ([]byte, error) {
	exceptions, err := compileExceptions(arch, tables.Exceptions())
	if err != nil {
		return nil, err
	}
	filter, err := newFilter(arch, absent)
	if err != nil {
		return nil, err
	}
	defer filter.Release()
	const binaryTree = 2
	if err := filter.SetOptimize(binaryTree); err != nil {
		return nil, err
	}
	var recent []prelude.Entry
	for _, group := range tables.Groups {
		action, verdict := refuse, prelude.Refuse
		if group.Class == tables.Required || group.Class == tables.Allowed {
			action, verdict = libseccomp.ActAllow, prelude.Allow
		}
		for _, call := range group.Calls() {
			n, exists := numbers[call]
			switch {
			case !exists || group.Class == tables.Absent:
			case isRecent(call):
				recent = append(recent, prelude.Entry{Number: n, Verdict: verdict})
			default:
				if err := addRule(filter, call, action, nil); err != nil {
					return nil, err
				}
			}
		}
	}
	groups, err := export(filter)
	return slices.Concat(exceptions, prelude.Build(arch.audit, recent), groups), err
}

// compileExceptions returns a program that runs on into whatever follows it
// when no exception matches.
func compileExceptions(arch architecture, exceptions []tables.Exception) ([]byte, error) {
	// No table uses the trace action, so it can stand for "undecided".
	filter, err := newFilter(arch, libseccomp.ActTrace.SetReturnCode(0))
	if err != nil {
		return nil, err
	}
	defer filter.Release()
	for _, e := range exceptions {
		action := refuse
		if e.Allow {
			action = libseccomp.ActAllow
		}
		if err := addRule(filter, e.Call, action, e.When); err != nil {
			return nil, err
		}
	}
	compiled, err := export(filter)
	if err != nil {
		return nil, err
	}
	var program []byte
	for instruction := range slices.Chunk(compiled, prelude.InstructionSize) {
		code, k := binary.LittleEndian.Uint16(instruction), binary.LittleEndian.Uint32(instruction[4:])
		if code == unix.BPF_RET|unix.BPF_K && k == unix.SECCOMP_RET_TRACE {
			remaining := (len(compiled)-len(program))/prelude.InstructionSize - 1
			instruction = prelude.Append(nil, unix.BPF_JMP|unix.BPF_JA, 0, 0, uint32(remaining))
		}
		program = append(program, instruction...)
	}
	return program, nil
}

// newFilter returns a filter for arch alone, which refuses every other ABI,
// x32 included.
func newFilter(arch architecture, otherwise libseccomp.ScmpAction) (*libseccomp.ScmpFilter, error) {
	filter, err := libseccomp.NewFilter(otherwise)
	if err != nil {
		return nil, err
	}
	return filter, errors.Join(
		filter.RemoveArch(libseccomp.ArchNative),
		filter.AddArch(arch.token),
		filter.SetBadArchAction(refuse),
	)
}

func addRule(filter *libseccomp.ScmpFilter, call string, action libseccomp.ScmpAction, when []tables.Match) error {
	id, err := libseccomp.GetSyscallFromName(call)
	if err != nil {
		return fmt.Errorf("%s: %w", call, err)
	}
	conditions := make([]libseccomp.ScmpCondition, len(when))
	for i, m := range when {
		conditions[i], err = libseccomp.MakeCondition(m.Arg, libseccomp.CompareMaskedEqual, m.Mask, m.Value)
		if err != nil {
			return fmt.Errorf("%s: %w", call, err)
		}
	}
	if err := filter.AddRuleConditional(id, action, conditions); err != nil {
		return fmt.Errorf("%s: %w", call, err)
	}
	return nil
}

func export(filter *libseccomp.ScmpFilter) ([]byte, error) {
	fd, err := unix.MemfdCreate("filter", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "filter")
	defer file.Close()
	if err := filter.ExportBPF(file); err != nil {
		return nil, err
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return nil, err
	}
	return io.ReadAll(file)
}
