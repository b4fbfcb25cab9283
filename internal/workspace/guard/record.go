package guard

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/git"
	"cordon/internal/linux"
	"cordon/internal/state"
	"cordon/internal/workspace/tree"
)

// record is what the guard knows of a workspace from earlier runs.
type record struct {
	path string
	// firstRun is true if no jail has ever been able to write this workspace.
	firstRun bool
	// since is when that first happened, in nanoseconds, or 0 if that is not known.
	since int64
	// tracked and envs are the .env files that are tracked, and that are not, in order.
	tracked, envs []string
	// loadedEnvs is what envs was when the record was read.
	loadedEnvs []string
	// owned are the .env files that a jail wrote.
	owned    digests
	listings listings
	indexes  indexCache
	// saved is the record as it is on disk.
	saved []state.Row
}

const recordKind = "workspace"

func loadRecord(s state.Store, root string) (*record, error) {
	m := &record{path: s.Project(root) + "/workspace", indexes: indexCache{}}
	rows, err := state.Read(m.path, recordKind)
	if err != nil && !errors.Is(err, state.ErrDamaged) {
		return nil, err
	}
	m.firstRun = rows == nil && err == nil
	// A jail in a workspace above this one could have made its .git.
	for dir := filepath.Dir(root); m.firstRun && dir != "/"; dir = filepath.Dir(dir) {
		_, err := os.Lstat(s.Project(dir) + "/workspace")
		m.firstRun = err != nil
	}
	if m.firstRun {
		m.since = tree.Clock()
	}
	m.saved = rows
	m.tracked = state.Values(rows, "tracked")
	m.envs = state.Values(rows, "untracked")
	m.loadedEnvs = m.envs
	m.owned = ownedIn(rows)
	m.listings = listingsIn(rows)
	for _, row := range rows {
		switch {
		case row.Is("root", 2):
			m.since = row.Int(2)
		case row.Is("index", 2):
			m.indexes[row[1]] = &indexSummary{stamp: row[2], envs: map[string]string{}}
		case row.Is("gitlink", 2) && m.indexes[row[1]] != nil:
			m.indexes[row[1]].gitlinks = append(m.indexes[row[1]].gitlinks, row[2])
		case len(row) > 2 && row[0] == "packages" && m.indexes[row[1]] != nil:
			m.indexes[row[1]].packages = row[2:]
		case row.Is("guarded", 2) && m.indexes[row[1]] != nil:
			m.indexes[row[1]].guarded = append(m.indexes[row[1]].guarded, row[2])
		case row.Is("env", 3) && m.indexes[row[1]] != nil:
			m.indexes[row[1]].envs[row[2]] = row[3]
		}
	}
	return m, nil
}

// save writes only if something has changed.
func (m *record) save(root string) error {
	rows := []state.Row{{"root", root, strconv.FormatInt(m.since, 10)}}
	rows = slices.Concat(rows, state.Rows("tracked", m.tracked), state.Rows("untracked", m.envs), m.listings.rows())
	for _, dir := range sortedKeys(m.indexes) {
		summary := m.indexes[dir]
		if !summary.used {
			continue
		}
		rows = append(rows, state.Row{"index", dir, summary.stamp})
		if len(summary.packages) > 0 {
			rows = append(rows, append(state.Row{"packages", dir}, summary.packages...))
		}
		for _, name := range summary.gitlinks {
			rows = append(rows, state.Row{"gitlink", dir, name})
		}
		for _, name := range summary.guarded {
			rows = append(rows, state.Row{"guarded", dir, name})
		}
		for _, name := range sortedKeys(summary.envs) {
			rows = append(rows, state.Row{"env", dir, name, summary.envs[name]})
		}
	}
	before := m.saved
	m.saved = slices.Concat(rows, m.owned.rows())
	if slices.EqualFunc(before, m.saved, slices.Equal) {
		return nil
	}
	return state.Update(m.path, recordKind, func(old []state.Row) []state.Row {
		// Another run may have found more meanwhile.
		seen := setOf(slices.Concat(m.envs, m.loadedEnvs))
		more := slices.DeleteFunc(state.Values(old, "untracked"), func(path string) bool { return seen[path] })
		dirs := listingsIn(old)
		for _, known := range []listings{m.listings, listingsIn(before)} {
			for dir := range known {
				delete(dirs, dir)
			}
		}
		return slices.Concat(rows, state.Rows("untracked", more), dirs.rows(), m.owned.onto(ownedIn(old), ownedIn(before)).rows())
	})
}

// indexSummary is all that the guard needs of an index.
type indexSummary struct {
	// stamp changes whenever the file does. It is empty if that is not certain.
	stamp string
	// gitlinks also has the directories that a sparse index leaves out, with their final slash.
	gitlinks []string
	// packages are the directories in which it tracks a manifest.
	packages []string
	// guarded are the single files of the table's that it tracks.
	guarded []string
	// envs maps each tracked .env file to its object id.
	envs       map[string]string
	unreadable bool
	// outline is nil unless this run has read the index.
	outline *IndexOutline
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
	stamp := indexStamp(&stat, objectFormat)
	if early := earlyRead.Load(); early != nil && early.stamp == stamp && earlyRead.CompareAndSwap(early, nil) {
		c[gitDir] = early
	}
	if cached := c[gitDir]; cached != nil && cached.stamp == stamp {
		cached.used = true
		return *cached
	}
	summary := indexSummary{envs: map[string]string{}, outline: new(IndexOutline), used: true}
	settled := isSettled(&stat)
	err := git.WalkIndex(gitDir, nil, objectFormat, func(e git.IndexEntry) {
		base := e.Name[bytes.LastIndexByte(e.Name, '/')+1:]
		summary.outline.add(e.Name, base)
		if marksPackage(base) {
			summary.addPackage(e.Name)
		}
		switch {
		case e.Gitlink && !filepath.IsLocal(string(e.Name)):
			summary.unreadable = true
		case e.Gitlink, len(base) == 0:
			summary.gitlinks = append(summary.gitlinks, string(e.Name))
		case hasEnds(base, ".env", "") && isEnv(string(base)):
			summary.envs[string(e.Name)] = hex.EncodeToString(e.ID)
		case len(base) > 0 && names().startingWith(base) != nil && RunBy(string(e.Name)) != "":
			summary.guarded = append(summary.guarded, string(e.Name))
		}
	})
	summary.unreadable = summary.unreadable || err != nil
	if settled && !summary.unreadable {
		summary.stamp = stamp
	}
	c[gitDir] = &summary
	return summary
}

// indexStamp starts with a word that a summary from before there were packages lacks.
func indexStamp(stat *unix.Stat_t, objectFormat string) string {
	return fmt.Sprint("packages ", stat.Dev, stat.Ino, stat.Size, stat.Ctim.Nano(), objectFormat)
}

// isSettled is false while a second write, in the same tick of the clock, would leave the ctime as it is.
func isSettled(stat *unix.Stat_t) bool {
	const clockTick = 10 * time.Millisecond
	return time.Since(time.Unix(stat.Ctim.Unix())) > clockTick
}
