package guard

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/git"
	"cordon/internal/linux"
	"cordon/internal/state"
	"cordon/internal/workspace"
	"cordon/internal/workspace/held"
)

// instructions are the agents' files that nothing runs, and so are not in the table.
var instructions = []string{"CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", "AGENTS.override.md", "GEMINI.md", "QWEN.md"}

// The files that a worktree was given are one record. Each has an "own" row, with the digest of what was written.
const inheritedKind = "inherited"

var errLargeSetting = errors.New("it is larger than 8 MiB")

// Inherit gives a linked worktree the agents' untracked settings from the top of the main checkout. It
// keeps each copy up to date until that is changed. It returns the names that it wrote, and warnings.
func Inherit(s state.Store, w workspace.Workspace, isNew bool, hides func(path string) bool) (copied string, problems []string) {
	// A running jail's guard would take the new files for the jail's.
	if w.Main == "" || len(linux.List(journalDir(s, w.Root))) > 0 {
		return "", nil
	}
	record := s.Project(w.Root) + "/" + inheritedKind
	rows, _ := state.Read(record, inheritedKind)
	given := ownedIn(rows)
	if isNew {
		clear(given)
	}
	main := mainCheckout{w.Main, s}
	names, problems := main.agentFiles()
	isTracked := trackedIn(w)
	isLeftOut := func(name string) bool { return isTracked(name) || hides(w.Main+"/"+name) }
	var written []string
	for _, name := range sortedKeys(setOf(slices.Concat(names, sortedKeys(given)))) {
		wrote, err := given.inherit(main, w.Root, name, isLeftOut)
		if err != nil {
			problems = append(problems, fmt.Sprintf("the worktree lacks your %s: %v", name, err))
		} else if wrote {
			written = append(written, name)
		}
	}
	if isNew {
		problems = append(problems, inheritHeld(s, w, isLeftOut)...)
	}
	if len(given)+len(rows) > 0 {
		// Without the record, the copies only cease to follow their originals.
		_ = state.Update(record, inheritedKind, func([]state.Row) []state.Row { return given.rows() })
	}
	return listOf(written), problems
}

// agentFiles returns names under the root. It leaves out .env files, which hold keys.
func (m mainCheckout) agentFiles() (found, problems []string) {
	const maxFiles = 1000
	var lister linux.Lister
	for dirs := []string{""}; len(dirs) > 0; dirs = dirs[1:] {
		_ = lister.Each(m.root+"/"+dirs[0], func(entry []byte, kind byte) {
			name := dirs[0] + string(entry)
			isAgents := RunBy(name) == byAgent || slices.Contains(instructions, name)
			switch {
			case kind == unix.DT_DIR && (isAgents || slices.Contains([]string{".github", ".config", ".clinerules"}, name)):
				if !slices.Contains(dependencies, string(entry)) && string(entry) != ".git" {
					dirs = append(dirs, name+"/")
				}
			case isAgents && !isEnv(string(entry)) && !isQuarantined(name):
				found = append(found, name)
			}
		})
		if len(found)+len(dirs) > maxFiles {
			return nil, []string{fmt.Sprintf("the worktree gets none of your agents' untracked settings, "+
				"since their directories in %s have more than %d files", m.root, maxFiles)}
		}
	}
	return found, nil
}

// trackedIn reads the indexes of both checkouts, when it is first asked. If it cannot, everything counts as tracked.
func trackedIn(w workspace.Workspace) func(name string) bool {
	var tracked map[string]bool
	var failed bool
	return func(name string) bool {
		if tracked == nil {
			tracked = map[string]bool{}
			for _, dir := range []string{w.Git.Common, w.Git.Dir} {
				err := git.WalkIndex(dir, nil, w.Git.Config().Get("extensions.objectformat"), func(e git.IndexEntry) {
					if notable(e.Name) || !bytes.Contains(e.Name, []byte("/")) {
						tracked[string(e.Name)] = true
					}
				})
				failed = failed || err != nil && !linux.Missing(err)
			}
		}
		// It may be in a submodule, or beneath a link.
		for name != "." && !tracked[name] {
			name = filepath.Dir(name)
		}
		return failed || name != "."
	}
}

// inherit brings one copy up to date, and reports whether it wrote one.
func (d digests) inherit(main mainCheckout, root, name string, isLeftOut func(name string) bool) (wrote bool, err error) {
	digest := func(s held.Side) string {
		if !s.Exists {
			return ""
		}
		return state.Digest(string(s.Data))
	}
	path := root + "/" + name
	own, err := held.ReadSide(path)
	original, isUsers := main.read(name)
	switch {
	case err != nil || digest(own) != d[name] || own.Exists && !own.TooLarge && digest(own) == digest(original) || isLeftOut(name):
		return false, err
	case original.TooLarge:
		return false, errLargeSetting
	case !original.Exists:
		delete(d, name)
		return false, linux.RemoveAll(path)
	case !isUsers:
		return false, nil
	}
	if err := original.Write(path); err != nil {
		return false, err
	}
	d[name] = digest(original)
	return true, nil
}

// inheritHeld gives the worktree's jails what those of the main checkout have saved, such as a permission. It stays held.
func inheritHeld(s state.Store, w workspace.Workspace, isLeftOut func(name string) bool) (problems []string) {
	from, err := held.Open(s, w.Main).Read()
	if err != nil {
		return []string{"the worktree's jails lack what is held in the main checkout: " + err.Error()}
	}
	for _, item := range from.Held() {
		name, inside := strings.CutPrefix(item.Path, w.Main+"/")
		isSetting := item.Root.By == byAgent && item.Root.Kind != held.Aside && !isEnv(filepath.Base(name))
		if !inside || !isSetting || item.IsDeleted || !notable([]byte(name)) || isLeftOut(name) {
			continue
		}
		root := held.Root{Path: w.Root + strings.TrimPrefix(item.Root.Path, w.Main), Kind: item.Root.Kind, By: item.Root.By}
		err := held.Open(s, w.Root).Edit(func(r *held.Record) error {
			defer r.Retire()
			c, err := from.Change(item.Path)
			if err != nil {
				return err
			}
			if c.Private.TooLarge {
				return errLargeSetting
			}
			if err := r.Share(root, held.Rules{}); err != nil {
				return err
			}
			if err := r.Put(w.Root+"/"+name, c.Private.Mode, bytes.NewReader(c.Private.Data)); err != nil {
				return err
			}
			return r.Sync(r.Root(root.Path), held.Rules{})
		})
		if err != nil {
			problems = append(problems, fmt.Sprintf("the worktree's jails lack the held %s: %v", name, err))
		}
	}
	return problems
}
