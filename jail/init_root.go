package jail

import (
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/landlock"
)

const (
	inert    = unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV
	readOnly = unix.MOUNT_ATTR_RDONLY
)

// buildRoot makes the mounts, in order, on an empty tmpfs, and leaves that as the
// only root. It repeats each mount in the ruleset.
//
// No link is followed on either side, and each mount goes from one descriptor to
// another, so nothing that moves meanwhile can redirect it (CVE-2021-30465).
func buildRoot(s *jailSpec, ruleset *landlock.Ruleset, warn func(string)) error {
	defer unix.Umask(unix.Umask(0))
	root, err := newRoot(s.tmpSize)
	if err != nil {
		return StepRoot.Failed(err)
	}
	defer unix.Close(root)
	startOverlays(s.mounts)
	for _, m := range s.mounts {
		m.size = s.tmpSize
		if err := m.make(root, ruleset, warn); m.kind == freshProc && err != nil {
			return StepProc.Failed(err)
		} else if err != nil {
			return StepMount.Failed(fmt.Errorf("%s: %w", m.path, err))
		}
	}
	if err := addRules(s.rules, root, ruleset); err != nil {
		return err
	}
	return StepRoot.Failed(enter(root))
}

func addRules(rules []Rule, root int, ruleset *landlock.Ruleset) error {
	for _, r := range rules {
		if err := r.add(root, ruleset); err != nil {
			return StepLandlock.Failed(fmt.Errorf("%s: %w", r.Path, err))
		}
	}
	return nil
}

func (r Rule) add(root int, ruleset *landlock.Ruleset) error {
	fd, err := OpenIn(root, r.Path)
	if errors.Is(err, unix.ENOENT) {
		return nil // Removed since it was planned; no rule means no access.
	} else if err != nil {
		return err
	}
	defer unix.Close(fd)
	return ruleset.Allow(fd, r.Access)
}

// newRoot stacks the new root on the old. Absolute paths still start in the old
// one, so nothing on the host is shadowed or has to exist.
func newRoot(size string) (int, error) {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return -1, fmt.Errorf("make mounts private: %w", err)
	}
	root, err := newFileSystem("tmpfs", inert, "mode=755", "size="+size)
	if err != nil {
		return -1, err
	}
	return root, unix.MoveMount(root, "", unix.AT_FDCWD, "/", unix.MOVE_MOUNT_F_EMPTY_PATH)
}

func enter(root int) error {
	if err := unix.MountSetattr(root, "", unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_set: readOnly}); err != nil {
		return fmt.Errorf("make it read-only: %w", err)
	}
	if err := unix.Fchdir(root); err != nil {
		return err
	}
	// This leaves the old root stacked on the new, where it can be detached.
	if err := unix.PivotRoot(".", "."); err != nil {
		return fmt.Errorf("pivot_root: %w", err)
	}
	if err := unix.Unmount(".", unix.MNT_DETACH); err != nil {
		return fmt.Errorf("detach the host's root: %w", err)
	}
	return nil
}

func (m mount) make(root int, ruleset *landlock.Ruleset, warn func(string)) error {
	if m.create {
		// In a kept directory, the last run's is still there.
		if err := m.createIn(root); err != nil && !errors.Is(err, unix.EEXIST) {
			return err
		}
	}
	if !m.kind.isMount() {
		return nil
	}
	tree, err := m.detached(root, warn)
	if err != nil {
		return err
	}
	defer unix.Close(tree)
	err = attach(tree, root, m.path)
	if err != nil || m.access == 0 {
		return err
	}
	return StepLandlock.Failed(ruleset.Allow(tree, m.access))
}

func attach(tree, root int, path string) error {
	target, err := OpenIn(root, path)
	if err != nil {
		return err
	}
	defer unix.Close(target)
	return unix.MoveMount(tree, "", target, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
}

// detached returns the mount with its flags set, before it is attached anywhere.
func (m mount) detached(root int, warn func(string)) (int, error) {
	switch m.kind {
	case hostReview:
		tree, err := m.overlay()
		if err != nil {
			return -1, StepReview.Failed(fmt.Errorf("%s: %w", m.path, err))
		}
		return tree, nil
	case ownState, hostCache:
		return m.layered(root, warn)
	case private:
		return newFileSystem("tmpfs", inert, "mode="+m.source, "size="+m.size)
	case freshProc:
		return newFileSystem("proc", inert|unix.MOUNT_ATTR_NOEXEC)
	case freshPts:
		return newFileSystem("devpts", unix.MOUNT_ATTR_NOSUID|unix.MOUNT_ATTR_NOEXEC, "ptmxmode=666")
	case rebind:
		return m.bind(root, inert|readOnly)
	case hostWrite:
		return m.bind(unix.AT_FDCWD, inert)
	case hostDevice:
		// A device can be written through a read-only mount, but its mode cannot.
		return m.bind(unix.AT_FDCWD, unix.MOUNT_ATTR_NOSUID|readOnly)
	default:
		return m.bind(unix.AT_FDCWD, inert|readOnly)
	}
}

// bind only adds flags, so those that the host set and the kernel locked stay.
func (m mount) bind(from int, flags uint64) (int, error) {
	source, err := OpenIn(from, m.source)
	if err != nil {
		return -1, err
	}
	defer unix.Close(source)
	tree, err := unix.OpenTree(source, "", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_EMPTY_PATH|unix.AT_RECURSIVE)
	if err != nil {
		return -1, err
	}
	return tree, unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: flags})
}

func newFileSystem(kind string, flags int, options ...string) (int, error) {
	config, err := unix.Fsopen(kind, unix.FSOPEN_CLOEXEC)
	if err != nil {
		return -1, err
	}
	defer unix.Close(config)
	for _, option := range options {
		if name, value, hasValue := strings.Cut(option, "="); hasValue {
			err = unix.FsconfigSetString(config, name, value)
		} else {
			err = unix.FsconfigSetFlag(config, name)
		}
		if err != nil {
			return -1, err
		}
	}
	if err := unix.FsconfigCreate(config); err != nil {
		return -1, err
	}
	return unix.Fsmount(config, unix.FSMOUNT_CLOEXEC, flags)
}

// OpenIn opens an absolute path under root, or on the host if root is AT_FDCWD.
// A link at the end is opened itself, and one before the end is an error.
func OpenIn(root int, path string) (int, error) {
	if root != unix.AT_FDCWD {
		path = "." + path
	}
	return unix.Openat2(root, path, &unix.OpenHow{
		Flags:   unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC,
		Resolve: unix.RESOLVE_NO_SYMLINKS,
	})
}
