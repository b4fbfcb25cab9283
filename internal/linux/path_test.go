package linux

import (
	"os"
	"path/filepath"
	"testing"
)

func TestResolveAgreesWithTheKernel(t *testing.T) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir(root)
	for _, err := range []error{
		os.MkdirAll("a/b", 0o755), os.WriteFile("a/file", nil, 0o644), os.Symlink("a/b", "deep"),
		os.Symlink(root+"/deep", "absolute"), os.Symlink("loop", "loop"), os.Symlink("a/gone", "dangling"),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	var r Resolver
	for path, links := range map[string]int{
		"a//./b/": 0, "deep/..": 1, "deep/../file": 1, "absolute": 2, "a/file/x": 0, "a/file/..": 0, "dangling": 1, "gone/..": 0, "loop": 41,
	} {
		file, err := r.Resolve(root + "/" + path)
		want, wantErr := os.Stat(path)
		if got, _ := os.Lstat(file.Path); (err == nil) != (wantErr == nil) || err == nil && !os.SameFile(got, want) || len(file.Links) != links {
			t.Errorf("%s gives %+v, %v; the kernel says %v", path, file, err, wantErr)
		}
	}
	if file, _ := r.Resolve(root + "/dangling/x"); file.Path != root+"/a/gone/x" {
		t.Errorf("a missing path would be at %s", file.Path)
	}
}

func TestWithin(t *testing.T) {
	for c, want := range map[[2]string]bool{
		{"/a", "/a"}: true, {"/a/b", "/a"}: true, {"/a", "/"}: true, {"/ab", "/a"}: false, {"/", "/a"}: false, {"/a", ""}: false,
	} {
		if Within(c[0], c[1]) != want {
			t.Errorf("Within%q is not %t", c, want)
		}
	}
}
