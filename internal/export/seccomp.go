package export

import (
	"slices"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
)

// Seccomp returns the filter as an OCI profile, and how that differs.
func Seccomp(l Layout) (*specs.LinuxSeccomp, []string, error) {
	rules, err := l.Syscalls.Rules()
	// With no architectures named, only the runtime's own is let through.
	profile := &specs.LinuxSeccomp{DefaultAction: specs.ActErrno, DefaultErrnoRet: new(uint(unix.ENOSYS))}
	for _, r := range rules {
		call := specs.LinuxSyscall{Names: slices.Clone(r.Calls), Action: specs.ActAllow}
		if !r.Allow {
			call.Action, call.ErrnoRet = specs.ActErrno, new(uint(unix.EPERM))
		}
		for _, c := range r.When {
			call.Args = append(call.Args, specs.LinuxSeccompArg{Index: c.Arg, Op: specs.OpMaskedEqual, Value: c.Mask, ValueTwo: c.Value})
		}
		profile.Syscalls = append(profile.Syscalls, call)
	}
	return profile, []string{
		"socket, clone and others that are refused for their arguments get ENOSYS, not EPERM",
		"a call through a foreign ABI kills the thread, and calls newer than the runtime's libseccomp get ENOSYS",
	}, err
}
