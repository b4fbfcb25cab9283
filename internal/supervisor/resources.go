package supervisor

import (
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"cordon/internal/fault"
	"cordon/internal/linux"
	"cordon/internal/plan"
	"cordon/internal/spec"
	"cordon/internal/state"
	"cordon/internal/workspace/guard"
	"cordon/internal/workspace/history"
)

// resources are what a run holds on the host's files. The methods that end them take nil.
type resources struct {
	needs plan.Needs
	// slot holds the caches' writable layers. cacheLock holds the caches of a Landlock-only jail.
	slot      *state.Slot
	cacheLock *os.File
	// newSeeds are those that init is to write.
	newSeeds []plan.Seed
	syncer   syncer
	grants   grants
	guard    *guard.Guard
	session  *history.Session
	// endRemotes is nil unless the jail can edit the remotes.
	endRemotes func() error
}

const storeHint = "make it a directory of yours, or set XDG_STATE_HOME to one"

// acquireResources readies the host for the plan, and notes in the bindings what it has taken.
func (r *Run) acquireResources(past *history.History) (err error) {
	res := &resources{needs: r.plan.Needs()}
	r.resources = res
	res.syncer.held = r.openLogins()
	r.bindings.Uppers = map[string]spec.HostPath{}
	if err := res.makeDirs(); err != nil {
		return err
	}
	res.grants = openGrants(r.plan.Writable())
	r.watchRemotes()
	r.takeCaches()
	for _, seed := range res.needs.Seeds {
		if isSeeded(seed) {
			r.bindings.Seeded = append(r.bindings.Seeded, seed)
		} else {
			res.newSeeds = append(res.newSeeds, seed)
		}
	}

	// Before the mounts are made, so that no change falls between the two.
	var notices []string
	private := r.plan.Private()
	res.guard, notices, err = r.plan.Guard().Start(guardedJail{r}, r.plan.Protected(), private)
	r.warn(notices...)
	if err != nil {
		return err
	}
	if err := r.startHistory(past); err != nil {
		return err
	}
	// Init takes no requests until the command runs, so the command itself cannot wait for the marks.
	// On gVisor, init does not see git start.
	isGit := filepath.Base(r.config.Args[0]) == "git" || r.plan.OnGVisor()
	if isGit && r.plan.HasPrivate() {
		res.guard.MarkHidden()
	}
	r.bindings.Shared, notices = res.guard.Share(private, r.plan.HasPrivate())
	r.bindings.Shared.AwaitsGit = r.bindings.Shared.AwaitsGit && !isGit
	r.warn(notices...)
	return nil
}

func (res *resources) makeDirs() (err error) {
	const keptHint = storeHint + "; --ephemeral needs neither"
	for _, dir := range res.needs.OwnDirs {
		if err := makeOwnDir(dir); err != nil {
			return fault.New(storeHint, "protect %s: %w", dir, linux.Cause(err))
		}
	}
	if dir := res.needs.CacheDir; dir != "" {
		if res.cacheLock, err = state.Lock(dir, unix.LOCK_SH); err != nil {
			return fault.New(keptHint, "keep caches and state: %w", err)
		}
	}
	for _, dir := range res.needs.KeptDirs {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return fault.New(keptHint, "keep caches and state: %w", err)
		}
	}
	return nil
}

// takeCaches gives each cache a writable layer in the store. One that gets none still works, in memory.
func (r *Run) takeCaches() {
	res := r.resources
	for _, cache := range res.needs.Caches {
		var layer string
		var err error
		if res.slot == nil {
			res.slot, err = state.TakeSlot(r.plan.Store().Project(r.plan.Workspace().Project()))
		}
		if err == nil {
			layer, err = res.slot.Layer(cache.Path, cache.HasLower)
		}
		if err != nil {
			r.warn(fmt.Sprintf("writes to %s will not be kept: %v", cache.Path, err))
			continue
		}
		r.bindings.Uppers[cache.Path] = spec.HostPath(layer + "/upper")
	}
}

func isSeeded(s plan.Seed) bool {
	// The jail can have put a link anywhere on the way.
	fd, err := linux.Open(s.Kept, unix.O_PATH)
	if err != nil {
		return false
	}
	unix.Close(fd)
	stamp, _ := os.ReadFile(s.Stamp)
	return string(stamp) == s.Digest
}

// mounted is for when init has made the mounts, and written the seeds.
func (res *resources) mounted() {
	// If this fails, they are written again next time.
	for _, s := range res.newSeeds {
		if os.MkdirAll(filepath.Dir(s.Stamp), 0o700) == nil {
			_ = os.WriteFile(s.Stamp, []byte(s.Digest), 0o600)
		}
	}
	if res.slot != nil {
		res.slot.Mounted()
	}
}

func (res *resources) stopWatching() {
	if res == nil {
		return
	}
	if res.guard != nil {
		res.guard.Stop()
	}
	res.syncer.stop()
}

// sweep is the guard's last check. It returns what the user must be told.
func (r *Run) sweep() []string {
	if r.resources == nil || r.resources.guard == nil {
		return nil
	}
	if session := r.resources.session; session != nil {
		session.MakeRoom()
	}
	notices, err := r.resources.guard.Sweep()
	if err != nil {
		guardedJail{r}.Abort(err)
	} else if !r.mayHaveRun {
		r.resources.guard.Abandon()
	}
	return notices
}

// release returns what could not be kept or removed.
func (res *resources) release() (problems []string) {
	if res == nil {
		return nil
	}
	res.closeRemotes()
	problems = res.syncer.finish()
	if res.slot != nil {
		res.slot.Release()
	}
	res.cacheLock.Close()
	if scratch := res.needs.Scratch; scratch != "" {
		if err := linux.RemoveAll(scratch); err != nil {
			problems = append(problems, fmt.Sprintf("%s was not removed: %v", scratch, err))
		}
	}
	return problems
}
