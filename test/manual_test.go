package test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func manual(t *testing.T) map[string]string {
	t.Helper()
	top, _ := filepath.Glob("../*.md")
	docs, _ := filepath.Glob("../docs/*.md")
	pages := map[string]string{}
	for _, path := range append(top, docs...) {
		text, err := os.ReadFile(path)
		must(t, err)
		pages[path] = string(text)
	}
	return pages
}

func testNames(t *testing.T) (names []string) {
	t.Helper()
	files, _ := filepath.Glob("../*/*_test.go")
	more, _ := filepath.Glob("../internal/*/*_test.go")
	deeper, _ := filepath.Glob("../internal/*/*/*_test.go")
	for _, path := range slices.Concat(files, more, deeper) {
		source, err := os.ReadFile(path)
		must(t, err)
		for _, m := range regexp.MustCompile(`(?m)^func ((?:Test|Example)\w*)\(`).FindAllSubmatch(source, -1) {
			names = append(names, string(m[1]))
		}
	}
	return names
}

// example is a fenced block of the manual.
type example struct {
	// runBy is the test that a comment above the block names, if there is one.
	runBy      string
	kind, text string
}

func examples(page string) (found []example) {
	for _, m := range regexp.MustCompile("(?s)(?:<!-- run by (\\w+) -->\n)?```(sh|console|toml|go)\n(.*?)```").FindAllStringSubmatch(page, -1) {
		found = append(found, example{runBy: m[1], kind: m[2], text: m[3]})
	}
	return found
}

// ownExamples joins the blocks of a page that name the calling test.
func ownExamples(t *testing.T, path string) (text string) {
	t.Helper()
	name, _, _ := strings.Cut(t.Name(), "/")
	for _, e := range examples(manual(t)[path]) {
		if e.runBy == name {
			text += e.text
		}
	}
	if text == "" {
		t.Fatalf("%s has no block for %s", path, name)
	}
	return text
}

// TestManualExamples runs each block of sh, checks each transcript, and loads each profile. A
// block that needs more than that names, in a comment above it, the test that does the same.
func TestManualExamples(t *testing.T) {
	known, found := testNames(t), 0
	for path, page := range manual(t) {
		for i, e := range examples(page) {
			found++
			t.Run(fmt.Sprint(filepath.Base(path), "/", i), func(t *testing.T) {
				switch {
				case e.runBy != "" || e.kind == "go":
					if !slices.Contains(known, e.runBy) {
						t.Errorf("there is no test %q", e.runBy)
					}
				case e.kind == "toml":
					loadExample(newRepository(t), e.text)
				case e.kind == "console":
					replay(newExampleWorld(t), e.text)
				default:
					newExampleWorld(t).bare("set -e\n" + e.text).succeeds()
				}
			})
		}
	}
	if found < 10 {
		t.Errorf("found only %d examples", found)
	}
}

// newExampleWorld has fakes of the programs that examples name, and no DNS.
func newExampleWorld(t *testing.T) *world {
	w := newRepository(t).withNames().withEnv("ANTHROPIC_API_KEY="+token, "API_TOKEN="+token)
	for _, program := range []string{"../bin/claude", "../bin/make", "../bin/npm", "refactor.sh"} {
		w.script(filepath.Join(w.project, program), "echo changed >>README")
	}
	w.bare("git add -A && git commit -qm tools").succeeds()
	return w.withPath(w.home + "/bin")
}

func loadExample(w *world, text string) {
	w.write(w.root+"/example.toml", text)
	must(w.t, os.Mkdir(w.home+"/datasets", 0o755))
	for _, m := range regexp.MustCompile(`(?m)^\[profile\.(\w+)`).FindAllStringSubmatch(text, -1) {
		w.bare("cordon show -f " + w.root + "/example.toml -p " + m[1]).succeeds().shows(", " + m[1])
	}
}

// replay runs a transcript's commands in order, and compares their output. A command that
// shows no output must also succeed. Only the current directory carries over to the next one.
func replay(w *world, transcript string) {
	w.t.Helper()
	for _, step := range strings.Split("\n"+transcript, "\n$ ")[1:] {
		command, want, _ := strings.Cut(step, "\n")
		// A destructive command must name the fake home by its full path.
		command = strings.NewReplacer("/home/me", w.home, " ~", " "+w.home).Replace(command)
		r := w.bare("exec 2>&1; trap 'pwd >" + w.root + "/pwd' EXIT; " + command)
		got := strings.ReplaceAll(r.stdout, w.home, "/home/me")
		if !matchesTranscript(got, want) || want == "" && r.status != 0 {
			w.t.Fatalf("$ %s\n%s\nstatus %d; the manual shows:\n%s", command, got, r.status, want)
		}
		dir, err := os.ReadFile(w.root + "/pwd")
		must(w.t, err)
		w = w.in(strings.TrimSpace(string(dir)))
	}
}

// matchesTranscript ignores ids, and what depends on the kernel or on git's version.
// In want, "..." stands for any text.
func matchesTranscript(got, want string) bool {
	plain := func(text string) string {
		text = regexp.MustCompile(`\d{8}-\d{6}-\d{6}|\d+ in \.git`).ReplaceAllString(text, "ID")
		return strings.TrimSpace(regexp.MustCompile(`; Landlock ABI.*`).ReplaceAllString(text, ""))
	}
	pattern := strings.ReplaceAll(regexp.QuoteMeta(plain(want)), `\.\.\.`, ".*")
	return regexp.MustCompile(`(?s)^` + pattern + `$`).MatchString(plain(got))
}

func TestManualLinksLeadSomewhere(t *testing.T) {
	pages := manual(t)
	for path, page := range pages {
		for _, m := range regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]*))?\)`).FindAllStringSubmatch(page, -1) {
			target := path
			if m[1] != "" {
				target = filepath.Join(filepath.Dir(path), m[1])
			}
			anchors := []string{""}
			for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(pages[target], -1) {
				anchors = append(anchors, regexp.MustCompile(`[^a-z0-9-]`).ReplaceAllString(strings.ReplaceAll(strings.ToLower(heading[1]), " ", "-"), ""))
			}
			if _, err := os.Stat(target); err != nil || !strings.Contains(" "+strings.Join(anchors, " ")+" ", " "+m[2]+" ") {
				t.Errorf("%s: %s leads nowhere", path, m[0])
			}
		}
	}
}

func TestManualHasATestForEachGuarantee(t *testing.T) {
	names := strings.Join(testNames(t), " ")
	rows := regexp.MustCompile("(?m)^\\| `(TestGuarantee\\d\\d)` \\|").FindAllStringSubmatch(manual(t)["../SECURITY.md"], -1)
	for _, row := range rows {
		if !strings.Contains(names, row[1]) {
			t.Errorf("there is no %s", row[1])
		}
	}
	if len(rows) != 36 {
		t.Errorf("SECURITY.md has %d guarantees", len(rows))
	}
}
