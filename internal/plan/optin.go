package plan

import (
	"errors"

	"cordon/internal/fault"
)

// errNeedsNamespaces ends each refusal that a jail with namespaces would not meet.
var errNeedsNamespaces = errors.New("cannot be enforced with --no-namespaces")

// blameConfig is for an error in planning a jail that the user's config has made Landlock-only. They have typed no such flag.
func blameConfig(err error) error {
	if !errors.Is(err, errNeedsNamespaces) {
		return err
	}
	hint, _ := fault.Details(err)
	return fault.New(hint+"; your config has namespaces = false, which --namespaces overrules for one run", "%w", err)
}
