package history

import (
	"encoding/hex"
	"hash/crc32"
	"io"
	"math"
	"os"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"cordon/internal/git"
	"cordon/internal/git/commits"
	"cordon/internal/linux"
	"cordon/internal/state"
	"cordon/internal/wire"
	"cordon/internal/workspace/tree"
)

// A merge needs a file as it was when the review began, and the user may overwrite that while
// the command runs. So a survey goes through the workspace. It notes the files that git has
// already, and copies the other small ones. docs/review.md states its limits.
//
//	start/list     each file that it saw, and where the content is
//	start/copies   those contents
//	start/index    git's index
const (
	maxSurveyed     = 1_000_000
	maxSurveyCopy   = 1 << 20
	maxSurveyCopies = 32 << 20
	// The command waits for as much work as that, counted in files, and the rest goes on beside it.
	surveyedFirst = 500
	surveyKind    = "review-start"
)

// surveyed is a file as the review found it. Its content is a blob of git's, or a copy, or unknown.
type surveyed struct {
	path         string
	mode         uint32
	size, offset int64
	blob         commits.ID
	copied       bool
	crc          uint32
}

type surveyList []surveyed

func (l *surveyList) Fields(c *wire.Codec) {
	wire.List(c, (*[]surveyed)(l), func(c *wire.Codec, f *surveyed) {
		wire.Text(c, &f.path)
		wire.Int(c, &f.mode)
		wire.Int(c, &f.size)
		wire.Int(c, &f.offset)
		wire.Text(c, &f.blob)
		wire.Bool(c, &f.copied)
		wire.Int(c, &f.crc)
	})
}

type trackedFile struct {
	stamp git.Stamp
	blob  commits.ID
}

type surveyor struct {
	*Session
	list surveyList
	// tracked is the index, which was written at indexTime. trackedDirs are the directories that it names.
	tracked     map[string]trackedFile
	trackedDirs map[string]bool
	indexTime   int64

	contents   *os.File
	size, room int64
	work       int64
	// release lets the command start.
	release func()
}

func (r *Run) surveyDir() string { return r.dir + "/start" }

// survey returns when the command may start. Whatever fails only makes a conflict of what would have been a merge.
func (s *Session) survey() {
	s.index, _ = git.OpenIndex(s.gitDir)
	lock, err := state.Lock(s.surveyDir(), unix.LOCK_EX)
	if err != nil {
		return
	}
	released := make(chan struct{})
	v := &surveyor{Session: s, release: sync.OnceFunc(func() { close(released) }), room: min(maxSurveyCopies, diskAt(s.dir).free/16)}
	go func() {
		defer v.release()
		defer lock.Close()
		defer func() { v.contents.Close() }()
		v.readIndex()
		for dirs := []string{tree.Top}; len(dirs) > 0 && !v.isOver(); dirs = dirs[1:] {
			dirs = append(dirs, v.visitDir(dirs[0])...)
		}
		_ = state.WriteData(s.surveyDir()+"/list", surveyKind, &v.list)
	}()
	<-released
}

// awaitSurvey is for when the session's stop is closed.
func (s *Session) awaitSurvey() {
	if lock, err := state.Lock(s.surveyDir(), unix.LOCK_SH); err == nil {
		lock.Close()
	}
}

func (v *surveyor) isOver() bool {
	select {
	case <-v.stop:
		return true
	default:
		return len(v.list) >= maxSurveyed
	}
}

func (v *surveyor) spend(work int64) {
	v.work += work
	if v.work > surveyedFirst {
		v.release()
	}
}

// isAsFound is true of any file until the command may have started.
func (v *surveyor) isAsFound(stat *unix.Stat_t) bool {
	return v.work <= surveyedFirst || !tree.Entry{Ctime: stat.Ctim.Nano()}.ChangedSince(v.Began)
}

func (v *surveyor) readIndex() {
	const bytesPerWork = 1024
	info, err := v.index.Stat()
	if err != nil {
		return
	}
	v.spend(info.Size() / bytesPerWork)
	// The open file will not outlast a kill.
	if path := v.surveyDir() + "/index"; info.Size() < diskAt(v.dir).free/16 {
		if copyFile(path+".new", io.NewSectionReader(v.index, 0, math.MaxInt64)) != nil || os.Rename(path+".new", path) != nil {
			_ = os.Remove(path + ".new")
		}
	}
	if v.isOver() {
		return
	}
	v.tracked, v.trackedDirs, v.indexTime = map[string]trackedFile{}, map[string]bool{}, info.ModTime().UnixNano()
	_ = git.WalkIndex(v.gitDir, v.index, v.objectFormat(), func(e git.IndexEntry) {
		if v.isOver() || len(v.tracked) >= maxSurveyed {
			return
		}
		name := string(e.Name)
		v.tracked[name] = trackedFile{e.Stamp(), commits.ID(hex.EncodeToString(e.ID))}
		for dir, _ := tree.Split(name); !v.trackedDirs[dir]; dir, _ = tree.Split(dir) {
			v.trackedDirs[dir] = true
		}
	})
}

func copyFile(path string, content io.Reader) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if _, err := io.Copy(file, content); err != nil {
		file.Close()
		return err
	}
	return file.Close()
}

// visitDir changes nothing, so it passes over what its owner may not read.
func (v *surveyor) visitDir(path string) (subdirs []string) {
	abs := v.Abs(tree.Change{Path: path})
	fd, err := linux.Open(abs, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return nil
	}
	dir := os.NewFile(uintptr(fd), abs)
	defer dir.Close()
	var stat unix.Stat_t
	// The files in a directory that was moved here have kept their old times.
	if unix.Fstat(fd, &stat) != nil || path != tree.Top && !v.isAsFound(&stat) && stat.Ctim.Nano() > stat.Mtim.Nano() {
		return nil
	}
	for !v.isOver() {
		names, err := dir.Readdirnames(surveyedFirst)
		if err != nil {
			break
		}
		for _, name := range names {
			v.spend(1)
			child := tree.Join(path, name)
			switch {
			case name == ".git" || unix.Fstatat(fd, name, &stat, unix.AT_SYMLINK_NOFOLLOW) != nil:
			case stat.Mode&unix.S_IFMT == unix.S_IFREG && v.isAsFound(&stat):
				v.note(child, &stat)
			case stat.Mode&unix.S_IFMT != unix.S_IFDIR || abs+"/"+name == v.history.store.Dir():
			case !isRebuilt(name) || v.trackedDirs[child]:
				subdirs = append(subdirs, child)
			}
		}
	}
	return subdirs
}

func (v *surveyor) note(path string, stat *unix.Stat_t) {
	const copyWork, bytesPerWork = 2, 8192
	f := surveyed{path: path, mode: stat.Mode, size: stat.Size}
	// As for git, a file that is no older than the index may have changed within the same tick.
	if tracked := v.tracked[path]; tracked.stamp == git.StampOf(stat) && stat.Mtim.Nano() < v.indexTime {
		f.blob = tracked.blob
	} else if f.size <= min(maxSurveyCopy, v.room) {
		v.copyContent(&f, stat)
		v.spend(copyWork + f.size/bytesPerWork)
	}
	v.list = append(v.list, f)
}

func (v *surveyor) copyContent(f *surveyed, seen *unix.Stat_t) {
	path := v.Trees[0] + "/" + f.path
	text, err := linux.ReadUpTo(path, maxSurveyCopy)
	var stat unix.Stat_t
	if err != nil || unix.Lstat(path, &stat) != nil || git.StampOf(&stat) != git.StampOf(seen) {
		return
	}
	v.room -= f.size
	if v.contents == nil {
		v.contents, _ = os.OpenFile(v.surveyDir()+"/copies", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	}
	if _, err := v.contents.WriteAt(text, v.size); err == nil {
		f.copied, f.offset, f.crc = true, v.size, crc32.ChecksumIEEE(text)
		v.size += int64(len(text))
	}
}

// readSurvey finds nothing for a survey that has not ended.
func (r *Run) readSurvey() map[string]surveyed {
	var list surveyList
	if state.ReadData(r.surveyDir()+"/list", surveyKind, &list) != nil {
		list = nil
	}
	files := make(map[string]surveyed, len(list))
	for _, f := range list {
		files[f.path] = f
	}
	return files
}

// content returns what the file held, if that is known for certain.
func (f surveyed) content(r *Run, repository *commits.Repository) (content []byte, known bool) {
	if f.copied {
		file, err := os.Open(r.surveyDir() + "/copies")
		if err != nil {
			return nil, false
		}
		defer file.Close()
		content = make([]byte, f.size)
		_, err = file.ReadAt(content, f.offset)
		return content, err == nil && crc32.ChecksumIEEE(content) == f.crc
	}
	if f.blob == "" || f.size > maxMerged {
		return nil, false
	}
	blob, found := repository.Blob(f.blob)
	// Git may have changed the line ends on the way out. What other filters make has some other size.
	if int64(len(blob)) != f.size {
		blob = strings.ReplaceAll(blob, "\n", "\r\n")
	}
	return []byte(blob), found && int64(len(blob)) == f.size
}
