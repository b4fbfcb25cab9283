package guard

import (
	"bytes"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"cordon/internal/state"
)

// record is what the guard knows of a workspace from earlier runs.
type record struct {
	path string
	// firstRun is true if no jail has ever been able to write this workspace.
	firstRun bool
	// since is when that first happened, in nanoseconds, or 0 if that is not known.
	since int64
	// tracked and envs are the .env files that are tracked, and that are not.
	tracked, envs map[string]bool
	// loadedEnvs is what envs was when the record was read.
	loadedEnvs map[string]bool
	indexes    indexCache
	// saved is the record as it is on disk.
	saved []byte
}

const recordKind = "workspace"

func loadRecord(s state.Store, root string) (*record, error) {
	m := &record{
		path: s.Project(root) + "/workspace", tracked: map[string]bool{}, envs: map[string]bool{},
		indexes: indexCache{map[string]indexSummary{}, map[string]bool{}},
	}
	rows, err := state.Read(m.path, recordKind)
	if err != nil && !errors.Is(err, state.ErrDamaged) {
		return nil, err
	}
	if m.firstRun = rows == nil && err == nil; !m.firstRun {
		m.saved = state.Encode(recordKind, rows)
	}
	// A jail in a workspace above this one could have made its .git.
	for dir := filepath.Dir(root); m.firstRun && dir != "/"; dir = filepath.Dir(dir) {
		if _, err := os.Lstat(s.Project(dir) + "/workspace"); err == nil {
			m.firstRun = false
		}
	}
	if m.firstRun {
		m.since = fileClock()
	}
	for _, row := range rows {
		switch {
		case row.Is("root", 2):
			m.since, _ = strconv.ParseInt(row[2], 10, 64)
		case row.Is("tracked", 1):
			m.tracked[row[1]] = true
		case row.Is("untracked", 1):
			m.envs[row[1]] = true
		case row.Is("index", 2):
			m.indexes.byDir[row[1]] = indexSummary{stamp: row[2], envs: map[string]string{}}
		case row.Is("gitlink", 2):
			summary := m.indexes.byDir[row[1]]
			summary.gitlinks = append(summary.gitlinks, row[2])
			m.indexes.byDir[row[1]] = summary
		case row.Is("env", 3) && m.indexes.byDir[row[1]].envs != nil:
			m.indexes.byDir[row[1]].envs[row[2]] = row[3]
		}
	}
	m.loadedEnvs = maps.Clone(m.envs)
	return m, nil
}

// save writes only if something has changed.
func (m *record) save(root string) error {
	rows := []state.Row{{"root", root, strconv.FormatInt(m.since, 10)}}
	for _, path := range slices.Sorted(maps.Keys(m.tracked)) {
		rows = append(rows, state.Row{"tracked", path})
	}
	for _, path := range slices.Sorted(maps.Keys(m.envs)) {
		rows = append(rows, state.Row{"untracked", path})
	}
	for _, dir := range slices.Sorted(maps.Keys(m.indexes.used)) {
		summary := m.indexes.byDir[dir]
		rows = append(rows, state.Row{"index", dir, summary.stamp})
		for _, name := range summary.gitlinks {
			rows = append(rows, state.Row{"gitlink", dir, name})
		}
		for _, name := range slices.Sorted(maps.Keys(summary.envs)) {
			rows = append(rows, state.Row{"env", dir, name, summary.envs[name]})
		}
	}
	data := state.Encode(recordKind, rows)
	if bytes.Equal(data, m.saved) {
		return nil
	}
	m.saved = data
	return state.Update(m.path, recordKind, func(old []state.Row) []state.Row {
		// Another run may have found more meanwhile.
		for _, row := range old {
			if row.Is("untracked", 1) && !m.envs[row[1]] && !m.loadedEnvs[row[1]] {
				rows = append(rows, row)
			}
		}
		return rows
	})
}
