package patch

import (
	"bufio"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
	"cordon/internal/state"
	"cordon/internal/workspace"
	"cordon/internal/workspace/history"
	"cordon/test/fixture"
)

// show runs one script in a workspace and another in a review's upper directory, where each of
// deleted becomes a socket, which counts as a whiteout. It returns the workspace, the diff and the summary.
func show(t *testing.T, before, jail string, deleted ...string) (root, diff, stat string) {
	home := fixture.Dir(t)
	root = home + "/project"
	fixture.Sh(t, home, "umask 022; mkdir project; cd project\n"+before)
	h := history.Open(state.Open(new(linux.Resolver), linux.User{Home: home}), root)
	s, err := h.Review("id", workspace.Workspace{Root: root}, nil, nil)
	fixture.Must(t, err)
	fixture.Sh(t, s.Upper(0), "umask 022\n"+jail)
	for _, path := range deleted {
		fixture.Must(t, unix.Mknod(s.Upper(0)+"/"+path, unix.S_IFSOCK, 0))
	}
	_, err = s.End()
	fixture.Must(t, err)
	var texts [2]strings.Builder
	fixture.Must(t, s.View(nil, false, func(v *history.View) error {
		p := Printer{Out: bufio.NewWriter(&texts[0]), Run: v}
		fixture.Must(t, p.Diff())
		fixture.Must(t, p.Out.Flush())
		p.Out.Reset(&texts[1])
		fixture.Must(t, p.Stat(0))
		return p.Out.Flush()
	}))
	return root, texts[0].String(), texts[1].String()
}

func mustHold(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in\n%s", part, text)
		}
	}
}

func TestGitCanApplyTheDiff(t *testing.T) {
	const jail = "mkdir d; seq 30 | sed s/15/x/ >edited; printf 'no newline' >d/added; echo moved >d/new; echo run >tool; chmod 755 tool"
	root, diff, stat := show(t, "seq 30 >edited; echo bye >gone; echo moved >old; echo run >tool", jail, "gone", "old")
	fixture.Run(t, root, diff, "sh", "-c", "umask 022; git apply")
	want := fixture.Dir(t)
	fixture.Sh(t, want, "umask 022; chmod 755 .; "+jail)
	if got := fixture.Describe(t, root); got != fixture.Describe(t, want) {
		t.Errorf("%s\ngives%s", diff, got)
	}
	mustHold(t, stat, " old => d/new |    0\n", " edited       |    2 +-\n", " 5 files changed, 2 insertions(+), 2 deletions(-)\n")
}

func TestTheJailsTextCannotActOnATerminal(t *testing.T) {
	_, diff, stat := show(t, "", `printf 'a\033[2Jb\r\342\200\256c\n' >"$(printf 'name\033[1m\nforged')"; ln -s "$(printf '\033[2J')" link
		mkdir -p .git/refs; printf 'ref: \033[2J' >.git/refs/x`)
	if all := diff + stat; strings.ContainsAny(all, "\x1b\r\u202e") || strings.Contains(all, "\nforged") {
		t.Errorf("got %q", all)
	}
	mustHold(t, diff, "[2Jb", "forged", ".git/refs/x: none -> ")
}

func TestWarningsAndWhatIsNotShownAsText(t *testing.T) {
	_, diff, stat := show(t, "echo harmless >old; echo secret >../secret",
		`echo harmless >.envrc; ln -s ../secret out; ln -s big in; printf 'a\0' >binary; truncate -s 9M big`, "old")
	mustHold(t, diff, "warning: .envrc would be run by your shell on the host\n", "+harmless\n", "warning: out is a link out of the workspace\n",
		"Binary files /dev/null and b/binary differ\n", "too large to compare: 0 -> 9437184 bytes")
	mustHold(t, stat, "Bin 0 -> 2 bytes", "warning: it is a link out")
	if strings.Contains(diff, "+secret") || strings.Contains(diff, "warning: in ") {
		t.Errorf("got\n%s", diff)
	}
}

func TestGitsBookkeepingIsSummedUpAndNothingHidesInIt(t *testing.T) {
	_, diff, _ := show(t, "mkdir -p .git/refs/heads; echo 1111111111111111 >.git/refs/heads/main; echo '33 refs/tags/v' >.git/packed-refs",
		`mkdir -p .git/refs/heads .git/objects/ab .git/objects/info .git/hooks; cd .git; echo 2222222222222222 >refs/heads/main
		echo '44 refs/tags/w' >packed-refs; echo object >objects/ab/cdef; echo /elsewhere >objects/info/alternates; echo hook >hooks/index`)
	mustHold(t, diff, ".git/refs/heads/main: 111111111111 -> 222222222222\n", "refs/tags/v: 33 -> none\n", "refs/tags/w: none -> 44\n",
		"+/elsewhere\n", "+hook\n")
	if strings.Contains(diff, "+object") {
		t.Errorf("got\n%s", diff)
	}
}
