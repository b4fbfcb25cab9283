package git

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// sample returns an index that git wrote, and git's own listing of it.
func sample(t testing.TB, format, version string) (index []byte, listing string) {
	dir := t.TempDir()
	cmd := exec.Command("sh", "-ec", `git init -q --object-format=$0; mkdir -p dir/sub; long=dir/$(printf %0200d 0)
		for f in a ab abcdefgh dir/sub/x dir/sub/y $long; do echo $f > $f; done; git add -A; touch intent; git add -N intent
		git update-index --add --cacheinfo 160000,$(git hash-object a),dir/link --index-version $1
		git ls-files -s | sed 's/^160000/true/; s/^100644/false/; s/ 0\t/ /'`, format, version)
	cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir, "PATH=" + os.Getenv("PATH")}
	out, err := cmd.Output()
	if err == nil {
		index, err = os.ReadFile(dir + "/.git/index")
	}
	if err != nil {
		t.Fatal(err)
	}
	return index, string(out)
}

func TestReadAgreesWithGit(t *testing.T) {
	for format, idSize := range map[string]int{"sha1": 20, "sha256": 32} {
		for _, version := range []string{"3", "4"} {
			index, want := sample(t, format, version)
			var got strings.Builder
			shared, err := ReadIndex(bytes.NewReader(index), idSize, func(e IndexEntry) { fmt.Fprintf(&got, "%t %x %s\n", e.Gitlink, e.ID, e.Name) })
			if err != nil || shared != nil || got.String() != want {
				t.Errorf("%s, version %s: %v\ngot\n%swant\n%s", format, version, err, got.String(), want)
			}
			if _, err := ReadIndex(bytes.NewReader(index[:len(index)/2]), idSize, func(IndexEntry) {}); err == nil {
				t.Errorf("%s, version %s: half an index is accepted", format, version)
			}
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, version := range []string{"3", "4"} {
		index, _ := sample(f, "sha1", version)
		f.Add(index)
	}
	f.Fuzz(func(t *testing.T, index []byte) {
		entries := 0
		_, _ = ReadIndex(bytes.NewReader(index), 20, func(e IndexEntry) {
			if entries++; bytes.IndexByte(e.Name, 0) >= 0 || entries*62 > len(index) {
				t.Fatalf("entry %d, %q, is not in the input", entries, e.Name)
			}
		})
	})
}
