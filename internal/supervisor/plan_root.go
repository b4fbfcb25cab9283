package supervisor

import (
	"io/fs"
	"slices"

	"cordon/internal/linux"
	"cordon/internal/spec"
	"cordon/landlock"
)

const rootsOwn because = "the jail runs as root, and not everyone may read it"

// hideFromRoot matters only if root starts the jail. The command then has no
// capabilities, but still owns root's files, and needs none to use them.
func (p *planner) hideFromRoot() {
	if p.user.UID != 0 {
		return
	}
	for _, entry := range linux.List("/proc") {
		if name := entry.Name(); name[0] > '9' && entry.Type() != fs.ModeSymlink && !p.view["/proc/"+name].kind.isMount() {
			if file, err := p.files.Resolve("/proc/" + name); err == nil && isPublic(file.Mode) {
				p.makeProcReadOnly(file)
			} else if err == nil {
				p.view.mask(file.Path, file.Mode.IsDir(), rootsOwn)
			}
		}
	}
	for _, dir := range []string{"/etc", "/usr/local/etc"} {
		file, err := p.files.Resolve(dir)
		if err != nil || !p.view.shows(file.Path) {
			continue
		}
		// A cover falls off when the host replaces its file, as passwd(1) does with
		// /etc/shadow. So Landlock grants only the public parts, which then holds.
		rules, public := p.hideSecrets(file.Path)
		if m := p.view[file.Path]; m.kind == hostRead && !public {
			m.access = 0
			p.view[file.Path] = m
			p.plan.spec.rules = append(p.plan.spec.rules, rules...)
		}
	}
}

func isPublic(mode fs.FileMode) bool {
	return mode&0o004 != 0 && (!mode.IsDir() || mode&0o001 != 0)
}

// hideSecrets covers all in dir that not everyone may read, unless it was granted
// by name. It returns the rules that grant the rest, and whether that is all.
func (p *planner) hideSecrets(dir string) (rules []spec.Rule, public bool) {
	public = true
	for _, entry := range linux.List(dir) {
		if entry.Type() == fs.ModeSymlink {
			continue
		}
		info, err := entry.Info()
		if err != nil {
			continue
		}
		path, whole := dir+"/"+entry.Name(), isPublic(info.Mode())
		switch {
		case slices.Contains(p.chosen, path):
			whole = true
		case !whole && !slices.ContainsFunc(p.chosen, func(c string) bool { return linux.Within(c, path) }):
			p.view.mask(path, info.IsDir(), rootsOwn)
		case info.IsDir():
			var inner []spec.Rule
			if inner, whole = p.hideSecrets(path); !whole {
				rules = append(rules, inner...)
			}
		}
		if whole {
			rules = append(rules, spec.Rule{Path: path, Access: landlock.Read})
		}
		public = public && whole
	}
	return rules, public
}
