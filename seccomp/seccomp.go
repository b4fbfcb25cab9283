// Package seccomp holds cordon's syscall allowlist. The tables are compiled by
// libseccomp ahead of time and embedded, so using them needs no C library.
//
// A call that the tables refuse gets EPERM, as does any call through a foreign
// ABI. A call that they do not name gets ENOSYS.
package seccomp

//go:generate go run -tags libseccomp ./internal/generate .

import (
	"errors"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"cordon/seccomp/internal/prelude"
)

// Options are a jail's changes to the default filter.
type Options struct {
	// Allow and Deny name syscalls, or groups as "@name". Deny wins.
	Allow, Deny []string
	// NoAsync refuses signal-driven I/O, through which a terminal can be made
	// to signal processes outside the jail.
	NoAsync bool

	// The rest are for a jail without namespaces.

	// NoInternet refuses IPv4 and IPv6 sockets, and NoUnixSockets all Unix sockets but
	// connected pairs.
	NoInternet, NoUnixSockets bool
	// NoTruncate refuses to truncate a file that is not open for writing.
	NoTruncate bool
	// SharedProcesses refuses to change another process's limits, or to signal all at once.
	SharedProcesses bool
}

// Filter is a classic BPF program for this architecture.
type Filter []byte

// New returns the default filter with the given changes.
func New(o Options) (Filter, error) {
	denied, err := expand(o.Deny, deniable)
	if err != nil {
		return nil, err
	}
	allowed, err := expand(o.Allow, allowable)
	if err != nil {
		return nil, err
	}
	var absent []string
	if o.NoTruncate {
		// Its flags are behind a pointer. Callers fall back on ENOSYS.
		absent = []string{"openat2"}
	}
	list := slices.Concat(entries(denied, prelude.Refuse), entries(allowed, prelude.Allow), entries(absent, prelude.Absent))
	changes := prelude.Build(auditArch, list)
	for _, fragment := range []struct {
		wanted  bool
		program []byte
	}{
		{o.NoAsync, noAsyncFilter}, {o.NoInternet, noInternetFilter}, {o.NoUnixSockets, noUnixSocketsFilter},
		{o.NoTruncate, noTruncateFilter}, {o.SharedProcesses, sharedProcessesFilter},
	} {
		if fragment.wanted {
			changes = append(changes, fragment.program...)
		}
	}
	return append(changes, defaultFilter...), nil
}

// Load applies the filter to the calling thread and all that it starts. The
// thread must be locked, and must have set no_new_privs.
func (f Filter) Load() error {
	if len(f) == 0 {
		return errors.New("the filter is empty")
	}
	program := unix.SockFprog{
		Len:    uint16(len(f) / prelude.InstructionSize),
		Filter: (*unix.SockFilter)(unsafe.Pointer(&f[0])),
	}
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return errno
	}
	return nil
}

type numbered struct {
	name   string
	number uint32
}

// entries skips the calls that this architecture lacks, so that one profile
// serves both.
func entries(calls []string, verdict uint32) []prelude.Entry {
	var list []prelude.Entry
	for _, call := range calls {
		if number, found := Number(call); found {
			list = append(list, prelude.Entry{Number: number, Verdict: verdict})
		}
	}
	return list
}

// Number returns a syscall's number, if this architecture has it.
func Number(call string) (number uint32, found bool) {
	i, found := slices.BinarySearchFunc(numbers, call, func(n numbered, call string) int {
		return strings.Compare(n.name, call)
	})
	if !found {
		return 0, false
	}
	return numbers[i].number, true
}
