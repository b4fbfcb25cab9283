package supervisor

import (
	"cmp"
	"context"
	"encoding/pem"
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"cordon/internal/credentials"
	"cordon/internal/fault"
	"cordon/internal/linux"
	"cordon/internal/proxy/mitm"
	"cordon/internal/text"
)

// openSecrets fetches the values, and puts the stand-ins and the run's authority into
// what init is told. The values stay in the gateway, which is nil if there are none.
func (p *Plan) openSecrets(c *Cmd) (*mitm.Interceptor, error) {
	var opened []*credentials.Secret
	for _, s := range p.network.secrets {
		i := slices.Index(p.spec.env, s.Name+"=")
		if i < 0 {
			return nil, fault.New("give the secret another name", "%s is set by cordon, and cannot be a secret", s.Name)
		}
		value, err := s.fetch(c)
		if err != nil && s.optional {
			p.spec.env = slices.Delete(p.spec.env, i, i+1)
			p.warnings = append(p.warnings, text.Escape(err.Error()+"; the jail runs without it"))
			continue
		} else if err != nil {
			return nil, err
		}
		placeholder, err := s.SetValue(value)
		if err != nil {
			return nil, fault.New("check what it is read from", "the value of the secret %s is unfit: %w", s.Name, err)
		}
		for j, pair := range p.spec.env {
			name, other, _ := strings.Cut(pair, "=")
			p.spec.env[j] = name + "=" + s.Conceal(other)
		}
		p.spec.env[i] = s.Name + "=" + placeholder
		opened = append(opened, &s.Secret)
	}
	if len(p.network.secrets) == 0 {
		return nil, nil
	}
	interceptor, err := mitm.NewInterceptor(opened, p.network.trust.pool)
	if err != nil {
		return nil, fault.New("run again", "make a certificate authority: %w", err)
	}
	p.fillBundles(interceptor.CACertificate())
	return interceptor, nil
}

func (s *plannedSecret) fetch(c *Cmd) (string, error) {
	if s.missing != nil {
		return "", s.missing
	}
	var data []byte
	var err error
	env, from := linux.CurrentUser(c.Env).Env, "the host's variable"
	switch {
	case s.found != nil:
		data = []byte(s.found())
	case s.file != "":
		data, err = linux.ReadFile(s.file)
		from = s.file
	case s.command != nil:
		data, err = s.ask(c, env)
		from = s.command[0]
	default:
		data = []byte(env[s.Name])
	}
	// Editors add a line's end, and some a byte order mark.
	value := strings.TrimSpace(strings.TrimPrefix(string(data), "\ufeff"))
	switch {
	case err != nil:
		return "", fault.New("check that it works outside cordon", "the secret %s: %s: %w", s.Name, from, linux.Cause(err))
	case value == "":
		return "", fault.New("check that it works outside cordon", "the secret %s: %s gave nothing", s.Name, from)
	}
	return value, nil
}

// ask runs the command away from the workspace, whose settings it might obey. It can
// still prompt at the terminal.
func (s *plannedSecret) ask(c *Cmd, env map[string]string) ([]byte, error) {
	cmd := exec.CommandContext(cmp.Or(c.ctx, context.Background()), s.command[0], s.command[1:]...)
	env["PATH"], env["PWD"] = s.searchPath, "/"
	for name, value := range env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	if stderr, isFile := c.Stderr.(*os.File); isFile {
		cmd.Stderr = stderr
	}
	out := &limitedBuffer{}
	// An agent that it starts may keep its output open.
	cmd.Dir, cmd.Stdout, cmd.WaitDelay = "/", out, time.Second
	if err := cmd.Run(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return nil, err
	}
	return out.data, nil
}

type limitedBuffer struct{ data []byte }

func (b *limitedBuffer) Write(p []byte) (int, error) {
	if b.data = append(b.data, p...); len(b.data) > linux.MaxFileSize {
		return 0, io.ErrShortWrite
	}
	return len(p), nil
}

// fillBundles writes what trustRunAuthority has planned.
func (p *Plan) fillBundles(authority []byte) {
	t := &p.network.trust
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
		_ = pem.Encode(&bundle, &pem.Block{Type: "CERTIFICATE", Bytes: authority})
		return bundle.String()
	}
	bundle := bundleOf(t.jail)
	for i, m := range p.spec.mounts {
		switch content := &p.spec.mounts[i].source; m.path {
		case ownBundle:
			*content = bundle
		case ownNodeBundle:
			*content = bundleOf(t.node)
		case ownKeystore:
			existing, _ := linux.ReadFile(t.keystore)
			*content = mitm.JavaKeystore(existing, bundle, authority)
		}
	}
}
