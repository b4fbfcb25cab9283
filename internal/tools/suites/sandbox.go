package main

import "cordon/internal/audit"

// A sandbox is a shell command that runs its arguments.
type sandbox struct{ name, prefix string }

func (s sandbox) String() string { return s.name }

func outside() sandbox { return sandbox{name: "outside"} }

func sandboxes() ([]sandbox, error) {
	const cordon = programsInside + "/cordon run -q "
	bubblewrap, err := audit.ParseSubject("bubblewrap")
	return []sandbox{
		{"cordon", cordon + "--"},
		{"no-namespaces", cordon + "--no-namespaces --"},
		{"gvisor", cordon + "--runtime gvisor --"},
		{"bubblewrap", bubblewrap.Prefix},
	}, err
}

func (s sandbox) wrap(command []string) []string {
	return append([]string{"sh", "-c", s.prefix + ` "$@"`, "sh"}, command...)
}
