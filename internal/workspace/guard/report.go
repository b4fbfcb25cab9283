package guard

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/git"
	"cordon/internal/linux"
	"cordon/internal/linux/inotify"
	"cordon/internal/text"
)

// gitReport explains at exit where git met the guard. Git itself says only "Device
// or resource busy".
type gitReport struct {
	plan  *Plan
	index firstIndex
	// settings are the active ones of each read-only configuration, at the start.
	settings map[string]git.Config
	// refused and replaced are the configurations that git failed to, and did, write.
	refused, replaced map[string]bool
}

func newGitReport(p *Plan) *gitReport {
	r := &gitReport{plan: p, settings: map[string]git.Config{}, refused: map[string]bool{}, replaced: map[string]bool{}}
	for path, it := range p.scan.items {
		if it.kind == gitConfig {
			_, r.settings[path], _ = readSettings(path)
		}
	}
	r.index.Workspace = p.config.Workspace
	if dir := p.config.Workspace.Git.Dir; dir != "" && p.scope.writes(dir) {
		r.index.file, _ = git.OpenIndex(dir)
	}
	return r
}

// saw notes a lock that was deleted: one that is committed gets renamed.
func (r *gitReport) saw(e inotify.Event) {
	path, isLock := strings.CutSuffix(e.Dir+"/"+e.Name, ".lock")
	if _, isProtected := r.settings[path]; isProtected && isLock && e.Has(unix.IN_DELETE) {
		r.refused[path] = true
	} else if isProtected && !isLock {
		r.replaced[path] = true
	}
}

func (r *gitReport) finish() (notices []string) {
	defer r.index.file.Close()
	for _, path := range sortedKeys(r.refused) {
		notices = append(notices, path+" is read-only in the jail, so git could not save a setting such as an upstream branch "+
			"or a remote; the rest of that command took effect. Repeat the setting on the host, or add the file to files.expose")
	}
	for _, path := range sortedKeys(r.replaced) {
		_, now, _ := readSettings(path)
		for _, e := range now {
			if !slices.Contains(r.settings[path], e) {
				notices = append(notices, path+" gained "+e.Name()+" during the run; if you did not set that, remove it before you run git")
			}
		}
	}
	return append(notices, r.missedCheckouts()...)
}

// missedCheckouts finds the read-only files that git meant to change, and could not.
func (r *gitReport) missedCheckouts() (notices []string) {
	var readOnly []string
	for _, c := range r.plan.Protections {
		name, inside := strings.CutPrefix(c.Path, r.index.Root+"/")
		if inside && !c.Hidden && !linux.WithinAny(c.Path, r.plan.scan.gitDirs...) && filepath.Base(name) != ".git" {
			readOnly = append(readOnly, name)
		}
	}
	before, beforeErr := r.index.file.Stat()
	now, nowErr := os.Lstat(r.index.Git.Dir + "/index")
	if len(readOnly) == 0 || beforeErr != nil || nowErr != nil || os.SameFile(before, now) {
		return nil
	}
	was, beforeErr := r.index.ids(r.index.file, readOnly)
	is, nowErr := r.index.ids(nil, readOnly)
	if beforeErr != nil || nowErr != nil {
		return nil
	}
	const lead = "%s is read-only in the jail, so git could not %s it. On the host, %s"
	for _, path := range sortedKeys(is) {
		if is[path] != was[path] && !git.HasContent(path, is[path]) {
			fix := fmt.Sprintf("read the change with git diff -R -- %s, and then run: git restore -- %[1]s", text.ShellWord(path))
			notices = append(notices, fmt.Sprintf(lead, path, "update", fix))
		}
	}
	for _, path := range sortedKeys(was) {
		if is[path] == "" && git.HasContent(path, was[path]) {
			notices = append(notices, fmt.Sprintf(lead, path, "remove", "if it should go, run: rm -- "+text.ShellWord(path)))
		}
	}
	return notices
}
