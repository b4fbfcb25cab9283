package workspace

import (
	"slices"
	"strings"
	"testing"

	"cordon/internal/fault"
	"cordon/internal/linux"
	"cordon/test/fixture"
)

func newHome(t *testing.T) string {
	home := fixture.Dir(t) + "/home"
	fixture.Write(t, home+"/file", "")
	fixture.Sh(t, home, `git init -q; mkdir -p plain/sub shared/sub forged relinked; chmod +t shared; mkdir shared/.git
		git init -q repo; cd repo; mkdir -p a/b; git commit -q --allow-empty -m first; git worktree add -q ../linked
		git clone -q . ../origin; git -c protocol.file.allow=always submodule add -q ../origin lib
		ln -s ../plain out; ln -s a in; ln -s repo ../alias
		cp ../linked/.git ../forged/.git; ln -s ../repo/.git ../relinked/.git`)
	return home
}

func TestFind(t *testing.T) {
	home := newHome(t)
	for _, c := range []struct{ dir, explicit, root, gitDir, project string }{
		{"repo/a/b", "", "repo", "repo/.git", "repo"},
		{"alias/in", "", "repo", "repo/.git", "repo"},
		{"repo/a/b", "..", "repo/a", "", "repo/a"},
		{"linked", "", "linked", "repo/.git/worktrees/linked", "repo"},
		{"repo/lib", "", "repo/lib", "repo/.git/modules/lib", "repo/lib"},
		{"plain/sub", "", "plain/sub", "", "plain/sub"},
		{"shared/sub", "", "shared/sub", "", "shared/sub"},
		{"forged", "", "forged", "", "forged"},
		{"relinked", "", "relinked", "", "relinked"},
	} {
		w, err := Find(new(linux.Resolver), linux.User{Home: home}, home+"/"+c.dir, c.explicit)
		if err != nil || w.Root != home+"/"+c.root || strings.TrimPrefix(w.Git.Dir, home+"/") != c.gitDir || w.Project() != home+"/"+c.project {
			t.Errorf("%+v: got %+v, %v", c, w, err)
		}
		if rejected := c.dir == "forged" || c.dir == "relinked"; rejected != (w.Git.Rejected != nil) {
			t.Errorf("%s: rejected: %v", c.dir, w.Git.Rejected)
		}
	}
	for _, c := range []struct{ dir, explicit, cause string }{
		{".", "", "your home directory"},
		{"..", "", "a parent of your home"},
		{"repo", "/", "the whole file system"},
		{"repo/out", "", "leads out of its repository"},
		{"repo", "out", "leads out of its repository"},
		{"repo", "../file", "not a directory"},
		{"repo", "missing", "no such file"},
	} {
		_, err := Find(new(linux.Resolver), linux.User{Home: home}, home+"/"+c.dir, c.explicit)
		if hint, _ := fault.Details(err); hint == "" || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestWhatLiesAroundAWorkspace(t *testing.T) {
	home := newHome(t)
	find := func(dir string) Workspace {
		w, err := Find(new(linux.Resolver), linux.User{Home: home}, home+"/"+dir, "")
		fixture.Must(t, err)
		return w
	}
	same := func(got []string, want ...string) {
		t.Helper()
		if !slices.EqualFunc(got, want, func(got, want string) bool { return got == home+"/"+want }) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	same(find("repo/a/b").Chain(), "repo", "repo/a", "repo/a/b")
	same(find("repo/lib").Enclosing(new(linux.Resolver), []string{home}), "repo")
	same(find("repo").Git.OtherCheckouts(func(string) bool { return false }), "repo/.git/worktrees/linked")
	same(find("repo").Git.OtherCheckouts(func(string) bool { return true }))
}
