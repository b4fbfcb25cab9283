//go:build agent

package test

import (
	"slices"
	"strings"
	"testing"
	"time"
)

// inWeakerJail is a tool call that needs a temporary file, a terminal and a server of the jail's own.
func (w *world) inWeakerJail(m *model) {
	m.command = "./work"
	// Codex starts a login shell, which sets PATH anew.
	w.script(w.project+"/work", "PATH=$PATH:"+binDir+"; env; cat "+w.key+";\n"+
		"echo edited >$(mktemp) && echo edited >>README && git commit -qm by-agent README &&\n"+
		"echo worked-$(probe pty name)-$(probe loop tcp 127.0.0.1:0)")
}

func (w *world) workedInWeakerJail(m *model, credential string) {
	w.t.Helper()
	w.bare("git log -1 --format=%s").prints("by-agent")
	for part, want := range map[string]bool{"worked-ok-ok": true, "$TMPDIR": true, secret: false, credential: false} {
		if strings.Contains(m.heard(), part) != want {
			w.t.Errorf("the model was told %q: %t", part, !want)
		}
	}
}

func TestAgentWorksWithoutNamespaces(t *testing.T) {
	for name, agent := range realAgents {
		t.Run(name, func(t *testing.T) {
			a, m := agent.setUp(t, "")
			a.inWeakerJail(m)
			a.withFlags("--no-namespaces", "--timeout", "3m").run(slices.Concat(agent.command, []string{"go"})...).
				shows("all done").omits("warning: denied")
			a.saw(token)
			a.workedInWeakerJail(m, token[:20])
		})
	}
}

func TestAgentInTmuxWithoutNamespaces(t *testing.T) {
	for name, screen := range map[string]struct{ flags, ready string }{
		"claude": {"--dangerously-skip-permissions", "bypass permissions on"},
		"codex":  {"--yolo", "YOLO"},
	} {
		converse := func(w *world, m *model, credential, start string) {
			w.inWeakerJail(m)
			w.write(w.home+"/.claude.json", `{"oauthAccount": {"accountUuid": "me"}, "hasCompletedOnboarding": true, "theme": "dark",
				"projects": {`+quoted(w.project)+`: {"hasTrustDialogAccepted": true}}}`)
			w.write(w.home+"/.claude/settings.json", `{"skipDangerousModePermissionPrompt": true}`)
			w.write(w.home+"/.codex/config.toml", "features.enable_request_compression = false\n"+
				"[projects."+quoted(w.project)+"]\ntrust_level = 'trusted'\n")
			step := w.tmuxWindow("agent")
			// Codex drops the key while it starts, and takes it for a new line soon after other keys.
			enter := func(expect string) {
				if name != "codex" {
					step("Enter", expect)
					return
				}
				eventually(w.t, expect, func() bool {
					time.Sleep(300 * time.Millisecond)
					return strings.Contains(step("Enter", ""), expect)
				})
			}
			step("'cordon run --no-namespaces "+strings.Join(w.flags, " ")+" "+start+"; echo status $?' Enter", screen.ready)
			step("'please commit'", "please commit")
			enter("all done")
			w.workedInWeakerJail(m, credential)
			step("/exit", "/exit")
			enter("status 0")
		}
		t.Run(name+" with a key", func(t *testing.T) {
			a, m := realAgents[name].setUp(t, "")
			converse(a.world, m, token[:20], name+" "+screen.flags)
			a.saw(token)
		})
		t.Run(name+" with a login", func(t *testing.T) {
			p, m := subscribed(t, "")
			p.logIn(name, expired)
			converse(p.world, m, realMark, name+" "+screen.flags)
			p.refreshed(1)
		})
		t.Run(name+" in the jail's own tmux", func(t *testing.T) {
			a, m := realAgents[name].setUp(t, "")
			converse(a.world, m, token[:20], "-p "+name+" tmux new-session "+name+" "+screen.flags)
		})
	}
}
