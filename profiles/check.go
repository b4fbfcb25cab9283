package profiles

import (
	"slices"
	"strings"

	"cordon/internal/fault"
	"cordon/internal/text"
	"cordon/seccomp"
)

func checkProfileName(name string) error {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-."
	if name == "" || strings.Trim(name, allowed) != "" {
		return fault.New("use letters, digits, dots, dashes and underscores", "%q is not a valid profile name", name)
	}
	return nil
}

func checkWorkspaceMode(mode WorkspaceMode) error {
	return checkMode("workspace", string(mode), "review", string(WorkspaceWrite), string(WorkspaceRead))
}

func checkNetworkMode(mode NetworkMode) error {
	return checkMode("network", string(mode), "public", string(NetworkAllowlist), string(NetworkNone), string(NetworkHost))
}

func checkMode(what, mode, unenforced string, modes ...string) error {
	switch {
	case slices.Contains(modes, mode):
		return nil
	case mode == unenforced:
		return fault.New("use one of: "+strings.Join(modes, ", "), "%s mode %q: %w", what, mode, errUnsupported)
	}
	return fault.New(text.Suggest(mode, modes), "unknown %s mode %q", what, mode)
}

func checkEnvName(name string) error {
	if name == "CORDON_ISOLATION" {
		return fault.New("remove it", "%s is set by cordon", name)
	}
	if name == "" || strings.ContainsAny(name, "=*$ \t\n\x00") {
		return fault.New("write a name such as LOG_LEVEL", "%q is not a variable's name", name)
	}
	return nil
}

func checkEnvPattern(name string) error {
	if name == "" || strings.ContainsAny(name, "=$,?[ \t\n\x00") {
		return fault.New("write one name such as CI, or a pattern such as MYAPP_*", "%q is not a variable's name", name)
	}
	return nil
}

func checkAllowedSyscall(name string) error {
	_, err := seccomp.New(seccomp.Options{Allow: []string{name}})
	return err
}

func checkDeniedSyscall(name string) error {
	_, err := seccomp.New(seccomp.Options{Deny: []string{name}})
	return err
}
