package supervisor

import (
	"crypto/x509"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"cordon/internal/git"
	"cordon/internal/linux"
	"cordon/internal/spec"
)

// caVariables each name a file of certificate authorities. Node's adds to those
// that it has built in, and the others replace a client's own.
var caVariables = []string{
	nodeCAs, "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO",
	"NIX_SSL_CERT_FILE", "PIP_CERT", "AWS_CA_BUNDLE", "DENO_CERT", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
}

var systemBundles = []string{
	"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
	"/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem",
}

const (
	nodeCAs = "NODE_EXTRA_CA_CERTS"

	ownBundle     = spec.OwnDir + "/ca-bundle.pem"
	ownNodeBundle = spec.OwnDir + "/ca-extra.pem"
	ownKeystore   = spec.OwnDir + "/cacerts"
)

// trustPlan is whom the host and the jail believe about a server's name. All its paths
// are real ones.
type trustPlan struct {
	// host is what the supervisor verifies servers by. No profile has a say in it.
	host []string
	// jail is what the jail's clients would trust without the run's own authority.
	jail, node []string
	keystore   string

	once   sync.Once
	loaded *x509.CertPool
}

// pool is read when it is first needed, from files that no jail can write.
func (t *trustPlan) pool() *x509.CertPool {
	t.once.Do(func() {
		t.loaded = x509.NewCertPool()
		for _, path := range t.host {
			files := []string{path}
			for _, entry := range linux.List(path) {
				if file, err := new(linux.Resolver).Resolve(path + "/" + entry.Name()); err == nil {
					files = append(files, file.Path)
				}
			}
			for _, file := range files {
				text, _ := linux.ReadFile(file)
				t.loaded.AppendCertsFromPEM(text)
			}
		}
	})
	return t.loaded
}

// addCAs brings the host's private authorities into the jail.
func (p *planner) addCAs() {
	for _, name := range caVariables {
		path := p.user.Env[name]
		if _, taken := p.env[name]; taken || !filepath.IsAbs(path) {
			continue
		}
		if file, ok := p.Peek(path); ok && file.Mode.IsRegular() && (p.view.shows(file.Path) || !holdsKey(file.Path)) {
			p.offer(path, because("$"+name+" names it"))
		}
		if p.reaches(filepath.Clean(path)) {
			p.pass(name)
		}
	}
	if n := &p.plan.network; n.proxied() && (n.proxies.NeedTrust() || len(p.policy.Secrets) > 0) {
		paths := slices.Concat(systemBundles, filepath.SplitList(p.user.Env["SSL_CERT_DIR"]))
		for _, name := range caVariables {
			paths = append(paths, p.user.Env[name])
		}
		n.trust.host = p.realPaths(paths, func(file linux.File) bool {
			_, planted := p.plantedLink(file)
			return !planted && !linux.WithinAny(file.Path, p.untrusted...)
		})
	}
}

func holdsKey(path string) bool {
	text, err := linux.ReadFile(path)
	return err != nil || strings.Contains(string(text), "PRIVATE KEY")
}

func (p *planner) realPaths(paths []string, keep func(linux.File) bool) (found []string) {
	for _, path := range paths {
		if !filepath.IsAbs(path) {
			continue
		}
		if file, err := p.files.Resolve(path); err == nil && keep(file) && !slices.Contains(found, file.Path) {
			found = append(found, file.Path)
		}
	}
	return found
}

// trustRunCA plans the files by which the usual clients come to trust the run's
// own authority. Their text is filled in when the jail starts.
func (p *planner) trustRunCA(userGit git.UserConfig) {
	const why because = "it has this run's certificate authority added"
	t := &p.plan.network.trust
	// Only certificates are taken from these, and only from those that the jail sees.
	shown := func(file linux.File) bool { return file.Mode.IsRegular() && p.view.shows(file.Path) }
	paths := append(slices.Clone(systemBundles), git.Setting{Value: userGit.Main.Get("http.sslcainfo")}.Path(p.user.Home))
	for _, name := range caVariables {
		paths = append(paths, p.env[name])
	}
	t.jail, t.node = p.realPaths(paths, shown), p.realPaths([]string{p.env[nodeCAs]}, shown)
	for _, name := range caVariables {
		p.env[name] = ownBundle
	}
	p.env[nodeCAs] = ownNodeBundle
	p.view.put(mount{path: ownBundle, kind: textFile})
	p.view.put(mount{path: ownNodeBundle, kind: textFile})
	for _, path := range p.realPaths(systemBundles, shown) {
		p.replaceWith(ownBundle, path, why)
	}
	if keystores := p.realPaths(p.javaKeystores(), shown); len(keystores) > 0 {
		t.keystore = keystores[0]
		p.view.put(mount{path: ownKeystore, kind: textFile})
		for _, path := range keystores {
			p.replaceWith(ownKeystore, path, why)
		}
	}
}

// javaKeystores guesses, with the one that "java" uses first. Java reads no variable.
func (p *planner) javaKeystores() []string {
	homes := []string{p.env["JAVA_HOME"]}
	if java, err := linux.LookPath("java", "/", p.env["PATH"]); err == nil {
		file, _ := p.files.Resolve(java)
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
