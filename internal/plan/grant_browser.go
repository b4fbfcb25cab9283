package plan

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/browser"
	"cordon/internal/linux"
	"cordon/internal/spec"
)

// browserGrants is the jail's way to ask for the host's browser. It gives no access, and is of no use without
// a supervisor, so it is no part of the view that an export gets.
type browserGrants struct {
	// openerDir is where the opener really is, on a file system of the jail's own. It is empty if there is none.
	openerDir string
}

func (g *grants) addBrowser() {
	if _, passed := g.env["BROWSER"]; !passed && g.host.User.Env["BROWSER"] != "" {
		g.leaveOut(LeftOut{Setting: "BROWSER", Why: "the jail's opener asks cordon, which runs yours outside", Expected: true})
	}
	for _, dir := range []string{"/run", "/dev/shm"} {
		if g.view.view[dir].Kind == Private && !g.view.leadsIn(dir+"/cordon") {
			g.openerDir = g.scratch + dir + "/cordon"
			return
		}
	}
}

// OpenerDir is where the jail's requests for the browser arrive.
func (p *Plan) OpenerDir() string { return p.openerDir }

// AddOpener gives a jail its xdg-open. A variable that the policy sets stays as it is.
func (p *Plan) AddOpener(j *spec.Jail) {
	if p.openerDir == "" {
		return
	}
	opener := p.openerDir + "/xdg-open"
	script := spec.Mount{Path: opener, Kind: spec.MakeFile, Mode: 0o755, Content: p.script(browser.Opener), Create: true}
	j.Mounts = append(j.Mounts, script)
	if i := slices.IndexFunc(j.Env, func(pair string) bool { return strings.HasPrefix(pair, "PATH=") }); i >= 0 && !p.SetsEnv("PATH") {
		j.Env[i] = "PATH=" + p.openerDir + ":" + strings.TrimPrefix(j.Env[i], "PATH=")
	}
	add := func(name, value string) {
		if _, taken := p.env[name]; !taken {
			j.Env = append(j.Env, name+"="+value)
		}
	}
	add("BROWSER", opener)
	// Gemini CLI tries a browser only if it sees a display. Of the variables that it goes by, this one misleads no other program.
	if host := p.host.User.Env; len(p.policy.Agents) > 0 && host["DISPLAY"]+host["WAYLAND_DISPLAY"]+host["BROWSER"] != "" {
		add("MIR_SOCKET", "/dev/null")
	}
}

// LoginPages returns the pages of each login that the policy describes.
func (p *Plan) LoginPages() (pages [][]string) {
	for _, agent := range p.policy.Agents {
		for _, login := range agent.Logins {
			pages = append(pages, slices.Clone(login.Pages))
		}
	}
	return pages
}

// Browser finds the user's $BROWSER, or else xdg-open, where no jail can write. It looks anew, since few runs need it.
func (p *Plan) Browser() (browser.Program, error) {
	files := new(linux.Resolver)
	untrusted := func(path string) bool {
		file, _ := files.Resolve(path)
		return !filepath.IsAbs(path) || !p.trusts(file)
	}
	env := maps.Clone(p.host.User.Env)
	// xdg-open is a script, which runs what these two name.
	env["PATH"] = strings.Join(slices.DeleteFunc(filepath.SplitList(env["PATH"]), untrusted), ":")
	find := func(command string) []string {
		args := strings.Fields(command)
		if _, err := linux.LookPath(command, "/", env["PATH"]); err == nil {
			args = []string{command}
		}
		if len(args) == 0 {
			return nil
		}
		program, err := linux.LookPath(args[0], "/", env["PATH"])
		args[0] = program
		// An argument may be a script.
		isJails := func(word string) bool { return strings.Contains(word, "/") && untrusted(linux.Join("/", word)) }
		if err != nil || slices.ContainsFunc(args, isJails) {
			return nil
		}
		return args
	}
	chosen := slices.DeleteFunc(filepath.SplitList(env["BROWSER"]), func(command string) bool { return find(command) == nil })
	env["BROWSER"] = strings.Join(chosen, ":")
	env["PWD"] = "/"

	program := browser.Program{Args: find(append(chosen, "xdg-open")[0])}
	if program.Args == nil {
		return program, errors.New("the host has no $BROWSER or xdg-open where no jail can write; open the URL by hand")
	}
	for name, value := range env {
		program.Env = append(program.Env, name+"="+value)
	}
	return program, nil
}
