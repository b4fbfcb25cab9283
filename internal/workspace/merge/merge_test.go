package merge

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"

	"cordon/test/fixture"
)

func TestText(t *testing.T) {
	for _, c := range []struct{ name, base, ours, theirs, want string }{
		{"apart", "a\nb\nc\n", "A\nb\nc\n", "a\nb\nC\n", "A\nb\nC\n"},
		{"the same change", "a\nb\nc\n", "A\nb\nc\n", "A\nb\nC\n", "A\nb\nC\n"},
		{"one of three equal lines", "a\nx\nx\nx\nb\nc\n", "A\na\nx\nx\nb\nc\n", "a\nx\nx\nb\nC\n", "A\na\nx\nx\nb\nC\n"},
		{"CRLF", "a\r\nb\r\nc\r\n", "A\r\nb\r\nc\r\n", "a\r\nb\r\nC\r\n", "A\r\nb\r\nC\r\n"},
		{"no final newline", "a\nb\nc", "A\nb\nc", "a\nb\nc\nd", "A\nb\nc\nd"},
		{"neighbours", "a\nb\n", "A\nb\n", "a\nB\n", ""},
		{"both append", "a\n", "a\nb\n", "a\nc\n", ""},
		{"newline removed, and line added", "a\nb\n", "a\nb", "a\nb\nc\n", ""},
		{"line ends converted", "a\nb\nc\n", "a\r\nb\r\nc\r\n", "a\nb\nC\n", ""},
		{"both fill an empty file", "", "a\n", "b\n", ""},
	} {
		got, conflicts := Text(c.base, c.ours, c.theirs)
		if len(conflicts) > 0 {
			got = ""
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestConflictHasTheLinesOfEachSide(t *testing.T) {
	_, got := Text("a\nb\nc\nd\n", "new\na\nb\nsame\nmine\nd\n", "a\nb\nsame\nyours\ntoo\nd\n")
	if want := []Conflict{{Lines{5, []string{"mine\n"}}, Lines{4, []string{"yours\n", "too\n"}}}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// editor makes lines, of which a share are alike, as blank lines and braces are.
type editor struct {
	*rand.Rand
	alike float64
}

func (e editor) lines(n int) (lines []string) {
	for range n {
		if e.Float64() < e.alike {
			lines = append(lines, []string{"\n", "}\n", "end\r\n"}[e.IntN(3)])
		} else {
			lines = append(lines, fmt.Sprintln(e.Uint64()))
		}
	}
	return lines
}

func (e editor) edit(lines []string, times int) []string {
	lines = slices.Clone(lines)
	for range times {
		at := e.IntN(len(lines) + 1)
		lines = slices.Replace(lines, at, min(at+e.IntN(3), len(lines)), e.lines(e.IntN(3))...)
	}
	return lines
}

func (e editor) text(lines []string) string {
	text := strings.Join(lines, "")
	if e.IntN(8) == 0 {
		return strings.TrimSuffix(text, "\n")
	}
	return text
}

func mergeByGit(t *testing.T, dir string, texts ...string) (merged string, clean bool) {
	cmd := exec.Command("git", "merge-file", "-p", "1", "0", "2")
	cmd.Dir, cmd.Env = dir, fixture.GitEnv()
	for i, text := range texts {
		if err := os.WriteFile(fmt.Sprint(dir, "/", i), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	out, err := cmd.Output()
	if status := cmd.ProcessState.ExitCode(); status < 0 || status > 127 {
		t.Fatal(err)
	}
	return string(out), err == nil
}

// Where lines are alike, two diffs can both be right and differ in what they take for a conflict.
func TestPropertyMergeIsGits(t *testing.T) {
	const seeds = 400
	dir := t.TempDir()
	var merges, disputed int
	for seed := range uint64(seeds) {
		e := editor{rand.New(rand.NewPCG(seed, 0)), 0.3 * float64(seed%2)}
		size, edits := e.IntN(60), 1+e.IntN(3)
		if seed%10 < 2 {
			size, edits = 2000, 150
		}
		lines := e.lines(size)
		shared := e.edit(lines, e.IntN(2))
		base, ours, theirs := e.text(lines), e.text(e.edit(shared, 1+e.IntN(3))), e.text(e.edit(shared, edits))
		want, clean := mergeByGit(t, dir, base, ours, theirs)
		got, conflicts := Text(base, ours, theirs)
		switch agreed := clean == (len(conflicts) == 0); {
		case !agreed && e.alike > 0:
			disputed++
		case !agreed || clean && got != want:
			t.Errorf("seed %d: got %.300q with %d conflicts, want %.300q", seed, got, len(conflicts), want)
		case clean:
			merges++
		}
	}
	if merges < seeds/3 || disputed > seeds/100 {
		t.Errorf("of %d cases, %d merged, and %d were a conflict for only one of the two", seeds, merges, disputed)
	}
}
