package git

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cordon/internal/linux"
)

func never(string) bool { return false }

// Whatever a jail writes in its workspace, the next gets no directory outside it.
func FuzzGitLayout(f *testing.F) {
	f.Add("gitdir: ../victim/.git", "", "", "")
	f.Add("gitdir: ../victim/.git/worktrees/w\n", "", "", "")
	f.Add("gitdir: worktrees/w", "ROOT/victim/.git", "ROOT/project/.git", "[core]\nworktree = ROOT/project")
	f.Add("gitdir: link/worktrees/w\x00", "../..", "../../.git", "")
	root, err := filepath.EvalSymlinks(f.TempDir())
	if err != nil {
		f.Fatal(err)
	}
	write := func(path, text string) error {
		path = root + "/" + path
		return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(strings.ReplaceAll(text, "ROOT", root)), 0o644))
	}
	err = errors.Join(
		write("victim/.git/HEAD", ""), write("victim/.git/objects/x", ""), write("victim/.git/worktrees/w/commondir", "../..\n"),
		write("victim/.git/worktrees/w/gitdir", "ROOT/linked/.git\n"), write("linked/.git", "gitdir: ROOT/victim/.git/worktrees/w\n"),
		write("project/HEAD", ""), write("project/objects/x", ""), os.Symlink("../victim/.git", root+"/project/link"),
	)
	if control := FindLayout(new(linux.Resolver), root+"/linked", never); err != nil || control.Common != root+"/victim/.git" {
		f.Fatalf("the real worktree gets %+v, %v", control, err)
	}
	f.Fuzz(func(t *testing.T, dotGit, commondir, gitdir, config string) {
		err := errors.Join(write("project/.git", dotGit), write("project/worktrees/w/commondir", commondir),
			write("project/worktrees/w/gitdir", gitdir), write("project/worktrees/w/config", config))
		if g := FindLayout(new(linux.Resolver), root+"/project", never); err != nil || g.Common != "" && !linux.Within(g.Common, root+"/project") {
			t.Errorf("got %+v, %v", g, err)
		}
	})
}
