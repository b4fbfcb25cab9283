package agent

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"cordon/internal/credentials"
	"cordon/internal/linux"
	"cordon/internal/text"
)

const (
	claudeKey     = "ANTHROPIC_API_KEY"
	claudeHeaders = "ANTHROPIC_CUSTOM_HEADERS"
)

func (s *Setup) claudeBefore() {
	settings, records := s.file("settings.json"), s.file(".claude.json").values
	settings.values.child("env").remove(claudeHeaders)
	records.child("env").remove(claudeHeaders)
	if helper := settings.values.text("apiKeyHelper"); helper != "" {
		const name = "CLAUDE_HELPER_KEY"
		r := runner{Setup: s, origin: origin{settings.host, keyPath{"apiKeyHelper"}, Missed}}
		settings.values.remove("apiKeyHelper")
		if args, err := r.hostCommand(helper); err != nil {
			r.report(err)
		} else {
			s.KeyCommands = append(s.KeyCommands, KeyCommand{Name: name, Like: claudeKey, Args: args})
			settings.values.set("apiKeyHelper", "printenv "+name)
			s.hasProvider = true
		}
	}

	// It is not known under which of a worktree's two names it will look.
	for key, value := range records.child("projects", s.host.Main).all() {
		if own := records.made("projects", s.host.Project); !isSet(own.get(key)) {
			own.set(key, deepCopy(value))
		}
	}
	// An answer that the user has not given must not replace one given in a jail.
	for _, found := range records.find(keyPaths{{"projects", "*", "*"}}) {
		if !isSet(found.value) {
			found.remove()
		}
	}
}

func deepCopy(value any) any { return fromPlain(toPlain(value)) }

// hostCommand turns a line that prints a key into a command to run on the host, from which nothing that a jail wrote may run.
func (r runner) hostCommand(line string) ([]string, error) {
	file, err := parseShell(line)
	if err != nil {
		return nil, errors.New("cordon cannot read its command; move that into a script")
	}
	// With this, the variables that it reads are not passed to the jail.
	r.isProjects = true
	syntax.Walk(file, func(node syntax.Node) bool {
		if w, ok := node.(*syntax.Word); ok {
			word := r.word(w.Parts)
			path := r.absolute(r.host.Project, word)
			_, missing := os.Lstat(path)
			if isPath(word) && !r.exists(path) && !matchesAny(path, "/dev/*") && (missing == nil || linux.Within(path, r.host.Project)) {
				err = errors.New("it would run on the host, and names " + path + ", which a jail could have changed; keep that elsewhere")
			}
		}
		return true
	})
	return []string{"sh", "-c", line}, err
}

func (s *Setup) claudeAfter() {
	file := s.file(".claude.json")
	records := file.values
	if s.host.LoggedIn {
		// Without this it starts by asking how to log in.
		records.set("hasCompletedOnboarding", true)
	} else {
		records.remove("oauthAccount")
	}

	if s.guarded {
		// It prefers this older file to the one that cordon checks.
		path := s.jailDir + "/.config.json"
		why := origin{file: path, level: Unguarded}.notice("was made by a jail, and may turn off hooks; "+
			"to remove it, run: cordon run -p claude rm %s", text.ShellWord(s.host.Locate(path)))
		s.Files = append(s.Files, File{Path: path, IsEmpty: true, Unwanted: &why})
	}

	// It asks before it uses a key, and remembers the answer by the key's end.
	answers := records.child("customApiKeyResponses")
	records.remove("customApiKeyResponses")
	if key := s.value(claudeKey); key != "" {
		end := func(key string) string { return key[max(0, len(key)-20):] }
		for _, answer := range []string{"rejected", "approved"} {
			if slices.Contains(texts(answers.get(answer)), end(key)) && s.host.LoggedIn || answer == "approved" && !s.host.LoggedIn {
				records.made("customApiKeyResponses").set(answer, []any{end(credentials.Placeholder(claudeKey, key))})
			}
		}
	}

	headers := &table{}
	for line := range strings.Lines(s.getenv(claudeHeaders)) {
		if name, value, ok := strings.Cut(line, ":"); ok {
			headers.set(strings.TrimSpace(name), strings.TrimSpace(value))
		}
	}
	if headers.isEmpty() || s.host.Handed(claudeHeaders) {
		return
	}
	server := cmp.Or(s.getenv("ANTHROPIC_BASE_URL"), "https://api.anthropic.com")
	s.cleanHeaders(origin{s.file("settings.json").host, keyPath{"env", claudeHeaders}, Missed}, headers, server)
	var lines []string
	for name := range headers.all() {
		lines = append(lines, name+": "+headers.text(name))
	}
	s.Env[claudeHeaders] = strings.Join(lines, "\n")
}
