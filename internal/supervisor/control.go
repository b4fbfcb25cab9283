package supervisor

import (
	"os"

	"cordon/internal/control"
)

func (r *Run) controlDir() string { return r.plan.Store().ControlDir(r.plan.Workspace().Root) }

// listen comes before the command starts, so that whoever has seen it run can find the jail.
func (r *Run) listen() {
	// Without a store the guard has warned, and the other commands find no jail.
	r.control, _ = control.Listen(r.controlDir(), r.id)
}

func (r *Run) stopListening() {
	r.control.Withdraw()
	if r.control != nil && !r.mayHaveRun {
		// The guard removes a store that this run has made, if it is empty.
		_ = os.Remove(r.controlDir())
	}
}

// routes are served from the command's start.
func (r *Run) routes() control.Routes {
	routes := control.Routes{}
	routes.AddDenials(r.report, r.refuseHost)
	routes.AddStatus(r.status)
	routes.AddStop(r.stop)
	routes.AddPaths(r.servePath)
	routes.AddExec(joiner{r})
	if r.proxy != nil {
		routes.AddNetwork(boundedNetwork{r})
	} else {
		routes.AddFixedNetwork()
	}
	return routes
}
