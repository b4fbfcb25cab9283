package plan

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"cordon/internal/git"
	"cordon/internal/linux"
	"cordon/internal/pattern"
	"cordon/internal/spec"
	"cordon/internal/workspace/held"
)

// ignores keeps "git add -A" from failing on files that it cannot read, and from adding leftovers.
// Git reads only one core.excludesFile, and a conditional include can pick it. So each of the
// user's is replaced, where it is set, by a copy that ends in cordon's lines.
type ignores struct {
	*ownFiles
	lines  []string
	copies int
}

func (o *ownFiles) newIgnores() *ignores {
	root := o.host.Workspace.Root
	paths := slices.Clone(o.leftovers)
	for path, n := range o.view {
		if n.hides() {
			paths = append(paths, path)
		}
	}
	var lines []string
	for _, path := range paths {
		if linux.Within(path, root) && !strings.Contains(path, "\n") {
			lines = append(lines, strings.ReplaceAll(pattern.Escape(path[len(root):]), " ", `\ `))
		}
	}
	if dir := o.host.Workspace.Git.Dir; dir != "" && !linux.Within(dir, root) {
		lines = append(lines, held.TempGlob)
	}
	slices.Sort(lines)
	return &ignores{ownFiles: o, lines: lines}
}

func isExcludesFile(s git.Setting) bool { return s.Name() == "core.excludesfile" }

// addToMain sets a file if the user has none. It comes first, so that an include outranks it.
func (i *ignores) addToMain(config git.Config) git.Config {
	if len(i.lines) > 0 && !slices.ContainsFunc(config, isExcludesFile) {
		config = slices.Concat(git.Config{{Section: "core", Key: "excludesfile"}}, config)
	}
	return i.addTo(config)
}

func (i *ignores) addTo(config git.Config) git.Config {
	if len(i.lines) == 0 {
		return config
	}
	config = slices.Clone(config)
	for n, setting := range config {
		// A relative path names another file in each repository, so it stays.
		if path := setting.Path(i.host.User.Home); isExcludesFile(setting) && (path == "" || filepath.IsAbs(path)) {
			config[n].Value = i.copyOf(path)
		}
	}
	return config
}

func (i *ignores) copyOf(path string) string {
	var users []byte
	if file, err := i.resolve(path); err == nil && i.view.shows(file.Path) {
		users, _ = linux.ReadFile(file.Path)
	}
	name := "gitignore-" + strconv.Itoa(i.copies)
	i.copies++
	i.view.putNew(textFile(spec.OwnDir+"/"+name, string(users)+"\n"+strings.Join(i.lines, "\n")+"\n"))
	return i.ownFile(name)
}
