package supervisor

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"

	"cordon/internal/fault"
	"cordon/internal/linux"
	"cordon/internal/linux/inotify"
	"cordon/internal/state"
)

// startSyncing puts the kept files into the jail, whose root is built and in which
// nothing runs yet, and then follows their changes.
func (k *hostResources) startSyncing(initPID int) (err error) {
	k.syncing.Lock()
	defer k.syncing.Unlock()
	if k.watcher, err = inotify.New(k.sync); err != nil {
		return err
	}
	for _, f := range k.plan.synced {
		synced, err := k.open(initPID, f)
		if err != nil {
			return fault.New(storeHint, "keep %s: %w", f.path, err)
		}
		// The last jail may have spoilt its copy, and this one must be able to mend that.
		k.files = append(k.files, synced)
		_ = synced.Sync(false)
	}
	return nil
}

func (k *hostResources) open(initPID int, f syncedFile) (*state.Synced, error) {
	top := "/proc/" + strconv.Itoa(initPID) + "/root"
	if k.plan.landlockOnly != nil {
		top = "/"
	}
	root, err := unix.Open(top, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(root)
	inside, err := linux.OpenIn(root, filepath.Dir(f.path))
	if err != nil {
		return nil, err
	}
	defer unix.Close(inside)
	kept, err := state.Lock(f.kept, unix.LOCK_SH)
	if err != nil {
		return nil, err
	}
	defer kept.Close()
	_, insideErr := k.watcher.Add(inside, filepath.Dir(f.path))
	_, keptErr := k.watcher.Add(int(kept.Fd()), f.kept)
	if err := errors.Join(insideErr, keptErr); err != nil {
		return nil, err
	}
	dir, err := os.OpenRoot(linux.FDPath(inside))
	return &state.Synced{Dir: dir, Name: filepath.Base(f.path), Kept: f.kept, ReadOnly: k.plan.ephemeral, Login: f.login}, err
}

// sync waits for a file to be closed or renamed into place, when it is whole. What
// fails here is tried again at the end, and reported then.
func (k *hostResources) sync(e inotify.Event) {
	k.syncing.Lock()
	defer k.syncing.Unlock()
	for _, f := range k.files {
		named := e.Name == f.Name || e.Dir == f.Kept && e.Name == state.KeptName
		if e.Has(inotify.Overflow) || named && e.Has(unix.IN_CLOSE_WRITE|unix.IN_MOVED_TO) {
			_ = f.Sync(false)
		}
	}
}
