package supervisor

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"golang.org/x/sys/unix"

	"cordon/internal/fault"
	"cordon/internal/linux"
	"cordon/internal/spec"
)

const ownExecutable = "/proc/self/exe"

// startFromOwnMount keeps init's executable off the host's mounts, where a command could change its mode
// through /proc/self/exe. Started by its path, it is on init's copy of the mounts, which init closes to the jail.
// Failing that, it is a copy in memory, which is returned, and is the last of the ExtraFiles.
func startFromOwnMount(cmd *exec.Cmd) (inMemory *os.File, err error) {
	if cmd.Path = ownPath(); cmd.Path != ownExecutable {
		return nil, nil
	}
	if inMemory, err = copySelf(); err != nil {
		return nil, fault.New("start cordon by a path that stays as it is, and that lies in no other user's private directory",
			"init cannot be started by this program's path, nor from a copy in memory: %w", linux.Cause(err))
	}
	cmd.Path = linux.FDPath(spec.ControlFD + len(cmd.ExtraFiles))
	cmd.ExtraFiles = append(cmd.ExtraFiles, inMemory)
	return inMemory, nil
}

func copySelf() (*os.File, error) {
	const flags = unix.MFD_CLOEXEC | unix.MFD_ALLOW_SEALING
	self, err := os.Open(ownExecutable)
	if err != nil {
		return nil, err
	}
	defer self.Close()
	fd, err := unix.MemfdCreate("cordon", flags|unix.MFD_EXEC)
	if errors.Is(err, unix.EINVAL) {
		// Before Linux 6.3, any can be run.
		fd, err = unix.MemfdCreate("cordon", flags)
	}
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "cordon")
	if _, err = io.Copy(file, self); err == nil {
		_, err = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, unix.F_SEAL_WRITE|unix.F_SEAL_GROW|unix.F_SEAL_SHRINK)
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

func closeAll(files []*os.File) {
	for _, file := range files {
		file.Close()
	}
}

// ownPath is ownExecutable for a binary that has been replaced, or that init cannot reach.
func ownPath() string {
	var running, named unix.Stat_t
	path, err := os.Readlink(ownExecutable)
	if err != nil || unix.Stat(ownExecutable, &running) != nil || unix.Stat(path, &named) != nil {
		return ownExecutable
	}
	if running.Dev != named.Dev || running.Ino != named.Ino || os.Geteuid() == 0 && needsRootsPower(path) {
		return ownExecutable
	}
	return path
}

// needsRootsPower is true of a path through another user's private directory.
func needsRootsPower(path string) bool {
	for dir := filepath.Dir(path); dir != "/"; dir = filepath.Dir(dir) {
		var stat unix.Stat_t
		if unix.Stat(dir, &stat) != nil || stat.Uid != 0 && stat.Mode&unix.S_IXOTH == 0 {
			return true
		}
	}
	return false
}
