package branches

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/git/commits"
	"cordon/internal/linux"
	"cordon/internal/text"
)

const putBackMessage = "cordon: put back after a move from another checkout"

// keptRef is where a commit stays that would otherwise be on no branch.
func keptRef(id commits.ID) string { return "refs/cordon/moved/" + id.Short() }

func short(branch string) string { return strings.TrimPrefix(branch, "refs/heads/") }

// putBack looks again whenever a branch has moved under its hands, as it does if its checkout is committing.
func (w *Watch) putBack() (notices []string) {
	const rounds = 10
	done := map[string]bool{}
	for round := 1; round <= rounds; round++ {
		refs, ok := commits.ReadCheckouts(w.layout)
		if !ok {
			return append(notices, "the repository's refs cannot all be read; check that the jail moved no other checkout's branch")
		}
		if notice := w.putBackHead(refs); notice != "" && !done["HEAD"] {
			done["HEAD"] = true
			notices = append(notices, notice)
			continue
		}
		again := false
		owners := w.owners(refs)
		for _, branch := range slices.Sorted(maps.Keys(owners)) {
			if done[branch] {
				continue
			}
			f := w.mildest(refs, owners[branch])
			notice, err := w.settle(f)
			if errors.Is(err, commits.ErrMoved) && round < rounds {
				again = true
				continue
			} else if err != nil {
				notice = fmt.Sprintf("%s was moved from outside its checkout, and cannot be put back (%v); "+
					"to do that, run: git -C %s update-ref %s %s",
					short(branch), err, text.ShellWord(f.owner.Root), text.ShellWord(branch), f.had)
			}
			done[branch] = true
			if notice != "" {
				notices = append(notices, notice)
			}
		}
		if !again {
			break
		}
	}
	return notices
}

// owners returns the other checkouts by their branches. A jail can point its HEAD at any branch, so of
// several that name one, it belongs to those that had it at the start, and among them to the main checkout.
func (w *Watch) owners(refs commits.Checkouts) map[string][]checkout {
	owners := map[string][]checkout{}
	best := map[string]int{}
	for _, at := range append(w.layout.Linked(), w.layout.Main()) {
		then, isOld := w.began[at.GitDir]
		isOwn := at.GitDir == w.layout.Dir
		if !isOwn && (!w.isOther(at) || !isOld && !at.PointsBack()) {
			continue
		}
		now := read(refs, at)
		branch := now.branch()
		claim := 1
		switch {
		case branch == "" || isOwn && then.head != now.head:
			continue
		case then.head != now.head:
		case at.GitDir == w.layout.Common:
			claim = 4
		case isOwn:
			claim = 3
		default:
			claim = 2
		}
		if claim > best[branch] {
			best[branch] = claim
			delete(owners, branch)
		}
		if claim == best[branch] && !isOwn {
			owners[branch] = append(owners[branch], now)
		}
	}
	return owners
}

func (w *Watch) mildest(refs commits.Checkouts, owners []checkout) finding {
	// An earlier jail may have left a record that has no checkout, with a log to suit.
	isForged := func(c checkout) bool { return !c.PointsBack() }
	if len(owners) > 1 && slices.ContainsFunc(owners, func(c checkout) bool { return !isForged(c) }) {
		owners = slices.DeleteFunc(owners, isForged)
	}
	var all []finding
	for _, c := range owners {
		all = append(all, w.judge(refs, c))
	}
	return slices.MinFunc(all, func(a, b finding) int { return int(a.verdict - b.verdict) })
}

// confirm returns ErrMoved if a finding came from reading in the middle of a commit or a switch. It
// waits for git's locks on the branch, on HEAD and on the index, which a commit writes last, and then looks again.
func (w *Watch) confirm(f finding) error {
	const pause, patience = 10 * time.Millisecond, 2 * time.Second
	c := f.owner
	if c.tip != commits.Broken {
		if err := commits.UpdateRefs(w.layout, "", commits.Update{Name: c.branch(), Old: c.tip, New: c.tip}); err != nil {
			return err
		}
	}
	deadline := time.Now().Add(patience)
	for _, lock := range []string{"/HEAD.lock", "/reftable/tables.list.lock", "/index.lock"} {
		for unix.Access(c.GitDir+lock, unix.F_OK) == nil && time.Now().Before(deadline) {
			time.Sleep(pause)
		}
	}
	refs, ok := commits.ReadCheckouts(w.layout)
	if !ok || w.judge(refs, read(refs, c.Checkout)) != f {
		return commits.ErrMoved
	}
	return nil
}

// settle acts on a finding, and returns what the user must be told.
func (w *Watch) settle(f finding) (notice string, err error) {
	if f.verdict == unknown || f.verdict == byOutsider {
		if err := w.confirm(f); err != nil {
			return "", err
		}
	}
	c := f.owner
	subject := fmt.Sprintf("the branch %s, which is checked out in %s,", short(c.branch()), c.Root)
	switch f.verdict {
	case byOutsider:
	case byOwner:
		return "", nil
	case builtOn:
		return fmt.Sprintf("%s may hold a jail's commits: that checkout was moved to %s from outside, and has gone on from there; "+
			"see git reflog in it", subject, f.foreign.Short()), nil
	case unknown:
		return fmt.Sprintf("%s has moved from %s to %s, and its reflog cannot show who did that. It stays; "+
			"if it was not you, run: git -C %s reset --soft %[2]s%[5]s",
			subject, f.had.Short(), c.tip.Short(), text.ShellWord(c.Root), w.keep(f.had, c.tip)), nil
	}
	what, kept := "moved to "+c.tip.Short(), w.keep(c.tip, f.had)
	switch c.tip {
	case "":
		what = "deleted"
	case commits.Broken:
		what = "damaged"
		if err := linux.RemoveAll(w.layout.Common + "/" + c.branch()); err != nil {
			return "", err
		}
		refs, _ := commits.ReadCheckouts(w.layout)
		c.tip = refs.Ref(c.branch())
	}
	if err := w.update(commits.Update{Name: c.branch(), Old: c.tip, New: f.had}); err != nil {
		return "", err
	}
	return fmt.Sprintf("%s was %s from outside that checkout, and is back at %s%s", subject, what, f.had.Short(), kept), nil
}

// keep gives a commit a ref, unless the branch's tip reaches it. It returns the end of a sentence.
func (w *Watch) keep(id, tip commits.ID) string {
	r := commits.Open(w.layout)
	defer r.Close()
	if _, isAlias := id.Target(); isAlias || id == "" || id == commits.Broken || !r.Has(id) || r.Descends(tip, id) {
		return ""
	}
	if err := commits.UpdateRefs(w.layout, putBackMessage, commits.Update{Name: keptRef(id), New: id}); err != nil {
		return fmt.Sprintf("; no ref keeps %s (%v)", id, err)
	}
	return "; " + keptRef(id) + " keeps that commit"
}

// update reads the ref again, since a jail may have left the repository looking like the other format.
func (w *Watch) update(u commits.Update) error {
	if err := commits.UpdateRefs(w.layout, putBackMessage, u); err != nil {
		return err
	}
	if refs, _ := commits.ReadCheckouts(w.layout); u.Name != "HEAD" && u.Old != u.New && refs.Ref(u.Name) == u.Old {
		return errors.New("the change did not take effect")
	}
	return nil
}

// putBackHead is for a main checkout whose HEAD has no mount on it. Git's own ways to switch leave a reason in the log.
func (w *Watch) putBackHead(refs commits.Checkouts) (notice string) {
	then := w.began[w.layout.Common]
	if !w.isOther(then.Checkout) || !w.isExposed(refs, then.GitDir) || then.tip == "" && then.branch() != "" {
		return ""
	}
	now := read(refs, then.Checkout)
	l := readLog(refs, then)
	hasReason := func(m commits.Move) bool {
		return strings.HasPrefix(m.Message, "checkout:") || strings.HasPrefix(m.Message, "rebase") ||
			strings.HasPrefix(m.Message, "Branch:") || then.branch() == "" && m.Message != ""
	}
	if now.head == then.head || slices.ContainsFunc(l.moves, hasReason) {
		return ""
	}
	change := fmt.Sprintf("HEAD in %s was changed from %s to %s", then.Root, short(then.head.Short()), short(now.head.Short()))
	if !l.exists {
		return change + ", and its reflog cannot show who did that. It stays"
	}
	kept := w.keep(now.head, then.tip)
	if err := w.update(commits.Update{Name: "HEAD", Old: now.head, New: then.head}); err != nil {
		return fmt.Sprintf("%s from outside that checkout, and cannot be put back: %v", change, err)
	}
	return change + " from outside that checkout, and is back" + kept
}
