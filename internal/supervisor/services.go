package supervisor

import (
	"cmp"
	"fmt"
	"sync"

	"cordon/internal/git/gate"
	"cordon/internal/git/gitssh"
	"cordon/internal/git/remote"
	"cordon/internal/git/sign"
	"cordon/internal/proxy/endpoint"
	"cordon/internal/proxy/policy"
	"cordon/internal/service"
	"cordon/internal/state/runlog"
)

// hostServices is the host as the services see it.
type hostServices struct {
	run *Run

	mu   sync.Mutex
	told map[string]bool
}

// serveServices comes after the command's start, and a caller waits for it. Its result is for when the jail has ended.
func (r *Run) serveServices() (stop func()) {
	if !r.plan.HasServices() {
		return func() {}
	}
	dir, err := r.openInJail(r.plan.OpenerDir())
	if err != nil {
		// The command has ended already, or has removed the programs that would ask.
		return func() {}
	}
	h := &hostServices{run: r, told: map[string]bool{}}
	handlers := map[service.Name]service.Handler{}
	if r.plan.Git().Fetch && r.proxy != nil {
		handlers[gitssh.Service] = gitssh.Handler(h)
	}
	if r.plan.SignsOutside() {
		handlers[sign.Service] = sign.Handler(h)
		handlers[sign.PublicKey] = sign.PublicKeyHandler(h)
	}
	server, _ := service.Serve(dir, handlers)
	return server.Close
}

func (h *hostServices) Access() remote.Access         { return h.run.currentPlan().Git() }
func (h *hostServices) SSH() (service.Program, error) { return h.run.currentPlan().SSH() }
func (h *hostServices) Signer() (sign.Signer, error)  { return h.run.currentPlan().Signer() }

func (h *hostServices) HasOwnKeys() bool { return h.run.plan.HasSSHKeys() }

func (h *hostServices) Reaches(to endpoint.Endpoint) bool {
	rules := h.run.proxy.Rules()
	return rules.Decide(rules.Through(to)).Grant > policy.ForGit
}

func (h *hostServices) Forbids(resolve func() (endpoint.Endpoint, error)) error {
	rules := h.run.proxy.Rules()
	if len(rules.Deny) == 0 && rules.Ceiling == nil {
		return nil
	}
	to, err := resolve()
	if rule := cmp.Or(rules.DenyRule(to), rules.CeilingRule(to)); err == nil && rule != nil {
		return fmt.Errorf("it leads to %s, and %s", to, rule.Explain())
	}
	return err
}

func (h *hostServices) LendLFS(to remote.Remote, service remote.Service, grant gitssh.LFSGrant) (_ gitssh.LFSGrant, err error) {
	grant.Href, grant.Header, err = h.run.gitStage.AddLFS(to, service == remote.ReceivePack, grant.Href, grant.Header)
	return grant, err
}

func (h *hostServices) Reached(to remote.Remote) {
	h.run.record.Note(runlog.Reached, to.Endpoint().String())
	h.run.proxy.Retract(to.String())
}

func (h *hostServices) Unreached(to remote.Remote, why error) {
	h.run.proxy.ReportFailure(to.String(), service.OneLine(why))
}

func (h *hostServices) Pushed(to remote.Remote, refused []gate.Refusal, outcomes []gate.Outcome) {
	h.run.pushes.Refused(to.String(), refused)
	h.run.pushes.Pushed(to.String(), outcomes)
}

func (h *hostServices) Signed(what string) { h.run.record.Note(runlog.Secret, "git-sign: "+what) }

func (h *hostServices) Denied(subject string, why error) {
	if h.run.proxy != nil {
		h.run.proxy.Report(subject, service.OneLine(why))
		return
	}
	h.run.record.Note(runlog.Denied, subject, service.OneLine(why))
	h.tell("denied " + subject + ": " + service.OneLine(why))
}

// Failed tells the user too, who alone can unlock a key, and may not see what git prints.
func (h *hostServices) Failed(subject string, why error) {
	h.run.record.Note(runlog.Failed, subject, service.OneLine(why))
	h.tell(service.OneLine(why))
}

func (h *hostServices) tell(line string) {
	const maxTold = 10
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.told[line] || len(h.told) == maxTold {
		return
	}
	h.told[line] = true
	h.run.listForJail(line)
	h.run.tell(line)
}
