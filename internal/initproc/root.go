package initproc

import (
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
	"cordon/internal/spec"
	"cordon/landlock"
)

const (
	inert    = unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV
	readOnly = unix.MOUNT_ATTR_RDONLY
)

// newRoot is the jail's root while it is being built.
type newRoot struct {
	fd      int
	tmpSize string
	ruleset *landlock.Ruleset
	warn    func(string)
	// trees is nil outside init.
	trees *trees
	// overlays return the mounts that startOverlays is making, by path.
	overlays map[string]func() (int, error)
}

// beginRoot and finish make the mounts, in order, on an empty tmpfs, and leave that as
// the only root. They repeat each mount in the ruleset.
//
// No link is followed on either side, and each mount goes from one descriptor to
// another, so nothing that moves meanwhile can redirect it (CVE-2021-30465).
func beginRoot(b *spec.Base, ruleset *landlock.Ruleset, trees *trees, warn func(string)) (*newRoot, error) {
	fd, err := stackRoot(b.TmpSize)
	if err != nil {
		return nil, spec.StepRoot.Failed(err)
	}
	root := &newRoot{fd: fd, tmpSize: b.TmpSize, ruleset: ruleset, trees: trees, warn: warn}
	return root, root.addAll(b.First)
}

func (r *newRoot) finish(j *spec.Jail) error {
	defer unix.Close(r.fd)
	r.overlays = startOverlays(j.Mounts)
	if err := r.addAll(j.Mounts); err != nil {
		return err
	}
	if err := addRules(j.Rules, r.fd, r.ruleset); err != nil {
		return err
	}
	return spec.StepRoot.Failed(pivot(r.fd))
}

func (r *newRoot) addAll(mounts []spec.Mount) error {
	defer unix.Umask(unix.Umask(0))
	for _, m := range mounts {
		err := r.add(m)
		// The host's git may be replacing the file, as it does an index or a ref.
		for try := 0; try < 5 && m.Kind == spec.BindReadOnly && errors.Is(err, unix.ENOENT); try++ {
			err = r.add(m)
		}
		switch {
		case err != nil && m.Kind == spec.Proc:
			return spec.StepProc.Failed(err)
		case err != nil:
			return spec.StepMount.Failed(fmt.Errorf("%s: %w", m.Path, err))
		}
	}
	return nil
}

// stackRoot stacks the new root on the old. Absolute paths still start in the old
// one, so nothing on the host is shadowed or has to exist.
func stackRoot(size string) (int, error) {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return -1, fmt.Errorf("make mounts private: %w", err)
	}
	root, err := newFileSystem("tmpfs", inert, "mode=755", "size="+size)
	if err != nil {
		return -1, err
	}
	return root, unix.MoveMount(root, "", unix.AT_FDCWD, "/", unix.MOVE_MOUNT_F_EMPTY_PATH)
}

func pivot(root int) error {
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
	// Until its execve, a command reaches the old root's copy of this binary as /proc/self/exe (CVE-2019-5736).
	// Unlike "/", "/.." leads to what is stacked on the root.
	closed := &unix.MountAttr{Attr_set: readOnly | unix.MOUNT_ATTR_NOEXEC}
	if err := unix.MountSetattr(unix.AT_FDCWD, "/..", unix.AT_RECURSIVE, closed); err != nil {
		return fmt.Errorf("close the host's root: %w", err)
	}
	if err := unix.Unmount(".", unix.MNT_DETACH); err != nil {
		return fmt.Errorf("detach the host's root: %w", err)
	}
	return nil
}

func (r *newRoot) add(m spec.Mount) error {
	if m.Create {
		if err := create(r.fd, m); err != nil {
			return err
		}
	}
	if !m.Kind.IsMount() {
		return nil
	}
	tree, err := r.detached(m)
	if err != nil {
		return err
	}
	// A mount on the same path is the real tree, over the copy that has its pins.
	if r.trees != nil && m.Dir && (m.Host != "" || m.Lower != nil) && (r.trees.drop(m.Path) || m.Create) {
		r.trees.keep(tree, m.Path)
	} else {
		defer unix.Close(tree)
	}
	err = attach(tree, r.fd, m.Path)
	if err != nil || m.Access == 0 {
		return err
	}
	return spec.StepLandlock.Failed(r.ruleset.Allow(tree, m.Access))
}

// detached returns the mount with its flags set, before it is attached anywhere.
func (r *newRoot) detached(m spec.Mount) (int, error) {
	switch m.Kind {
	case spec.Tmpfs:
		return newFileSystem("tmpfs", inert, fmt.Sprintf("mode=%o", m.Mode), "size="+r.tmpSize)
	case spec.Proc:
		return newFileSystem("proc", inert|unix.MOUNT_ATTR_NOEXEC)
	case spec.Devpts:
		return newFileSystem("devpts", unix.MOUNT_ATTR_NOSUID|unix.MOUNT_ATTR_NOEXEC, "ptmxmode=666")
	case spec.Rebind:
		return clone(r.fd, string(m.From), inert|readOnly)
	case spec.RebindPrivate:
		return clone(r.fd, spec.PrivateFiles+m.Path, inert)
	case spec.BindReadOnly:
		return clone(unix.AT_FDCWD, string(m.Host), inert|readOnly)
	case spec.BindWritable:
		return clone(unix.AT_FDCWD, string(m.Host), inert)
	case spec.BindDevice:
		// A device can be written through a read-only mount, but its mode cannot.
		return clone(unix.AT_FDCWD, string(m.Host), unix.MOUNT_ATTR_NOSUID|readOnly)
	case spec.Overlay, spec.ReviewOverlay:
		return r.overlay(m)
	default:
		return -1, unix.EINVAL
	}
}

// clone only adds flags, so those that the host set and the kernel locked stay.
func clone(root int, path string, flags uint64) (int, error) {
	source, err := linux.OpenIn(root, path)
	if err != nil {
		return -1, err
	}
	defer unix.Close(source)
	tree, err := unix.OpenTree(source, "", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_EMPTY_PATH|unix.AT_RECURSIVE)
	if err != nil {
		return -1, err
	}
	attr := &unix.MountAttr{Attr_set: flags, Propagation: unix.MS_PRIVATE}
	return tree, unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, attr)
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

func attach(tree, root int, path string) error {
	target, err := linux.OpenIn(root, path)
	if err != nil {
		return err
	}
	defer unix.Close(target)
	return unix.MoveMount(tree, "", target, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
}

func addRules(rules []spec.Rule, root int, ruleset *landlock.Ruleset) error {
	for _, rule := range rules {
		fd, err := linux.OpenIn(root, rule.Path)
		if err == nil {
			err = ruleset.Allow(fd, rule.Access)
			unix.Close(fd)
		}
		// A file may have gone since it was planned. No rule means no access.
		if err != nil && !errors.Is(err, unix.ENOENT) {
			return spec.StepLandlock.Failed(fmt.Errorf("%s: %w", rule.Path, err))
		}
	}
	return nil
}
