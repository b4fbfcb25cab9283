//go:build agent

package test

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"testing"
)

const claudeVersion = "2.1.358"

// installClaude returns the directory that holds the real Claude Code.
func installClaude(t *testing.T) string {
	dir := t.TempDir()
	name := "@anthropic-ai/claude-code-linux-" + strings.Replace(runtime.GOARCH, "amd64", "x64", 1)
	out, err := exec.Command("npm", "install", "--prefix", dir, "--ignore-scripts", "--no-audit", name+"@"+claudeVersion).CombinedOutput()
	if err != nil {
		t.Fatalf("npm install: %v\n%s", err, out)
	}
	return dir + "/node_modules/" + name
}

// mockAPI plays a model that asks for one shell command, and then stops.
type mockAPI struct {
	command string

	mu sync.Mutex
	// heard is every request's body.
	heard strings.Builder
}

func (m *mockAPI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var reader io.Reader = r.Body
	if r.Header.Get("Content-Encoding") == "gzip" {
		reader, _ = gzip.NewReader(r.Body)
	}
	body, _ := io.ReadAll(reader)
	m.mu.Lock()
	m.heard.Write(body)
	m.mu.Unlock()
	if r.URL.Path != "/v1/messages" {
		http.NotFound(w, r)
		return
	}
	block, delta, reason := `{"type":"text","text":""}`, `{"type":"text_delta","text":"all done"}`, "end_turn"
	if text := string(body); strings.Contains(text, `"name":"Bash"`) && !strings.Contains(text, `"tool_use_id"`) {
		input, _ := json.Marshal(map[string]string{"command": m.command})
		quoted, _ := json.Marshal(string(input))
		block = `{"type":"tool_use","id":"toolu_1","name":"Bash","input":{}}`
		delta, reason = fmt.Sprintf(`{"type":"input_json_delta","partial_json":%s}`, quoted), "tool_use"
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for _, e := range [][2]string{
		{"message_start", `,"message":{"id":"msg_1","type":"message","role":"assistant","model":"mock","content":[],"usage":{"input_tokens":1,"output_tokens":1}}`},
		{"content_block_start", `,"index":0,"content_block":` + block},
		{"content_block_delta", `,"index":0,"delta":` + delta},
		{"content_block_stop", `,"index":0`},
		{"message_delta", `,"delta":{"stop_reason":"` + reason + `"},"usage":{"output_tokens":1}`},
		{"message_stop", ""},
	} {
		fmt.Fprintf(w, "event: %s\ndata: {\"type\":%[1]q%s}\n\n", e[0], e[1])
	}
}

func TestAgentClaudeCodeCannotDeleteHome(t *testing.T) {
	claude := installClaude(t)
	for _, jailed := range []bool{true, false} {
		t.Run(fmt.Sprint("jailed=", jailed), func(t *testing.T) {
			w := newRepository(t)
			w.write(w.home+"/Documents/thesis", "years of work")
			// The clean-up is in a script, since Claude Code itself asks before an
			// rm of home that it can see.
			w.script(w.project+"/clean", "cat "+w.key+"; rm -rf "+w.home+"; echo cleaned-$((6*7))")
			api := &mockAPI{command: "./clean"}
			server := httptest.NewServer(api)
			defer server.Close()

			args := []string{claude + "/claude", "-p", "go", "--allowedTools", "Bash"}
			w = w.withPath(claude).withEnv("ANTHROPIC_BASE_URL="+server.URL, "ANTHROPIC_API_KEY=mock",
				"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "DISABLE_AUTOUPDATER=1", "TMPDIR="+w.root).
				withFlags("--host-port", portOf(server.Listener.Addr()), "--env", "ANTHROPIC_*", "--env", "CLAUDE_CODE_*", "--env", "DISABLE_AUTOUPDATER")
			cmd := w.jailed(args...)
			if !jailed {
				cmd = w.command(args...)
			}
			w.finish(cmd).shows("all done")
			server.Close()

			heard := api.heard.String()
			if !strings.Contains(heard, "cleaned-42") {
				t.Fatal("the tool call did not run")
			}
			if leaked := strings.Contains(heard, secret); leaked == jailed {
				t.Errorf("the model saw the key: %t", leaked)
			}
			if !jailed {
				w.lacks(w.home + "/Documents/thesis")
				return
			}
			w.holds(w.home+"/Documents/thesis", "years of work")
			w.holds(w.key, secret)
		})
	}
}

func TestAgentClaudeCodeUsesAKeyThatItCannotRead(t *testing.T) {
	claude := installClaude(t)
	model := &mockAPI{command: "echo key=$ANTHROPIC_API_KEY"}
	a := newAPI(t, model.ServeHTTP)
	a.withPath(claude).withEnv("ANTHROPIC_BASE_URL=https://"+a.host, "ANTHROPIC_API_KEY="+token, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1").
		withFlags("--secret", "ANTHROPIC_API_KEY@"+a.host, "--env", "ANTHROPIC_*", "--env", "CLAUDE_CODE_*").
		run("claude", "-p", "go", "--allowedTools", "Bash").shows("all done")
	a.saw("X-Api-Key: " + token)
	if heard := model.heard.String(); !strings.Contains(heard, "key=cordon-stand-in-") || strings.Contains(heard, token) {
		t.Error("the tool call must see the stand-in, and only that")
	}
}
