package supervisor

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"cordon/internal/control"
	"cordon/internal/fault"
	"cordon/internal/linux"
	"cordon/internal/plan"
	"cordon/internal/state/runlog"
)

// livePaths is what "cordon allow --read" and "--write" have made of a run.
type livePaths struct {
	// turn is held for the whole of a grant, since each is planned from the one before.
	turn sync.Mutex

	// mu is held while init attaches a tree, so that the plan never lags behind the jail.
	mu sync.Mutex
	// plan is nil until the first grant.
	plan   *plan.Plan
	grants grants
	ended  bool
}

// currentPlan is the run's plan, with the paths that have been granted since.
func (r *Run) currentPlan() *plan.Plan {
	r.paths.mu.Lock()
	defer r.paths.mu.Unlock()
	if r.paths.plan != nil {
		return r.paths.plan
	}
	return r.plan
}

// end lets no more paths be granted. It hands over those that the jail writes.
func (p *livePaths) end() grants {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ended = true
	return p.grants
}

// servePath does not hold up the end of the run, even if the path is on a mount that has stalled.
func (r *Run) servePath(ctx context.Context, pattern string, write bool) control.PathAnswer {
	answered := make(chan control.PathAnswer, 1)
	go func() { answered <- r.answerPath(ctx, plan.PathRequest{Pattern: pattern, Write: write}) }()
	select {
	case answer := <-answered:
		return answer
	case <-ctx.Done():
		return control.PathAnswer{Refusal: control.ErrGone.Error(), Hint: "give the same flag to cordon run"}
	}
}

func (r *Run) answerPath(ctx context.Context, request plan.PathRequest) (answer control.PathAnswer) {
	r.paths.turn.Lock()
	defer r.paths.turn.Unlock()
	w, err := r.currentPlan().Widen(r.config.Policy, r.config.Options, request)
	if _, needsRestart := errors.AsType[*plan.RestartError](err); err != nil && !needsRestart {
		hint, _ := fault.Details(err)
		return control.PathAnswer{Refusal: err.Error(), Hint: hint}
	}
	if err == nil {
		answer.Warnings, err = r.widen(ctx, w)
	}
	if err != nil {
		answer.Refusal = err.Error()
		answer.Restart = r.restart()
		return answer
	}
	answer.Path = w.Path
	answer.Had = w.Tree == nil && len(w.Grant.Places) == 0
	answer.Warnings = append(answer.Warnings, w.Warnings...)
	if !answer.Had {
		r.noteGranted(w.Path, request.Write)
	}
	return answer
}

func (r *Run) noteGranted(path string, write bool) {
	what := "reading " + path
	if write {
		what = "writing " + path
	}
	r.record.Note(runlog.Granted, what)
	if r.proxy != nil {
		r.proxy.TellAllowed(what)
	}
}

// widen returns a warning for each of the jail's own files that was in the way.
func (r *Run) widen(ctx context.Context, w *plan.Widening) (warnings []string, err error) {
	if w.Tree == nil && len(w.Grant.Places) == 0 {
		return nil, nil
	}
	var trees []int
	if w.Tree != nil {
		tree, err := r.prepareTree(ctx, w)
		if err != nil {
			return nil, err
		}
		defer unix.Close(tree)
		trees = append(trees, tree)
	}
	w.Grant.Aside = ".cordon-old-" + rand.Text()[:6]
	setAside, err := r.attach(w, trees)
	for _, path := range setAside {
		moved := fmt.Sprintf("what the jail had at %s is now at %[1]s%s", path, w.Grant.Aside)
		warnings = append(warnings, moved)
		r.record.Note(runlog.Guard, moved)
		if r.proxy != nil {
			r.proxy.Tell(moved)
		}
	}
	if err != nil {
		return warnings, err
	}
	// If the host has replaced a file since the tree was made, the guard's request came too early.
	for _, path := range slices.Sorted(maps.Keys(w.Guard.Protected)) {
		_ = r.init.send(w.Plan.Restore(path, w.Guard.Protected[path]))
	}
	return warnings, nil
}

func (r *Run) prepareTree(ctx context.Context, w *plan.Widening) (tree int, err error) {
	if err := r.checkVacant(w.Vacant); err != nil {
		return -1, err
	}
	for _, dir := range w.OwnDirs {
		if err := makeOwnDir(dir); err != nil {
			return -1, fmt.Errorf("protect %s: %w", dir, linux.Cause(err))
		}
	}
	// Before the mounts are made, so that no change falls between the two.
	if err := r.resources.guard.Widen(w.Guard); err != nil {
		return -1, err
	}
	return cloneTree(ctx, w.Tree)
}

// checkVacant is for directories that hold mounts, and so cannot be set aside.
func (r *Run) checkVacant(dirs map[string][]string) error {
	for _, dir := range slices.Sorted(maps.Keys(dirs)) {
		fd, err := r.openInJail(dir)
		if err != nil {
			return fmt.Errorf("look into the jail's %s: %w", dir, err)
		}
		names, err := firstNames(fd, len(dirs[dir])+1)
		unix.Close(fd)
		if err != nil {
			return fmt.Errorf("look into the jail's %s: %w", dir, linux.Cause(err))
		}
		if i := slices.IndexFunc(names, func(name string) bool { return !slices.Contains(dirs[dir], name) }); i >= 0 {
			return fmt.Errorf("it would cover %s/%s, which the jail has made; move that away in the jail, and try again", dir, names[i])
		}
	}
	return nil
}

func firstNames(dir, most int) ([]string, error) {
	file, err := os.Open(linux.FDPath(dir))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	names, err := file.Readdirnames(most)
	if errors.Is(err, io.EOF) {
		return nil, nil
	}
	return names, err
}

func (r *Run) attach(w *plan.Widening, trees []int) (setAside []string, err error) {
	r.paths.mu.Lock()
	defer r.paths.mu.Unlock()
	if r.paths.ended {
		return nil, control.ErrGone
	}
	if err := r.distrust(w.Writable); err != nil {
		return nil, err
	}
	if setAside, err = r.init.grant(w.Grant, trees); err == nil {
		r.paths.plan = w.Plan
		r.paths.grants = append(r.paths.grants, openGrants(w.Writable)...)
	}
	return setAside, err
}

func (r *Run) restart() *control.Restart {
	restart := &control.Restart{Args: os.Args, Command: r.config.Args, IsReview: r.plan.Reviewed() != nil}
	restart.Dir, _ = os.Getwd()
	for _, request := range r.currentPlan().Requests() {
		if request.Write {
			restart.Write = append(restart.Write, request.Pattern)
		} else {
			restart.Read = append(restart.Read, request.Pattern)
		}
	}
	for _, agent := range r.conversations.agents {
		if restart.Resume == nil && !r.config.Ephemeral {
			restart.Resume = agent.Resume(r.conversations.began.Nano())
		}
	}
	return restart
}
