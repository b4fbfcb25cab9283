package branches

import (
	"encoding/hex"
	"slices"

	"cordon/internal/git"
	"cordon/internal/git/commits"
)

// verdict says who has moved a branch.
type verdict int

const (
	// byOwner is also that of a branch that has not moved.
	byOwner verdict = iota
	// builtOn is a move from outside, from which the checkout has gone on.
	builtOn
	unknown
	byOutsider
)

// finding is a verdict, and the commit that the checkout last had.
type finding struct {
	verdict verdict
	owner   checkout
	had     commits.ID
	// foreign is the commit that was builtOn.
	foreign commits.ID
}

// log is what the reflog of a checkout's HEAD says of a run.
type log struct {
	exists bool
	// before is where its last move before the run led. moves are those since, oldest first.
	before commits.ID
	moves  []commits.Move
}

func readLog(refs commits.Checkouts, then checkout) (l log) {
	for m := range refs.HeadLog(then.GitDir) {
		l.exists = true
		if m.Key == then.lastMove {
			l.before = m.New
			break
		}
		if m.Message != putBackMessage {
			l.moves = append(l.moves, m)
		}
	}
	slices.Reverse(l.moves)
	return l
}

// gap returns a commit that the checkout found itself on during the run, without having moved there.
func (l log) gap(began commits.ID) commits.ID {
	at := l.before
	for _, m := range l.moves {
		if at != "" && m.Old != "" && m.Old != at && m.Old != began {
			return m.Old
		}
		at = m.New
	}
	return ""
}

// isExposed reports whether the jail can write a checkout's HEAD and its log.
func (w *Watch) isExposed(refs commits.Checkouts, gitDir string) bool {
	return !w.hasMounts || refs.IsReftable() && gitDir == w.layout.Common
}

// judge reads the log after the branch, since git writes them in the other order.
func (w *Watch) judge(refs commits.Checkouts, now checkout) finding {
	then := w.began[now.GitDir]
	then.GitDir = now.GitDir
	l := readLog(refs, then)
	f := finding{owner: now}
	if then.head == now.head {
		f.had = then.tip
	}
	isIdle := now.index == then.index
	if len(l.moves) > 0 {
		last := l.moves[len(l.moves)-1].New
		if w.isExposed(refs, now.GitDir) && isIdle && f.had != "" && w.indexLeans(now.GitDir, last, f.had) < 0 {
			l.exists = false // The jail may have written it.
		} else {
			f.had = last
			f.foreign = l.gap(then.tip)
		}
	}
	// "git checkout --orphan" leaves no entry, and no branch yet.
	isUnborn := then.head != now.head && now.tip == "" && !w.isExposed(refs, now.GitDir)
	if _, isAlias := f.had.Target(); isAlias || isUnborn || f.had == "" || f.had == commits.Broken {
		return f
	}
	if now.tip == f.had {
		if f.foreign != "" {
			f.verdict = builtOn
		}
		return f
	}

	switch lean := w.indexLeans(now.GitDir, now.tip, f.had); {
	case now.tip == "" || now.tip == commits.Broken:
		f.verdict = byOutsider
	case lean > 0:
		// Some programs commit without a word in the log.
	case lean == 0 && len(l.moves) == 0 && now.tip == l.before:
		// A commit was under way at the start, with its entry written and the branch not yet moved.
	case l.exists, lean < 0 && isIdle && !w.isRewind(now.tip, f.had):
		f.verdict = byOutsider
	default:
		f.verdict = unknown
	}
	return f
}

// isRewind is true of what "git reset --soft" does, which leaves the index alone.
func (w *Watch) isRewind(to, from commits.ID) bool {
	r := commits.Open(w.layout)
	defer r.Close()
	return r.Descends(from, to)
}

// indexLeans looks at the files in which two commits differ. It is positive if a checkout's
// index has more of them as the first has, and negative if as the second.
func (w *Watch) indexLeans(gitDir string, first, second commits.ID) (lean int) {
	r := commits.Open(w.layout)
	defer r.Close()
	versions := map[string][2]commits.ID{}
	for i, files := range [][]commits.File{r.Brings(first, second), r.Brings(second, first)} {
		for _, f := range files {
			pair := versions[f.Name]
			pair[i] = f.ID
			versions[f.Name] = pair
		}
	}
	staged := map[string]commits.ID{}
	err := git.WalkIndex(gitDir, nil, w.layout.Config().Get("extensions.objectformat"), func(e git.IndexEntry) {
		if _, differs := versions[string(e.Name)]; differs {
			staged[string(e.Name)] = commits.ID(hex.EncodeToString(e.ID))
		}
	})
	if err != nil || !r.Has(first) {
		return 0
	}
	for name, pair := range versions {
		if staged[name] == pair[0] {
			lean++
		}
		if staged[name] == pair[1] {
			lean--
		}
	}
	return lean
}
