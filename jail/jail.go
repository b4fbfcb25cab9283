// Package jail runs a command confined by Linux namespaces, Landlock and seccomp.
// A jail shares the host's kernel, so it is weaker than a VM.
package jail

import (
	"context"

	"cordon/internal/supervisor"
	"cordon/profiles"
)

// The API's types.
type (
	Cmd       = supervisor.Cmd
	ExitError = supervisor.ExitError
	Plan      = supervisor.Plan
	Access    = supervisor.Access
	Grant     = supervisor.Grant
	HostGrant = supervisor.HostGrant
	Setting   = supervisor.Setting
	Report    = supervisor.Report
)

// The API's constants.
const (
	Isolation     = supervisor.Isolation
	AccessWrite   = supervisor.AccessWrite
	AccessRead    = supervisor.AccessRead
	AccessPrivate = supervisor.AccessPrivate
	AccessHidden  = supervisor.AccessHidden
)

// Init must be called first in main.
func Init() { supervisor.Init() }

// Command returns a Cmd that runs the named program under policy.
func Command(policy *profiles.Policy, name string, arg ...string) *Cmd {
	return supervisor.Command(policy, name, arg...)
}

// CommandContext is like [Command], and kills the jail when ctx is done.
func CommandContext(ctx context.Context, policy *profiles.Policy, name string, arg ...string) *Cmd {
	return supervisor.CommandContext(ctx, policy, name, arg...)
}
