package gvisor

import "golang.org/x/sys/unix"

// argumentIn returns the register that holds an argument of a system call.
func argumentIn(r *unix.PtraceRegs, argument uint) *uint64 {
	return []*uint64{&r.Rdi, &r.Rsi, &r.Rdx, &r.R10}[argument]
}
