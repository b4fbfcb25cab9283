package guard

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"

	"cordon/internal/git"
	"cordon/internal/git/commits"
	"cordon/internal/state"
)

// baseline is which commits count as old. It belongs to a project, since its worktrees share them.
//
//	seen       a digest of the refs, as they were when no jail last ran
//	tips       what they pointed at
//	verdicts   files that jails have committed, files that the user has accepted, and tips that could not be read
//	live/      locked, shared, by each run
//	open       there from the start of a run until the commits of all runs have been noted
type baseline struct {
	dir  string
	live *os.File
	// alsoGuarded is true of a name that is guarded in this workspace, though the table lacks it.
	alsoGuarded func(name string) bool

	tips     func() []commits.ID
	verdicts func() map[commits.File]bool
}

const (
	seenKind     = "seen"
	tipsKind     = "tips"
	verdictsKind = "verdicts"
)

func openBaseline(s state.Store, project string) *baseline {
	b := &baseline{dir: s.Project(project) + "/commits", alsoGuarded: func(string) bool { return false }}
	b.verdicts = sync.OnceValue(b.readVerdicts)
	b.tips = sync.OnceValue(b.readTips)
	return b
}

// begin takes the present refs for old, unless a jail that runs, or was killed, may have written them.
func (b *baseline) begin(l git.Layout) (err error) {
	if l.Common == "" {
		return nil
	}
	if b.live, err = state.Lock(b.dir+"/live", unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		b.live, err = state.Lock(b.dir+"/live", unix.LOCK_SH)
		return err
	} else if err != nil {
		return err
	}
	if err = unix.Mknod(b.dir+"/open", unix.S_IFREG|0o600, 0); errors.Is(err, unix.EEXIST) {
		return unix.Flock(int(b.live.Fd()), unix.LOCK_SH)
	}
	if now := commits.ReadBusyTips(l); err == nil && !b.matches(now) {
		err = b.save(now)
	}
	return errors.Join(err, unix.Flock(int(b.live.Fd()), unix.LOCK_SH))
}

// distrust is for when the refs could not be recorded.
func (b *baseline) distrust() { b.tips = func() []commits.ID { return nil } }

func (b *baseline) close() { b.live.Close() }

func (b *baseline) matches(t commits.Tips) bool {
	rows, _ := state.Read(b.dir+"/seen", seenKind)
	return t.Digest() != "" && slices.Contains(state.Values(rows, "digest"), t.Digest())
}

func (b *baseline) save(t commits.Tips) error {
	row := state.Row{"tips"}
	for _, id := range t.IDs() {
		row = append(row, string(id))
	}
	if err := state.Write(b.dir+"/tips", tipsKind, []state.Row{row}); err != nil {
		return err
	}
	return state.Write(b.dir+"/seen", seenKind, []state.Row{{"digest", t.Digest()}})
}

// readTips returns none if the verdicts are damaged, since jails' commits could not be told from the user's.
func (b *baseline) readTips() (ids []commits.ID) {
	rows, _ := state.Read(b.dir+"/tips", tipsKind)
	verdicts, err := state.Read(b.dir+"/verdicts", verdictsKind)
	unsure := setOf(state.Values(verdicts, "unsure"))
	for _, id := range state.Values(rows, "tips") {
		if !unsure[id] && err == nil {
			ids = append(ids, commits.ID(id))
		}
	}
	return ids
}

func (b *baseline) readVerdicts() map[commits.File]bool {
	rows, _ := state.Read(b.dir+"/verdicts", verdictsKind)
	verdicts := map[commits.File]bool{}
	for _, row := range rows {
		if row.Is("file", 3) {
			f := commits.File{Name: row[1], ID: commits.ID(row[2])}
			verdicts[f] = verdicts[f] || row[3] == "true"
		}
	}
	return verdicts
}

// verdict says whether the user has vouched for a file, or a jail has committed it, if either is known.
func (b *baseline) verdict(f commits.File) (vouched, known bool) {
	vouched, known = b.verdicts()[commits.File{Name: f.Name, ID: f.ID}]
	return vouched, known
}

func (b *baseline) vouch(f commits.File) error {
	b.verdicts()[commits.File{Name: f.Name, ID: f.ID}] = true
	return b.add([]state.Row{verdictRow(f, true)})
}

func verdictRow(f commits.File, vouched bool) state.Row {
	return state.Row{"file", f.Name, string(f.ID), strconv.FormatBool(vouched)}
}

func (b *baseline) add(more []state.Row) error {
	if len(more) == 0 {
		return nil
	}
	return state.Update(b.dir+"/verdicts", verdictsKind, func(rows []state.Row) []state.Row {
		rows = append(rows, more...)
		slices.SortFunc(rows, slices.Compare)
		return slices.CompactFunc(rows, slices.Equal)
	})
}

// advance records what a jail has committed. If no other runs, the next start then finds nothing new.
func (b *baseline) advance(now commits.Tips, added []commits.File, unsure []commits.ID) error {
	var rows []state.Row
	for _, f := range added {
		rows = append(rows, verdictRow(f, false))
	}
	for _, id := range unsure {
		rows = append(rows, state.Row{"unsure", string(id)})
	}
	if err := b.add(rows); err != nil || !b.isAlone() {
		return err
	}
	if err := b.save(now); err != nil {
		return err
	}
	b.settle()
	return nil
}

// settle can fail safely: the user's next commits then count as a jail's.
func (b *baseline) settle() { _ = unix.Unlink(b.dir + "/open") }

func (b *baseline) isAlone() bool {
	return b.live != nil && unix.Flock(int(b.live.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil
}
