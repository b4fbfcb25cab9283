package dotenv

import (
	"slices"
	"strings"
	"testing"
)

func TestFileNames(t *testing.T) {
	for name, want := range map[string][2]bool{
		".env": {true, true}, ".env.local": {true, true}, ".env.production.local": {true, true}, ".env.staging": {true, false},
		".env.example": {}, ".env.local.sample": {}, ".envrc": {}, "env": {},
	} {
		if got := [2]bool{IsName(name), LoadedByAgents(name)}; got != want {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

func TestValue(t *testing.T) {
	for text, want := range map[string]string{
		"K=v": "v", "\ufeffK=v\r\n": "v", " export K = 'v' # c": "v", "K=old\nK=\"a # b\"": "a # b", "K=a#b #c": "a#b", "K=a==": "a==",
		"not an assignment\nK=v": "v", "# K=v": "", "MY_K=v": "", "A=\"\nK=v\n\"": "", "K='a\nb'": "", "K= # c": "",
	} {
		if got := Value([]byte(text), "K"); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

func TestNamesHoldNoPartOfAValue(t *testing.T) {
	for text, want := range map[string]string{
		"A=1\n\n# LEAK=1\nexport B='x' # c\r\nA=2\nC=${A}": "A B C",
		"A=\"x\nLEAK=1\n\"\nB=1":                           "A B",
		"A=\"x\\\"\nLEAK=1\n\"\nB=1":                       "A B",
		"A=`x\nLEAK=1\n`\nB=1":                             "A B",
		"A=abcd\nLEAK==\nLEAK=\nLeak=1\nB=1":               "A B",
		"# c\rLEAK=1\nB=1":                                 "B",
	} {
		if got := strings.Join(Names([]byte(text)), " "); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
	for _, value := range []string{
		`"x`, `x"y`, `x\`, `'x\'y'`, `"x\\"`, `"x"y"`, `"x"#"`, `"""`, "$(cat <<E", `"$(echo "`, "(", "{", "-----BEGIN KEY-----", "x\nmore of it",
	} {
		if got := Names([]byte("A=" + value + "\nLEAK=1\n")); slices.Contains(got, "LEAK") {
			t.Errorf("after the value %q come %q", value, got)
		}
	}
}

func steering(text string) (names string) {
	for _, a := range Steering([]byte(text)) {
		names += " " + strings.ToUpper(a.Name)
	}
	return strings.TrimSpace(names)
}

func TestSteeringKnowsTheNames(t *testing.T) {
	for name := range strings.FieldsSeq(`GOOGLE_GEMINI_BASE_URL GEMINI_SANDBOX CODE_ASSIST_ENDPOINT AIDER_TEST_CMD OPENAI_API_BASE
		TOGETHER_API_BASE ANTHROPIC_BASE_URL OPENCODE_CONFIG HTTPS_PROXY NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE NODE_OPTIONS LD_PRELOAD PATH HOME
		XDG_CONFIG_HOME GIT_CONFIG_KEY_0 EDITOR BASH_ENV BASH_FUNC_LS%% NPM_CONFIG_@A:REGISTRY OTEL_EXPORTER_OTLP_ENDPOINT PYTHONPATH`) {
		if got := steering(name + "=x"); got != name {
			t.Errorf("%s gives %q", name, got)
		}
	}
	const ordinary = "GEMINI_API_KEY=k\nGH_TOKEN=k\nNODE_ENV=test\nDATABASE_URL=pg://h/d?path=/x\nPORT=1\nGOOGLE_CLIENT_ID=1\n" +
		"NEXT_PUBLIC_BASE_URL=/\nVITE_API_BASE=/\nTRUST_PROXY=1\n# HTTP_PROXY=x\nA=1 # the path: x\nPATH=\nHOME=\"\"\nEDITOR=''\nSHELL=\n"
	if got := steering(ordinary); got != "" {
		t.Errorf("ordinary settings give %q", got)
	}
}

func TestSteeringKnowsTheSpellings(t *testing.T) {
	for _, text := range []string{
		"export\tPATH = x", "PATH: x", "PATH : x", "PATH:\nx", "PATH\n=x", "PATH=\n\n'x'", "'PATH'=x", "path=x", "\ufeffPATH=x", "\xa0PATH=x",
		"# c\rPATH=x", "# c\u2028PATH=x", "A=\"\nPATH=x\n\"", "A='1' PATH=x", "PATH= #x", "PATH=\"\nx\"", "PATH=``", "\u3000PATH\u00a0=x",
		"\xff\xfeP\x00A\x00T\x00H\x00=\x00x\x00", "\xfe\xff\x00P\x00A\x00T\x00H\x00=\x00x", "A\x00PATH=x",
	} {
		if got := steering(text); got != "PATH" {
			t.Errorf("%q gives %q", text, got)
		}
	}
}

func TestSteeringTellsVersionsApart(t *testing.T) {
	same := func(text string) bool {
		return slices.Equal(Steering([]byte(strings.ReplaceAll(text, "@", "1"))), Steering([]byte(strings.ReplaceAll(text, "@", "2"))))
	}
	for _, text := range []string{
		"PATH=@", "PATH=\"a\n@\"", "PATH=\"\n@\"", "PATH=\n'@'", "A=@\nPATH=$A", "PATH=a\nPATH=@", "PATH=\"a\\\"\n@\"",
		strings.Repeat("PATH=a\n", 1000) + "HOME=@",
	} {
		if same(text) {
			t.Errorf("a change to %.40q goes unnoticed", text)
		}
	}
	if !same("PORT=@\nPATH='a'\nHOME=b\nGEMINI_API_KEY=@") {
		t.Error("a change to an ordinary setting is noticed")
	}
}

// What the strict reading finds, the loose one must. A quoted value adds no name.
func FuzzReadings(f *testing.F) {
	f.Add("export PATH='a' # c\nB=\"x\nC=1\"\r\n")
	f.Fuzz(func(t *testing.T, text string) {
		if value := Value([]byte(text), "PATH"); value != "" && !strings.Contains(steering(text), "PATH") {
			t.Errorf("%q sets PATH to %q unnoticed", text, value)
		}
		quoted := "A=\"x" + strings.NewReplacer(`"`, `\"`, `\`, `\\`).Replace(text) + `"`
		if names := Names([]byte(quoted)); !slices.Equal(names, []string{"A"}) {
			t.Errorf("%q gives %q", quoted, names)
		}
	})
}
