package agent

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/adapters/toolchain"
)

const (
	codexKey    = "OPENAI_API_KEY"
	readOnlyFix = `add --review, or workspace = "read" to a profile`
)

func (s *Setup) codexBefore() {
	// A subscription's file holds a key that the user did not choose to be billed by.
	if login := s.file("auth.json").values; login.get("tokens") != nil {
		login.remove(codexKey)
	}
	config := s.file("config.toml")
	provider := config.values.text("model_provider")
	s.hasProvider = provider != "" && provider != "openai"
	for _, f := range s.settings {
		if f.isCopied() && f.values.text("sandbox_mode") == "read-only" && s.host.Writes && s.isInUse(f) {
			s.tell(origin{f.host, keyPath{"sandbox_mode"}, Unguarded},
				"codex's own sandbox cannot start in a jail, so its commands can write the project; "+readOnlyFix)
		}
	}
	s.replaceSandboxFlag()
}

// isInUse is false of a named profile that the command does not ask for.
func (s *Setup) isInUse(f *settings) bool {
	name, isNamed := strings.CutSuffix(filepath.Base(f.host), ".config.toml")
	return !isNamed || slices.Contains(s.Args, name) || slices.Contains(s.Args, "--profile="+name)
}

func (s *Setup) codexInArgs() int {
	return slices.IndexFunc(s.Args, func(arg string) bool { return matchesAny(filepath.Base(arg), "codex codex@* codex.js") })
}

// replaceSandboxFlag lets the jail stand in for the sandbox that the command asks for, where it forbids as much.
func (s *Setup) replaceSandboxFlag() {
	start := s.codexInArgs()
	o := origin{file: "codex", level: Unguarded}
	for i := start + 1; start >= 0 && i < len(s.Args) && s.Args[i] != "--"; i++ {
		arg := s.Args[i]
		for _, mode := range []string{"workspace-write", "read-only"} {
			flag := strings.TrimSuffix(strings.Trim(arg, `"'`), mode)
			isFlag := flag == "" && matchesAny(s.Args[i-1], "-s --sandbox") ||
				matchesAny(strings.TrimRight(flag, `"'`), "-s -s= --sandbox= sandbox_mode= --config=sandbox_mode=")
			switch {
			case !isFlag || !strings.Contains(arg, mode):
			case mode == "read-only" && s.host.Writes:
				s.tell(o, "cannot start its read-only sandbox in a jail, so its commands will fail; "+readOnlyFix)
			default:
				s.Args[i] = strings.Replace(arg, mode, "danger-full-access", 1)
				s.tell(o, "cannot start its %s sandbox in a jail, so the jail takes its place; leave that flag out", mode)
			}
		}
		if arg == "--approve-for-me" || arg == "--full-auto" {
			s.tell(o, "cannot start the sandbox of %s in a jail, so its commands will fail; use --yolo", arg)
		}
	}
}

func (s *Setup) codexAfter() {
	config := s.file("config.toml").values
	if provider := config.text("model_provider"); provider == "" || provider == "openai" {
		s.Step = ""
		switch {
		case s.host.LoggedIn:
		case s.hasKey(codexKey):
			// Its own provider would want the key saved by "codex login".
			url := cmp.Or(config.text("openai_base_url"), s.host.User.Env["OPENAI_BASE_URL"], "https://api.openai.com/v1")
			config.set("model_provider", "cordon")
			own := config.made("model_providers", "cordon")
			own.set("name", "OpenAI")
			own.set("base_url", toolchain.StripLogins(url))
			own.set("env_key", codexKey)
		case !s.hasKey("CODEX_API_KEY") && !s.hasProvider:
			s.needsLogin()
		}
	}

	// It would fetch the catalogue of plugins from GitHub, but gives up if it cannot open this lock.
	s.Files = append(s.Files, File{Path: s.jailDir + "/.tmp/plugins.sync.lock/.keep", Once: true})
	if len(s.plugins) == 0 {
		config.made("features").set("plugins", false)
	}

	// Its background server would put a socket in /tmp, whatever TMPDIR says.
	if s.host.LacksTmp {
		config.made("features").set("daemon_auto_start", false)
	}

	// No setting keeps its terminal interface from fetching a tip of the day.
	if s.host.HasTerminal && s.codexInArgs() >= 0 && !slices.Contains(s.Args, "exec") {
		s.QuietOnce = append(s.QuietOnce, "raw.githubusercontent.com")
	}

	// It runs a hook only if that is trusted, and notes its trust by the path of the hook's file.
	for _, found := range s.find(keyPaths{{"hooks", "state"}}) {
		trusted := asTable(found.value)
		for key, value := range trusted.all() {
			for _, dir := range []string{s.dir, s.realPath(s.dir)} {
				if rest, ok := strings.CutPrefix(key, dir+"/"); ok {
					trusted.set(s.host.Locate(s.jailDir)+"/"+rest, value)
				}
			}
		}
	}
}
