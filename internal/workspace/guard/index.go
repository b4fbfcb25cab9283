package guard

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/git"
	"cordon/internal/linux"
)

// indexSummary is all that the guard needs of an index.
type indexSummary struct {
	// stamp changes whenever the file does. It is empty if that is not certain.
	stamp    string
	gitlinks []string
	// envs maps each tracked .env file to its object id.
	envs       map[string]string
	unreadable bool
}

// indexCache spares a repeat start from reading a large index.
type indexCache struct {
	byDir map[string]indexSummary
	used  map[string]bool
}

func (c *indexCache) read(gitDir, objectFormat string) indexSummary {
	var stat unix.Stat_t
	if err := unix.Lstat(gitDir+"/index", &stat); err != nil {
		return indexSummary{unreadable: !linux.Missing(err)}
	}
	c.used[gitDir] = true
	stamp := fmt.Sprint(stat.Dev, stat.Ino, stat.Size, stat.Ctim.Nano(), objectFormat)
	if c.byDir[gitDir].stamp == stamp {
		return c.byDir[gitDir]
	}
	summary := indexSummary{envs: map[string]string{}}
	// A second write in the same tick of the clock would leave the stamp as it is.
	settled := time.Since(time.Unix(stat.Ctim.Unix())) > clockTick
	err := readIndex(gitDir, nil, objectFormat, func(e git.IndexEntry) {
		base := e.Name[bytes.LastIndexByte(e.Name, '/')+1:]
		switch {
		case e.Gitlink && !filepath.IsLocal(string(e.Name)):
			summary.unreadable = true
		case e.Gitlink:
			summary.gitlinks = append(summary.gitlinks, string(e.Name))
		case hasEnds(base, ".env", "") && isEnv(string(base)):
			summary.envs[string(e.Name)] = hex.EncodeToString(e.ID)
		}
	})
	if summary.unreadable = summary.unreadable || err != nil; settled && !summary.unreadable {
		summary.stamp = stamp
	}
	c.byDir[gitDir] = summary
	return summary
}

// clockTick bounds how far a file's times lag the clock.
const clockTick = 10 * time.Millisecond

// readIndex visits both halves of a split index. It opens the first itself if it is
// not given.
func readIndex(gitDir string, index io.Reader, objectFormat string, visit func(git.IndexEntry)) error {
	idSize := sha1.Size
	if objectFormat == "sha256" {
		idSize = sha256.Size
	}
	read := func(name string) ([]byte, error) {
		f, err := openRegular(gitDir + "/" + name)
		if err != nil {
			return nil, err
		}
		defer f.Close()
		return git.ReadIndex(f, idSize, visit)
	}
	var shared []byte
	var err error
	if index == nil {
		shared, err = read("index")
	} else {
		shared, err = git.ReadIndex(index, idSize, visit)
	}
	if shared != nil {
		_, err = read("sharedindex." + hex.EncodeToString(shared))
	}
	return err
}

func openRegular(path string) (*os.File, error) {
	fd, err := linux.Open(path, unix.O_RDONLY)
	if err != nil {
		return nil, err
	}
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG || unix.SetNonblock(fd, false) != nil {
		unix.Close(fd)
		return nil, linux.ErrNotRegular
	}
	return os.NewFile(uintptr(fd), path), nil
}

// holds reports whether a file's content is the object with the given id.
func holds(path, id string) bool {
	data, err := linux.ReadFile(path)
	h := sha1.New()
	if len(id) == hex.EncodedLen(sha256.Size) {
		h = sha256.New()
	}
	fmt.Fprintf(h, "blob %d\x00%s", len(data), data)
	return err == nil && hex.EncodeToString(h.Sum(nil)) == id
}
