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

// TestManualExamples runs each block of sh, checks each transcript, and loads each profile. A
// block that needs more than that names, in a comment above it, the test that does the same.
func TestManualExamples(t *testing.T) {
	known, found := " "+strings.Join(testNames(t), " ")+" ", 0
	for path, page := range manual(t) {
		for i, m := range regexp.MustCompile("(?s)(?:<!-- run by (\\w+) -->\n)?```(sh|console|toml|go)\n(.*?)```").FindAllStringSubmatch(page, -1) {
			found++
			t.Run(fmt.Sprint(filepath.Base(path), "/", i), func(t *testing.T) {
				switch kind, text := m[2], m[3]; {
				case m[1] != "" || kind == "go":
					if !strings.Contains(known, " "+m[1]+" ") {
						t.Errorf("there is no test %q", m[1])
					}
				case kind == "toml":
					loadExample(newRepository(t), text)
				case kind == "console":
					replay(newExampleWorld(t), text)
				default:
					newExampleWorld(t).bare("set -e\n" + text).succeeds()
				}
			})
		}
	}
	if found < 10 {
		t.Errorf("found only %d examples", found)
	}
}

// newExampleWorld has stand-ins for the programs that examples name, and no DNS.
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

// replay wants the same output, but for the home's path, ids, and what depends on git's version.
func replay(w *world, transcript string) {
	plain := func(text string) string {
		text = regexp.MustCompile(`\d{8}-\d{6}-\d{6}|\d+ in \.git`).ReplaceAllString(text, "ID")
		text = regexp.MustCompile(`; Landlock ABI.*`).ReplaceAllString(text, "")
		return strings.TrimSpace(strings.ReplaceAll(text, w.home, "/home/me"))
	}
	for _, step := range strings.Split("\n"+transcript, "\n$ ")[1:] {
		command, want, _ := strings.Cut(step, "\n")
		// A destructive command must name the fake home by its full path.
		if got := w.bare("exec 2>&1; " + strings.ReplaceAll(command, "/home/me", w.home)).stdout; plain(got) != plain(want) {
			w.t.Errorf("$ %s\n%s", command, plain(got))
		}
	}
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
	if len(rows) != 30 {
		t.Errorf("SECURITY.md has %d guarantees", len(rows))
	}
}
