package spec

import (
	"strings"

	"golang.org/x/sys/unix"
)

// Where a jail has the private versions of the files that the host would run.
const (
	// PrivateDir has mode 000, so only init can reach PrivateFiles, which has each version under its absolute path.
	PrivateDir   = OwnDir + "/private"
	PrivateFiles = PrivateDir + "/files"
	// GitConfigs has those of git's configurations. A link to one is mounted on the host's file.
	GitConfigs = OwnDir + "/git"
)

// Names are relative paths, each after a space and a slash, and the last before a space too. A directory's ends
// in a slash. There are hundreds, and one string is the quickest to send.
type Names string

// NamesOf takes paths that have no spaces.
func NamesOf(paths []string) Names { return Names(" /" + strings.Join(paths, " /") + " ") }

// Has reports whether a path is among them.
func (n Names) Has(path string) bool {
	return !strings.Contains(path, " ") && strings.Contains(string(n), " /"+path+" ")
}

// MayEnd is true of the last element of each.
func (n Names) MayEnd(element string) bool {
	return strings.Contains(string(n), "/"+element+" ") || strings.Contains(string(n), "/"+element+"/ ")
}

// MountPointMode marks an empty file of the host's that is there only to mount a private version on.
const MountPointMode = unix.S_IFREG | 0o400

// IsMountPoint reports whether a file of the host's is such a one.
func IsMountPoint(mode uint32, size int64) bool { return mode == MountPointMode && size == 0 }

// GoneTime is the modification time of an empty private version that stands for a deleted
// file. A mounted file cannot be removed, and any write gives it another time.
const GoneTime = 0

// IsGone reports whether a private version is such a one.
func IsGone(size, mtime int64) bool { return size == 0 && mtime == GoneTime }
