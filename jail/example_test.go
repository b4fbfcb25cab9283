package jail_test

import (
	"log"
	"os"

	"cordon/jail"
	"cordon/profiles"
)

func Example() {
	// First in main: in a jail's init process, this call does not return.
	jail.Init()

	policy, err := profiles.Load(profiles.Options{})
	if err != nil {
		log.Fatal(err)
	}
	policy.Workspace = profiles.WorkspaceRead

	cmd := jail.Command(policy, "sh", "-c", `echo $CORDON_ISOLATION; test -w . || echo read-only`)
	cmd.Stdout = os.Stdout
	if err := cmd.Run(); err != nil {
		log.Fatal(err)
	}
	// Output:
	// kernel-shared
	// read-only
}
