package test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"cordon/jail"
)

func (w *world) cordon(args ...string) result {
	w.t.Helper()
	return w.finish(w.command(slices.Concat([]string{cordon, args[0]}, w.flags, args[1:])...))
}

func TestShow(t *testing.T) {
	w := newRepository(t)
	w.checkIn("files.read = [\"~/.ssh\"]\nfiles.hide = [\"/typo\", \"README\"]\nnetwork.allow = [\"A.Example.\"]\nenv.pass = [\"TOKEN\"]")
	w = w.withEnv("TOKEN=" + secret)
	w.cordon("show").shows("weaker than a VM").shows("Not approved")
	w.lacks(w.home + "/.local")
	w.trust()
	r := w.cordon("show").shows("profiles.toml:3").shows(`"/typo"`).shows("TOKEN").omits("Not approved").omits(secret)
	r.check(strings.Count(r.stdout, "matches nothing") == 1, "only the pattern that is a typo")

	var report struct {
		jail.Report
		Approved bool `json:"approved"`
	}
	r = w.withABI(5).withFlags("--hide", "\u202e\x1b").cordon("show", "--json").omits(secret).omits("\u202e").omits("\x1b")
	must(t, json.Unmarshal([]byte(r.stdout), &report))
	r.check(report.Isolation == "kernel-shared" && report.Approved && report.Network == "allowlist" && len(report.Gaps) >= 2 &&
		slices.Contains(report.Files, jail.Grant{Access: "read", Path: w.home + "/.ssh", Origin: w.project + "/profiles.toml:3"}) &&
		slices.Contains(report.Settings, jail.Setting{Key: "network.allow", Value: "a.example", Origin: w.project + "/profiles.toml:5"}), "the report")
}

func TestWhy(t *testing.T) {
	w := newRepository(t)
	w.write(w.project+"/.env", "")
	for path, want := range map[string][]string{
		"README":      {"write ", "workspace"},
		".git/config": {"private guarded ", "git", "cordon restore", "files.expose"},
		".env":        {"hidden ", "untracked", "files.expose"},
		".envrc":      {"write ", "held back from the host"},
		"/usr/bin":    {"read ", "builtin:base", "--write /usr/bin"},
		w.key:         {"private ", "--read " + w.key},
		"/var/lib/x":  {"hidden ", "nothing grants it"},
	} {
		r := w.cordon("why", path).succeeds()
		r.check(strings.HasPrefix(r.stdout, want[0]), "the first word %q", want[0])
		for _, part := range want[1:] {
			r.shows(part)
		}
	}
	w.cordon("why", "--host", "a.example").shows("denied a.example")
	w.withFlags("--net", "host").cordon("why", "--host", "a.example:22").shows("allowed a.example:22")
	w.cordon("why").exits(125)
	w.checkIn(`files.write = ["~/.ssh"]`)
	w.cordon("why", w.key).exits(125).says("cordon trust")
}
