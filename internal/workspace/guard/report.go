package guard

import (
	"encoding/hex"
	"fmt"
	"maps"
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
	plan *Plan
	// index is the file as the run found it.
	index *os.File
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
	if dir := p.config.Workspace.Git.Dir; dir != "" && p.scope.writes(dir) {
		r.index, _ = git.OpenIndex(dir)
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

func (r *gitReport) close() {
	if r.index != nil {
		r.index.Close()
	}
}

func (r *gitReport) finish() (notices []string) {
	defer r.close()
	for _, path := range slices.Sorted(maps.Keys(r.refused)) {
		notices = append(notices, path+" is read-only in the jail, so git could not save a setting such as an upstream branch "+
			"or a remote; the rest of that command took effect. Repeat the setting on the host, or add the file to files.expose")
	}
	for _, path := range slices.Sorted(maps.Keys(r.replaced)) {
		_, now, _ := readSettings(path)
		for _, e := range now {
			if !slices.Contains(r.settings[path], e) {
				notices = append(notices, fmt.Sprintf("%s gained %s during the run; if you did not set that, remove it before you run git", path, e.Name()))
			}
		}
	}
	return append(notices, r.missedCheckouts()...)
}

// missedCheckouts finds the read-only files that git meant to change, and could not.
func (r *gitReport) missedCheckouts() (notices []string) {
	w := r.plan.config.Workspace
	var isProtected []string
	for _, c := range r.plan.Protections {
		if !c.Hidden && linux.Within(c.Path, w.Root) && !linux.WithinAny(c.Path, r.plan.scan.gitDirs...) && filepath.Base(c.Path) != ".git" {
			isProtected = append(isProtected, strings.TrimPrefix(c.Path, w.Root+"/"))
		}
	}
	if r.index == nil || len(isProtected) == 0 {
		return nil
	}
	before, _ := r.index.Stat()
	if now, err := os.Lstat(w.Git.Dir + "/index"); err != nil || os.SameFile(before, now) {
		return nil
	}
	format := w.Git.Config().Get("extensions.objectformat")
	collect := func(into map[string]string) func(git.IndexEntry) {
		return func(e git.IndexEntry) {
			for _, path := range isProtected {
				if hasEnds(e.Name, path, "") && (len(e.Name) == len(path) || e.Name[len(path)] == '/') {
					into[string(e.Name)] = hex.EncodeToString(e.ID)
				}
			}
		}
	}
	was, is := map[string]string{}, map[string]string{}
	if r.firstIndex(collect(was)) != nil || git.WalkIndex(w.Git.Dir, nil, format, collect(is)) != nil {
		return nil
	}
	const lead = "%s is read-only in the jail, so git could not %s it. On the host, %s"
	for _, name := range slices.Sorted(maps.Keys(is)) {
		if path := w.Root + "/" + name; is[name] != was[name] && !git.HasContent(path, is[name]) {
			word := text.ShellWord(path)
			notices = append(notices, fmt.Sprintf(lead, path, "update", "read the change with git diff -R -- "+word+", and then run: git restore -- "+word))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(was)) {
		if path := w.Root + "/" + name; is[name] == "" && git.HasContent(path, was[name]) {
			notices = append(notices, fmt.Sprintf(lead, path, "remove", "if it should go, run: rm -- "+text.ShellWord(path)))
		}
	}
	return notices
}
