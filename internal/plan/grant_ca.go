package plan

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/linux"
	"cordon/internal/proxy/endpoint"
	"cordon/internal/spec"
	"cordon/profiles"
)

// caVariables each name a file of CAs. Node's adds to those that it has built in, and the
// others replace a client's own.
var caVariables = []string{
	nodeCAs, "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO",
	"NIX_SSL_CERT_FILE", "PIP_CERT", "AWS_CA_BUNDLE", "DENO_CERT", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
}

const nodeCAs = "NODE_EXTRA_CA_CERTS"

var systemBundles = []string{
	"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
	"/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem",
}

// These files hold the run's own CA, so their contents come with the Bindings.
const (
	BundlePath     = spec.OwnDir + "/ca-bundle.pem"
	NodeBundlePath = spec.OwnDir + "/ca-extra.pem"
	KeystorePath   = spec.OwnDir + "/cacerts"
)

// CAs are whom the host and the jail believe about a server's name. All are real paths.
type CAs struct {
	// Host are the files and directories that the proxy verifies servers by. No profile or jail has a say in them.
	Host []string
	// Bundle, NodeBundle and Keystore are what the jail's clients would trust without the run's own CA.
	Bundle, NodeBundle []string
	Keystore           string
	// Tools are those that the user's settings for git and the toolchains name, and Inline those that they spell out, in PEM.
	// Both add to Bundle, and to Host for any server that is not among Reserved.
	Tools  []string
	Inline string
	// Reserved are the hosts that get a login, or a key of an agent's or of a built-in profile's. Their clients read no such setting.
	Reserved []endpoint.Rule
}

// addCAs brings the host's private CAs into the jail.
func (g *grants) addCAs() {
	env := g.host.User.Env
	for _, name := range caVariables {
		if _, taken := g.env[name]; taken {
			continue
		}
		if file, ok := g.Peek(env[name]); ok && file.Mode.IsRegular() && (g.view.shows(file.Path) || !holdsKey(file.Path)) {
			g.offer(env[name], because("$"+name+" names it"))
		}
		g.passIfReached(name)
	}
	if n := &g.network; n.Proxied() && (n.Upstreams.NeedTrust() || g.usesSecrets() || n.Intercepts) {
		paths := slices.Concat(systemBundles, filepath.SplitList(env["SSL_CERT_DIR"]))
		for _, name := range caVariables {
			paths = append(paths, env[name])
		}
		n.CAs.Host = g.realPaths(paths, g.trusts)
		n.CAs.Tools = g.realPaths(slices.Concat(g.userGit.CAs, g.toolCAs), g.trusts)
		n.CAs.Reserved = g.reservedHosts()
		for _, path := range slices.Sorted(maps.Keys(g.inlineCAs)) {
			n.CAs.Inline += g.inlineCAs[path]
		}
	}
}

func (g *grants) reservedHosts() (rules []endpoint.Rule) {
	for _, l := range g.logins {
		rules = append(rules, l.Rules()...)
	}
	for _, name := range g.secretNames() {
		hosts := slices.Clone(g.policy.Secrets[name].Hosts)
		rules = append(rules, hostRules(slices.DeleteFunc(hosts, func(e profiles.Entry) bool { return !e.Origin.Builtin() }))...)
	}
	for _, s := range g.bound[g.registryTokens:] {
		rules = append(rules, s.Hosts...)
	}
	return rules
}

func holdsKey(path string) bool {
	text, err := linux.ReadFile(path)
	return err != nil || strings.Contains(string(text), "PRIVATE KEY")
}

func (g *grants) realPaths(paths []string, keep func(linux.File) bool) (found []string) {
	for _, path := range paths {
		if !filepath.IsAbs(path) {
			continue
		}
		if file, err := g.resolve(path); err == nil && keep(file) && !slices.Contains(found, file.Path) {
			found = append(found, file.Path)
		}
	}
	return found
}

// trustRunCA plans the files by which the usual clients come to trust the run's own CA.
func (g *grants) trustRunCA() {
	const why because = "it has this run's certificate authority added"
	cas := &g.network.CAs

	// Only certificates are taken from these, and only from those that the jail sees.
	shown := func(file linux.File) bool { return file.Mode.IsRegular() && g.view.shows(file.Path) }
	paths := slices.Concat(systemBundles, g.userGit.CAs, g.toolCAs)
	for _, name := range caVariables {
		paths = append(paths, g.env[name])
	}
	cas.Bundle = g.realPaths(paths, shown)
	cas.NodeBundle = g.realPaths([]string{g.env[nodeCAs]}, shown)

	for _, name := range caVariables {
		g.env[name] = BundlePath
	}
	g.env[nodeCAs] = NodeBundlePath
	g.view.put(textFile(BundlePath, ""))
	g.view.put(textFile(NodeBundlePath, ""))
	// A client whose settings name its CAs reads no variable.
	for _, path := range g.realPaths(slices.Concat(systemBundles, g.toolCAs), shown) {
		g.replace(path, BundlePath, why)
	}
	for path := range g.inlineCAs {
		g.view.put(symlink(strings.TrimPrefix(path, g.scratch), g.scratch+BundlePath))
	}
	for _, path := range g.realPaths(slices.Concat(g.trustStores, g.javaKeystores()), shown) {
		cas.Keystore = cmp.Or(cas.Keystore, path)
		g.view.put(textFile(KeystorePath, ""))
		g.replace(path, KeystorePath, why)
	}
	// Without mounts no file can be replaced. Java prints a line about this variable at each start.
	if g.options.LandlockOnly && cas.Keystore != "" {
		const javaOptions = "JAVA_TOOL_OPTIONS"
		g.env[javaOptions] = strings.TrimSpace(g.env[javaOptions] + " '-Djavax.net.ssl.trustStore=" + g.scratch + KeystorePath + "'")
	}
}

// javaKeystores guesses, with the one that "java" uses first. Java reads no variable.
func (g *grants) javaKeystores() []string {
	homes := []string{g.env["JAVA_HOME"]}
	if java, err := linux.LookPath("java", "/", g.env["PATH"]); err == nil {
		file, _ := g.resolve(java)
		homes = slices.Insert(homes, 0, filepath.Dir(filepath.Dir(file.Path)))
	}
	var paths []string
	for _, home := range homes {
		if home != "" {
			paths = append(paths, home+"/lib/security/cacerts", home+"/jre/lib/security/cacerts")
		}
	}
	return append(paths, "/etc/ssl/certs/java/cacerts", "/etc/pki/ca-trust/extracted/java/cacerts")
}
