package guard

import (
	"maps"
	"path/filepath"
	"slices"

	"cordon/internal/git"
	"cordon/internal/linux"
	"cordon/internal/state"
	"cordon/internal/workspace/dotenv"
)

func isEnv(name string) bool { return dotenv.IsName(name) }

// hideEnvs believes the index only where the jail cannot have made it lie: about
// what it listed before any jail ran here, and about content that matches it.
func (p *Plan) hideEnvs() {
	m := p.record
	// What was once found stays hidden in runs that would not come across it.
	found := slices.Concat(p.scan.envs, p.packageEnvs(), m.envs, sortedKeys(m.owned))
	for _, path := range found {
		p.readIndexesAbove(path)
	}
	wasTracked := setOf(m.tracked)
	m.tracked = slices.DeleteFunc(sortedKeys(p.scan.tracked), func(path string) bool { return !m.firstRun && !wasTracked[path] })
	m.envs = slices.DeleteFunc(sortedKeys(setOf(found)), func(path string) bool {
		if _, err := p.scan.files.Resolve(path); linux.Missing(err) {
			delete(m.owned, path)
			return true
		}
		id, listed := p.scan.tracked[path]
		// A match of content is not remembered: the jail may have added a file that the user fills in later.
		return listed && (m.firstRun || wasTracked[path] || git.HasContent(path, id))
	})
	for _, path := range m.envs {
		if !p.config.Expose.Covers(path, false) && !m.owns(path) {
			p.hide(path, -1, ReasonEnv)
		}
	}
}

// readIndexesAbove learns which .env files a clone in the workspace tracks, if the scan has not come by it.
func (p *Plan) readIndexesAbove(path string) {
	s := p.scan
	for dir := filepath.Dir(path); linux.Within(dir, p.config.Workspace.Root) && s.first("envs", dir); dir = filepath.Dir(dir) {
		gitDir, err := s.files.Resolve(dir + "/.git")
		if _, isScanned := s.packages[dir]; isScanned || err != nil {
			continue
		}
		if target, err := git.ReadPointer(gitDir.Path, "gitdir: ", dir); err == nil {
			gitDir, _ = s.files.Resolve(target)
		}
		config, _ := git.ReadConfig(gitDir.Path + "/config")
		for name, id := range s.indexes.read(gitDir.Path, config.Get("extensions.objectformat")).envs {
			s.tracked[dir+"/"+name] = id
		}
	}
}

// Indexes reports whether one of git's indexes lists a .env file.
func (p *Plan) Indexes(path string) bool {
	_, listed := p.scan.tracked[path]
	return listed
}

// own notes what a jail wrote to a .env file. The file is not hidden for as long as it has that content.
func (m *record) own(path string, content []byte) { m.owned[path] = state.Digest(string(content)) }

func (m *record) owns(path string) bool {
	if m.owned[path] == "" {
		return false
	}
	content, err := linux.ReadFile(path)
	return err == nil && state.Digest(string(content)) == m.owned[path]
}

// digests map a path to the digest of some content.
type digests map[string]string

func ownedIn(rows []state.Row) digests {
	d := digests{}
	for _, row := range rows {
		if row.Is("own", 2) {
			d[row[1]] = row[2]
		}
	}
	return d
}

func (d digests) rows() (rows []state.Row) {
	for _, path := range sortedKeys(d) {
		rows = append(rows, state.Row{"own", path, d[path]})
	}
	return rows
}

// onto makes in theirs the changes that led from base to d.
func (d digests) onto(theirs, base digests) digests {
	maps.DeleteFunc(theirs, func(path, digest string) bool { return d[path] == "" && base[path] == digest })
	for path, digest := range d {
		if base[path] != digest {
			theirs[path] = digest
		}
	}
	return theirs
}
