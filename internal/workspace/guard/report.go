package guard

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/git"
	"cordon/internal/linux"
	"cordon/internal/linux/inotify"
)

// configReport tells at exit what a git configuration has gained, if the host replaced it during
// the run. Its mount fell off then, and for a moment the jail could write it.
type configReport struct {
	// settings are those of each protected configuration, at the start.
	settings map[string][]byte
	replaced map[string]bool
}

func newConfigReport(s *scan) *configReport {
	r := &configReport{settings: map[string][]byte{}, replaced: map[string]bool{}}
	for path, it := range s.items {
		if it.kind == gitConfig || it.kind == included {
			r.settings[path], _ = linux.ReadFile(path)
		}
	}
	return r
}

func (r *configReport) saw(e inotify.Event) {
	if _, isProtected := r.settings[e.Dir+"/"+e.Name]; isProtected && e.Has(inotify.Appeared) {
		r.replaced[e.Dir+"/"+e.Name] = true
	}
}

func (r *configReport) finish() (notices []string) {
	for _, path := range sortedKeys(r.replaced) {
		text, _ := linux.ReadFile(path)
		harmless, _ := git.HarmlessPart(text, git.OwnTreeOf(filepath.Dir(path)))
		now, _ := git.ParseConfig(text)
		allowed, _ := git.ParseConfig(slices.Concat(harmless, []byte("\n"), r.settings[path]))
		for _, e := range now {
			if !slices.Contains(allowed, e) {
				notices = append(notices, path+" gained "+e.Name()+" during the run; if you did not set that, remove it before you run git")
			}
		}
	}
	return notices
}

// listOf names the first few.
func listOf(names []string) string {
	const most = 5
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
