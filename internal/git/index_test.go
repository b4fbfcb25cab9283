package git

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"cordon/test/fixture"
)

// randomRepository has an index with odd names, every mode, conflicts and, if the version
// allows, the marks that need extended flags.
func randomRepository(t testing.TB, random *rand.Rand, format string, version int) string {
	dir := fixture.Dir(t)
	fixture.Git(t, dir, "init", "-q", "--template=", "--object-format="+format)
	var ids []string
	for _, content := range []string{"a", "b"} {
		ids = append(ids, strings.TrimSpace(fixture.Run(t, dir, content, "git", "hash-object", "-w", "--stdin")))
	}
	parts := []string{"a", "ab", "abcdefg", "a b", "new\nline", "\xff", "é", "-", `"\`, strings.Repeat("x", 200), strings.Repeat("long/", 900) + "y"}
	entries := "100644 " + ids[0] + " 0\tplain\x00"
	for n := range 1 + random.IntN(40) {
		name := ""
		for range random.IntN(3) {
			name += parts[random.IntN(len(parts))] + "/"
		}
		name += fmt.Sprint(parts[random.IntN(len(parts))], n)
		mode := []string{"100644", "100755", "120000", "160000"}[random.IntN(4)]
		for _, stage := range [][]int{{0}, {0}, {0}, {1, 2, 3}, {2, 3}}[random.IntN(5)] {
			entries += fmt.Sprintf("%s %s %d\t%s\x00", mode, ids[random.IntN(2)], stage, name)
		}
	}
	fixture.Run(t, dir, entries, "git", "update-index", "-z", "--index-info")
	if version > 2 {
		fixture.Write(t, dir+"/intent", "")
		fixture.Git(t, dir, "add", "--intent-to-add", "intent")
		fixture.Git(t, dir, "update-index", "--skip-worktree", "plain")
	}
	fixture.Git(t, dir, "update-index", fmt.Sprint("--index-version=", version))
	return dir
}

func gitEntries(t *testing.T, dir string) []string {
	return strings.Split(strings.TrimSuffix(fixture.Git(t, dir, "ls-files", "--stage", "-z"), "\x00"), "\x00")
}

func ourEntries(t *testing.T, dir, format string) (entries []string) {
	t.Helper()
	fixture.Must(t, WalkIndex(dir+"/.git", nil, format, func(e IndexEntry) {
		if mode := e.Flags >> 32; e.Gitlink != (mode == 0o160000) {
			t.Errorf("%q has the mode %o, and Gitlink is %t", e.Name, mode, e.Gitlink)
		}
		entries = append(entries, fmt.Sprintf("%06o %x %d\t%s", e.Flags>>32, e.ID, e.Flags>>12&3, e.Name))
	}))
	return entries
}

func TestPropertyIndexAgreesWithGit(t *testing.T) {
	fixture.EachSeed(t, func(t *testing.T, random *rand.Rand) {
		for version := 2; version <= 4; version++ {
			format := []string{"sha1", "sha256"}[random.IntN(2)]
			dir := randomRepository(t, random, format, version)
			if data, err := os.ReadFile(dir + "/.git/index"); err != nil || int(data[7]) != version {
				t.Fatalf("git did not write version %d: %v", version, err)
			}
			want := gitEntries(t, dir)
			if got := ourEntries(t, dir, format); !slices.Equal(got, want) {
				t.Errorf("%s, version %d:\n got %q\nwant %q", format, version, got, want)
			}

			split(t, random, dir)
			if got, want := ourEntries(t, dir, format), gitEntries(t, dir); !slices.Equal(got, want) {
				t.Errorf("%s, version %d, split:\n got %q\nwant %q", format, version, got, want)
			}
		}
	})
}

// split leaves an index that adds, deletes and replaces entries of its shared half, singly and in long runs.
func split(t *testing.T, random *rand.Rand, dir string) {
	update := func(lines string) {
		fixture.Run(t, dir, lines, "git", "-c", "splitIndex.maxPercentChange=100", "update-index", "-z", "--index-info")
	}
	id := strings.TrimSpace(fixture.Run(t, dir, "c", "git", "hash-object", "-w", "--stdin"))
	many := func(mode string, from, to int) (lines string) {
		for n := from; n < to; n++ {
			lines += fmt.Sprintf("%s %s\tmany/%03d\x00", mode, id, n)
		}
		return lines
	}
	update(many("100644", 0, 500))
	fixture.Git(t, dir, "update-index", "--split-index")
	lines := many("0", random.IntN(50), 200) + many("100755", 250+random.IntN(50), 510)
	for _, entry := range gitEntries(t, dir) {
		if _, name, _ := strings.Cut(entry, "\t"); !strings.HasPrefix(name, "many/") && random.IntN(3) == 0 {
			lines += fmt.Sprintf("%s %s\t%s%s\x00", []string{"0", "100644"}[random.IntN(2)], id, name, []string{"", "+"}[random.IntN(2)])
		}
	}
	update(lines)
	if fixture.Git(t, dir, "rev-parse", "--shared-index-path") == "" {
		t.Fatal("the index is not split")
	}
}

func TestPropertyMarkUnchangedAgreesWithGit(t *testing.T) {
	fixture.EachSeed(t, func(t *testing.T, random *rand.Rand) {
		format := []string{"sha1", "sha256"}[random.IntN(2)]
		dir := randomRepository(t, random, format, 2+random.IntN(3))
		if random.IntN(2) == 0 {
			split(t, random, dir)
		} else {
			fixture.Sh(t, dir, "touch more; git -c index.threads=2 add more")
		}
		list := func() string { return fixture.Git(t, dir, "-c", "index.threads=2", "ls-files", "--stage", "-v", "-z") }
		match := func(name string) bool { return len(name)%3 != 0 }
		before := list()
		var want string
		var names []string
		for entry := range strings.SplitAfterSeq(before, "\x00") {
			if _, name, _ := strings.Cut(strings.TrimSuffix(entry, "\x00"), "\t"); strings.HasPrefix(entry, "H") && match(name) {
				entry = "s" + entry[1:]
				names = append(names, name)
			}
			want += entry
		}
		for _, on := range []bool{true, false} {
			changed, err := MarkUnchanged(dir+"/.git", format, match, on)
			if got := list(); err != nil || got != want || !slices.Equal(changed, names) {
				t.Fatalf("on is %t: changed %q, %v\n got %q\nwant %q", on, changed, err, got, want)
			}
			want = before
		}
	})
}

func TestMarkUnchangedInASparseIndex(t *testing.T) {
	dir := fixture.Dir(t)
	fixture.Sh(t, dir, "git init -q; mkdir in out; touch a in/b out/c; git add -A; git commit -qm x; git sparse-checkout set --sparse-index in")
	const state = "cksum .git/index; stat -c '%y %a' .git/index; ls .git"
	before := fixture.Sh(t, dir, state)
	mark := func(on bool, want ...string) {
		t.Helper()
		if changed, err := MarkUnchanged(dir+"/.git", "", func(string) bool { return true }, on); err != nil || !slices.Equal(changed, want) {
			t.Fatalf("changed %q, %v", changed, err)
		}
	}
	mark(true, "a", "in/b")
	mark(true)
	// Only fsck verifies the checksum.
	if got := fixture.Sh(t, dir, "echo x >a; git --no-optional-locks status --porcelain; git fsck; git ls-files --sparse"); got != "a\nin/b\nout/\n" {
		t.Errorf("git says %q", got)
	}
	mark(false, "a", "in/b")
	if after := fixture.Sh(t, dir, state); after != before {
		t.Errorf("%s became %s", before, after)
	}
	fixture.Write(t, dir+"/.git/index.lock", "")
	if _, err := MarkUnchanged(dir+"/.git", "", nil, true); !errors.Is(err, ErrLocked) {
		t.Errorf("with the lock taken: %v", err)
	}
}

func FuzzSplitIndex(f *testing.F) {
	dir := fixture.Dir(f)
	fixture.Sh(f, dir, "git init -q; touch a b c d; git add a b c; git update-index --split-index; git config splitIndex.maxPercentChange 100")
	fixture.Sh(f, dir, "git rm -q --cached a; echo x >b; git add b d")
	f.Add(read(f, dir+"/.git/index"))
	f.Fuzz(func(t *testing.T, index []byte) {
		entries := 0
		_ = walkIndex(dir+"/.git", bytes.NewReader(index), 20, nil, func(IndexEntry) { entries++ })
		if entries > 3+len(index)/62 {
			t.Errorf("%d entries are not in the input", entries)
		}
	})
}

func sampleIndex(t testing.TB, version int) []byte {
	dir := fixture.Dir(t)
	fixture.Sh(t, dir, fmt.Sprint("git init -q; mkdir d; touch a ab d/x; git add -A; git write-tree; git update-index --index-version ", version))
	data, err := os.ReadFile(dir + "/.git/index")
	fixture.Must(t, err)
	return data
}

func TestTruncatedIndexNeverPassesForAShorterOne(t *testing.T) {
	for _, version := range []int{2, 4} {
		index := sampleIndex(t, version)
		for size := range len(index) + 1 {
			entries := 0
			_, err := readIndex(bytes.NewReader(index[:size]), 20, nil, func(IndexEntry) { entries++ })
			if err == nil && entries != 3 || err != nil && size == len(index) {
				t.Errorf("version %d, %d of %d bytes: %d entries, %v", version, size, len(index), entries, err)
			}
		}
	}
}

func TestIndexIsNotReadThroughALinkOrAPipe(t *testing.T) {
	dir := fixture.Dir(t)
	fixture.Write(t, dir+"/real/index", string(sampleIndex(t, 2)))
	fixture.Sh(t, dir, "mkdir link pipe; ln -s ../real/index link/index; mkfifo pipe/index")
	for name, readable := range map[string]bool{"real": true, "link": false, "pipe": false} {
		if err := WalkIndex(dir+"/"+name, nil, "", func(IndexEntry) {}); readable != (err == nil) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestStagedSumChangesOnlyWithWhatACommitWouldTake(t *testing.T) {
	dir := fixture.Dir(t)
	after := func(script string) uint64 {
		fixture.Sh(t, dir, script)
		data, err := os.ReadFile(dir + "/.git/index")
		fixture.Must(t, err)
		return StagedSum(bytes.NewReader(data))
	}
	first := after("git init -q; echo a >a; git add a")
	if again := after("touch -d 2001-01-01 a; git update-index --refresh"); first == 0 || again != first {
		t.Errorf("a refresh changes %x to %x", first, again)
	}
	seen := []uint64{0, first}
	for _, script := range []string{"echo b >a; git add a", "git update-index --chmod=+x a", "git mv a b", "git write-tree"} {
		sum := after(script)
		if slices.Contains(seen, sum) {
			t.Errorf("%s goes unnoticed", script)
		}
		seen = append(seen, sum)
	}
}

func TestHasContentAgreesWithGit(t *testing.T) {
	for _, format := range []string{"sha1", "sha256"} {
		dir := fixture.Dir(t)
		id := strings.TrimSpace(fixture.Sh(t, dir, "git init -q --object-format="+format+"; echo a >a; echo b >b; git hash-object a"))
		if _, err := hex.DecodeString(id); err != nil || !HasContent(dir+"/a", id) || HasContent(dir+"/b", id) || HasContent(dir+"/c", "") {
			t.Errorf("%s: wrong about %s", format, id)
		}
	}
}

func FuzzIndex(f *testing.F) {
	f.Add(sampleIndex(f, 2))
	f.Add(sampleIndex(f, 4))
	f.Fuzz(func(t *testing.T, index []byte) {
		entries := 0
		_, _ = readIndex(bytes.NewReader(index), 20, nil, func(e IndexEntry) {
			entries++
			if bytes.IndexByte(e.Name, 0) >= 0 || entries*62 > len(index) {
				t.Fatalf("entry %d, %q, is not in the input", entries, e.Name)
			}
		})
	})
}
