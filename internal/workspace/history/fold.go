package history

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"cordon/internal/git"
	"cordon/internal/linux"
	"cordon/internal/workspace/guard"
	"cordon/internal/workspace/tree"
)

// Fold stands for the changes under a path that git ignores. A directory's ends in a slash.
type Fold struct {
	Path  string
	Tally Tally
}

// fold goes by the rules as the run left them. So a run can have a file ignored, but not unnoticed: the
// fold names it, and the change to the rule is shown. What git tracks or the host would run is never folded.
func (v *View) fold(named []string) {
	rules := ignoreRules{view: v, files: map[string][]string{}, tops: map[string]string{tree.Top: ""}}
	tracked := sync.OnceValue(v.tracked)
	groups := map[string][]tree.Change{}
	var shown []tree.Change
	for _, c := range v.Changes {
		top := ""
		if c.Tree == 0 && c.Path != tree.Top {
			top = rules.top(c.Path, cmp.Or(c.To, c.From).IsDir())
		}
		isAsked := slices.ContainsFunc(named, func(path string) bool { return linux.Within(path, filepath.Join(v.Trees[0], top)) })
		isPrivileged := c.To.IsRegular() && c.To.Mode&(unix.S_ISUID|unix.S_ISGID) != 0
		if top == "" || isAsked || isPrivileged || guard.RunBy(c.Path) != "" || tracked()[c.Path] {
			shown = append(shown, c)
		} else {
			groups[top] = append(groups[top], c)
		}
	}
	v.Changes = shown
	for top, changes := range groups {
		if tally := v.Count(changes); tally.Files() > 0 {
			v.Folded = append(v.Folded, Fold{top, Tally{Added: tally.Added, Modified: tally.Modified, Deleted: tally.Deleted}})
		}
	}
	slices.SortFunc(v.Folded, func(a, b Fold) int { return strings.Compare(a.Path, b.Path) })
}

func (v *View) tracked() map[string]bool {
	names := map[string]bool{}
	if v.gitDir != "" {
		format := git.Layout{Dir: v.gitDir, Common: v.common}.Config().Get("extensions.objectformat")
		_ = git.WalkIndex(v.gitDir, nil, format, func(e git.IndexEntry) { names[string(e.Name)] = true })
	}
	return names
}

// ignoreRules reads each directory's .gitignore once.
type ignoreRules struct {
	view  *View
	files map[string][]string
	// tops has, for each directory, the outermost ignored one that it is in.
	tops map[string]string
}

func (g ignoreRules) top(path string, isDir bool) string {
	if top, known := g.tops[path]; known && isDir {
		return top
	}
	dir, name := tree.Split(path)
	top := g.top(dir, true)
	if top == "" && name != ".git" && !strings.Contains("/"+path, "/.git/") && g.ignores(path, isDir) {
		top = path + map[bool]string{true: "/"}[isDir]
	}
	if isDir {
		g.tops[path] = top
	}
	return top
}

// ignores lets the last line of the nearest file decide, as git does. In doubt it is false.
func (g ignoreRules) ignores(path string, isDir bool) bool {
	const maxDepth = 32
	if strings.Count(path, "/") > maxDepth {
		return false
	}
	// A tool's directory, such as .venv, may ignore all of itself.
	if isDir && isRebuilt(path) && slices.Contains(g.lines(path), "*") {
		return true
	}
	for dir := path; dir != tree.Top; {
		dir, _ = tree.Split(dir)
		for _, line := range slices.Backward(g.lines(dir)) {
			line, negated := strings.CutPrefix(line, "!")
			match, certain := matchIgnore(line, strings.TrimPrefix(path, dir+"/"))
			if match && certain && (isDir || !strings.HasSuffix(strings.TrimRight(line, " "), "/")) || negated && !certain {
				return !negated
			}
		}
	}
	return false
}

func (g ignoreRules) lines(dir string) []string {
	if lines, known := g.files[dir]; known {
		return lines
	}
	var texts [][]byte
	if dir == tree.Top && g.view.common != "" {
		exclude, _ := linux.ReadFile(g.view.common + "/info/exclude")
		texts = append(texts, usersIgnores(), exclude)
	}
	c := tree.Change{Path: tree.Join(dir, ".gitignore")}
	text, _ := readAll(g.view.workspace[0].Read(c.Path))
	if i, changed := slices.BinarySearchFunc(g.view.all, c, tree.Compare); changed && g.view.all[i].To.IsRegular() {
		text, _ = g.view.New(g.view.all[i])
	}
	var lines []string
	for _, text := range append(texts, text) {
		for line := range strings.Lines(strings.TrimPrefix(string(text), "\ufeff")) {
			if line = strings.TrimRight(line, "\r\n"); line != "" && line[0] != '#' {
				lines = append(lines, line)
			}
		}
	}
	g.files[dir] = lines
	return lines
}

// usersIgnores reads the file that git does by default.
func usersIgnores() []byte {
	dir, _ := os.UserConfigDir()
	text, _ := os.ReadFile(dir + "/git/ignore")
	return text
}
