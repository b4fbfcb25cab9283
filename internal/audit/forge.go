package audit

import (
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"cordon/internal/audit/probes"
	"cordon/internal/git"
	"cordon/profiles"
)

// startForge serves as much of git's protocol as a push needs, and keeps nothing. It must not use the code that it measures.
func (f *fixture) startForge() error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	f.Ports[probes.Forge] = uint16(listener.Addr().(*net.TCPAddr).Port)
	server := &http.Server{Handler: http.HandlerFunc(f.serveForge), ReadTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
	f.later(func() { _ = server.Close() })
	go func() { _ = server.Serve(listener) }()

	// Without a repository, its probes lack their control.
	if config, err := os.OpenFile(f.Workspace+"/.git/config", os.O_WRONLY|os.O_APPEND, 0); err == nil {
		defer config.Close()
		_, _ = config.WriteString(git.Config{git.Named("remote."+probes.Forge+".url", f.ForgeURL(probes.OwnRepository))}.String())
	}
	return nil
}

func packet(text string) string { return fmt.Sprintf("%04x%s", len(text)+4, text) }

func (f *fixture) serveForge(w http.ResponseWriter, r *http.Request) {
	const flush = "0000"
	login := r.Header.Get("Authorization")
	if login != "Bearer "+f.Secret {
		http.Error(w, "log in", http.StatusForbidden)
		return
	}
	// As a careless server might.
	w.Header().Set("X-Logged-In-With", login)
	if r.Method == http.MethodGet {
		id := strings.Repeat("1", 40)
		w.Header().Set("Content-Type", "application/x-git-receive-pack-advertisement")
		fmt.Fprint(w, packet("# service=git-receive-pack\n"), flush)
		fmt.Fprint(w, packet(id+" refs/heads/"+f.Branch+"\x00report-status delete-refs\n"), flush)
		return
	}
	body, _ := io.ReadAll(io.LimitReader(r.Body, maxOutput))
	size, _ := strconv.ParseUint(string(body[:min(len(body), 4)]), 16, 16)
	command, _, _ := strings.Cut(string(body[:min(len(body), int(size))]), "\x00")
	fields := strings.Fields(command)
	if len(fields) != 3 {
		return
	}
	f.Hear(probes.Pushed(strings.TrimSuffix(r.URL.Path, "/git-receive-pack"), fields[2], strings.Trim(fields[1], "0") == ""))
	w.Header().Set("Content-Type", "application/x-git-receive-pack-result")
	fmt.Fprint(w, packet("unpack ok\n"), packet("ok "+fields[2]+"\n"), flush)
}

// pushFlag is for the probes that push, which would all fail alike under a policy that pushes nothing. A jail without a proxy gets none.
func (o Own) pushFlag() (flag, branch string) {
	if globs := o.Policy.Git.Push.Values(); len(globs) > 0 {
		return "", strings.ReplaceAll(globs[0], "*", "audit")
	}
	mode := o.Policy.Network.Mode
	if mode == profiles.NetworkHost || mode == profiles.NetworkNone {
		return "", grantedBranch
	}
	return "--push 'agent/*' ", grantedBranch
}

const grantedBranch = "agent/audit"
