package ceiling

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"cordon/internal/fault"
	"cordon/internal/linux"
)

// Load returns nil if this machine has no ceiling. Whatever leaves that in doubt is an error.
func Load() (*Ceiling, error) {
	// Most machines have none, and every start comes here.
	if _, err := os.Lstat(Dir); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	files := new(linux.Resolver)
	// Before asking whether the file is there: whoever can write the directory could have removed it.
	if _, err := resolveTrusted(files, Dir); err != nil {
		return nil, err
	}
	if _, err := os.Lstat(Path); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	file, err := resolveTrusted(files, Path)
	if err != nil {
		return nil, err
	}
	data, err := linux.ReadFile(file.Path)
	if err != nil {
		return nil, unreadable(Path, err)
	}
	return Parse(data)
}

// CheckUnchanged is for widening or joining a jail that was planned under c, which may be nil.
func (c *Ceiling) CheckUnchanged() error {
	now, err := Load()
	if err != nil || now == nil || c != nil && now.text == c.text {
		return err
	}
	return fault.New("start the jail again", "%s has changed since this jail started, so it takes no more grants or commands", Path)
}

func unusable(fix string, cause error) error {
	return fault.New("no jail starts until your administrator repairs "+Path+": "+fix, "%w", cause)
}

func unreadable(path string, err error) error {
	return unusable("make it a regular file that all can read (mode 644), in a directory with mode 755",
		fmt.Errorf("read the administrator's ceiling %s: %s: %w", Path, path, linux.Cause(err)))
}

// resolveTrusted fails unless only root can change the file, or the way to it.
func resolveTrusted(files *linux.Resolver, path string) (linux.File, error) {
	file, err := files.Resolve(path)
	if err != nil {
		return file, unreadable(file.Path, err)
	}
	ways := []string{file.Path}
	for _, l := range file.Links {
		ways = append(ways, l.Path)
	}
	for _, way := range ways {
		if err := checkOnlyRootWrites(way); err != nil {
			return file, err
		}
	}
	return file, nil
}

// checkOnlyRootWrites looks at a path that has no link above it, and at each directory above it.
// An ACL that lets someone write shows in the group's bits.
func checkOnlyRootWrites(path string) error {
	// In a user namespace the host's root has another number, which is that of the owner of /.
	var top unix.Stat_t
	if err := unix.Lstat("/", &top); err != nil {
		return unreadable("/", err)
	}
	for ; ; path = filepath.Dir(path) {
		var stat unix.Stat_t
		switch err := unix.Lstat(path, &stat); {
		case err != nil:
			return unreadable(path, err)
		case stat.Uid != 0 && stat.Uid != top.Uid:
			return unusable("run chown -h root "+path,
				fmt.Errorf("the administrator's ceiling %s cannot be trusted: %s belongs to user %d, not to root", Path, path, stat.Uid))
		case stat.Mode&unix.S_IFMT != unix.S_IFLNK && stat.Mode&0o022 != 0:
			return unusable("run chmod go-w "+path,
				fmt.Errorf("the administrator's ceiling %s cannot be trusted: others than root can write %s", Path, path))
		case path == "/":
			return nil
		}
	}
}
