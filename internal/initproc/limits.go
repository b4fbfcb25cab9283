package initproc

import (
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/initproc/notify"
	"cordon/internal/linux"
	"cordon/internal/spec"
)

// notifications returns the calls that init is to see.
func (p *process) notifications() notify.Table {
	table := notify.Table{}
	if p.jail.Learn {
		table.AddDenials(p.jail.RefusedCalls, func(d spec.Denial) { p.report(spec.Event{Kind: spec.Denied, Denial: d}) })
	}
	var reviewed []string
	for _, m := range p.jail.Mounts {
		switch m.Kind {
		case spec.ReviewOverlay:
			reviewed = append(reviewed, m.Path)
		case spec.RebindPrivate:
			p.private.Follow(m.Path)
		default:
		}
	}
	if p.jail.HasPrivate {
		p.private.Places = p.jail.Places
		p.private.Claimable = p.jail.Claimable
		p.private.Mount = func(path string) error {
			return p.mountAgain(spec.Request{Kind: spec.PrivatePath, Path: path, From: spec.JailPath(path)}, inJail(path))
		}
		table.AddPrivate(&p.private)
	}
	if p.jail.AwaitsGit {
		p.proceed = make(chan struct{}, 1)
		table.AddProgram("git", func() {
			p.report(spec.Event{Kind: spec.RunsGit})
			<-p.proceed
		})
	}
	if p.jail.AnnouncesConnects {
		p.connectAnswers = make(chan bool, 1)
		table.AddConnects(p.announceConnect)
	}
	if len(reviewed) > 0 {
		table.AddRenames(reviewed)
	}
	if p.jail.CountsForks {
		table.AddForks(p.jail.Processes)
	}
	// A hint is not worth the jail's only listener, so it comes only where that is taken anyway.
	if len(table) > 0 && !p.jail.Learn {
		table.AddSockets(p.jail.ABI.Sockets(), func(kind spec.EventKind, path string) {
			p.report(spec.Event{Kind: kind, Message: path})
		})
	}
	return table
}

// limitProcesses sets a limit that the kernel counts for the jail's user namespace alone.
func limitProcesses(j *spec.Jail) error {
	if j.Processes == 0 || j.GroupCountsTasks {
		return nil
	}
	var now unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NPROC, &now); err != nil {
		return err
	}
	total := min(now.Max, uint64(j.Processes+threads()))
	return unix.Setrlimit(unix.RLIMIT_NPROC, &unix.Rlimit{Cur: total, Max: total})
}

func threads() int { return len(linux.List("/proc/self/task")) }

// reserveThreads makes all of init's now. It is under the limit on processes too, and Go dies if it cannot make a thread.
func reserveThreads(j *spec.Jail) {
	if j.Processes == 0 {
		return
	}
	made, enough := make(chan struct{}), make(chan struct{})
	var holding sync.WaitGroup
	for tries := 0; tries < spec.InitThreads && threads() < spec.InitThreads; tries++ {
		holding.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			made <- struct{}{}
			<-enough
		})
		<-made
	}
	close(enough)
	// Until they are free, Go would make yet another for the next goroutine, after they have been counted.
	holding.Wait()
	// This stops the world, and so waits for any thread that is still on its way.
	runtime.ReadMemStats(new(runtime.MemStats))
}

// limitTime runs in init, and waits on nothing: the jail can get the supervisor stopped.
func (p *process) limitTime() {
	time.Sleep(p.jail.Timeout)
	p.timedOut.Store(true)
	p.terminate()
}

func (p *process) terminate() {
	const grace, pause = 5 * time.Second, 100 * time.Millisecond
	p.signalAll(unix.SIGTERM)
	p.signalAll(unix.SIGCONT)
	time.Sleep(grace)
	// Until init exits, since a command may still join.
	for {
		p.signalAll(unix.SIGKILL)
		time.Sleep(pause)
	}
}
