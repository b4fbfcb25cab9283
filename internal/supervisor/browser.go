package supervisor

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"

	"cordon/internal/browser"
	"cordon/internal/control"
	"cordon/internal/fault"
	"cordon/internal/linux"
	"cordon/internal/proxy/endpoint"
	"cordon/internal/state/runlog"
	"cordon/internal/text"
	"cordon/profiles"
)

// hostBrowser is the host as a browser.Broker sees it.
type hostBrowser struct {
	run    *Run
	ctx    context.Context
	broker browser.Broker
	// listen makes the socket for "cordon open". Few runs need it.
	listen func() error
	server *control.Server
}

// openInJail returns an O_PATH descriptor for a directory of a jail whose root is built. It follows no link.
func (r *Run) openInJail(dir string) (int, error) {
	if r.config.LandlockOnly {
		return linux.Open(dir, unix.O_PATH|unix.O_DIRECTORY)
	}
	root, err := unix.Open("/proc/"+strconv.Itoa(r.init.cmd.Process.Pid)+"/root", unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	defer unix.Close(root)
	return linux.OpenIn(root, dir+"/.")
}

// serveBrowser comes after the command's start, and so adds nothing to that. Its result is for when the jail has ended.
func (r *Run) serveBrowser() (stop func()) {
	if r.plan.OpenerDir() == "" {
		return func() {}
	}
	dir, err := r.openInJail(r.plan.OpenerDir())
	if err != nil {
		// The command has ended already, or the opener will say that nothing answers.
		return func() {}
	}
	ctx, cancel := context.WithCancel(context.Background())
	h := &hostBrowser{run: r, ctx: ctx}
	h.broker.Host = h
	h.listen = sync.OnceValue(func() (err error) {
		h.server, err = control.Listen(control.BrowserDir(r.controlDir()), r.id)
		go h.server.Serve(control.URLRoutes(&h.broker))
		return err
	})
	pipe, _ := browser.Serve(dir, h.broker.Ask)
	return func() {
		cancel()
		pipe.Close()
		h.server.Close()
		r.notify(h.broker.Summary()...)
	}
}

func (h *hostBrowser) LoginPages() [][]string { return h.run.plan.LoginPages() }

func (h *hostBrowser) Reaches(page endpoint.Endpoint) bool {
	n := h.run.plan.Network()
	verdict := n.Rules.Decide(page)
	return n.Mode != profiles.NetworkNone && (verdict.Allowed() || verdict.Rule == nil)
}

func (h *hostBrowser) Publish(port endpoint.Port) error {
	const lowest = 1024
	switch {
	case h.run.plan.Network().Mode == profiles.NetworkHost:
		return nil
	case h.run.proxy == nil:
		return errors.New("the login's answer cannot reach a jail that has no network")
	case port < lowest:
		return fmt.Errorf("the login's answer would go to port %d, and only ports from %d up are published for that", port, lowest)
	}
	if err := h.run.checkPublish(endpoint.Same(port)); err != nil {
		return err
	}
	err := h.run.proxy.PublishFor(port, browser.CallbackTime)
	if hint, _ := fault.Details(err); hint != "" {
		return fmt.Errorf("the login's answer cannot reach the jail: %w; %s", err, hint)
	} else if err != nil {
		return fmt.Errorf("the login's answer cannot reach the jail on port %d: %w", port, err)
	}
	return nil
}

func (h *hostBrowser) Open(url string) error {
	program, err := h.run.currentPlan().Browser()
	if err == nil {
		err = program.Open(h.ctx, url)
	}
	if address, _ := browser.Parse(url); err == nil {
		// Not the whole URL, which may hold a login's state.
		h.run.record.Note(runlog.Reached, address.Endpoint().String())
	}
	return err
}

func (h *hostBrowser) AwaitUser() (command string, err error) {
	if err := h.listen(); err != nil {
		return "", fmt.Errorf("the user cannot be asked, since cordon's state directory cannot be written: %w", linux.Cause(err))
	}
	return "cordon open --workspace " + text.ShellWord(h.run.plan.Workspace().Root), nil
}

func (h *hostBrowser) Say(line string) { guardedJail{h.run}.Say(line) }
