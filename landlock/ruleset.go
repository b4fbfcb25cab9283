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

// Rule gives access to a file, or to a directory and all beneath it. Rules only
// add up: one cannot take away what another gives further up.
type Rule struct {
	Path   string
	Dir    bool
	Access Access
}

// Restrict confines the calling thread, and all that it starts, to the rules.
// It withholds every file right that abi knows, and keeps signals and abstract
// sockets inside if abi can. Network rights are left to the network namespace:
// withholding them would cut off the jail's own loopback.
//
// The thread must be locked, and must have set no_new_privs.
func Restrict(abi ABI, rules []Rule) error {
	if abi < abiFloor {
		return fmt.Errorf("landlock: ABI %d is too old", abi)
	}
	config := golandlock.Config{HandledAccessFS: golandlock.AccessFSSet(abi.handled())}
	if abi.Scopes() {
		config.Scoped = ll.ScopeSignal | ll.ScopeAbstractUnixSocket
	}
	converted := make([]golandlock.Rule, len(rules))
	for i, r := range rules {
		access := r.Access & abi.handled()
		if !r.Dir {
			access &= fileRights
		}
		converted[i] = golandlock.PathAccess(golandlock.AccessFSSet(access), r.Path)
	}
	fd, flags, err := config.NewRulesetFD(converted...)
	if err != nil {
		return fmt.Errorf("landlock: %w", err)
	}
	if fd < 0 {
		return errors.New("landlock: the ruleset restricts nothing")
	}
	defer unix.Close(fd)
	if err := ll.LandlockRestrictSelf(fd, flags); err != nil {
		return fmt.Errorf("landlock_restrict_self: %w", err)
	}
	return nil
}
