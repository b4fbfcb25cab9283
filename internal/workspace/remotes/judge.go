package remotes

import (
	"os"
	"path/filepath"
	"slices"

	"cordon/internal/git"
	"cordon/internal/git/remote"
	"cordon/internal/linux"
	"cordon/internal/state"
)

// judge holds the records, as they were when first needed.
type judge struct {
	Reader
	// exposed says why a jail could have written the whole repository.
	exposed string
	records map[string][]state.Row
	// carried are the remotes that an earlier release noted as a jail's, in the store of private versions.
	carried []state.Row
}

func (r Reader) newJudge() *judge {
	j := &judge{Reader: r, records: map[string][]state.Row{}}
	if tree := r.unguardedTree(); tree != "" {
		j.exposed = "a jail could write all of " + tree + ", and so could have made this repository"
	}
	for _, root := range slices.Compact([]string{r.Workspace.Root, r.Workspace.Project()}) {
		rows, _ := state.Read(r.Store.Project(root)+"/held/record", "held")
		j.carried = append(j.carried, slices.DeleteFunc(rows, func(row state.Row) bool { return !row.Is("remote", 4) })...)
	}
	return j
}

// unguardedTree returns another workspace or a granted directory around the repository. Times would not tell
// whether a jail made it, since a directory that is moved into place keeps those of its files.
func (r Reader) unguardedTree() string {
	granted := read(writableRecord(r.Store))
	if has(granted, "made") {
		return "some directory, by a damaged record"
	}
	for _, tree := range state.Values(granted, "writable") {
		if linux.Within(r.mainConfig(), tree) {
			return tree
		}
	}
	for dir := filepath.Dir(r.Workspace.Project()); dir != "/"; dir = filepath.Dir(dir) {
		if _, err := os.Lstat(r.Store.Project(dir)); err == nil {
			return dir
		}
	}
	return ""
}

func (j *judge) record(config string) []state.Row {
	rows, known := j.records[config]
	if !known {
		rows = read(configRecord(j.Store, config))
		j.records[config] = rows
	}
	return rows
}

func (j *judge) isUsers(e git.Sourced) bool {
	isCarried := e.Section == "remote" && slices.ContainsFunc(j.carried, func(row state.Row) bool {
		return row[1] == e.File && row[2] == e.Subsection && row[3] == e.Value
	})
	isMade := e.Local && (has(j.record(e.Top), "made") || has(j.record(e.File), "made"))
	return e.Trusted && !e.ByBranch && !isCarried && !isMade
}

// doubt takes whether the use is there without the settings that are not the user's.
func (j *judge) doubt(repo repository, use remote.Use, isUsers bool) string {
	const added = "a jail added or changed it"
	own := j.record(repo.configs[len(repo.configs)-1])
	switch {
	case j.exposed != "":
		return j.exposed
	case has(own, "made"):
		return "a jail made its repository"
	case has(own, "jails", spelledDigest(use)), has(own, "jails", namedDigest(use)):
		return added
	}
	// A jail in any of these could write the file.
	for _, config := range repo.configs {
		rows := j.record(config)
		if has(rows, "jails", addressDigest(use)) {
			return added
		}
		if has(rows, "made") || len(state.Values(rows, "open")) > 0 && !has(rows, "had", addressDigest(use)) {
			return "a jail could have added it"
		}
	}
	if !isUsers {
		return "it comes from a setting that a jail could have written or chosen"
	}
	return ""
}

// settle lifts the doubt from what is approved, and from what the user has set up as well.
func (j *judge) settle(entries []Entry) []Entry {
	granted := map[string]bool{}
	for _, digest := range state.Values(read(approvalsRecord(j.Store, j.Workspace.Project())), "approved") {
		granted[digest] = true
	}
	users := map[string]bool{}
	for _, e := range entries {
		if e.Doubt == "" {
			users[addressDigest(e.Use)] = true
		}
	}
	var settled []Entry
	for _, e := range entries {
		// The user's own entry has the name and the login that count.
		if e.Doubt != "" && users[addressDigest(e.Use)] {
			continue
		}
		if granted[addressDigest(e.Use)] {
			e.Doubt = ""
		}
		settled = append(settled, e)
	}
	return settled
}
