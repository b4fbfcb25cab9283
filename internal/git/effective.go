package git

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"cordon/internal/linux"
)

// Sourced is a setting, with where the host's git finds it.
type Sourced struct {
	Setting
	// Top is the file that git opens by itself, and File the one that has the setting. Both are real paths, or empty for a variable.
	Top, File string
	// Local is true under a repository's own files.
	Local bool
	// Trusted is false if a jail can have written the file, or one that includes it. A git directory's files count as trusted.
	Trusted bool
	// ByBranch is true if it applies because of the branch that is checked out, which a jail can choose.
	ByBranch bool
}

// Effective is the configuration that git would use on the host, with every include that applies in place.
type Effective []Sourced

// Where returns the settings that pass a test.
func (list Effective) Where(test func(Sourced) bool) (kept Config) {
	for _, e := range list {
		if test(e) {
			kept = append(kept, e.Setting)
		}
	}
	return kept
}

// ReadEffective reads the system's, the user's and the repository's files, in git's order. The layout may be empty.
// head returns the full name of the branch that is checked out.
func ReadEffective(u linux.User, locate Locate, repo Layout, head func() string) Effective {
	r := reader{user: u, locate: locate, repo: repo, head: head}
	r.readAll()
	if !r.asksForURLs {
		return r.list
	}
	// As git does, it finds the addresses in a pass of its own.
	again := reader{user: u, locate: locate, repo: repo, head: head}
	for _, e := range r.list {
		if e.pattern() == "remote.*.url" {
			again.urls = append(again.urls, e.Value)
		}
	}
	again.readAll()
	return again.list
}

type reader struct {
	user   linux.User
	locate Locate
	repo   Layout
	head   func() string
	urls   []string

	list        Effective
	files       int
	asksForURLs bool
}

// systemConfig is empty if git reads none.
func systemConfig(env map[string]string) string {
	if IsTrue(env["GIT_CONFIG_NOSYSTEM"]) {
		return ""
	}
	return cmp.Or(env["GIT_CONFIG_SYSTEM"], "/etc/gitconfig")
}

func globalConfigs(u linux.User) []string {
	if only, ok := u.Env["GIT_CONFIG_GLOBAL"]; ok {
		return []string{only}
	}
	if u.Home == "" {
		return nil
	}
	return []string{u.Dir("XDG_CONFIG_HOME", ".config") + "/git/config", u.Home + "/.gitconfig"}
}

func (r *reader) readAll() {
	env := r.user.Env
	for _, path := range append([]string{systemConfig(env)}, globalConfigs(r.user)...) {
		r.read(path, Sourced{Trusted: true})
	}
	if r.repo.Common != "" {
		r.read(r.repo.Common+"/config", Sourced{Local: true, Trusted: true})
		if IsTrue(r.list.Where(func(e Sourced) bool { return e.Local }).Get("extensions.worktreeconfig")) {
			r.read(r.repo.Dir+"/config.worktree", Sourced{Local: true, Trusted: true})
		}
	}
	for _, e := range FromEnv(env) {
		r.list = append(r.list, Sourced{Setting: e, Trusted: true})
	}
}

func (r *reader) read(path string, from Sourced) {
	r.files++
	if !filepath.IsAbs(path) || r.files > maxFiles {
		return
	}
	file, trusted, err := r.locate(path)
	if err != nil || !file.Mode.IsRegular() {
		return
	}
	isGits := from.Local && linux.Within(file.Path, r.repo.Common) && len(file.Links) == 0
	from.Trusted = from.Trusted && (trusted || isGits)
	from.File = file.Path
	from.Top = cmp.Or(from.Top, file.Path)
	entries, _ := ReadConfig(file.Path)
	for _, from.Setting = range entries {
		r.list = append(r.list, from)
		if from.IsInclude() && (from.Section == "include" || r.holds(from.Subsection, filepath.Dir(file.Path))) {
			inner := from
			inner.ByBranch = from.ByBranch || strings.HasPrefix(from.Subsection, "onbranch:")
			r.read(linux.Join(filepath.Dir(path), from.Path(r.user.Home)), inner)
		}
	}
}

// holds evaluates the condition of an includeIf, in a file in dir.
func (r *reader) holds(condition, dir string) bool {
	kind, glob, _ := strings.Cut(condition, ":")
	if strings.HasSuffix(glob, "/") && kind != "hasconfig" {
		glob += "**"
	}
	switch {
	case r.repo.Dir == "":
		return false
	case kind == "gitdir" || kind == "gitdir/i":
		return r.isInDir(glob, dir, kind == "gitdir/i")
	case kind == "onbranch":
		branch, isBranch := strings.CutPrefix(r.head(), "refs/heads/")
		return isBranch && wildmatch(glob, branch)
	}
	glob, isURL := strings.CutPrefix(condition, "hasconfig:remote.*.url:")
	r.asksForURLs = r.asksForURLs || isURL
	return isURL && slices.ContainsFunc(r.urls, func(url string) bool { return wildmatch(glob, url) })
}

func (r *reader) isInDir(glob, dir string, anyCase bool) bool {
	if rest, ok := strings.CutPrefix(glob, "~/"); ok {
		home, _, _ := r.locate(r.user.Home)
		glob = home.Path + "/" + rest
	} else if rest, ok := strings.CutPrefix(glob, "./"); ok {
		glob = dir + "/" + rest
	} else if !strings.HasPrefix(glob, "/") {
		glob = "**/" + glob
	}
	spellings := []string{r.repo.Dir}
	// At the top of a work tree, git also tries the path by which the shell has come there.
	if spelled := r.user.Env["PWD"] + "/.git"; filepath.IsAbs(spelled) {
		if file, _, err := r.locate(spelled); err == nil && file.Path == r.repo.Dir {
			spellings = append(spellings, spelled)
		}
	}
	return slices.ContainsFunc(spellings, func(path string) bool {
		return wildmatch(glob, path) || anyCase && wildmatch(strings.ToLower(glob), strings.ToLower(path))
	})
}

// wildmatch is git's, where only ** crosses a slash.
func wildmatch(glob, text string) bool {
	toRegexp := strings.NewReplacer(`\*\*/`, `(?:.*/)?`, `\*\*`, `.*`, `\*`, `[^/]*`, `\?`, `[^/]`, `\[!`, `[^`, `\[`, `[`, `\]`, `]`)
	matches, _ := regexp.MatchString("^"+toRegexp.Replace(regexp.QuoteMeta(glob))+"$", text)
	return matches
}
