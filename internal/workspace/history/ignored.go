package history

import (
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"

	"cordon/internal/git"
	"cordon/internal/linux"
	"cordon/internal/workspace/tree"
)

// rebuilt are the directories that a package manager or a build makes again.
var rebuilt = []string{"node_modules", ".venv", "venv", ".tox", "target", ".gradle", ".next", ".nuxt", ".turbo", ".terraform"}

// ignored finds the large trees that git ignores. An earlier jail may have written
// .gitignore, so that alone never leaves anything out. It errs towards copying: any
// negation that may match counts, wherever it stands.
type ignored struct {
	root *tree.Root
	// tracked holds the files that git tracks, and their directories. It is nil if that is not known.
	tracked func() map[string]bool
}

func newIgnored(r *Run, root *tree.Root) ignored {
	return ignored{root, sync.OnceValue(func() map[string]bool {
		tracked := map[string]bool{}
		if _, err := os.Lstat(r.gitDir + "/index"); r.gitDir == "" || linux.Missing(err) {
			return tracked
		}
		err := git.WalkIndex(r.gitDir, nil, r.objectFormat(), func(e git.IndexEntry) {
			for dir := string(e.Name); !tracked[dir]; dir, _ = tree.Split(dir) {
				tracked[dir] = true
			}
		})
		if err != nil {
			return nil
		}
		return tracked
	})}
}

func (g ignored) patterns(dir string) []string {
	file, err := g.root.Read(tree.Join(dir, ".gitignore"))
	if err != nil {
		return nil
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, linux.MaxFileSize))
	return strings.Split(strings.ReplaceAll(strings.TrimPrefix(string(text), "\ufeff"), "\r\n", "\n"), "\n")
}

func (g ignored) has(dir string) bool {
	const maxDepth = 32
	if strings.Count(dir, "/") > maxDepth || strings.Contains("/"+dir+"/", "/.git/") {
		return false
	}
	own := g.patterns(dir)
	found := slices.Contains(own, "*") && !slices.ContainsFunc(own, func(line string) bool { return strings.HasPrefix(line, "!") })
	for above := dir; above != tree.Top; {
		above, _ = tree.Split(above)
		for _, line := range g.patterns(above) {
			line, negated := strings.CutPrefix(line, "!")
			match, certain := matchIgnore(line, strings.TrimPrefix(dir, above+"/"))
			if negated && (match || !certain) {
				return false
			}
			found = found || match && certain && line[0] != '#'
		}
	}
	return found && g.tracked() != nil && !g.tracked()[dir]
}

// matchIgnore is not certain of the rare syntax that git and doublestar read differently.
func matchIgnore(line, dir string) (match, certain bool) {
	glob := strings.TrimSuffix(strings.TrimRight(line, " "), "/")
	if !strings.Contains(glob, "/") {
		dir = path.Base(dir)
	} else if strings.HasSuffix(glob, "/**") {
		glob += "/*" // To git, that is not the directory itself.
	}
	starsInName := strings.Count(glob, "**") != strings.Count("/"+strings.ReplaceAll(glob, "/", "//")+"/", "/**/")
	if strings.ContainsAny(glob, "\\{\r\x00") || strings.Contains(glob, "[:") || starsInName {
		return false, false
	}
	match, err := doublestar.Match(strings.TrimPrefix(glob, "/"), dir)
	// A class can match a slash here, and never does in git.
	return match, err == nil && (!match || !strings.Contains(glob, "[") || !strings.Contains(dir, "/"))
}

// leaveOutLarge goes by what would have to be copied now. Of a directory that no tool
// rebuilds it leaves out only single files, or a jail could pad one to have it passed over.
func (g ignored) leaveOutLarge(listing, old tree.Listing) {
	const manyFiles, large, huge = 1000, 50 << 20, 1 << 30
	type weight struct{ files, bytes int64 }
	weights := map[string]weight{}
	for dir, items := range listing {
		if listing.Shares(old, dir) {
			continue
		}
		var own weight
		for i := range items {
			if it := &items[i]; it.IsRegular() && it.Sum == (tree.Sum{}) && !it.Opaque {
				own.files++
				own.bytes += it.Size
				it.Opaque = it.Size >= huge && g.hasOrIsUnder(tree.Join(dir, it.Name))
			}
		}
		for ; own != (weight{}) && dir != tree.Top && dir != ""; dir, _ = tree.Split(dir) {
			if isRebuilt(dir) {
				weights[dir] = weight{weights[dir].files + own.files, weights[dir].bytes + own.bytes}
			}
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(weights)) {
		parent, name := tree.Split(dir)
		i, listed := tree.Find(listing[parent], name)
		if listed && (weights[dir].files >= manyFiles || weights[dir].bytes >= large) && g.has(dir) {
			listing[parent] = slices.Clone(listing[parent])
			listing[parent][i].Opaque = true
			maps.DeleteFunc(listing, func(other string, _ []tree.Item) bool { return tree.Within(other, dir) })
		}
	}
}

func isRebuilt(dir string) bool { return slices.Contains(rebuilt, path.Base(dir)) }

func (g ignored) hasOrIsUnder(file string) bool {
	for ; file != tree.Top; file, _ = tree.Split(file) {
		if g.has(file) {
			return true
		}
	}
	return false
}
