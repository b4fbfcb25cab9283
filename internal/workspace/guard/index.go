package guard

import (
	"bytes"
	"encoding/hex"
	"fmt"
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
	err := git.WalkIndex(gitDir, nil, objectFormat, func(e git.IndexEntry) {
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
