package commits

import (
	"slices"

	"golang.org/x/sys/unix"

	"cordon/internal/git"
	"cordon/internal/linux"
)

// Checkouts reads single refs, and the logs of HEADs. Outside a reftable, its cost does not grow with the number of refs.
type Checkouts struct {
	common string
	// tables is nil unless the repository uses reftables.
	tables *Tips
	shared map[string]ID
}

// ReadCheckouts goes by the repository's configuration, which a jail cannot change. It fails if the refs cannot all be read.
func ReadCheckouts(l git.Layout) (c Checkouts, ok bool) {
	c.common = l.Common
	if l.Config().Get("extensions.refstorage") != "reftable" {
		return c, true
	}
	tips := ReadBusyTips(l)
	c.tables = &tips
	c.shared = tips.In(l.Common)
	return c, !tips.Partial()
}

// ReadBusyTips is ReadTips for a repository in which git may be running. A reftable can go while git merges them.
func ReadBusyTips(l git.Layout) Tips {
	const tries = 20
	for n := 1; ; n++ {
		t := ReadTips(l)
		hasTables := slices.ContainsFunc(t.files, func(f refFile) bool { return f.name == tablesList })
		if !t.partial || !hasTables || n == tries {
			return t
		}
	}
}

// IsReftable reports whether the main checkout's HEAD and its log lie among the refs that all share.
func (c Checkouts) IsReftable() bool { return c.tables != nil }

// Head returns the value of HEAD in a git directory, which is Symbolic unless it is detached.
func (c Checkouts) Head(gitDir string) ID {
	if c.tables != nil {
		return c.tables.In(gitDir)["HEAD"]
	}
	text, _ := linux.ReadFile(gitDir + "/HEAD")
	value := parseLoose(string(text))
	if value.target != "" {
		return Symbolic(value.target)
	}
	return value.id
}

// Broken is the value of a loose ref that is a link, or holds nothing that git can read. It hides the packed one.
const Broken ID = "broken"

// Ref returns the value of a shared ref, or none if it is missing.
func (c Checkouts) Ref(name string) ID {
	if c.tables != nil || !IsRefName(name) {
		return c.shared[name]
	}
	path := c.common + "/" + name
	if text, _ := linux.ReadFile(path); parseLoose(string(text)) == (ref{}) {
		// Git may have packed it, or written it, since the read.
		var stat unix.Stat_t
		if unix.Lstat(path, &stat) == nil && stat.Mode&unix.S_IFMT != unix.S_IFDIR {
			if text, err := linux.ReadFile(path); parseLoose(string(text)) == (ref{}) && !linux.Missing(err) {
				return Broken
			}
		}
	}
	id, _ := readLoose(c.common, name)
	return id
}

// Brings returns the files that one commit has and another does not.
func (r *Repository) Brings(id, other ID) []File {
	r.work = maxWork
	c, err := r.commit(id)
	if err != nil {
		return nil
	}
	var trees []ID
	if base, err := r.commit(other); err == nil {
		trees = append(trees, base.tree)
	}
	s := search{r: r, keep: func(string) bool { return true }, listed: map[File]bool{}}
	_ = s.compare("", c.tree, trees, maxTreeDepth, maxObjectSize) // A part of them is evidence too.
	return s.files
}
