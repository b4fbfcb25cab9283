package supervisor

import (
	"sync"
)

// tearDown undoes whatever setUp has done, and returns init's own end. jailEmpty is true if
// init has reported that the command and all its processes are gone, and so is exiting.
//
// The order matters, and each step says what it needs.
func (r *Run) tearDown(jailEmpty bool) (initErr error) {
	// 1. See which limits were hit, while the cgroup is there. systemd removes it with init.
	r.endLimits()

	// 2. End the jail, and stop what follows it. Giving up signals is slow, so it goes on meanwhile.
	if !jailEmpty {
		r.init.stop()
	}
	var closing sync.WaitGroup
	if r.job != nil {
		closing.Go(r.job.Close)
	}
	r.stopListening()
	r.resources.stopWatching()

	// 3. Wait until nothing runs in the jail. The kernel reaps every other process before init.
	if !jailEmpty {
		_ = r.init.wait()
		r.group.Empty()
	}

	// 4. Nothing can write now, so what is only in the jail's memory is saved, and the guard makes
	// its last check, while the proxy lets the last bytes leave. The guard's notices come last, where
	// the user looks.
	denied := r.closeProxy()
	r.keepLeftovers()
	quarantined := r.sweep()
	r.notify(denied()...)
	r.tellOfPushes()
	r.explainSockets()
	r.noteGuard(quarantined)

	// 5. Wait for init. The jail's mounts go with it.
	initErr = r.init.wait()
	r.ignoreContext()

	// 6. Copy out the kept files and give back the caches, which the mounts were using.
	r.notify(r.resources.release()...)

	// 7. Take back the terminal, from a process group that is now gone.
	closing.Wait()
	if r.job != nil {
		r.job.RecoverTerminal()
	}
	r.lent.takeBack()
	r.group.Remove()

	// 8. Record what the run changed: after the guard's renames, and with the overlays unmounted.
	r.endHistory()
	r.init.close()
	return initErr
}
