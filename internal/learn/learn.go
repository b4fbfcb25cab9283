// Package learn turns what a jail was denied into a profile that would allow it. All that
// it is told comes from the jail, so it only ever proposes, and leaves the risky in comments.
package learn

import (
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"cordon/internal/linux"
	"cordon/internal/proxy/endpoint"
	"cordon/internal/spec"
)

// Standing is what a plan says of a real path.
type Standing struct {
	Readable, Writable bool
	// Rule is what keeps it from the jail in spite of any grant, if something does.
	Rule string
}

// Host is where the run was.
type Host struct {
	Files     *linux.Resolver
	Home      string
	Workspace string
	Standing  func(path string) Standing
}

// Proposal is a profile in the making.
type Proposal struct {
	Host
	// read and write hold real paths. probed are directories that were only asked after.
	read, write, probed     map[string]bool
	calls, hosts, hostPorts map[string]bool
	// comments are what is not proposed, by subject.
	comments map[string]comment
}

type comment struct{ key, why string }

// Propose takes all that a run was denied.
func Propose(h Host, denials []spec.Denial, rules []endpoint.Rule) *Proposal {
	set := func() map[string]bool { return map[string]bool{} }
	p := &Proposal{h, set(), set(), set(), set(), set(), set(), map[string]comment{}}
	for _, d := range denials {
		if d.Use == spec.UseSyscall {
			p.calls[d.Subject] = true
		} else {
			p.addPath(d)
		}
	}
	for _, r := range rules {
		if r.Host.Name == endpoint.Localhost && r.Port != 0 {
			p.hostPorts[r.Port.String()] = true
		} else {
			p.hosts[r.String()] = true
		}
	}
	p.fold(p.write, true)
	p.addProbed()
	p.fold(p.read, false)
	for _, paths := range []map[string]bool{p.write, p.read} {
		maps.DeleteFunc(paths, func(path string, _ bool) bool { return covers(paths, filepath.Dir(path)) })
	}
	maps.DeleteFunc(p.read, func(path string, _ bool) bool { return covers(p.write, path) })
	return p
}

func covers(paths map[string]bool, path string) bool {
	for ; path != "/"; path = filepath.Dir(path) {
		if paths[path] {
			return true
		}
	}
	return false
}

func (p *Proposal) addPath(d spec.Denial) {
	file, err := p.Files.Resolve(d.Subject)
	use, spelled := d.Use, d.Subject
	switch {
	case linux.Missing(err) && (use == spec.UseCreate || use == spec.UseMakeDir):
		spelled, use = filepath.Dir(filepath.Clean(spelled)), spec.UseWrite
		file, err = p.Files.Resolve(spelled)
	case use == spec.UseCreate:
		use = spec.UseWrite
	case use == spec.UseMakeDir:
		use = spec.UseProbe
	}
	// Runtimes look there, and do without.
	if err != nil || linux.WithinAny(file.Path, "/proc", "/sys") || filepath.Base(filepath.Dir(file.Path)) == "nscd" {
		return
	}
	key, into, s := "read", p.read, p.Standing(file.Path)
	if use == spec.UseWrite {
		key, into = "write", p.write
	}
	// The jail needs the link too, which a grant by that spelling brings.
	path := file.Path
	// After a link, ".." leads elsewhere than it reads.
	same, _ := p.Files.Resolve(filepath.Clean(spelled))
	lacksLink := slices.ContainsFunc(file.Links, func(l linux.Link) bool { return !p.Standing(l.Path).Readable })
	if same.Path == file.Path && lacksLink && !linux.Within(file.Links[0].Path, p.Workspace) {
		path = filepath.Clean(spelled)
		s = Standing{Rule: s.Rule}
	}
	switch why := Risk(p.Host, file.Path, use == spec.UseWrite); {
	case s.Writable, s.Readable && use != spec.UseWrite:
	case s.Rule != "":
		p.comments[path] = comment{"", "no grant gives this, because " + s.Rule}
	case file.Mode.Type() == fs.ModeSocket:
		if use == spec.UseConnect {
			p.comments[path] = comment{"sockets", "WARNING: the service behind a socket acts outside the jail"}
		}
	case use == spec.UseProbe && (why != "" || file.Mode&fs.ModeDevice != 0), use == spec.UseConnect:
	case file.Mode&fs.ModeDevice != 0:
		p.comments[path] = comment{"devices", "WARNING: a device opens more of the kernel to the jail"}
	case why != "":
		if p.comments[path].key != "write" {
			p.comments[path] = comment{key, "WARNING: " + why}
		}
	case use == spec.UseProbe && file.Mode.IsDir():
		p.probed[path] = true
	default:
		into[path] = true
	}
}

// addProbed leaves out a directory that will be there as the way to something else.
func (p *Proposal) addProbed() {
	for _, paths := range []map[string]bool{p.read, p.write, maps.Clone(p.probed)} {
		for path := range paths {
			for dir := filepath.Dir(path); dir != "/"; dir = filepath.Dir(dir) {
				delete(p.probed, dir)
			}
		}
	}
	maps.Copy(p.read, p.probed)
}

// fold replaces siblings with their directory, unless that holds more than is safe.
func (p *Proposal) fold(paths map[string]bool, write bool) {
	for again := true; again; {
		again = false
		children := map[string][]string{}
		for path := range paths {
			children[filepath.Dir(path)] = append(children[filepath.Dir(path)], path)
		}
		for dir, siblings := range children {
			file, _ := p.Files.Resolve(dir)
			if len(siblings) > 1 && Risk(p.Host, file.Path, write)+Risk(p.Host, dir, write) == "" && p.Standing(file.Path).Rule == "" {
				for _, path := range siblings {
					delete(paths, path)
				}
				paths[dir] = true
				again = true
			}
		}
	}
}

// Empty reports whether there is nothing to say.
func (p *Proposal) Empty() bool {
	return len(p.read)+len(p.write)+len(p.calls)+len(p.hosts)+len(p.hostPorts)+len(p.comments) == 0
}
