package plan

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"cordon/internal/linux"
	"cordon/internal/linux/terminal"
	"cordon/internal/spec"
	"cordon/internal/state"
	"cordon/internal/workspace"
	"cordon/internal/workspace/guard"
	"cordon/landlock"
	"cordon/profiles"
	"cordon/test/fixture"
)

var update = flag.Bool("update", false, "rewrite the golden files")

// scene is a made-up host: a home with a repository in it. Planning for it asks nothing of the kernel.
type scene struct {
	t                   *testing.T
	root, home, project string
	env                 map[string]string
	abi                 landlock.ABI
}

const apiKey = "sk-ant-api03-not-a-real-key-0123456789"

func newScene(t *testing.T) *scene {
	root := fixture.Dir(t)
	s := &scene{t: t, root: root, home: root + "/home", project: root + "/home/project", abi: 9}
	s.env = map[string]string{"HOME": s.home, "PATH": s.home + "/bin", "TERM": "xterm", "PRIVATE": "not passed", "TMPDIR": root + "/tmp"}
	for path, text := range map[string]string{
		"bin/tool": "", "data/public": "", "data/key.pem": "", "notes/a": "", ".cache/tool/a": "", "token": "value-of-the-token",
		".gitconfig":          "[user]\nname = Test\n[credential]\nhelper = store\n",
		"project/.git/HEAD":   "ref: refs/heads/main\n",
		"project/.git/config": "", "project/.git/objects/a": "", "project/.git/hooks/pre-commit": "",
		"project/.env": "KEY=value\n", "project/.vscode/tasks.json": "{}", "project/docs/a": "",
	} {
		fixture.Write(t, s.home+"/"+path, text)
	}
	fixture.Must(t, os.Mkdir(root+"/tmp", 0o755))
	return s
}

// policy takes the keys of one profile.
func (s *scene) policy(keys string, names ...string) *profiles.Policy {
	s.t.Helper()
	file := s.root + "/profile.toml"
	fixture.Write(s.t, file, "version = 1\n[profile.default]\n"+keys+"\n")
	policy, err := profiles.Load(profiles.Options{Files: []string{file}, Profiles: names, NoUserConfig: true, NoProject: true, NoAuto: true})
	fixture.Must(s.t, err)
	return policy
}

func (s *scene) plan(policy *profiles.Policy, o Options) (*Plan, error) {
	s.t.Helper()
	user := linux.User{UID: 1000, GID: 1000, Env: s.env, Home: s.home, AccountName: "me", AccountHome: s.home}
	host := Host{User: user, Files: new(linux.Resolver), ABI: s.abi, Terminal: terminal.Terminal{}, Name: "laptop", Nonce: "NONCE"}
	var err error
	host.Workspace, err = workspace.Find(host.Files, user, s.project, "")
	fixture.Must(s.t, err)
	host.Store = state.Open(host.Files, user)
	o.Args = []string{"tool", "an argument"}
	return New(policy, host, o)
}

// bind plays the supervisor.
func bind(p *Plan) Bindings {
	b := Bindings{Uppers: map[string]spec.HostPath{}, Placeholders: map[string]string{}, Contents: map[string]spec.Content{BundlePath: "CA"}}
	for _, cache := range p.Needs().Caches {
		b.Uppers[cache.Path] = "/slot/upper"
	}
	for _, tree := range p.Reviewed() {
		b.Uppers[tree] = "/review/upper"
	}
	if p.HasPrivate() {
		b.Shared = guard.Shared{Files: "/held/files", Configs: "/held/git", Ready: map[string]bool{}}
	}
	for _, root := range p.Private() {
		b.Shared.Ready[root.Path] = true
	}
	for _, s := range p.Network().Secrets {
		b.Placeholders[s.Name] = "PLACEHOLDER"
	}
	return b
}

// everywhere leaves out the system's own files, which differ from one machine to the next.
func (s *scene) everywhere(path string) bool {
	varies := []string{spec.OwnDir + "/nsswitch.conf", KeystorePath, "/dev/shm"}
	return path == "/proc" || linux.WithinAny(path, s.root, spec.OwnDir, "/dev") && !slices.Contains(varies, path)
}

func (s *scene) render(p *Plan) string {
	var b strings.Builder
	j := p.Lower(bind(p))
	fmt.Fprintf(&b, "label: %s\ndir: %s\nargs: %q\n", p.Label(), j.Dir, j.Args)
	fmt.Fprintf(&b, "tmp %s, processes %d, timeout %v, loopback %t, keyring %t, filter last %t, reports built %t\n",
		j.TmpSize, j.Processes, j.Timeout, j.Loopback, j.NewKeyring, j.FilterLast, j.ReportsBuilt)
	for _, line := range p.Warnings() {
		fmt.Fprintln(&b, "warning:", line)
	}
	for _, pair := range j.Env {
		fmt.Fprintln(&b, "env:", pair)
	}
	for _, socket := range j.Sockets {
		fmt.Fprintln(&b, "socket:", socket.Kind, socket.Addr)
	}
	for _, dir := range j.Kept {
		fmt.Fprintln(&b, "kept:", dir)
	}
	for _, dir := range j.HandOver {
		if s.everywhere(dir) {
			fmt.Fprintln(&b, "hand over:", dir)
		}
	}
	for _, m := range j.Mounts {
		// In a Landlock-only jail's own directory, the system's links come too.
		system := regexp.MustCompile(`NONCE/(var|run|dev|tmp$|\.cordon/nsswitch)`).MatchString(m.Path)
		if s.everywhere(m.Path) && !system {
			m.Content = spec.Content(strings.ReplaceAll(string(m.Content), s.root, ""))
			b.WriteString(renderMount(m))
		}
	}
	for _, rule := range j.Rules {
		if s.everywhere(rule.Path) || rule.Path == "/" {
			fmt.Fprintln(&b, "rule:", rule.Path, renderAccess(rule.Access))
		}
	}
	digest := regexp.MustCompile(`_[0-9a-f]{32}`)
	return digest.ReplaceAllString(strings.ReplaceAll(b.String(), s.root, ""), "_DIGEST")
}

func renderMount(m spec.Mount) string {
	kinds := map[spec.MountKind]string{
		spec.MakeDir: "mkdir", spec.MakeFile: "file", spec.MakeLink: "link", spec.Tmpfs: "tmpfs", spec.Proc: "proc", spec.Devpts: "devpts",
		spec.Rebind: "rebind", spec.BindReadOnly: "ro", spec.BindWritable: "rw", spec.BindDevice: "device",
		spec.Overlay: "overlay", spec.ReviewOverlay: "review", spec.RebindPrivate: "private",
	}
	line := fmt.Sprintf("%-7s %s", kinds[m.Kind], m.Path)
	add := func(set bool, format string, value any) {
		if set {
			line += fmt.Sprintf(format, value)
		}
	}
	add(m.Host != "" && string(m.Host) != m.Path, " host=%s", m.Host)
	add(m.From != "", " from=%s", m.From)
	add(m.Target != "", " -> %s", m.Target)
	add(m.Lower != nil, " lower=%s", m.Lower)
	add(m.Mode != 0, " mode=%o", m.Mode)
	add(m.Create, " %s", "create")
	add(m.Access != 0, " landlock=%s", renderAccess(m.Access))
	add(m.Content != "", " %.130q", m.Content)
	return line + "\n"
}

func renderAccess(a landlock.Access) string {
	names := map[landlock.Access]string{
		landlock.Read: "read", landlock.Write: "write", landlock.List: "list", landlock.ReadFile: "read-file",
		landlock.ReadFile | landlock.WriteFile | landlock.Ioctl: "device",
	}
	if name, ok := names[a]; ok {
		return name
	}
	return fmt.Sprintf("%#x", uint64(a))
}

func TestGolden(t *testing.T) {
	const stores = `files.cache = ["~/.cache/tool", "~/.cache/new"]` + "\n" + `files.state = ["~/.tool/", "~/.tool.json"]` + "\n"
	for name, c := range map[string]struct {
		keys     string
		profiles []string
		options  Options
	}{
		"default": {},
		"grants": {keys: `files.read = ["~/data"]
			files.write = ["~/notes"]
			files.hide = ["*.pem"]
			files.protect = ["/docs"]
			files.expose = [".env"]
			env.set = { MODE = "test" }
			syscalls.allow = ["@keyring"]
			limits = { processes = 50, timeout = "1h", tmp = "1M" }`},
		"writable-home": {keys: `files.write = ["~"]`},
		"read-only":     {keys: `workspace = "read"` + "\n" + `files.write = ["~"]` + "\n" + `network.mode = "none"`},
		"review":        {keys: `workspace = "review"`},
		"stores":        {keys: stores},
		"ephemeral":     {keys: stores, options: Options{Ephemeral: true}},
		"network": {keys: `network = { allow = ["example.com", "192.0.2.1:22"], host_ports = [5432] }
			env.pass = ["COPY"]
			files.read = ["~/token"]
			secrets.TOKEN = { hosts = ["api.example.com"], file = "~/token" }`},
		"agent":         {profiles: []string{"claude"}},
		"landlock-only": {keys: stores + `files.read = ["~/data"]` + "\n" + `files.hide = ["~/data/key.pem"]`, options: Options{LandlockOnly: true}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.env["ANTHROPIC_API_KEY"] = apiKey
			p, err := s.plan(s.policy(c.keys, c.profiles...), c.options)
			fixture.Must(t, err)
			got, path := s.render(p), "testdata/"+name+".golden"
			if *update {
				fixture.Write(t, path, got)
			}
			want, err := os.ReadFile(path)
			fixture.Must(t, err)
			if got != string(want) {
				t.Errorf("the plan differs from %s; if that is meant, run with -update, and read the diff\n%s", path, got)
			}
			if strings.Contains(fmt.Sprint(p.Lower(bind(p))), apiKey) {
				t.Error("init is told the key")
			}
		})
	}
}
