package guard

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"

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
	indexes    indexCache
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
	for _, row := range rows {
		switch {
		case row.Is("root", 2):
			m.since = row.Int(2)
		case row.Is("index", 2):
			m.indexes[row[1]] = &indexSummary{stamp: row[2], envs: map[string]string{}}
		case row.Is("gitlink", 2) && m.indexes[row[1]] != nil:
			m.indexes[row[1]].gitlinks = append(m.indexes[row[1]].gitlinks, row[2])
		case row.Is("env", 3) && m.indexes[row[1]] != nil:
			m.indexes[row[1]].envs[row[2]] = row[3]
		}
	}
	return m, nil
}

// save writes only if something has changed.
func (m *record) save(root string) error {
	rows := []state.Row{{"root", root, strconv.FormatInt(m.since, 10)}}
	rows = slices.Concat(rows, state.Rows("tracked", m.tracked), state.Rows("untracked", m.envs))
	for _, dir := range sortedKeys(m.indexes) {
		summary := m.indexes[dir]
		if !summary.used {
			continue
		}
		rows = append(rows, state.Row{"index", dir, summary.stamp})
		for _, name := range summary.gitlinks {
			rows = append(rows, state.Row{"gitlink", dir, name})
		}
		for _, name := range sortedKeys(summary.envs) {
			rows = append(rows, state.Row{"env", dir, name, summary.envs[name]})
		}
	}
	if slices.EqualFunc(rows, m.saved, slices.Equal) {
		return nil
	}
	m.saved = rows
	return state.Update(m.path, recordKind, func(old []state.Row) []state.Row {
		// Another run may have found more meanwhile.
		seen := setOf(slices.Concat(m.envs, m.loadedEnvs))
		more := slices.DeleteFunc(state.Values(old, "untracked"), func(path string) bool { return seen[path] })
		return append(rows, state.Rows("untracked", more)...)
	})
}
