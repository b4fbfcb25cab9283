package initproc

import (
	"crypto/rand"
	"fmt"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
	"cordon/internal/spec"
)

// startOverlays makes those that write to the host in the background: each waits on the
// disk for as long as ten other mounts take.
func startOverlays(mounts []spec.Mount) map[string]func() (int, error) {
	overlays := map[string]func() (int, error){}
	for _, m := range mounts {
		if m.Kind == spec.ReviewOverlay || m.Kind == spec.Overlay && m.Host != "" {
			made := sync.OnceValues(func() (int, error) { return newOverlay(unix.AT_FDCWD, string(m.Host), m.Lower) })
			overlays[m.Path] = made
			go made() //nolint:errcheck // newRoot.overlay gets the result.
		}
	}
	return overlays
}

func (r *newRoot) overlay(m spec.Mount) (int, error) {
	if made, onHost := r.overlays[m.Path]; onHost {
		tree, err := made()
		switch {
		case err == nil:
			return tree, nil
		case m.Kind == spec.ReviewOverlay:
			return -1, spec.StepReview.Failed(fmt.Errorf("%s: %w", m.Path, err))
		}
		// NFS and overlayfs itself cannot hold an upper layer. Memory protects as well.
		r.warn(fmt.Sprintf("writes to %s were not kept: overlayfs cannot use %s: %v", m.Path, m.Host, err))
	}

	dir := spec.OwnDir + "/layers/" + rand.Text()
	for _, name := range []string{"/upper", "/work"} {
		if err := create(r.fd, spec.Mount{Path: dir + name, Kind: spec.MakeDir, Dir: true, Mode: 0o700}); err != nil {
			return -1, err
		}
	}
	tree, err := newOverlay(r.fd, dir+"/upper", m.Lower)
	if err != nil {
		return -1, spec.StepLayers.Failed(fmt.Errorf("%s: %w", m.Path, err))
	}
	return tree, nil
}

// newOverlay takes an upper layer under root, which has "work" beside it. It names each
// layer by descriptor, so no link is followed and no path needs escaping.
func newOverlay(root int, upper string, lower []spec.HostPath) (int, error) {
	type layer struct {
		root int
		path string
	}
	layers := []layer{{root, upper}, {root, filepath.Dir(upper) + "/work"}}
	for _, path := range lower {
		layers = append(layers, layer{unix.AT_FDCWD, string(path)})
	}
	var paths []string
	for _, l := range layers {
		fd, err := linux.OpenIn(l.root, l.path)
		if err != nil {
			return -1, err
		}
		defer unix.Close(fd)
		paths = append(paths, linux.FDPath(fd))
	}
	// Without volatile, unmounting would sync the whole file system that the upper layer is on.
	return newFileSystem("overlay", inert, "userxattr", "volatile",
		"upperdir="+paths[0], "workdir="+paths[1], "lowerdir="+strings.Join(paths[2:], ":"))
}
