package profiles

import (
	"cordon/internal/fault"
	"cordon/internal/text"
)

// Runtime is the kernel that the command runs on.
type Runtime string

// The runtimes.
const (
	// RuntimeNative is the host's kernel. An empty Runtime means the same.
	RuntimeNative Runtime = "native"
	// RuntimeGVisor is gVisor's runsc, inside the usual jail.
	RuntimeGVisor Runtime = "gvisor"
)

const keyRuntime key = "runtime"

// Check refuses a name that is no runtime's.
func (r Runtime) Check() error {
	if r == RuntimeNative || r == RuntimeGVisor {
		return nil
	}
	return fault.New(text.Suggest(string(r), []string{string(RuntimeGVisor), string(RuntimeNative)}), "unknown runtime %q", r)
}

// checkProfileRuntime lets a profile only ask for gVisor, so that no later one can take it away.
func checkProfileRuntime(r Runtime) error {
	if r == RuntimeNative {
		return fault.New("remove the line, since that is the default; for one run, use --runtime native",
			"a profile cannot turn gVisor off")
	}
	return r.Check()
}

func (r Runtime) permissions() []permission {
	if r != RuntimeGVisor {
		return nil
	}
	return []permission{{key: keyRuntime, value: string(r)}}
}
