package supervisor

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/moby/sys/mountinfo"

	"cordon/internal/linux"
	"cordon/internal/plan"
	"cordon/internal/state/runlog"
	"cordon/internal/supervisor/room"
)

// disks are the host's file systems that the jail can write.
type disks struct {
	// first are those that were found before the command started.
	first []*room.Disk

	mu     sync.Mutex
	all    []*room.Disk
	closed bool
}

// add returns nil for a disk that it has already, or cannot follow.
func (d *disks) add(path string) *room.Disk {
	const maxDisks = 64
	disk, err := room.Open(path)
	if err != nil {
		return nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed || len(d.all) == maxDisks || slices.ContainsFunc(d.all, func(other *room.Disk) bool { return other.ID == disk.ID }) {
		disk.Close()
		return nil
	}
	d.all = append(d.all, disk)
	return disk
}

func (d *disks) close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.closed = true
	for _, disk := range d.all {
		disk.Close()
	}
}

// checkDisks warns, before the command starts, of those that are nearly full.
func (r *Run) checkDisks() {
	d := &r.limits.disks
	for _, path := range slices.Concat(r.plan.WrittenTrees(), r.plan.WrittenStores()) {
		if disk := d.add(path); disk != nil {
			d.first = append(d.first, disk)
			if line := r.nearlyFull(disk); line != "" {
				r.warn(line)
			}
		}
	}
}

func (r *Run) nearlyFull(disk *room.Disk) (line string) {
	left := disk.NearlyFull()
	if left == "" {
		return ""
	}
	r.record.Note(runlog.Limit, "disk "+disk.Path)
	return "the disk that holds " + disk.Path + " is nearly full: " + left + "; free some space"
}

func (r *Run) lookAtDisk(disk *room.Disk) (wait time.Duration) {
	left, wait := disk.Filling()
	if left != "" {
		r.reached("disk "+disk.Path, "the disk that holds "+disk.Path+" is filling up: "+left+
			"; free some space, or end a running jail with cordon stop")
	}
	return wait
}

// lookAtDisks leaves out those that were found later, any of which may be a mount that has stalled.
func (r *Run) lookAtDisks() {
	for _, disk := range r.limits.disks.first {
		r.lookAtDisk(disk)
	}
}

// watchDisks gives each a goroutine, so that one that stalls holds up no other. It adds
// what is mounted inside the writable trees, and what is granted during the run.
func (r *Run) watchDisks(ctx context.Context) {
	watch := func(disk *room.Disk) { every(ctx, func() time.Duration { return r.lookAtDisk(disk) }) }
	for _, disk := range r.limits.disks.first {
		go watch(disk)
	}
	var searched *plan.Plan
	every(ctx, func() time.Duration {
		if p := r.currentPlan(); p != searched {
			searched = p
			for _, path := range writableMounts(p) {
				go func() {
					if disk := r.limits.disks.add(path); disk != nil {
						if line := r.nearlyFull(disk); line != "" {
							r.alert("disk "+path, line)
						}
						watch(disk)
					}
				}()
			}
		}
		return time.Second
	})
}

func writableMounts(p *plan.Plan) []string {
	trees := p.WrittenTrees()
	paths := slices.Clone(trees)
	mounts, _ := mountinfo.GetMounts(nil)
	for _, m := range mounts {
		// To look at an automount point would mount it.
		if m.FSType != "autofs" && linux.WithinAny(m.Mountpoint, trees...) && p.Writes(m.Mountpoint) {
			paths = append(paths, m.Mountpoint)
		}
	}
	return paths
}
