package guard

import (
	"slices"

	"cordon/internal/git"
	"cordon/internal/linux"
	"cordon/internal/workspace/dotenv"
)

func isEnv(name string) bool { return dotenv.IsName(name) }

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
