package agent

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
)

const key = "sk-real-0123456789"

func discover(name string, files, env map[string]string) *Setup {
	return Discover(name, Host{
		Read: func(path string) []byte { return []byte(files[path]) }, Env: env, Project: "/project", Home: "/home", Note: "note",
		LoggedIn: func(string) bool { return false }, Given: func(string) bool { return false },
	})
}

func (s *Setup) file(path string) string {
	for _, f := range s.Files {
		if f.Path == path {
			return f.Content
		}
	}
	return ""
}

func aiderSpellings() map[string]string {
	return map[string]string{
		"plain":          "model: mine\nopenai-api-key: KEY\n",
		"flow":           "{model: mine, openai-api-key: KEY}",
		"JSON":           "{\n\"model\": \"mine\",\n\"openai-api-key\": \"KEY\"\n}",
		"indented":       "  model: mine\n  openai-api-key: KEY\n",
		"quoted":         "model: mine\n'openai-api-key' : \"KEY\"\n",
		"escaped":        "model: mine\n\"openai-api-\\x6bey\": KEY\n",
		"explicit":       "model: mine\n? openai-api-key\n: KEY\n",
		"dashes":         "model: mine\n--openai-api-key: KEY\n",
		"tagged":         "model: mine\nopenai-api-key: !!str KEY\n",
		"next line":      "openai-api-key:\n  KEY\nmodel: mine\n",
		"literal block":  "openai-api-key: |\n  KEY\nmodel: mine\n",
		"folded block":   "openai-api-key: >-\n  KEY\nmodel: mine\n",
		"list":           "openai-api-key:\n- KEY\nmodel: mine\n",
		"alias":          "spare: &a KEY\nopenai-api-key: *a\nmodel: mine\n",
		"anchor":         "openai-api-key: &a KEY\nspare: [*a]\nmodel: mine\n",
		"aliased name":   "api-key: &a openai-api-key\n*a : KEY\nmodel: mine\n",
		"aliased list":   "spare: &a [gemini=KEY]\napi-key: *a\nopenai-api-key: KEY\nmodel: mine\n",
		"merge":          "base: &a {openai-api-key: KEY}\n<<: *a\nmodel: mine\n",
		"nested":         "a: {1: x, b: KEY}\nc: [[KEY]]\nopenai-api-key: KEY\nmodel: mine\n",
		"merged list":    "<<: [{model: mine}, {openai-api-key: KEY}]\n",
		"documents":      "---\nmodel: mine\n...\n---\nopenai-api-key: KEY\n---\n",
		"BOM":            "\ufeffopenai-api-key: KEY\nmodel: mine\n",
		"CRLF":           "model: mine\r\nopenai-api-key: KEY\r\n",
		"comments":       "# openai-api-key: KEY\nmodel: mine # was KEY\nopenai-api-key: KEY # mine\n",
		"other settings": "model: mine\nopenai-api-key: KEY\nset-env:\n- A=KEY\napi-key: [b=KEY]\n",
	}
}

func TestAidersKeyStaysOutsideHoweverItIsSpelled(t *testing.T) {
	for name, text := range aiderSpellings() {
		files := map[string]string{aiderFile: strings.ReplaceAll(text, "KEY", key)}
		// With a key in the environment too, nothing else knows that the file's is a secret.
		for inEnv, want := range map[string]string{"": key, "another": ""} {
			s := discover("aider", files, map[string]string{"OPENAI_API_KEY": inEnv})
			if got := s.file(".aider.conf.yml"); got != "model: mine\n" || s.Keys["OPENAI_API_KEY"] != want || s.Problems != nil {
				t.Errorf("%s: the jail gets %q; keys %v, problems %v", name, got, s.Keys, s.Problems)
			}
		}
	}
}

func TestSettingsThatDoNotParseAreLeftOutAndNamed(t *testing.T) {
	for _, c := range []struct{ agent, path, text string }{
		{"aider", aiderFile, "model: mine\nopenai-api-key: [KEY\n"},
		{"aider", aiderFile, "model: mine\n\topenai-api-key: KEY\n"},
		{"aider", aiderFile, "model: mine\nopenai-api-key: *KEY\n"},
		{"aider", aiderFile, "model: mine\n---\nKEY\n"},
		{"aider", aiderFile, "- mine\n- KEY\n"},
		{"claude", claudeDir + "/settings.json", `{"model": "mine", KEY}`},
		{"gemini", geminiDir + "/settings.json", `{"model": "mine"} /* KEY`},
		{"codex", codexDir + "/config.toml", "model = 'mine'\nKEY"},
	} {
		s := discover(c.agent, map[string]string{c.path: strings.ReplaceAll(c.text, "KEY", key)}, nil)
		want := c.path[strings.LastIndex(c.path, "/")+1:] + " cannot be parsed"
		if files := fmt.Sprint(s.Files); fmt.Sprint(s.Problems) != "["+want+"]" || strings.Contains(files, key) || strings.Contains(files, "mine") {
			t.Errorf("%q: problems %v, files %s", c.text, s.Problems, files)
		}
	}
}

func TestJSONWithComments(t *testing.T) {
	for _, text := range []string{
		`{"theme": "a//b"}`, "\ufeff{\r\n\"theme\": \"a//b\"\r\n}\r\n", `{"theme": /* "x" */ "a//b",} // last`, "// first\n{\"theme\": \"a//b\"}",
	} {
		s := discover("copilot", map[string]string{copilotDir + "/settings.json": text}, nil)
		if got := s.file(".copilot/settings.json"); !strings.Contains(got, `"theme": "a//b"`) || s.Problems != nil {
			t.Errorf("%q gives %q, %v", text, got, s.Problems)
		}
	}
}

func TestKeyInDotenv(t *testing.T) {
	for text, want := range map[string]string{
		"GEMINI_API_KEY=k": "k", "\ufeffGEMINI_API_KEY=k\r\n": "k", "  export GEMINI_API_KEY = 'k' # mine\n": "k",
		"GEMINI_API_KEY=old\nGEMINI_API_KEY=\"k\"\n": "k", "# GEMINI_API_KEY=k\n": "", "MY_GEMINI_API_KEY=k\n": "",
	} {
		if got := discover("gemini", map[string]string{geminiDir + "/.env": text}, nil).Keys["GEMINI_API_KEY"]; got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

func TestScrub(t *testing.T) {
	d, err := parseJSON([]byte(`{"model": "m", "maxTokens": 5, "env_key": "NAME", "apiKey": "x", "mcpServers": {"a": 1},
		"list": [{"auth_token": "x", "url": "https://me:x@a.example/?k=x"}], "p": {"apiKey": "{env:A}", "http-headers": {}}}`))
	if err != nil {
		t.Fatal(err)
	}
	scrub(map[string]any(d))
	got, _ := json.Marshal(d)
	if want := `{"env_key":"NAME","list":[{"url":"https://a.example/"}],"maxTokens":5,"model":"m","p":{"apiKey":"{env:A}"}}`; string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestLoginIsTakenFromAFileAndPutBack(t *testing.T) {
	compact := func(data []byte) string { return strings.Join(strings.Fields(string(data)), "") }
	l := LoginAt("/home/.claude/.credentials.json")
	file := []byte(`{"claudeAiOauth": "old", "mcpOAuth": "own"}`)
	if got, err := l.Extract(file); err != nil || compact(got) != `{"claudeAiOauth":"old"}` {
		t.Errorf("extracted %s, %v", got, err)
	}
	if got := l.Replace(file, []byte(`{"claudeAiOauth": "new"}`)); compact(got) != `{"claudeAiOauth":"new","mcpOAuth":"own"}` {
		t.Errorf("replaced: %s", got)
	}
	if got := l.Replace([]byte(`{"claudeAiOauth": "old"}`), nil); got != nil {
		t.Errorf("after a logout: %s", got)
	}
	deep := `{"claudeAiOauth": ` + strings.Repeat("[", 5000) + strings.Repeat("]", 5000) + "}"
	for _, bad := range []string{`{"claudeAi`, deep} {
		if got, err := l.Extract([]byte(bad)); err == nil || got != nil {
			t.Errorf("%.30s gives %.30s, %v", bad, got, err)
		}
	}
}

// Plain JSON must come through with the same meaning.
func FuzzParseJSON(f *testing.F) {
	for _, seed := range []string{`{"a": "// b", "c": ["/*", "\\", "\",]"], "permission": {"z": 1}}`, `{"a": 1, /* b`, `"\`, `[1,] // c`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		d, err := parseJSON(data)
		var want, got map[string]any
		if json.Unmarshal(data, &want) != nil || want == nil {
			return
		}
		if err != nil || json.Unmarshal(d.json(), &got) != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s became %s, %v", data, d.json(), err)
		}
	})
}

// A second pass over the jail's copy must find no key, and a key from a .env file is a part of one line.
func FuzzAider(f *testing.F) {
	for _, text := range aiderSpellings() {
		f.Add(text)
	}
	f.Add("export OPENROUTER_API_KEY='k' # c")
	f.Fuzz(func(t *testing.T, text string) {
		s := discover("aider", map[string]string{aiderFile: text, "~/.aider/oauth-keys.env": text}, nil)
		if k := s.Keys["OPENROUTER_API_KEY"]; !strings.Contains(text, k) || strings.Contains(k, "\n") {
			t.Errorf("the key of %q is %q", text, k)
		}
		if again := discover("aider", map[string]string{aiderFile: s.file(".aider.conf.yml")}, nil); len(again.Keys) > 0 {
			t.Errorf("%q leaves %v", text, again.Keys)
		}
	})
}
