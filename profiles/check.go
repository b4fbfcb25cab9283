package profiles

import (
	"slices"
	"strings"

	"cordon/internal/fault"
	"cordon/internal/proxy/endpoint"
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
	return checkMode("workspace", string(mode), string(WorkspaceWrite), string(WorkspaceRead), string(WorkspaceReview))
}

func checkNetworkMode(mode NetworkMode) error {
	return checkMode("network", string(mode), string(NetworkAllowlist), string(NetworkNone), string(NetworkPublic), string(NetworkHost))
}

func checkMode(what, mode string, modes ...string) error {
	if slices.Contains(modes, mode) {
		return nil
	}
	return fault.New(text.Suggest(mode, modes), "unknown %s mode %q", what, mode)
}

func checkHost(rule string) error {
	_, err := endpoint.ParseRule(rule)
	return err
}

func checkPort(port string) error {
	_, err := endpoint.ParsePort(port)
	return err
}

func checkEnvName(name string) error {
	if name == "CORDON_ISOLATION" || name == "CORDON_DENIALS" {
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
