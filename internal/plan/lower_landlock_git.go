package plan

import (
	"maps"
	"slices"

	"cordon/internal/text"
)

// warnOfGitIncludes is for the files that would have a copy in their place. Here only a path from ~ leads to the copy.
func (l landlockLowering) warnOfGitIncludes() {
	for _, path := range slices.Sorted(maps.Keys(l.userGit.Included)) {
		if l.planned[path].Kind == File {
			l.warn("the repository's git config includes %s, which a jail without namespaces cannot read; "+
				"if git fails on it, add --read %s", path, text.ShellWord(path))
		}
	}
}
