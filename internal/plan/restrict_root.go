package plan

import (
	"io/fs"
	"slices"

	"cordon/internal/linux"
	"cordon/internal/spec"
	"cordon/landlock"
)

const rootsOwn because = "the jail runs as root, and not everyone may read it"

// hideFromRoot is for a jail that root starts. The command then has no capabilities, but
// still owns root's files, and needs none to use them.
func (r *restrictions) hideFromRoot() {
	for _, entry := range linux.List("/proc") {
		path := "/proc/" + entry.Name()
		isProcess := entry.Name()[0] <= '9' || entry.Type() == fs.ModeSymlink
		if isProcess || r.view.view[path].Kind.isMount() {
			continue
		}
		if file, err := r.resolve(path); err == nil && isPublic(file.Mode) {
			r.view.procReadOnly(file)
		} else if err == nil {
			r.view.mask(file.Path, file.Mode.IsDir(), rootsOwn)
		}
	}
	for _, dir := range []string{"/etc", "/usr/local/etc"} {
		file, err := r.resolve(dir)
		if err != nil || !r.view.shows(file.Path) {
			continue
		}
		// A mask falls off when the host replaces its file, as passwd(1) does with
		// /etc/shadow. So Landlock grants only the public parts, which then holds.
		rules, public := r.maskPrivateFiles(file.Path)
		if n := r.view.view[file.Path]; n.Kind == HostRead && !public {
			r.view.dropRule(n)
			r.rules = append(r.rules, rules...)
		}
	}
}

func isPublic(mode fs.FileMode) bool {
	return mode&0o004 != 0 && (!mode.IsDir() || mode&0o001 != 0)
}

// maskPrivateFiles masks all in dir that not everyone may read, unless it was granted
// by name. It returns the rules that grant the rest, and whether that is all.
func (r *restrictions) maskPrivateFiles(dir string) (rules []spec.Rule, public bool) {
	public = true
	for _, entry := range linux.List(dir) {
		if entry.Type() == fs.ModeSymlink {
			continue
		}
		info, err := entry.Info()
		if err != nil {
			continue
		}
		path := dir + "/" + entry.Name()
		whole := isPublic(info.Mode())
		var inner []spec.Rule
		switch {
		case slices.Contains(r.chosen, path):
			whole = true
		case !whole && !slices.ContainsFunc(r.chosen, func(c string) bool { return linux.Within(c, path) }):
			r.view.mask(path, info.IsDir(), rootsOwn)
		case info.IsDir():
			inner, whole = r.maskPrivateFiles(path)
		}
		if whole {
			inner = []spec.Rule{{Path: path, Access: landlock.Read}}
		}
		rules = append(rules, inner...)
		public = public && whole
	}
	return rules, public
}
