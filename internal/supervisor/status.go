package supervisor

import (
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"cordon/internal/control"
	"cordon/internal/linux"
	"cordon/internal/spec"
)

func (r *Run) status() control.Status {
	w := r.plan.Workspace()
	s := control.Status{
		ID: r.id, Workspace: w.Root, Project: w.Project(), Command: r.config.Args, Started: r.began, State: control.Running,
		Isolation: r.plan.Isolation(),
		PID:       os.Getpid(), Label: r.plan.Label(), Network: string(r.plan.Network().Mode), Ports: []control.Port{},
	}
	if r.proxy != nil {
		s.Denials = r.proxy.DenialCount()
		for _, m := range r.proxy.Published() {
			s.Ports = append(s.Ports, control.Port{Jail: int(m.Jail), Host: new(int(m.Host))})
		}
		for _, port := range r.proxy.Listening() {
			if !slices.ContainsFunc(s.Ports, func(p control.Port) bool { return p.Jail == int(port) }) {
				s.Ports = append(s.Ports, control.Port{Jail: int(port)})
			}
		}
		s.Denials += r.proxy.RefusedHostPorts()
	}
	s.Denials += r.sockets.count()
	return s
}

// stop asks the jail's processes to end. Its result is for when the run is over.
func (r *Run) stop() (summary func() control.Summary) {
	if !r.stopped.Swap(true) {
		_ = r.init.send(spec.Request{Kind: spec.Stop})
		// A shell at its prompt ignores SIGTERM.
		if len(r.config.Args) == 1 && linux.IsShell(r.config.Args[0]) {
			_ = r.Signal(unix.SIGHUP)
		}
	}
	return func() control.Summary {
		s := control.Summary{Status: r.outcome.ExitCode()}
		for _, n := range r.notices {
			s.Notices = append(s.Notices, control.Notice{Text: n.Text, Warning: n.Warning})
		}
		return s
	}
}
