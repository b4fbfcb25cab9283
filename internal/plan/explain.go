package plan

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"cordon/internal/learn"
	"cordon/internal/linux"
	"cordon/internal/pattern"
	"cordon/internal/text"
	"cordon/internal/workspace/guard"
	"cordon/landlock"
)

// Access is what a jail can do with a path of the host. jail.Access describes the values.
type Access string

// The kinds of access.
const (
	AccessWrite   Access = "write"
	AccessRead    Access = "read"
	AccessPrivate Access = "private"
	AccessHidden  Access = "hidden"
)

// Grant explains the access to one path. jail.Grant describes the fields.
type Grant struct {
	Access                     Access
	Path, Kind, Origin, Change string
}

// Grants lists the mounts, and the single files that are kept.
func (p *Plan) Grants() (list []Grant) {
	for _, n := range p.view.sorted() {
		if n.Kind.isMount() && (!linux.Within(n.Path, "/proc") || n.Path == "/proc") {
			list = append(list, p.grantOf(n))
		}
	}
	for _, root := range p.private {
		if _, listed := p.view[root.Path]; !listed {
			list = append(list, privateGrant(root))
		}
	}
	for _, f := range p.synced {
		list = append(list, f.grant())
	}
	return list
}

func (f SyncedFile) grant() Grant {
	g := Grant{Access: AccessPrivate, Path: f.Path, Kind: "state", Origin: f.origin.String()}
	if f.shared {
		g.Kind = "shared"
	}
	return g
}

func privateGrant(root guard.Private) Grant {
	return Grant{Access: AccessPrivate, Path: root.Path, Kind: "guarded", Origin: guard.RunByReason(root.By)}
}

func (p *Plan) grantOf(n Node) Grant {
	if root, isPrivate := p.privateAround(n.Path); isPrivate {
		return privateGrant(root)
	}
	g := Grant{Access: AccessRead, Origin: "every jail has it"}
	switch n.Kind {
	case HostWrite:
		g.Access = AccessWrite
	case HostSocket:
		g = Grant{Access: AccessWrite, Kind: "socket", Origin: g.Origin}
	case HostDevice:
		g = Grant{Access: AccessWrite, Kind: "device", Origin: g.Origin}
	case Cache:
		g = Grant{Access: AccessPrivate, Kind: "cache"}
	case State:
		g = Grant{Access: AccessPrivate, Kind: "state"}
		if linux.Within(string(n.Host), filepath.Dir(p.host.Store.Shared(""))) {
			g.Kind = "shared"
		}
	case Private, Proc, Devpts:
		g = Grant{Access: AccessPrivate, Origin: "the jail has its own, without the host's files"}
	default:
	}
	if n.hides() {
		g.Access = AccessHidden
	}
	g.Path = n.Path
	if n.why != nil {
		g.Origin = n.why.String()
	}
	return g
}

// Explain says what the jail can do with a path, by which rule, and how to change that.
func (p *Plan) Explain(spelled string) Grant {
	file, err := new(linux.Resolver).Resolve(linux.Join(p.host.Workspace.Dir, spelled))
	path := file.Path
	// The jail follows only the links that it can see.
	unseen := func(l linux.Link) bool { return !p.view.shows(l.Path) && p.view[l.Path].Kind != Link }
	if i := slices.IndexFunc(file.Links, unseen); i >= 0 && p.landlock == nil {
		path = file.Links[i].Path
	}

	n := p.view.at(path)
	g := p.grantOf(n)
	if root, isPrivate := p.privateAround(path); isPrivate {
		g = privateGrant(root)
	}
	by, hidden := p.hide.find(path, err != nil || file.Mode.IsDir())
	switch i := slices.IndexFunc(p.synced, func(f SyncedFile) bool { return f.Path == path }); {
	case i >= 0:
		g = p.synced[i].grant()
	case hidden && n.Kind.fromHost():
		g.Access = AccessHidden
		g.Origin = by.String()
		n.why = by
	case n.Path == "/":
		g.Access = AccessHidden
		g.Origin = "nothing grants it"
	}
	g.Path = path
	g.Change = p.howToChange(g, n)
	g.Change = p.changeUnderCeiling(g, n)
	if by, ok := p.guard.Unplanted(path); ok && g.Access == AccessWrite && errors.Is(err, os.ErrNotExist) {
		g.Origin = fmt.Sprintf("%s, but a file made there is held back from the host, because of %s", g.Origin, by)
		g.Change = "to let it through, run with --expose, or add it to files.expose"
	}
	return g
}

func (p *Plan) howToChange(g Grant, n Node) string {
	reason, builtIn := n.why.(because)
	_, byPattern := n.why.(byEntry)
	switch {
	case byPattern:
		return "no grant overrides that; remove the entry to change it"
	case g.Kind == "guarded":
		return "it starts as the host's, and writes are held until cordon restore accepts them; --expose or files.expose lets them through"
	case reason == cordonsOwn:
		return "nothing can change that"
	case n.isUntrackedEnv():
		glob := text.ShellWord(pattern.Literal(pattern.Escape(g.Path)))
		return "to see its values, run with --expose " + glob + ", or add it to files.expose; to use one token, declare it a secret"
	case builtIn && n.kept && n.Kind != HostWrite && n.Path != p.host.Workspace.Root:
		return "to lift that, add it to files.expose in a profile"
	case g.Kind == "cache":
		return "it starts as the host's, and writes are kept for this project; --ephemeral keeps none"
	case g.Kind == "state" || g.Kind == "shared":
		return "the host's is not visible, and writes are kept; --ephemeral keeps none"
	case g.Access == AccessWrite:
		return "to restrict it, add it to files.protect, or run with --hide " + text.ShellWord(pattern.Literal(pattern.Escape(g.Path)))
	case isSocket(g.Path):
		return "to connect to the host's, run with " + SocketFlag(g.Path) + ", or add it to files.sockets"
	case g.Access == AccessRead:
		return "to change it, run with --write " + text.ShellWord(g.Path) + ", or add it to files.write" + p.orLive("--write", g, n)
	}
	return "to see the host's, run with --read " + text.ShellWord(g.Path) + ", or add it to files.read" + p.orLive("--read", g, n)
}

// orLive names the command for a running jail, where that is likely to work.
func (p *Plan) orLive(flag string, g Grant, n Node) string {
	coversOwn := linux.Within(p.home, g.Path) || linux.Within(p.host.Workspace.Root, g.Path) || n.Path == g.Path && n.Kind == Private
	hasPlace := n.Kind == Private || n.Kind == HostRead && p.accessAbove(g.Path)&landlock.Write == landlock.Write
	if p.landlock != nil || coversOwn || !hasPlace || p.inWorkspace(g.Path) {
		return ""
	}
	return "; for a running jail: cordon allow " + flag + " " + text.ShellWord(g.Path)
}

// LearnHost is what "cordon learn" needs to know in order to propose a profile.
func (p *Plan) LearnHost() learn.Host {
	return learn.Host{Files: new(linux.Resolver), Home: p.home, Workspace: p.host.Workspace.Root, Standing: p.standingUnderCeiling}
}

func (p *Plan) standing(path string) learn.Standing {
	n := p.view.at(path)
	by, hidden := p.hide.find(path, true)
	_, isPrivate := p.privateAround(path)
	switch {
	case hidden:
		return learn.Standing{Rule: by.String()}
	case linux.WithinAny(path, p.ownDirs...):
		return learn.Standing{Rule: cordonsOwn.String()}
	case n.hides():
		return learn.Standing{Rule: n.why.String(), Exposable: n.isUntrackedEnv()}
	case isPrivate:
		return learn.Standing{Readable: true, Writable: true}
	case p.view[path].Kind == Link:
		return learn.Standing{Readable: true}
	case n.Kind == HostRead && n.kept && n.Path != p.host.Workspace.Root:
		return learn.Standing{Readable: true, Rule: n.why.String()}
	case n.Kind == Private, n.Kind == Proc:
		return learn.Standing{}
	}
	return learn.Standing{Readable: true, Writable: n.Kind != HostRead}
}

// FindOnHost returns the real path of the command outside the jail, to explain why it is missing inside.
func (p *Plan) FindOnHost() (string, error) {
	path, err := linux.LookPath(p.options.Args[0], p.host.Workspace.Dir, p.env["PATH"])
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}
