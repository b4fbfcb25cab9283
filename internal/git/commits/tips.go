package commits

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/git"
	"cordon/internal/linux"
)

const (
	maxRefFiles = 20_000
	maxRefBytes = 64 << 20
)

// Tips is what a repository's refs and HEADs pointed at, at one moment.
type Tips struct {
	dir, common string
	// Within one git directory, a file comes after those that it overrides.
	files   []refFile
	partial bool
}

type refFile struct{ gitDir, name, data string }

// refSource is where a repository's files are read from.
type refSource interface {
	Each(dir string, visit func(name []byte, kind byte)) error
	content(path string, limit int) ([]byte, error)
}

type tipReader struct {
	Tips
	source      refSource
	names, size int
}

// ReadTips copies the files that hold every worktree's HEAD and all refs, and parses none of them. It reads no reflog,
// so of the stash it sees the newest entry. Past 20,000 files or 64 MiB the result is Partial.
func ReadTips(l git.Layout) Tips { return readTips(l, new(disk)) }

func readTips(l git.Layout, source refSource) Tips {
	if l.Common == "" {
		return Tips{}
	}
	r := tipReader{Tips: Tips{dir: l.Dir, common: l.Common}, source: source}
	r.readGitDir(l.Dir)
	if l.Dir != l.Common {
		r.readGitDir(l.Common)
	}
	worktrees, _ := r.list(l.Common + "/worktrees")
	for _, name := range worktrees {
		if dir := l.Common + "/worktrees/" + name; dir != l.Dir {
			r.readGitDir(dir)
		}
	}
	return r.Tips
}

// Digest is the same for Tips that were read from the same bytes. It is empty if they were not read whole.
func (t Tips) Digest() string {
	if t.partial {
		return ""
	}
	hash := sha256.New()
	for _, file := range t.files {
		for _, field := range []string{file.gitDir, file.name, strconv.Itoa(len(file.data)), file.data} {
			_, _ = io.WriteString(hash, field+"\x00")
		}
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// readGitDir reads both of git's formats, so that a jail cannot hide refs by posing as the other one.
func (r *tipReader) readGitDir(dir string) {
	first := len(r.files)
	head, _ := r.read(dir, "HEAD")
	// Git writes packed-refs before it removes the loose files, so this order misses no ref.
	r.readLoose(dir, "refs")
	if dir == r.common {
		r.read(dir, "packed-refs")
	}
	slices.Reverse(r.files[first:])
	tables, found := r.read(dir, "reftable/tables.list")
	if !found && head == "ref: refs/heads/.invalid\n" {
		r.partial = true
	}
	for line := range strings.Lines(tables) {
		name := strings.TrimSuffix(line, "\n")
		if strings.Contains(name, "/") || !r.count() {
			r.partial = true
			return
		}
		if _, found := r.read(dir, "reftable/"+name); !found {
			r.partial = true
		}
	}
}

func (r *tipReader) readLoose(gitDir, prefix string) {
	dirs, files := r.list(gitDir + "/" + prefix)
	for _, name := range files {
		// Git takes neither for a ref.
		if !strings.HasPrefix(name, ".") && !strings.HasSuffix(name, ".lock") {
			r.read(gitDir, prefix+"/"+name)
		}
	}
	for _, name := range dirs {
		r.readLoose(gitDir, prefix+"/"+name)
	}
}

func (r *tipReader) list(dir string) (dirs, files []string) {
	r.note(r.source.Each(dir, func(name []byte, kind byte) {
		switch {
		case !r.count() || kind != unix.DT_DIR && kind != unix.DT_REG:
			r.partial = true
		case kind == unix.DT_DIR:
			dirs = append(dirs, string(name))
		default:
			files = append(files, string(name))
		}
	}))
	slices.Sort(dirs)
	slices.Sort(files)
	return dirs, files
}

func (r *tipReader) count() bool {
	r.names++
	return r.names <= maxRefFiles
}

func (r *tipReader) note(err error) {
	if err != nil && !linux.Missing(err) {
		r.partial = true
	}
}

func (r *tipReader) read(gitDir, name string) (text string, found bool) {
	data, err := r.source.content(gitDir+"/"+name, maxRefBytes-r.size)
	if err != nil {
		r.note(err)
		return "", false
	}
	text = string(data)
	r.size += len(name) + len(text)
	r.files = append(r.files, refFile{gitDir, name, text})
	return text, true
}

type disk struct {
	linux.Lister
	buffer [4096]byte
}

// content takes three system calls for a small file. It needs no fstat, as pread refuses a FIFO and a directory.
func (d *disk) content(path string, limit int) ([]byte, error) {
	if limit <= 0 {
		return nil, errLimit
	}
	fd, err := linux.Open(path, unix.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	n, err := unix.Pread(fd, d.buffer[:], 0)
	if n == len(d.buffer) {
		return linux.ReadUpTo(path, limit)
	}
	return d.buffer[:max(n, 0)], err
}
