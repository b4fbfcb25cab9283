// Package learn turns what a jail was denied into a profile that would allow it. All that
// it is told comes from the jail, so it only ever proposes, and leaves the risky in comments.
package learn

import (
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/linux"
	"cordon/internal/proxy/endpoint"
	"cordon/internal/spec"
)

// Standing is what a plan says of a real path.
type Standing struct {
	Readable, Writable bool
	// Rule is what keeps it from the jail in spite of any grant, if something does.
	Rule string
	// Exposable is true of a hidden .env file, for which files.expose lifts the Rule.
	Exposable bool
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
	case s.Exposable:
		p.comments[path] = comment{"expose", "WARNING: " + s.Rule + "; this, or --expose, gives the jail all its values"}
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

const (
	// credentials are under home.
	credentials = `.azure .boto .bundle/config .cargo/credentials .cargo/credentials.toml .claude .claude.json .codex .config/gcloud
		.config/gh .config/git/credentials .config/glab-cli .config/google-chrome .config/chromium .config/BraveSoftware .config/hub
		.config/op .config/rclone .config/sops .config/containers/auth.json .config/github-copilot .docker .gem/credentials .gemini
		.gradle/gradle.properties .kube .local/share/keyrings .local/share/kwalletd .m2/settings.xml .mozilla .my.cnf .oci
		.password-store .pki .s3cfg .terraform.d .terraformrc .thunderbird .vault-token .yarnrc.yml .bash_history .zsh_history
		.psql_history .python_history`
	// secretNames hold credentials wherever they are.
	secretNames = `.ssh .gnupg .aws .netrc .npmrc .pypirc .pgpass .git-credentials .env credentials credentials.json secrets id_rsa
		id_ecdsa id_ed25519`
	// broad are under home, and hold many programs' files.
	broad = `.cache .config .local .local/share .local/state Desktop Documents Downloads`
	// startUp are under home, and run by the host unasked.
	startUp = `.bashrc .bash_profile .bash_login .profile .zshrc .zshenv .zprofile .gitconfig .config/git .config/fish
		.config/autostart .config/systemd .local/bin bin .vimrc .config/nvim`
)

func isSecretName(name string) bool {
	return slices.Contains(strings.Fields(secretNames), name) || strings.HasPrefix(name, ".env.") ||
		slices.Contains([]string{".key", ".p12", ".pfx", ".kdbx"}, filepath.Ext(name))
}

// Risk says what is dangerous about granting a real path, if anything.
func Risk(p Host, path string, write bool) string {
	under := func(names string, test func(place string) bool) bool {
		return slices.ContainsFunc(strings.Fields(names), func(name string) bool {
			place, _ := p.Files.Resolve(p.Home + "/" + name)
			return test(place.Path)
		})
	}
	overlaps := func(place string) bool {
		_, err := p.Files.Resolve(place)
		return linux.Within(path, place) || err == nil && linux.Within(place, path)
	}
	switch {
	case strings.Count(path, "/") < 2, linux.Within(p.Home, path), linux.Within(p.Workspace, path) && path != p.Workspace,
		slices.Contains([]string{"/var/lib", "/var/log", "/var/tmp", "/run/user"}, path),
		under(broad, func(place string) bool { return place == path }):
		return "this holds far more than the command can need; name something within it"
	case under(credentials, overlaps), under(secretNames, overlaps), linux.Within(path, "/run/secrets"),
		slices.ContainsFunc(strings.Split(path, "/"), isSecretName), holdsSecretName(path):
		return "this holds credentials, which the jail could then send to any allowed host; see docs/secrets.md"
	case write && (under(startUp, overlaps) || linux.WithinAny(path, "/etc", "/usr", "/opt", "/boot")):
		return "the host runs or obeys what is there"
	}
	return ""
}

func holdsSecretName(dir string) (found bool) {
	_ = new(linux.Lister).Each(dir, func(name []byte, _ byte) { found = found || isSecretName(string(name)) })
	return found
}
