package profiles

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"cordon/internal/adapters/toolchain"
	"cordon/internal/fault"
	"cordon/internal/linux"
)

// load writes the user's file and one more for each text, and loads them.
func load(t *testing.T, user string, names []string, texts ...string) (*Policy, error) {
	t.Helper()
	dir := t.TempDir()
	t.Setenv("XDG_CONFIG_HOME", dir)
	t.Setenv("XDG_STATE_HOME", dir)
	o := Options{Profiles: names, Dir: t.TempDir()}
	files := map[string]string{filepath.Join(dir, "cordon", "profiles.toml"): user}
	for i, text := range texts {
		o.Files = append(o.Files, fmt.Sprintf("%s/%d.toml", dir, i))
		files[o.Files[i]] = text
	}
	for path, text := range files {
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return Load(o)
}

func TestLayers(t *testing.T) {
	policy, err := load(t, `
[profile.default]
workspace = "read"
files.write = ["user"]
env.set = { A = "user", B = "user" }
[profile.online]
extends = ["tools"]
network.mode = "host"
[profile.tools]
files.write = ["user's tools"]
`, []string{"online", "late"}, `
[profile.default]
files.write = ["file"]
env.set = { B = "file" }
[profile.tools]
files.write = ["file's tools"]
[profile.late]
extends = ["tools"]
workspace = "write"
[profile.unused]
files.write = ["unused"]
`)
	if err != nil {
		t.Fatal(err)
	}
	got := fmt.Sprintf("%q %q %s %s %s %s", policy.Profiles, policy.Files.Write.Values(), policy.Workspace,
		policy.Network.Mode, policy.Env.Set["A"].Value, policy.Env.Set["B"].Value)
	want := `["base" "default" "tools" "online" "late"] ["user" "file" "user's tools" "file's tools"] write host user file`
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if origin := policy.Files.Write[1].Origin.String(); !strings.HasSuffix(origin, "/0.toml:3") {
		t.Errorf("origin is %s", origin)
	}
}

func TestErrorsNameTheLineAndTheNextStep(t *testing.T) {
	const head = "version = 1\n[profile.default]\n"
	for text, want := range map[string][]string{
		head + "workspace = write":                                       {":3:", "quotes"},
		head + "\nworkspace = \"wirte\"":                                 {":4:", `"write"`},
		head + "workspace = 1":                                           {":3:", "must be a string, not a number"},
		head + `network.mode = "hots"`:                                   {":3:", `"host"`},
		head + `secrets.X.methods = []`:                                  {":3:", "secrets.X.methods is empty"},
		head + `secrets.X.methods = ["get"]`:                             {":3:", "capitals"},
		head + `secrets.X.paths = ["https://a.example/x"]`:               {":3:", "with no host"},
		head + `secrets.X.host = ["a.example"]`:                          {":3:", `"hosts"`},
		head + `secrets.X.optional = "yes"`:                              {":3:", "true or false"},
		head + `secrets.X.command = "gh auth token"`:                     {":3:", "list of strings"},
		head + `secrets.X = { file = "/x", command = ["x"] }`:            {":3:", "both"},
		head + `secrets."A B".hosts = ["a.example"]`:                     {":3:", "name"},
		head + `network.host_ports = ["5432"]`:                           {":3:", "without quotes"},
		head + `network.publish = [65536]`:                               {":3:", "65535"},
		head + `network.publish = ['80:0']`:                              {":3:", "pair of ports"},
		head + `network.publish = [1.5]`:                                 {":3:", "whole numbers"},
		head + `network.publish = 3000`:                                  {":3:", "list of numbers"},
		head + `network.deny = ["10.0.0.0/8"]`:                           {":3:", "ranges"},
		head + `runtime = "native"`:                                      {":3:", "cannot turn gVisor off"},
		head + `runtime = "gVisor"`:                                      {":3:", `"gvisor"`},
		head + `checkpoint = "yes"`:                                      {":3:", "true or false"},
		head + `limits.memory = "4 gigs"`:                                {":3:", `"4G"`},
		head + `limits.memory = 4`:                                       {":3:", `"4G"`},
		head + `limits.timeout = 60`:                                     {":3:", `"10m"`},
		head + `limits.processes = 0`:                                    {":3:", "remove it"},
		head + `limits.cpus = nan`:                                       {":3:", "0.01"},
		head + `limits.cpu = 1`:                                          {":3:", `"cpus"`},
		head + `files = ["a"]`:                                           {":3:", "must be a table"},
		head + `files.read = "a"`:                                        {":3:", `read = ["..."]`},
		head + `files.read = [1]`:                                        {":3:", "only strings"},
		head + `files.read = ["~bob/x"]`:                                 {":3:", "~/"},
		head + `files.read = ["a$"]`:                                     {":3:", "$$"},
		head + `files.read = ["a\u0000"]`:                                {":3:", "NUL"},
		head + "[profile.default.flies]\nread = []":                      {":3:", `"files"`},
		head + "\n\nflies.read = []":                                     {":5:", `"files"`},
		head + "env = { set = { A = 1 } }":                               {":3:", "env.set.A"},
		head + `env.set = { "A=B" = "" }`:                                {":3:", "name"},
		head + `env.set = { CORDON_ISOLATION = "vm" }`:                   {":3:", "set by cordon"},
		head + `env.pass = ["A=1"]`:                                      {":3:", "name"},
		head + `syscalls.deny = ["ptarce"]`:                              {":3:", `"ptrace"`},
		head + `syscalls.allow = ["io_uring"]`:                           {":3:", `"@io_uring"`},
		head + `syscalls.deny = ["execve"]`:                              {":3:", "cannot be denied"},
		head + `extends = ["bsae"]`:                                      {":3:", `"base"`},
		head + "extends = [\"a\"]\n[profile.a]\nextends = [\"default\"]": {":5:", "default -> a -> default"},
		head + "workspace = \"read\"\nworkspace = \"write\"":             {":4:", "already"},
		"version = 2\nfuture = true":                                     {":1:", "upgrade"},
		`version = "1"`:                                                  {":1:", "version = 1"},
		"\n[profiles.default]":                                           {":2:", `"profile"`},
		"[[profile]]":                                                    {":1:", "must be a table"},
		`[profile."a b"]`:                                                {":1:", "profile name"},
		"[default]\naccount = 'x'":                                       {"another tool", ".cordon/profiles.toml"},
		"[profile.release]\nopt-level = 3":                               {"another tool"},
		head + `network.allow = ["https://me:pw@a.example/x"]`:           {":3:", `"a.example"`},
		head + `network.allow = ["a.example:0"]`:                         {":3:", "port"},
		head + `network.allow = ["a.*.example"]`:                         {":3:", "not a host"},
		head + `files.hide = ["!keep"]`:                                  {":3:", "negated"},
		head + `files.hide = ["[a"]`:                                     {":3:", "not a valid pattern"},
		head + `files.hide = ['secrets\key']`:                            {":3:", "with /"},
		head + "workspace\u00a0= 'read'":                                 {":3:", "no-break space (U+00A0)"},
		head + "workspace = \u201cread\u201d":                            {":3:", "curly"},
		head + "workspace = 'read\u00a0'":                                {":3:", "no-break space (U+00A0)"},
		head + "files.hide = [\n\u202f'a']":                              {":4:", "no-break space (U+202F)"},
		head + "\u2003workspace = 'read'":                                {":3:", "Unicode space (U+2003)"},
		head + "\ufeffworkspace = 'read'":                                {":3:", "zero-width character (U+FEFF)"},
		head + "'work\u200bspace' = 'read'":                              {":3:", "zero-width character (U+200B)"},
		head + "extends = ['go\u2060']":                                  {":3:", "zero-width character (U+2060)"},
		head + "network.allow = ['\u2018a.example\u2019']":               {":3:", "curly quote (U+2018)"},
		head + "files.hide = ['']":                                       {":3:", "empty"},
		head + "extends = ['" + strings.Repeat("a", 900_000) + "']":      {":3:", "900000 bytes"},
		head + "extends = ['" + strings.Repeat("a", 90_000) + "']":       {":3:", "no profile is named", "left out"},
		head + "files.read = ['" + strings.Repeat("a", 5000) + "']":      {":3:", "files.read is too long"},
		head + "env.set.A = '" + strings.Repeat("a", 900_000) + "'":      {":3:", "env.set.A is too long"},
		head + "workspace = " + strings.Repeat("a", 900_000):             {":3:", "left out"},
		head + "limits.cpus = " + strings.Repeat("9", 900_000):           {":3:", "left out"},
		"```toml\n" + head:                                               {":1:", "fence"},
		"[profile.other]":                                                {"no default", "-p: other"},
		"\xff\x00binary":                                                 {":1:", "UTF-8"},
		"\n" + strings.Repeat("a.", 400_000) + "a = 1":                   {":2:", "too long"},
		"a = " + strings.Repeat("[", 900_000):                            {":1:", "too deeply"},
		"a = " + strings.Repeat("{a=", 300_000):                          {":1:", "too deeply"},
		"[" + strings.Repeat("a", 900_000) + "]":                         {":1:", "too long"},
	} {
		_, err := load(t, "", nil, text)
		hint, status := fault.Details(err)
		if err == nil || hint == "" || status != fault.Refused {
			t.Errorf("%.80q: got %v, with hint %q", text, err, hint)
			continue
		}
		if size := len(err.Error() + hint); size > 2000 {
			t.Errorf("%.80q: the message has %d bytes", text, size)
			continue
		}
		for _, part := range append(want, "0.toml") {
			if !strings.Contains(err.Error()+"\n"+hint, part) {
				t.Errorf("%.80q: no %q in:\n%v\n%s", text, part, err, hint)
			}
		}
	}
}

const sample = `version = 1 # it's [[[[[[[[[[ a.b.c.d.e.f.g.h.i.j
[profile.default]
description = """a "[[[[[[[[[[" \""" ........."""""
files.read = ['C:\', "a.b.c.d.e.f.g.h.i.j.k", "café"]
`

func TestFilesAsEditorsSaveThem(t *testing.T) {
	wide := func(order binary.AppendByteOrder) string {
		var data []byte
		for _, unit := range utf16.Encode([]rune("\ufeff" + sample)) {
			data = order.AppendUint16(data, unit)
		}
		return string(data)
	}
	for _, text := range []string{
		sample, "\ufeff" + sample, strings.ReplaceAll(sample, "\n", "\r\n"), strings.ReplaceAll(sample, "\n", "\r"),
		wide(binary.LittleEndian), wide(binary.BigEndian),
	} {
		policy, err := load(t, "", nil, text)
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		if read := policy.Files.Read.Values(); !slices.Equal(read[len(read)-3:], []string{`C:\`, "a.b.c.d.e.f.g.h.i.j.k", "café"}) {
			t.Errorf("%q: got %q", text, read)
		}
	}
}

// fill gives every field under v a value.
func fill(t *testing.T, v reflect.Value) {
	switch field := v.Addr().Interface().(type) {
	case *List:
		field.Add("x")
	case *[]string:
		*field = []string{"x"}
	case *map[string]Entry:
		*field = map[string]Entry{"x": {Value: "x"}}
	case *bool:
		*field = true
	case **bool:
		*field = new(true)
	case *int64:
		*field = 1
	case *float64:
		*field = 1
	case *time.Duration:
		*field = 1
	case *Entry:
		field.Value = "x"
	case *map[string]Agent:
		*field = map[string]Agent{"y": {}}
	case *[]HTTPTable:
		*field = make([]HTTPTable, 1)
		fill(t, reflect.ValueOf(&(*field)[0]).Elem())
	case *map[string]Secret:
		var s Secret
		fill(t, reflect.ValueOf(&s).Elem())
		*field = map[string]Secret{"x": s}
	default:
		if v.Kind() == reflect.String {
			v.SetString("x")
			return
		}
		if v.Kind() != reflect.Struct {
			t.Fatalf("the test does not know %s", v.Type())
		}
		for _, f := range v.Fields() {
			fill(t, f)
		}
	}
}

func TestEveryPolicyFieldMerges(t *testing.T) {
	var full Policy
	fill(t, reflect.ValueOf(&full).Elem())
	got := *merged(&full, &Policy{})
	if !reflect.DeepEqual(full, got) {
		t.Errorf("got  %+v\nwant %+v", got, full)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample)
	f.Add("[profile.a]\nenv = { set = { A = 'b' }, pass = ['C*'] }\nsyscalls.deny = ['@debug']")
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := parse(&source{name: "file", text: decodeText([]byte(text))})
		if err != nil {
			if hint, _ := fault.Details(err); hint == "" || !strings.HasPrefix(err.Error(), "file:") {
				t.Errorf("no place or no hint: %v", err)
			}
			return
		}
		for _, p := range parsed.profiles {
			if err := p.policy.Validate(); err != nil {
				t.Errorf("parsed, but not valid: %v", err)
			}
		}
	})
}

// leaves returns every field of a policy that a profile can set, by name.
func leaves(v reflect.Value, prefix string, into map[string]reflect.Value) map[string]reflect.Value {
	for f, value := range v.Fields() {
		if value.Kind() == reflect.Struct {
			leaves(value, prefix+f.Name+".", into)
		} else if f.Name != "Profiles" && f.Name != "Sources" && f.Name != "UsersAgents" && f.Name != "NoNamespaces" {
			into[prefix+f.Name] = value
		}
	}
	return into
}

// Adding a field to Policy fails this until approval knows of it.
func TestEveryPolicyFieldIsCompared(t *testing.T) {
	s := site{paths: new(linux.Resolver), root: t.TempDir()}
	narrowest := Policy{Workspace: WorkspaceRead, Network: Network{Mode: NetworkNone}}
	for name := range leaves(reflect.ValueOf(&Policy{}).Elem(), "", map[string]reflect.Value{}) {
		var set Policy
		switch field := leaves(reflect.ValueOf(&set).Elem(), "", map[string]reflect.Value{})[name]; name {
		case "Workspace":
			set.Workspace = WorkspaceWrite
		case "Runtime":
			set.Runtime = RuntimeGVisor
		case "Network.Mode":
			set.Network.Mode = NetworkHost
		case "Files.Read":
			set.Files.Read.Add("/x")
		default:
			fill(t, field)
		}
		with, without := s.newLayer(&file{}, "", &narrowest, &set, &Policy{}), s.newLayer(&file{}, "", &narrowest, &Policy{}, &Policy{})
		if len(with.widening(without.permissions, nil)) == 0 && len(without.widening(with.permissions, nil)) == 0 {
			t.Errorf("neither adding nor dropping %s needs approval", name)
		}
	}
}

// Each row is a change to a project's profile, under the user's own and a built-in one.
func TestChangesThatNeedApproval(t *testing.T) {
	const hosts = "secrets.T.hosts = ['a.example']\n"
	const get, path = "secrets.T.methods = ['GET']\n", "secrets.T.paths = ['/a']\n"
	for _, c := range []struct {
		user, from, to string
		asks           bool
	}{
		{"", "network.allow = ['*.example']", "network.allow = ['*.A.example.:443']", false},
		{"", "network.allow = ['*.example']", "network.allow = ['a.example']", true},
		{"", "", "github.pull_requests = true", true},
		{"", "github.pull_requests = true", "", false},
		{"secrets.T.hosts = ['api.github.com']", "github.pull_requests = true", "", true},
		{"github.pull_requests = true", "github.pull_requests = false", "", true},
		{"", "", "circleci.projects = ['gh/a/b']", true},
		{"", "network.allow = ['a.example']", "network.allow = ['a.example:22']", true},
		{"", "network.allow = ['a.example:443']", "network.allow = ['a.example']", true},
		{"", "network.allow = ['192.0.2.7']", "network.allow = ['::ffff:192.0.2.7']", false},
		{"", "network.deny = ['a.example']", "network.deny = ['*.example']", false},
		{"", "network.deny = ['a.example']", "network.deny = ['a.example:443']", true},
		{"", "", "workspace = 'review'\ncheckpoint = true\nlimits = { memory = '1G', timeout = '1h' }", false},
		{"", "workspace = 'review'", "", true},
		{"", "workspace = 'review'", "workspace = 'read'", false},
		{"workspace = 'read'", "", "workspace = 'review'", true},
		{"", "checkpoint = true", "", true},
		{"", "", "runtime = 'gvisor'", false},
		{"", "runtime = 'gvisor'", "", true},
		{"checkpoint = true", "", "checkpoint = false", true},
		{"", "limits.memory = '1G'", "limits.memory = '1024 MiB'", false},
		{"", "limits.memory = '1G'", "limits.memory = '2G'", true},
		{"limits.timeout = '1h'", "", "limits.timeout = '61m'", true},
		{"limits.timeout = '1h'", "limits.timeout = '3h'", "limits.timeout = '2h'", false},
		{"", "", "limits.tmp = '1T'", true},
		{"", "", "network.mode = 'public'", true},
		{"", "network.mode = 'host'", "network.mode = 'public'", false},
		{"network.mode = 'host'", "network.mode = 'public'", "", true},
		{"", "network.host_ports = [1]", "network.publish = [1]", true},
		{"", "network.publish = [1, '2:3']", "network.publish = ['1:1', '02:3']", false},
		{"", "network.publish = [1]", "network.publish = ['2:1']", true},
		{"", "network.publish = ['2:1']", "network.publish = ['2:3']", true},
		{"", "network.allow = ['a.example']", hosts, true},
		{"", hosts, hosts + get + path, false},
		{"", hosts + get + path, hosts + get, true},
		{"", hosts + get, hosts + "secrets.T.methods = ['GET', 'POST']", true},
		{"", hosts + get, "", false},
		{"", hosts, hosts + "secrets.T.headers = ['User-Agent']", true},
		{"env.pass = ['T*']", hosts, "", true},
		{hosts, "", get, false},
		{hosts, get, "", true},
		{hosts, get, "secrets.T.methods = ['GET', 'POST']", true},
		{hosts + "[profile.ro]\n" + get, "", "secrets.T.methods = ['POST']", true},
		{"secrets.CIRCLE_TOKEN.hosts = ['circleci.com']", "", "secrets.CIRCLE_TOKEN.methods = ['POST']", true},
		{hosts + "[profile.admin]\nsecrets.T.command = ['x']", "", "extends = ['admin']", true},
		{"[profile.ci]\nsecrets.T.file = '/x'", "[profile.other]", "[profile.ci]", true},
		{hosts + get, "", "secrets.T.methods = ['POST']", true},
		{hosts + get, "", "secrets.T.hosts = ['b.example']", true},
		{"extends = ['circleci']", "", "secrets.CIRCLE_TOKEN.paths = ['/**']", true},
		{"env.pass = ['CIRCLE_TOKEN']", "extends = ['circleci']", "", true},
	} {
		if pending := pendingAfter(t, c.user, c.from, c.to); (len(pending) > 0) != c.asks {
			t.Errorf("%+v: got %q", c, pending)
		}
	}
}

// pendingAfter approves one version of a project's profile, and returns what the next would need.
func pendingAfter(t *testing.T, user, from, to string) Widening {
	const head = "[profile.default]\n"
	if _, err := load(t, head+user, nil); err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	open := func(text string) *Stack {
		if err := os.WriteFile(dir+"/profiles.toml", []byte(head+text), 0o644); err != nil {
			t.Fatal(err)
		}
		s, err := Open(Options{Dir: dir})
		if err != nil {
			t.Fatal(err)
		}
		return s
	}
	if err := open(from).Approve(false); err != nil {
		t.Fatal(err)
	}
	return open(to).Pending(true)
}

func TestEveryBuiltinProfileLoads(t *testing.T) {
	if policy, err := load(t, "", builtinNames()); err != nil || len(policy.Builtins) != len(builtinNames()) {
		t.Error(err)
	}
}

func TestManualDescribesEveryKey(t *testing.T) {
	manual, err := os.ReadFile("../docs/profiles.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, l := range new(Policy).lists() {
		if !strings.Contains(string(manual), "`"+string(l.key)+"`") {
			t.Errorf("docs/profiles.md does not mention %s", l.key)
		}
	}
}

func TestEveryToolchainHasAProfile(t *testing.T) {
	for _, tc := range toolchain.All() {
		if policy, err := load(t, "", []string{tc.Name}); err != nil || !slices.Contains(policy.Builtins, tc.Name) {
			t.Errorf("%s: %v", tc.Name, err)
		}
	}
}

func TestWhoseFileItIs(t *testing.T) {
	for text, foreign := range map[string]bool{
		"[default]\naccount = 'x'":                           true,
		"[profile.default]\nsrc = 'src'":                     true,
		"active = 'a'\n[profiles.a]\nAPI_URL = 'x'":          true,
		"version = '1.2.0'\n[tool.a]\ndescription = 'x'":     true,
		"version = 2024\nname = 'x'":                         true,
		"version = 1\n[profiles.default]":                    false,
		"version = 2\nfuture = true":                         false,
		"[profile.default]\nsrc = 'src'\nfiles.hide = ['a']": false,
	} {
		if _, err := load(t, "", nil, text); err == nil || errors.Is(err, ErrForeign) != foreign {
			t.Errorf("%q: %v", text, err)
		}
	}
}

// openProject opens a project that has the given files, for a user who has none.
func openProject(t *testing.T, files map[string]string, names ...string) *Stack {
	t.Helper()
	dir := t.TempDir()
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	s, err := Open(Options{Dir: dir, Profiles: names, NoUserConfig: true})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

//nolint:misspell // The misspelling is the input.
func TestWarnings(t *testing.T) {
	const hide = "\nhide = ['b.txt']\n"
	for _, c := range []struct{ text, apart, flag, want string }{
		{text: "[profile.defualt.files]" + hide, want: `profiles.toml:1: profile "defualt" is not applied; did you mean "default"?`},
		{text: "version = 1\n[profile.Default.files]" + hide, want: `:2: profile "Default"`},
		{text: "[profile.default]\n[profile.defaults.files]" + hide, want: `:2: profile "defaults"`},
		{text: "[profile.defualt.files]" + hide, flag: "defualt"},
		{text: "[profile.default]\nextends = ['defaults']\n[profile.defaults]"},
		{text: "[profile.review]\n[profile.result]\n[profile.default2]\n[profile.default-ci]"},
		{text: "[profile.default.files]\nhide = ['b.txt\u00a0']", want: "ends with a no-break space (U+00A0)"},
		{text: "[profile.default.files]\nhide = ['Bob\u2019s 9\u202fAM.png']"},
		{text: "[profile.default.files]" + hide, apart: "version = 1", want: "profiles.toml is not read"},
		{text: "[default]\naccount = 'x'", apart: "version = 1"},
	} {
		files := map[string]string{"profiles.toml": c.text}
		if c.apart != "" {
			files[".cordon/profiles.toml"] = c.apart
		}
		got := strings.Join(openProject(t, files, strings.Fields(c.flag)...).Warnings(), "\n")
		if !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestApprovalShowsALongValueWhole(t *testing.T) {
	long := strings.Repeat("a", 50_000) + "middle" + strings.Repeat("a", 50_000)
	s := openProject(t, map[string]string{"profiles.toml": "[profile.default]\nenv.set.A = '" + long + "'"})
	if pending := strings.Join(s.Pending(true), "\n"); !strings.Contains(pending, long) {
		t.Errorf("the approval shows %d bytes", len(pending))
	}
}

// After any valid TOML, the guard must still find nesting that would stall the parser.
func FuzzNestingGuard(f *testing.F) {
	f.Add(sample)
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := decodeTOML(&source{text: text}); err != nil {
			return
		}
		if deep := text + "\nz = " + strings.Repeat("[", 20); tooIntricate(deep) < 0 {
			t.Errorf("the guard loses its place in %q", text)
		}
	})
}

func FuzzParseSize(f *testing.F) {
	f.Add("1.5 GiB")
	f.Fuzz(func(t *testing.T, text string) {
		size := parseSize(text)
		if size < 0 || size > 0 && size < 1<<50 && parseSize(fmt.Sprint(size, "B")) != size {
			t.Errorf("%q gives %d", text, size)
		}
	})
}
