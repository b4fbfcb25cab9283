package guard

import (
	"path"
	"slices"
	"strings"

	"cordon/internal/git"
	"cordon/internal/linux"
)

// isEnv reports whether a file of this name usually holds secrets.
func isEnv(name string) bool {
	examples := []string{".example", ".sample", ".template", ".tpl", ".dist", ".defaults", ".schema"}
	return name == ".env" || strings.HasPrefix(name, ".env.") && !slices.Contains(examples, path.Ext(name))
}

// hideEnvs believes the index only where the jail cannot have made it lie: about
// what it listed before any jail ran here, and about content that matches it.
func (p *Plan) hideEnvs() {
	m := p.record
	wasTracked := setOf(m.tracked)
	m.tracked = slices.DeleteFunc(sortedKeys(p.scan.tracked), func(path string) bool { return !m.firstRun && !wasTracked[path] })
	// What was once found stays hidden in runs that would not come across it.
	m.envs = slices.DeleteFunc(sortedKeys(setOf(slices.Concat(p.scan.envs, m.envs))), func(path string) bool {
		_, err := p.scan.files.Resolve(path)
		id, listed := p.scan.tracked[path]
		// A match of content is not remembered: the jail may have added a file that the user fills in later.
		return linux.Missing(err) || listed && (m.firstRun || wasTracked[path] || git.HasContent(path, id))
	})
	for _, path := range m.envs {
		if !p.config.Expose.Covers(path, false) {
			p.hide(path, -1, ReasonEnv)
		}
	}
}
