package history

import (
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"cordon/internal/git"
	"cordon/internal/git/commits"
	"cordon/internal/linux"
	"cordon/internal/state"
	"cordon/internal/workspace/tree"
)

// Move is what became of a ref, or is to.
type Move struct {
	// Repository is the git directory that has it, which may be a nested one.
	Repository string
	commits.Update
	// unsure is true if somebody else may have moved it.
	unsure bool
}

// gitRecord is what a run did to git, in git's terms. How a ref is stored can change at any
// time, so undo does not go by the files.
type gitRecord struct {
	moves []Move
	// commits are those that this checkout gained. head is where it began.
	commits []commits.Commit
	head    commits.ID
	killed  bool
	// staged sums the entries of a split index, as the run left it.
	staged string

	// planned are the moves that an undo or an apply has yet to make. kept are those that
	// make refs of cordon's, which go with the record.
	planned, kept []Move
	// isComplete is true once moves has those that were made by changing files.
	isComplete bool
}

const gitKind = "git"

func (r *Run) saveGit(g gitRecord) error {
	rows := []state.Row{{"run", string(g.head), strconv.FormatBool(g.killed), strconv.FormatBool(g.isComplete)}}
	for tag, moves := range map[string][]Move{"move": g.moves, "planned": g.planned, "kept": g.kept} {
		for _, m := range moves {
			rows = append(rows, state.Row{tag, m.Repository, m.Name, string(m.Old), string(m.New), strconv.FormatBool(m.unsure)})
		}
	}
	rows = append(rows, state.Row{"staged", g.staged})
	for _, c := range g.commits {
		rows = append(rows, state.Row{"commit", string(c.ID), c.Subject})
	}
	return state.Write(r.dir+"/git", gitKind, rows)
}

// readGit finds none for a run of the first release.
func (r *Run) readGit() (g gitRecord, err error) {
	rows, err := state.Read(r.dir+"/git", gitKind)
	lists := map[string]*[]Move{"move": &g.moves, "planned": &g.planned, "kept": &g.kept}
	for _, row := range rows {
		switch list := lists[row[0]]; {
		case list != nil && row.Is(row[0], 5):
			update := commits.Update{Name: row[2], Old: commits.ID(row[3]), New: commits.ID(row[4])}
			*list = append(*list, Move{row[1], update, row[5] == "true"})
		case row.Is("commit", 2):
			g.commits = append(g.commits, commits.Commit{ID: commits.ID(row[1]), Subject: row[2]})
		case row.Is("staged", 1):
			g.staged = row[1]
		case row.Is("run", 3):
			g.head, g.killed, g.isComplete = commits.ID(row[1]), row[2] == "true", row[3] == "true"
		}
	}
	if err != nil {
		return g, r.explain(err)
	}
	return g, nil
}

// storesRefs takes the name of a file in a repository.
func storesRefs(name string) bool {
	return linux.WithinAny(name, "HEAD", "packed-refs", "refs", "reftable")
}

// repositories tells which git directory a change is in. It remembers which directories are one.
type repositories struct {
	*Run
	known map[string]bool
}

func (r *Run) repositories() repositories { return repositories{r, map[string]bool{}} }

func (rs repositories) split(c tree.Change) (dir, name string, inGit bool) {
	path := rs.Abs(c)
	if rs.common != "" && linux.Within(path, rs.common) {
		dir = rs.common
	} else if gitDir, _, isNested := SplitGit(c); isNested {
		dir = filepath.Join(rs.Trees[c.Tree], gitDir)
	}
	if dir == "" || dir == path {
		return "", "", false
	}
	// A submodule's is inside another, under a name that may have slashes.
	for above := filepath.Dir(path); strings.Contains(above[len(dir):], "/modules/"); above = filepath.Dir(above) {
		if rs.isRepository(above) {
			dir = above
			break
		}
	}
	return dir, path[len(dir)+1:], true
}

func (rs repositories) isRepository(dir string) bool {
	if _, seen := rs.known[dir]; !seen {
		_, objectsErr := os.Lstat(dir + "/objects")
		_, headErr := os.Lstat(dir + "/HEAD")
		rs.known[dir] = objectsErr == nil && headErr == nil
	}
	return rs.known[dir]
}

// refFiles returns the changes to the files that store refs, by repository and name.
func (r *Run) refFiles(changes []tree.Change) map[string]map[string]tree.Change {
	all, rs := map[string]map[string]tree.Change{}, r.repositories()
	for _, c := range changes {
		if dir, name, inGit := rs.split(c); inGit && storesRefs(name) && (isFile(c.From) || isFile(c.To)) {
			if all[dir] == nil {
				all[dir] = map[string]tree.Change{}
			}
			all[dir][name] = c
		}
	}
	return all
}

// isAmong reports whether a test holds for one of the changed files by which a ref can have moved.
func isAmong(files map[string]tree.Change, ref string, test func(tree.Change) bool) bool {
	if c, isLoose := files[ref]; isLoose && isFile(c.To) || ref == "HEAD" && isLoose {
		return test(c)
	}
	for name, c := range files {
		if (name == ref || name == "packed-refs" || name == "reftable/tables.list") && test(c) {
			return true
		}
	}
	return false
}

// readMoves compares the refs as they are now with what they were before the changes.
func (h *History) readMoves(r *Run, changes []tree.Change) (g gitRecord, err error) {
	g.isComplete = true
	own := git.Layout{Dir: r.gitDir, Common: r.common}
	all := r.refFiles(changes)
	err = using(r.Trees, func(rs roots) error {
		hasChangedSince := func(c tree.Change) bool {
			now, err := rs[c.Tree].Look(c.Path)
			return err != nil || rs[c.Tree].Measure(c.Path, &now, nil, nil) != nil || !now.Same(c.To)
		}
		if slices.ContainsFunc(changes, func(c tree.Change) bool { return c.To.Staged == 0 && r.isIndex(c) && !hasChangedSince(c) }) {
			g.staged = r.sumStaged()
		}
		for _, dir := range slices.Sorted(maps.Keys(all)) {
			now := commits.ReadTips(commits.Alone(dir))
			for _, m := range compareRefs(dir, now.Earlier(h.oldTexts(all[dir])).In(dir), now.In(dir)) {
				m.unsure = isAmong(all[dir], m.Name, hasChangedSince)
				g.moves = append(g.moves, m)
			}
		}
		return nil
	})
	if r.common != "" && slices.ContainsFunc(changes, r.InGit) {
		now := commits.ReadTips(own)
		g.head, g.commits = r.gained(own, now.Earlier(h.oldTexts(all[r.common])), now, g.moves)
	}
	return g, err
}

// oldTexts takes a file whose copy cannot be read for one that has not changed.
func (h *History) oldTexts(files map[string]tree.Change) map[string]*string {
	texts := map[string]*string{}
	for name, c := range files {
		if !c.From.IsRegular() {
			texts[name] = nil
		} else if text, err := h.readCopy(c.From); err == nil {
			texts[name] = new(string(text))
		}
	}
	return texts
}

// readCopy checks what it returns against the entry's sum.
func (h *History) readCopy(e tree.Entry) ([]byte, error) {
	const maxSize = 64 << 20
	if e.Size == 0 && !e.Opaque {
		return nil, nil
	} else if e.Size > maxSize {
		return nil, linux.ErrTooLarge
	}
	content, err := h.fromPack(e)
	if err != nil {
		return nil, tree.ErrDamaged
	}
	defer content.File.Close()
	if sum, err := content.Copy(nil, 0, nil); err != nil || sum != e.Sum {
		return nil, tree.ErrDamaged
	}
	return io.ReadAll(content.Reader())
}

func compareRefs(dir string, before, after map[string]commits.ID) (moves []Move) {
	names := maps.Clone(before)
	maps.Copy(names, after)
	for _, name := range slices.Sorted(maps.Keys(names)) {
		// A reftable also has notes such as ORIG_HEAD.
		isCordons := strings.HasPrefix(name, keptRefs) && strings.Count(name, "/") > 2 && after[name] != ""
		if before[name] != after[name] && !isCordons && (name == "HEAD" || commits.IsRefName(name)) {
			moves = append(moves, Move{Repository: dir, Update: commits.Update{Name: name, Old: before[name], New: after[name]}})
		}
	}
	return moves
}

// gained returns where HEAD was, and the new commits on the branches that no other checkout has.
func (r *Run) gained(l git.Layout, before, now commits.Tips, moves []Move) (commits.ID, []commits.Commit) {
	branches := now.Branches()
	var tips []commits.ID
	if branches[r.gitDir] == "" {
		tips = append(tips, now.Head())
	}
	delete(branches, r.gitDir)
	others := slices.Collect(maps.Values(branches))
	old := slices.Collect(maps.Values(before.In(r.common)))
	for _, m := range moves {
		switch {
		case m.Repository != r.common || !linux.Within(m.Name, "refs/heads") || m.unsure:
		case !slices.Contains(others, m.Name):
			tips = append(tips, m.New)
		case m.Old != "":
			// This checkout may have been rebased on it.
			old = append(old, m.New)
		}
	}
	repository := commits.Open(l)
	defer repository.Close()
	// A linked checkout that is detached has its commit in no shared ref.
	return before.Head(), repository.Log(append(ids(old), ids([]commits.ID{commits.ID(r.branch)})...), ids(tips))
}

// ids leaves out the values that name no object.
func ids(values []commits.ID) []commits.ID {
	return slices.DeleteFunc(slices.Clone(values), func(id commits.ID) bool { return id == "" || strings.Contains(string(id), "/") })
}
