package landlock

import (
	"errors"
	"fmt"

	golandlock "github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// Access is a set of file rights.
type Access uint64

// The rights that a rule can give. Those that apply only to directories are
// dropped from a rule on a file.
const (
	List      Access = ll.AccessFSReadDir
	ReadFile  Access = ll.AccessFSReadFile
	WriteFile Access = ll.AccessFSWriteFile | ll.AccessFSTruncate
	Ioctl     Access = ll.AccessFSIoctlDev
	Connect   Access = ll.AccessFSResolveUnix

	Read  = List | ReadFile | ll.AccessFSExecute
	Write = Read | WriteFile | ll.AccessFSRefer | ll.AccessFSRemoveDir | ll.AccessFSRemoveFile |
		ll.AccessFSMakeDir | ll.AccessFSMakeReg | ll.AccessFSMakeSym | ll.AccessFSMakeSock | ll.AccessFSMakeFifo

	fileRights = ReadFile | WriteFile | Ioctl | Connect | ll.AccessFSExecute
)

// Ruleset is a set of rules that is not in force yet. Rules only add up: one
// cannot take away what another gives further up the path.
type Ruleset struct {
	abi   ABI
	fd    int
	flags uint32
}

// New returns a ruleset that withholds every file right that abi knows, and
// keeps signals and abstract sockets inside if abi can. Network rights are left
// to the network namespace: withholding them would cut off the jail's loopback.
func New(abi ABI) (*Ruleset, error) {
	if abi < abiFloor {
		return nil, fmt.Errorf("ABI %d is too old", abi)
	}
	config := golandlock.Config{HandledAccessFS: golandlock.AccessFSSet(abi.handled())}
	if abi.Scopes() {
		config.Scoped = ll.ScopeSignal | ll.ScopeAbstractUnixSocket
	}
	fd, flags, err := config.NewRulesetFD()
	if err != nil {
		return nil, err
	}
	if fd < 0 {
		return nil, errors.New("the ruleset restricts nothing")
	}
	return &Ruleset{abi, fd, flags}, nil
}

// Allow gives access to an open file, or to a directory and all beneath it. It
// takes a descriptor so that no link can redirect the rule.
func (r *Ruleset) Allow(fd int, access Access) error {
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return err
	}
	access &= r.abi.handled()
	if stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		access &= fileRights
	}
	if access == 0 {
		return nil
	}
	return ll.LandlockAddPathBeneathRule(r.fd, &ll.PathBeneathAttr{AllowedAccess: uint64(access), ParentFd: fd}, 0)
}

// Enforce confines the calling thread, and all that it starts, and closes the
// ruleset. The thread must be locked, and must have set no_new_privs.
func (r *Ruleset) Enforce() error {
	defer unix.Close(r.fd)
	return ll.LandlockRestrictSelf(r.fd, r.flags)
}
