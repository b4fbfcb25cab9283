package jail

import (
	"fmt"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
	"cordon/internal/state"
)

// startOverlays makes the kept overlays in the background: each waits on the disk for
// as long as ten other mounts take.
func startOverlays(mounts []mount) {
	for i, m := range mounts {
		if len(m.lower) > 0 && m.source != "" {
			made := sync.OnceValues(func() (int, error) { return overlay(m.lower, unix.AT_FDCWD, filepath.Dir(m.source)) })
			mounts[i].overlay = made
			go made() //nolint:errcheck // layered gets the result.
		}
	}
}

// layered returns a cache or state: the writable layer alone, or an overlay if there
// is something to start from.
func (m mount) layered(root int, warn func(string)) (int, error) {
	switch {
	case len(m.lower) == 0 && m.source == "":
		return newFileSystem("tmpfs", inert, "mode=700", "size="+m.size)
	case len(m.lower) == 0:
		return m.bind(unix.AT_FDCWD, inert)
	case m.source != "":
		tree, err := m.overlay()
		if err == nil {
			return tree, nil
		}
		// NFS and overlayfs itself cannot hold an upper layer. Memory protects as well.
		warn(fmt.Sprintf("writes to %s were not kept: overlayfs cannot use %s: %v", m.path, m.source, err))
	}
	dir := OwnDir + "/layers/" + state.Name(m.path)
	for _, name := range []string{"/upper", "/work"} {
		if err := (mount{path: dir + name, kind: ownerDir, dir: true}).createIn(root); err != nil {
			return -1, err
		}
	}
	tree, err := overlay(m.lower, root, dir)
	if err != nil {
		return -1, StepLayers.Failed(fmt.Errorf("%s: %w", m.path, err))
	}
	return tree, nil
}

// overlay names each layer by descriptor, so no link is followed and no path needs
// escaping. dir holds "upper" and "work".
func overlay(lower []string, root int, dir string) (int, error) {
	var paths []string
	for i, path := range append([]string{dir + "/upper", dir + "/work"}, lower...) {
		if i == 2 {
			root = unix.AT_FDCWD
		}
		fd, err := OpenIn(root, path)
		if err != nil {
			return -1, err
		}
		defer unix.Close(fd)
		paths = append(paths, linux.FDPath(fd))
	}
	// Without volatile, unmounting would sync the whole file system that the store is on.
	return newFileSystem("overlay", inert, "userxattr", "volatile",
		"upperdir="+paths[0], "workdir="+paths[1], "lowerdir="+strings.Join(paths[2:], ":"))
}
