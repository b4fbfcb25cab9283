package guard

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/git"
	"cordon/internal/linux"
	"cordon/internal/workspace"
)

// indexSummary is all that the guard needs of an index.
type indexSummary struct {
	// stamp changes whenever the file does. It is empty if that is not certain.
	stamp    string
	gitlinks []string
	// envs maps each tracked .env file to its object id.
	envs       map[string]string
	unreadable bool
	// used is true if this run has asked for it.
	used bool
}

// indexCache spares a repeat start from reading a large index. Its keys are git directories.
type indexCache map[string]*indexSummary

func (c indexCache) read(gitDir, objectFormat string) indexSummary {
	var stat unix.Stat_t
	if err := unix.Lstat(gitDir+"/index", &stat); err != nil {
		return indexSummary{unreadable: !linux.Missing(err)}
	}
	stamp := fmt.Sprint(stat.Dev, stat.Ino, stat.Size, stat.Ctim.Nano(), objectFormat)
	if cached := c[gitDir]; cached != nil && cached.stamp == stamp {
		cached.used = true
		return *cached
	}
	summary := indexSummary{envs: map[string]string{}, used: true}
	// A second write in the same tick of the clock would leave the stamp as it is.
	const clockTick = 10 * time.Millisecond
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
	summary.unreadable = summary.unreadable || err != nil
	if settled && !summary.unreadable {
		summary.stamp = stamp
	}
	c[gitDir] = &summary
	return summary
}

// firstIndex is a workspace's index as the run found it.
type firstIndex struct {
	workspace.Workspace
	file *os.File
}

// ids returns, by absolute path, the object ids at or under the given names. A nil index is the present one.
func (f firstIndex) ids(index *os.File, names []string) (map[string]string, error) {
	ids := map[string]string{}
	return ids, git.WalkIndex(f.Git.Dir, index, f.Git.Config().Get("extensions.objectformat"), func(e git.IndexEntry) {
		for _, name := range names {
			if hasEnds(e.Name, name, "") && linux.Within(string(e.Name), name) {
				ids[f.Root+"/"+string(e.Name)] = hex.EncodeToString(e.ID)
			}
		}
	})
}
