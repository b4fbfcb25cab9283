package supervisor

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"os"
	"strings"
	"sync"

	"cordon/internal/credentials"
	"cordon/internal/fault"
	"cordon/internal/linux"
	"cordon/internal/plan"
	"cordon/internal/proxy"
	"cordon/internal/proxy/mitm"
	"cordon/internal/spec"
)

// prepareProxy does all of the proxy's work that can fail on the host, before the command starts.
func (r *Run) prepareProxy(ctx context.Context) (err error) {
	n := r.plan.Network()
	if !n.Proxied() {
		return nil
	}
	rootCAs := sync.OnceValue(func() *x509.CertPool { return loadCAs(n.CAs.Host) })
	config := proxy.Config{Rules: n.Rules, Upstreams: n.Upstreams, RootCAs: rootCAs, Channel: r.init.sockets, Record: r.record.Note}
	if len(n.Secrets) > 0 {
		secrets, err := r.openSecrets(ctx, n.Secrets)
		if err != nil {
			return err
		}
		if config.Interceptor, err = mitm.NewInterceptor(secrets, rootCAs); err != nil {
			return fault.New("run again", "make a certificate authority: %w", err)
		}
		r.bindings.Contents = bundles(n.CAs, config.Interceptor.CACertificate())
	}
	r.proxy, err = proxy.New(config)
	return err
}

// openSecrets reads the values, which stay in this process. The jail gets placeholders.
func (r *Run) openSecrets(ctx context.Context, planned []plan.Secret) (opened []*credentials.Secret, err error) {
	// A command may prompt at the terminal.
	stderr, _ := r.config.Stderr.(*os.File)
	r.bindings.Placeholders = map[string]string{}
	for _, s := range planned {
		var value string
		err := s.Missing
		if err == nil {
			value, err = s.Read(ctx, s.Source, stderr)
		}
		if err != nil && s.Optional {
			r.warn(err.Error() + "; the jail runs without it")
			continue
		} else if err != nil {
			return nil, err
		}
		if r.bindings.Placeholders[s.Name], err = s.SetValue(value); err != nil {
			return nil, fault.New("check what it is read from", "the value of the secret %s is unfit: %w", s.Name, err)
		}
		opened = append(opened, &s.Secret)
	}
	r.bindings.Conceal = func(text string) string {
		for _, s := range opened {
			text = s.Conceal(text)
		}
		return text
	}
	return opened, nil
}

// loadCAs takes files and directories that no jail can write.
func loadCAs(paths []string) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, path := range paths {
		files := []string{path}
		for _, entry := range linux.List(path) {
			if file, err := new(linux.Resolver).Resolve(path + "/" + entry.Name()); err == nil {
				files = append(files, file.Path)
			}
		}
		for _, file := range files {
			text, _ := linux.ReadFile(file)
			pool.AppendCertsFromPEM(text)
		}
	}
	return pool
}

// bundles returns the files by which the jail's clients trust the run's own CA, besides their usual ones.
func bundles(cas plan.CAs, own []byte) map[string]spec.Content {
	bundleOf := func(paths []string) string {
		const room = 8 << 10
		var bundle strings.Builder
		for _, path := range paths {
			data, _ := linux.ReadFile(path)
			if bundle.Cap() == 0 {
				bundle.Grow(len(data) + room)
			}
			mitm.WriteCertificates(&bundle, data)
		}
		_ = pem.Encode(&bundle, &pem.Block{Type: "CERTIFICATE", Bytes: own})
		return bundle.String()
	}
	bundle := bundleOf(cas.Bundle)
	files := map[string]spec.Content{plan.BundlePath: spec.Content(bundle), plan.NodeBundlePath: spec.Content(bundleOf(cas.NodeBundle))}
	if cas.Keystore != "" {
		existing, _ := linux.ReadFile(cas.Keystore)
		files[plan.KeystorePath] = spec.Content(mitm.JavaKeystore(existing, bundle, own))
	}
	return files
}

func (r *Run) controlDir() string { return r.plan.Store().ControlDir(r.plan.Workspace().Root) }

func (r *Run) startProxy() {
	if r.proxy == nil {
		return
	}
	// Without a store the guard has warned, and "cordon allow" finds no jail.
	_ = r.proxy.TakeRequests(r.controlDir())
	r.proxy.Start(func(err error) {
		// If init is gone, it has said why.
		if !errors.Is(err, io.EOF) {
			r.abort(r.diagnose(spec.Failure(spec.StepNetwork.Failed(err))))
		}
	})
}

// closeProxy begins closing it. The result waits for that, and says what the network denied.
func (r *Run) closeProxy() (denied func() []string) {
	summary := make(chan []string, 1)
	switch {
	case r.proxy == nil:
		close(summary)
	case r.mayHaveRun:
		go func() { summary <- r.proxy.Close() }()
	default:
		// At once: the guard removes a store that this run has made, if it is empty.
		r.proxy.Close()
		_ = os.Remove(r.controlDir())
		close(summary)
	}
	return func() []string { return <-summary }
}
