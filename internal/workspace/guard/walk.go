package guard

import (
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
	"cordon/internal/pattern"
)

// maxPath leaves room under PATH_MAX for a name and a guarded path beneath it.
const maxPath = 3500

// walker reads each directory once, for all rules together.
type walker struct {
	rules  []walkRule
	enters func(dir string) bool

	mu sync.Mutex
	// idle holds a Lister for each goroutine that may yet be started.
	idle    chan *linux.Lister
	wg      sync.WaitGroup
	matches []match
	// dirs is every directory read, and notable those with something for a scan.
	dirs, notable []string
	// blocked could not be read.
	blocked []string
}

type walkRule struct {
	pattern.Rule
	prefix, suffix string
	// index is the rule's place in the list that walk was given.
	index int
}

type match struct {
	path string
	rule int
}

// walk finds what the rules with wildcards match.
func walk(rules pattern.Rules, enters func(dir string) bool) *walker {
	w := &walker{enters: enters, idle: make(chan *linux.Lister, min(runtime.GOMAXPROCS(0), 8))}
	for range cap(w.idle) {
		w.idle <- new(linux.Lister)
	}
	depths := map[string]int{}
	for i, r := range rules {
		if depth, seen := depths[r.Base]; r.Glob != "" {
			prefix, suffix := r.Ending()
			w.rules = append(w.rules, walkRule{r, prefix, suffix, i})
			if !seen || depth >= 0 && (r.Depth() < 0 || r.Depth() > depth) {
				depths[r.Base] = r.Depth()
			}
		}
	}
	for base, depth := range depths {
		inAnother := false
		for other, otherDepth := range depths {
			inAnother = inAnother || other != base && otherDepth < 0 && linux.Within(base, other)
		}
		if !inAnother && enters(base) {
			w.read(new(linux.Lister), base, depth)
		}
	}
	w.wg.Wait()
	slices.SortFunc(w.matches, func(a, b match) int { return strings.Compare(a.path, b.path) })
	return w
}

func (w *walker) read(lister *linux.Lister, dir string, depth int) {
	var subdirs []string
	var matches []match
	isNotable := false
	err := lister.Each(dir, func(name []byte, kind byte) {
		isNotable = isNotable || notable(name)
		before := len(matches)
		for i := range w.rules {
			r := &w.rules[i]
			if hasEnds(name, r.prefix, r.suffix) && r.Match(dir+"/"+string(name), mayBeDir(kind)) {
				matches = append(matches, match{dir + "/" + string(name), r.index})
			}
		}
		// A scan knows its way around .git, and the objects are many.
		if kind == unix.DT_DIR && depth != 1 && (string(name) != ".git" || len(matches) > before) {
			subdirs = append(subdirs, dir+"/"+string(name))
		}
	})
	w.mu.Lock()
	w.matches = append(w.matches, matches...)
	w.dirs = append(w.dirs, dir)
	if isNotable || len(matches) > 0 {
		w.notable = append(w.notable, dir)
	}
	if err != nil && !linux.Missing(err) || len(dir) > maxPath {
		w.blocked = append(w.blocked, dir)
		subdirs = nil
	}
	w.mu.Unlock()
	for _, sub := range subdirs {
		if !w.enters(sub) {
			continue
		}
		select {
		case spare := <-w.idle:
			w.wg.Go(func() {
				w.read(spare, sub, depth-1)
				w.idle <- spare
			})
		default:
			w.read(lister, sub, depth-1)
		}
	}
}
