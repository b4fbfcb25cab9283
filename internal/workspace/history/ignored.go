package history

import (
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"cordon/internal/git"
	"cordon/internal/linux"
	"cordon/internal/workspace/tree"
)

// rebuilt are the directories that a package manager or a build makes again.
var rebuilt = []string{"node_modules", ".venv", "venv", ".tox", "target", ".gradle", ".next", ".nuxt", ".turbo", ".terraform"}

// ignored finds the large trees that git ignores. An earlier jail may have written
// .gitignore, so that alone never leaves anything out. It knows only the plain patterns,
// and whatever it does not know is copied.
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
		err := git.WalkIndex(r.gitDir, nil, "sha1", func(e git.IndexEntry) {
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
	return strings.Split(string(text), "\n")
}

func (g ignored) has(dir string) bool {
	const maxDepth = 32
	if strings.Count(dir, "/") > maxDepth || strings.Contains("/"+dir+"/", "/.git/") {
		return false
	}
	found := slices.Contains(g.patterns(dir), "*")
	for above := dir; above != tree.Top; {
		above, _ = tree.Split(above)
		for _, line := range g.patterns(above) {
			line, negated := strings.CutPrefix(strings.TrimSuffix(strings.TrimSpace(line), "/"), "!")
			subject := strings.TrimPrefix(dir, above+"/")
			if line = strings.TrimPrefix(line, "**/"); !strings.Contains(line, "/") {
				subject = path.Base(dir)
			}
			if match, _ := path.Match(strings.TrimPrefix(line, "/"), subject); match && negated {
				return false
			} else if match {
				found = true
			}
		}
	}
	return found && g.tracked() != nil && !g.tracked()[dir]
}

// leaveOutLarge goes by what would have to be copied now. Of a directory that no tool
// rebuilds it leaves out only single files, or a jail could pad one to have it passed over.
func (g ignored) leaveOutLarge(listing tree.Listing) {
	const manyFiles, large, huge = 1000, 50 << 20, 1 << 30
	type weight struct{ files, bytes int64 }
	weights := map[string]weight{}
	for dir, items := range listing {
		var own weight
		for i := range items {
			if it := &items[i]; it.IsRegular() && it.Sum == (tree.Sum{}) && !it.Opaque {
				own.files, own.bytes = own.files+1, own.bytes+it.Size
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
		if i, listed := tree.Find(listing[parent], name); listed && (weights[dir].files >= manyFiles || weights[dir].bytes >= large) && g.has(dir) {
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
