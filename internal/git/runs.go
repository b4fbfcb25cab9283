package git

import (
	"path/filepath"
	"slices"
	"strings"
)

// Target is a path that git runs, or with Dir takes hooks from. It is absolute, or
// relative to the work tree, and need not exist.
type Target struct {
	Path string
	Dir  bool
}

// commands hold shell text. A * stands for any subsection.
var commands = []string{
	"core.fsmonitor", "core.editor", "core.pager", "core.sshcommand", "core.gitproxy", "core.alternaterefscommand",
	"sequence.editor", "interactive.difffilter", "hook.*.command", "filter.*.clean", "filter.*.smudge", "filter.*.process",
	"diff.external", "diff.*.textconv", "diff.*.command", "merge.*.driver", "difftool.*.cmd", "mergetool.*.cmd",
	"browser.*.cmd", "man.*.cmd", "guitool.*.cmd", "trailer.*.cmd", "trailer.*.command", "tar.*.command",
	"gpg.*.defaultkeycommand", "gc.recentobjectshook", "uploadpack.packobjectshook", "remote.*.uploadpack",
	"remote.*.receivepack", "imap.tunnel", "instaweb.httpd", "lfs.*.clean", "lfs.*.smudge",
	"sendemail.tocmd", "sendemail.cccmd", "sendemail.headercmd", "sendemail.sendmailcmd",
	"sendemail.*.tocmd", "sendemail.*.cccmd", "sendemail.*.headercmd", "sendemail.*.sendmailcmd",
}

// programs hold a path, which no shell reads.
var programs = []string{
	"core.askpass", "gpg.program", "gpg.*.program", "difftool.*.path", "mergetool.*.path", "browser.*.path", "man.*.path",
	"sendemail.smtpserver", "sendemail.*.smtpserver", "lfs.*.path",
}

// Runs returns what the setting makes git run. Of a command, that is every word that can
// name a script. A program that is found on PATH is not among them.
func (e Setting) Runs(home string) []Target {
	name, path := e.pattern(), e.Path(home)
	shell, isShell := strings.CutPrefix(e.Value, "!")
	switch {
	case e.NoValue || path == "":
		return nil
	case name == "core.hookspath":
		return []Target{{path, true}}
	case name == "init.templatedir":
		return []Target{{path + "/hooks", true}}
	case slices.Contains(programs, name):
		if strings.Contains(path, "/") {
			return []Target{{Path: path}}
		}
	case name == "core.fsmonitor":
		return Scripts(path, home)
	case slices.Contains(commands, name), e.Section == "pager", name == "lfs.*.args":
		return Scripts(e.Value, home)
	case e.Section == "credential" && e.Key == "helper":
		if isShell || filepath.IsAbs(shell) {
			return Scripts(shell, home)
		}
		return Scripts("git credential-"+shell, home)
	case e.Section == "alias" && !isShell:
		return Scripts("git "+shell, home)
	case isShell && (e.Section == "alias" || name == "submodule.*.update"):
		return Scripts(shell, home)
	case e.leads() && strings.HasPrefix(e.Value, "ext::"):
		return Scripts(e.Value[len("ext::"):], home)
	}
	return nil
}

// Scripts returns every word of shell text that can name a script.
func Scripts(text, home string) []Target {
	f := finder{home: home, seen: map[string]bool{}}
	f.text(text, 0)
	return f.found
}

// finder collects the scripts that shell text names. It errs on the side of too many.
type finder struct {
	home string
	// dir is where the last cd went. That may have been in a subshell, so both places count.
	dir   string
	seen  map[string]bool
	found []Target
}

func (f *finder) text(text string, depth int) {
	const maxDepth = 4
	if depth <= maxDepth {
		for _, words := range splitCommands(text, f.home) {
			f.command(words, depth)
		}
	}
}

var (
	// leaders are followed by a command.
	leaders = []string{"!", "{", "if", "then", "elif", "else", "while", "until", "do", "exec", "command", "env", "time", "nohup"}
	// interpreters run a file whatever its name looks like.
	interpreters = []string{
		".", "source", "sh", "bash", "dash", "zsh", "ksh", "fish", "python", "perl", "ruby", "node", "php", "lua", "tclsh", "pwsh",
	}
	// inert programs run none of their arguments.
	inert = []string{"echo", "printf", "test", "[", "[[", "exit", "return", "rm", "mkdir", "touch", "ls", "grep", "cut", "tr", "tee"}
)

func (f *finder) command(words []string, depth int) {
	for len(words) > 0 && (slices.Contains(leaders, words[0]) || isAssignment(words[0])) {
		if _, value, _ := strings.Cut(words[0], "="); strings.Contains(value, "/") {
			f.text(value, depth+1)
		}
		words = words[1:]
	}
	if len(words) == 0 {
		return
	}
	if strings.Contains(words[0], "/") {
		f.add(words[0])
	}
	switch program, args := filepath.Base(words[0]), words[1:]; {
	case program == "git":
		f.gitArguments(args, depth)
	case program == "cd" && len(args) > 0:
		f.dir = filepath.Clean(args[len(args)-1])
	case !slices.Contains(inert, program):
		f.arguments(words, depth)
	}
}

func isAssignment(word string) bool {
	name, _, found := strings.Cut(word, "=")
	return found && name != "" && name[0] != '-' && strings.Trim(name, nameBytes+"_") == ""
}

// gitArguments are data, but for those that git hands to a shell.
func (f *finder) gitArguments(args []string, depth int) {
	for i, arg := range args {
		rest := args[i+1:]
		command, isExec := strings.CutPrefix(arg, "--exec=")
		switch {
		case isExec:
			f.text(command, depth+1)
		case len(rest) == 0:
		case arg == "--exec", arg == "-x" && (args[0] == "rebase" || args[0] == "difftool"):
			f.text(rest[0], depth+1)
		case arg == "foreach", arg == "run" && args[0] == "bisect":
			f.text(strings.Join(rest, " "), depth+1)
			return
		}
	}
}

func (f *finder) arguments(words []string, depth int) {
	awaitsScript := false
	for i, word := range words[1:] {
		before := words[i]
		awaitsScript = awaitsScript || slices.Contains(interpreters, before) ||
			slices.Contains(interpreters, strings.TrimRight(filepath.Base(before), "0123456789."))
		isOption := strings.HasPrefix(word, "-")
		switch _, value, _ := strings.Cut(word, "="); {
		case isOption && strings.Contains(value, "/"):
			f.text(value, depth+1)
		case isOption:
		case before == "eval", awaitsScript && before[0] == '-' && strings.HasSuffix(before, "c"):
			f.text(word, depth+1)
		case awaitsScript && before == "-m":
			module := strings.ReplaceAll(word, ".", "/")
			f.add(module + ".py")
			f.add(module + "/__main__.py")
		case awaitsScript, strings.ContainsAny(word, "/."):
			f.add(word)
		}
		awaitsScript = awaitsScript && isOption
	}
}

// add passes over a word that is known only when it runs, and one that can only be a directory.
func (f *finder) add(word string) {
	const maxPath = 4096
	last := word[strings.LastIndexByte(word, '/')+1:]
	if strings.ContainsAny(word, unknown+"%*?\n") || strings.Contains(word, "://") || strings.HasPrefix(word, "/dev/") ||
		last == "" || last == "." || last == ".." || len(word) > maxPath {
		return
	}
	// Not cleaned: ".." after a link leads elsewhere.
	for strings.HasPrefix(word, "./") {
		word = strings.TrimLeft(word[1:], "/")
	}
	paths := []string{word}
	if f.dir != "" && f.dir != "." && len(f.dir) < maxPath && !filepath.IsAbs(word) && !strings.Contains(f.dir, unknown) {
		paths = append(paths, f.dir+"/"+word)
	}
	for _, path := range paths {
		if !f.seen[path] {
			f.seen[path] = true
			f.found = append(f.found, Target{Path: path})
		}
	}
}
