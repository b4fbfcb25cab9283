package doctor

import (
	"os"

	"cordon/jail"
	"cordon/profiles"
)

// onGVisor looks for runsc where a run of the user's would.
func onGVisor(cmd *jail.Cmd) {
	cmd.Policy.Runtime = profiles.RuntimeGVisor
	cmd.Env = append(cmd.Env, "PATH="+os.Getenv("PATH"))
}
