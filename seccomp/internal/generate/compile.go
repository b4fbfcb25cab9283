//go:build libseccomp

package main

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"math"
	"os"
	"slices"

	libseccomp "github.com/seccomp/libseccomp-golang"
	"golang.org/x/sys/unix"

	"cordon/seccomp/internal/prelude"
	"cordon/seccomp/internal/tables"
)

var refuse = libseccomp.ActErrno.SetReturnCode(int16(unix.EPERM))

// compileFilter joins two programs into one: the exceptions, which also refuse every other
// ABI, and the groups.
func compileFilter(arch architecture, numbers map[string]uint32) ([]byte, error) {
	exceptions, err := compileExceptions(arch, tables.Exceptions())
	verdicts := map[uint32]uint32{}
	for _, group := range tables.Groups {
		verdict := prelude.Refuse
		if group.Class == tables.Required || group.Class == tables.Allowed {
			verdict = prelude.Allow
		}
		for _, call := range group.Calls() {
			if n, exists := numbers[call]; exists && group.Class != tables.Absent {
				verdicts[n] = verdict
			}
		}
	}
	// Each entry holds from its number up to the next one's.
	var runs []prelude.Entry
	for n := range slices.Max(slices.Collect(maps.Keys(verdicts))) + 2 {
		if verdict := cmp.Or(verdicts[n], prelude.Absent); n == 0 || verdict != runs[len(runs)-1].Verdict {
			runs = append(runs, prelude.Entry{Number: n, Verdict: verdict})
		}
	}
	const numberOffset = 0
	return slices.Concat(exceptions, prelude.Append(nil, unix.BPF_LD|unix.BPF_W|unix.BPF_ABS, 0, 0, numberOffset), search(runs)), err
}

// search is a binary search over runs of numbers. libseccomp tests each number by itself,
// which makes the program three times as long, and the kernel compiles it at every start.
func search(runs []prelude.Entry) []byte {
	if len(runs) == 1 {
		return prelude.Append(nil, unix.BPF_RET|unix.BPF_K, 0, 0, runs[0].Verdict)
	}
	half := len(runs) / 2
	below, above := search(runs[:half]), search(runs[half:])
	skip := len(below) / prelude.InstructionSize
	if skip > math.MaxUint8 {
		log.Fatal("too many runs for one jump")
	}
	return slices.Concat(prelude.Append(nil, unix.BPF_JMP|unix.BPF_JGE|unix.BPF_K, uint8(skip), 0, runs[half].Number), below, above)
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
			return nil, fmt.Errorf("%s: %w", e.Call, err)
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
		return err
	}
	conditions := make([]libseccomp.ScmpCondition, len(when))
	for i, m := range when {
		conditions[i], err = libseccomp.MakeCondition(m.Arg, libseccomp.CompareMaskedEqual, m.Mask, m.Value)
		if err != nil {
			return err
		}
	}
	return filter.AddRuleConditional(id, action, conditions)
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
	return io.ReadAll(io.NewSectionReader(file, 0, math.MaxInt64))
}
