package toolchain

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func settingsFor(t testing.TB, name string) Settings {
	for _, tc := range All() {
		for _, s := range tc.Settings {
			if strings.HasSuffix(s.To, name) {
				return s
			}
		}
	}
	t.Fatalf("no toolchain has %s", name)
	return Settings{}
}

const (
	withLogin = "https://me:hunter2@a.example/x"
	maven     = "<settings>\n  <mirrors>\n    <mirror>\n      <id>m</id>\n      <url>https://a.example/x</url>\n    </mirror>\n  </mirrors>\n</settings>\n"
)

type sample struct {
	file, want string
	spellings  []string
}

func samples() []sample {
	return []sample{
		{"go/env", "GOPROXY=https://a.example/x\n", []string{"GOPROXY=URL\nGOAUTH=hunter2\n", "GOPROXY=old\nGOPROXY=URL"}},
		{".npmrc", "registry=https://a.example/x\n", []string{
			"registry=URL\n//a.example/:_authToken=hunter2\n", "; hunter2\n  registry=URL\n", "registry=URL\r_auth=hunter2\r",
			"registry=URL\n[section]\nregistry=hunter2\n",
			"registry=URL # hunter2\n", "registry=URL;hunter2\n", "registry=https://me:hunter2#;@a.example/x#hunter2\n",
			"registry=URL\n@a # hunter2:registry=URL\n",
		}},
		{".npmrc", "cafile = \"/a#b\"\nnodedir=/it's\\;c\n", []string{
			"cafile = \"/a#b\"\nnodedir=/it's\\;c\n", "cafile = \"/a#b\" ; \"hunter2\"\nnodedir=/it's\\;c # 'hunter2'\n",
		}},
		{"pip.conf", "[global]\ncert = /a#b;c\n  /d\n", []string{
			"[global] # [hunter2]\ncert = /a#b;c # hunter2\n  /d\t; hunter2\n",
		}},
		{"pip.conf", "[global]\nindex-url = https://a.example/x\n", []string{
			"[global]\nindex-url = URL\npassword = hunter2\n", "[global] # hunter2\n  index-url = URL\n  password = hunter2\n",
			"[global]\nindex-url = URL\n  password = hunter2\n  password: hunter2\n",
			"[global]\rindex-url = URL\rpassword = hunter2\r", "[global]\nproxy =\n  cert = hunter2\nindex-url = URL\n",
		}},
		{"pip.conf", "[global]\nExtra_Index_Url:\n  https://a.example/x\n  https://b.example\n", []string{
			"[global]\nExtra_Index_Url:\n\tURL\n# hunter2\n\n\thttps://b.example\nkey: hunter2\n",
		}},
		{".yarnrc.yml", "enableScripts: false\nnpmRegistryServer: https://a.example/x\n", []string{
			"npmRegistryServer: \"URL\" # hunter2\nnpmAuthToken: hunter2\nenableScripts: false\n",
			"{enableScripts: false, npmAuthToken: hunter2, 'npmRegistryServer': 'URL'}",
			"  enableScripts: false\n  npmRegistryServer: >-\n    URL\n  npmScopes:\n    a: {npmAuthToken: hunter2}\n",
			"a: &a\n  enableScripts: false\n  npmRegistryServer: URL\n<<: *a\n",
		}},
		{".gemrc", ":sources:\n    - https://a.example/x\n", []string{
			"---\n:sources:\n- URL\n:other:\n- https://hunter2.example\n", ":sources: [\"URL\"]\ngem: --no-document\n",
		}},
		{".bundle/config", "BUNDLE_JOBS: \"4\"\nBUNDLE_MIRROR__HTTPS://B__EXAMPLE/: https://a.example/x\n", []string{
			"---\nBUNDLE_MIRROR__HTTPS://B__EXAMPLE/: \"URL\"\nBUNDLE_A__EXAMPLE: \"me:hunter2\"\nBUNDLE_JOBS: \"4\"\n",
		}},
		{"config.toml", "[registries]\n  [registries.a]\n    index = \"https://a.example/x\"\n", []string{
			"[registries.a]\nindex = 'URL'\ntoken = 'hunter2'\n", "registries = { a = { index = 'URL', token = 'hunter2' } }",
		}},
		{"uv.toml", "index-url = \"https://a.example/x\"\n", []string{"index-url = 'URL'\npublish-token = 'hunter2'\n"}},
		{"settings.xml", maven, []string{
			"<settings><servers><server><password>hunter2</password></server></servers><mirrors><mirror><id>m</id><url>URL</url></mirror></mirrors></settings>",
			"<settings><mirrors><mirror><id>m</id><url>https://me:hunter2&lt;&apos;&quot; x@a.example/x</url></mirror></mirrors></settings>",
			"<?xml version='1.0' encoding='ISO-8859-1'?>\n<settings xmlns='urn:x'><!-- <mirror><id>hunter2</id></mirror> -->\n" +
				"<mirrors><mirror ><name>caf\xe9 &oslash;</name><id>m</id><url>\n<![CDATA[URL]]>\n</url></mirror></mirrors></settings>",
		}},
	}
}

func TestEverySpellingGivesTheSameSettingsAndNoCredential(t *testing.T) {
	for _, c := range samples() {
		for _, text := range c.spellings {
			text = strings.ReplaceAll(text, "URL", withLogin)
			for _, saved := range []string{text, "\ufeff" + text, strings.ReplaceAll(text, "\n", "\r\n")} {
				if got, err := settingsFor(t, c.file).Clean(saved); err != nil || got != c.want {
					t.Errorf("%s: %q\ngives %q, %v\nwant  %q", c.file, saved, got, err, c.want)
				}
			}
		}
	}
}

func TestAFileThatDoesNotParseIsNamedAndNotCopied(t *testing.T) {
	for file, text := range map[string]string{
		".yarnrc.yml": "nodeLinker: pnp\na: *hunter2", "uv.toml": "index-url = hunter2", "settings.xml": "<settings><hunter2></settings>",
	} {
		if got, err := settingsFor(t, file).Clean(text); got != "" || err == nil || err.Error() != file+" cannot be parsed" {
			t.Errorf("%s gives %q, %v", file, got, err)
		}
		if got, err := settingsFor(t, file).Clean(""); got != "" || err != nil {
			t.Errorf("a missing %s gives %q, %v", file, got, err)
		}
	}
}

func TestDetect(t *testing.T) {
	root, inner := t.TempDir(), t.TempDir()
	for _, path := range []string{root + "/Cargo.toml", inner + "/go.work", inner + "/README"} {
		if err := os.WriteFile(path, nil, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got := Detect([]string{root, inner}); !slices.Equal(got, []string{"go", "rust"}) {
		t.Errorf("got %q", got)
	}
}

// Whatever comes before it, a credential that starts a line of its own is never kept.
func FuzzLineFormats(f *testing.F) {
	for _, c := range samples() {
		f.Add(c.spellings[0])
	}
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "canary") {
			return
		}
		for _, file := range []string{"go/env", ".npmrc", "pip.conf"} {
			if got, _ := settingsFor(t, file).Clean(text + "\npassword=canary\n"); strings.Contains(got, "canary") {
				t.Errorf("%s: %q gives %q", file, text, got)
			}
		}
	})
}

func FuzzStripLogins(f *testing.F) {
	f.Add(`url = "https://u:p,/@x@a.example/y?token=z",https://b`, "p,/w")
	f.Fuzz(func(t *testing.T, before, password string) {
		if strings.ContainsAny(password, urlEnd) || strings.Contains(password, "://") || strings.HasSuffix(password, "/") ||
			strings.HasPrefix(password, "//") {
			return
		}
		text := before + " https://me:" + password + "@a.example/x"
		if got := StripLogins(text); !strings.HasSuffix(got, " https://a.example/x") || !slices.Contains(Hosts(text), "a.example") {
			t.Errorf("%q gives %q, and the hosts %q", text, got, Hosts(text))
		}
	})
}
