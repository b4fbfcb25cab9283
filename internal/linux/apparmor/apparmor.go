// Package apparmor writes the profile that lets a program use user namespaces, on a host that restricts them as Ubuntu does.
package apparmor

import (
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
)

// RestrictsNamespaces is false in a container, which sees its host's sysctl, and which no profile for cordon would help.
func RestrictsNamespaces() bool {
	label, _ := os.ReadFile("/proc/self/attr/current")
	for _, container := range []string{"docker-default", "containers-default", "cri-containerd"} {
		if strings.HasPrefix(string(label), container) {
			return false
		}
	}
	return linux.Sysctl("kernel/apparmor_restrict_unprivileged_userns") == "1"
}

// quote leaves no character that AppArmor or a shell's single quotes would act on.
func quote(binary string) string {
	var path strings.Builder
	for _, b := range []byte(binary) {
		// In quotes, the rest would still be a pattern.
		if strings.IndexByte("/-_.+", b) >= 0 || b|0x20 >= 'a' && b|0x20 <= 'z' || b >= '0' && b <= '9' {
			path.WriteByte(b)
		} else {
			fmt.Fprintf(&path, `\x%02x`, b)
		}
	}
	return `"` + path.String() + `"`
}

// Profile is for one binary. Ubuntu's own profiles for browsers have the same form.
func Profile(binary string) string {
	return `# Lets cordon, and no other program, use user namespaces. The commands that it jails
# inherit this profile, and its seccomp filter keeps them from making any.
abi <abi/4.0>,
include <tunables/global>

profile cordon ` + quote(binary) + ` flags=(unconfined) {
  userns,

  include if exists <local/cordon>
}
`
}

// Command installs and loads such a profile. It does not run the binary, which may be any program that uses the Go API.
func Command(binary string) string {
	const dir, load = "/etc/apparmor.d/", "sudo apparmor_parser -r "
	// Of two profiles for one path, AppArmor would attach neither.
	if installed, _ := os.ReadFile(dir + "cordon"); strings.Contains(string(installed), quote(binary)) {
		return load + dir + "cordon"
	}
	// A name of its own leaves the profiles of other copies in force, such as the package's.
	name := fmt.Sprintf("cordon-%08x", crc32.ChecksumIEEE([]byte(binary)))
	profile := "abi <abi/4.0>, profile " + name + " " + quote(binary) + " flags=(unconfined) { userns, }"
	return `printf '%s\n' '` + profile + "' | sudo tee " + dir + name + " && " + load + dir + name
}

// OnlyRootWrites reports whether nobody else could put another program at a real path.
func OnlyRootWrites(path string) bool {
	for ; ; path = filepath.Dir(path) {
		var stat unix.Stat_t
		if unix.Lstat(path, &stat) != nil || stat.Uid != 0 || stat.Mode&0o002 != 0 || stat.Mode&0o020 != 0 && stat.Gid != 0 {
			return false
		} else if path == "/" {
			return true
		}
	}
}
