package learn

import (
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/linux"
)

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
