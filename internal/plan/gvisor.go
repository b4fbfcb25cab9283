package plan

import (
	"cordon/internal/fault"
	"cordon/profiles"
)

// OnGVisor reports whether the command runs on gVisor's kernel.
func (in *inputs) OnGVisor() bool { return in.policy.Runtime == profiles.RuntimeGVisor }

// checkGVisor refuses what gVisor cannot enforce.
func (in *inputs) checkGVisor() error {
	if !in.OnGVisor() {
		return nil
	}
	return fault.New("use cordon export oci", "this build cannot run a command on gVisor")
}
