package supervisor

import (
	"bytes"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
	"cordon/internal/workspace/kept"
)

// grants are the host's paths that the jail writes, held open. A mount stays with the file that it
// was made from, so once the host puts another at that path, the jail's writes no longer arrive there.
type grants []grant

type grant struct {
	kept.Area
	before unix.Stat_t
}

// openGrants passes over a path that has gone, since init will fail on it.
func openGrants(paths []string) (list grants) {
	for _, path := range paths {
		if fd, err := linux.Open(path, unix.O_PATH); err == nil {
			g := grant{Area: kept.Area{Path: path, FD: fd}}
			_ = unix.Fstat(fd, &g.before)
			list = append(list, g)
		}
	}
	return list
}

// check returns a notice for each grant that is no longer at its path. It adds to found the files that may hold lost writes.
func (list grants) check(found *kept.Found) (notices []string) {
	for _, g := range list {
		var ours, hosts unix.Stat_t
		if unix.Fstat(g.FD, &ours) != nil || unix.Lstat(g.Path, &hosts) == nil && hosts.Dev == ours.Dev && hosts.Ino == ours.Ino {
			continue
		}
		isDir := ours.Mode&unix.S_IFMT == unix.S_IFDIR
		switch {
		case isDir && ours.Nlink > 0:
			now, _ := os.Readlink(linux.FDPath(g.FD))
			notices = append(notices, fmt.Sprintf("the host moved %s during the run, so what the jail wrote there is in %s", g.Path, now))
		case isDir:
			notices = append(notices, fmt.Sprintf("the host removed %s during the run, with whatever the jail had written there", g.Path))
		case ours.Mode&unix.S_IFMT == unix.S_IFREG && g.hasLostWrites(&ours):
			notices = append(notices, "the host replaced or removed "+g.Path+" during the run, "+
				"so the jail's writes went to the old file; to avoid that, grant its directory")
			found.AddFile(g.Area)
		}
	}
	return notices
}

func (g grant) hasLostWrites(now *unix.Stat_t) bool {
	if now.Mtim == g.before.Mtim && now.Size == g.before.Size {
		return false
	}
	hosts, err := linux.ReadFile(g.Path)
	if err != nil || now.Size > int64(len(hosts)) {
		return true
	}
	ours, err := os.ReadFile(linux.FDPath(g.FD))
	// If the last change was the host's unlinking it, an editor may have read the writes, and added to them.
	writtenBefore := now.Mtim.Nano() < now.Ctim.Nano()
	arrived := bytes.Equal(ours, hosts) || writtenBefore && bytes.HasPrefix(hosts, ours)
	return err != nil || !arrived
}

func (list grants) close() {
	for _, g := range list {
		unix.Close(g.FD)
	}
}
