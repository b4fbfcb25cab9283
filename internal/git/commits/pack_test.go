package commits

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"cordon/test/fixture"
)

func deflate(data string) string {
	var out bytes.Buffer
	w := zlib.NewWriter(&out)
	_, _ = w.Write([]byte(data))
	_ = w.Close()
	return out.String()
}

// plantPack writes a pack whose index says that id is at the given offset.
func (r repo) plantPack(id ID, offset uint64, content string) {
	raw, _ := hex.DecodeString(string(id))
	index := []byte("\xfftOc\x00\x00\x00\x02" + strings.Repeat("\x00\x00\x00\x00", int(raw[0])) + strings.Repeat("\x00\x00\x00\x01", 256-int(raw[0])))
	index = binary.BigEndian.AppendUint64(append(index, string(raw)+"crc!\x80\x00\x00\x00"...), offset)
	base := r.layout.Common + "/objects/pack/p"
	fixture.Write(r, base+".idx", string(index))
	file, err := os.Create(base + ".pack")
	fixture.Must(r, err)
	defer file.Close()
	_, err = file.WriteAt([]byte(content), int64(offset))
	fixture.Must(r, err)
}

func TestPlantedPacks(t *testing.T) {
	r := newRepo(t)
	huge := strings.Repeat("x", maxObjectSize+1)
	id := r.open().BlobID([]byte("a"))
	raw, _ := hex.DecodeString(string(id))
	for name, c := range map[string]struct {
		id      ID
		content string
	}{
		"good":                     {id, "\x31" + deflate("a")},
		"other content":            {id, "\x31" + deflate("b")},
		"other kind":               {id, "\x21" + deflate("a")},
		"its own base by offset":   {id, "\x61\x00" + deflate("\x01\x01\x01a")},
		"its own base by id":       {id, "\x71" + string(raw) + deflate("\x01\x01\x01a")},
		"a base before the start":  {id, "\x61\xff\xff\xff\xff\xff\x7f" + deflate("\x01\x01\x01a")},
		"larger than the greatest": {r.open().BlobID([]byte(huge)), "\x31" + deflate(huge)},
	} {
		r.plantPack(c.id, 5<<30, c.content)
		if _, err := r.open().read(c.id); (err == nil) != (name == "good") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestDamagedPackIsRightOrUnsure(t *testing.T) {
	r := newRepo(t)
	random := rand.New(rand.NewPCG(1, 0))
	r.grow(random, 1, 8, func(n int) int { return n })
	r.sh("git gc -q; chmod u+w .git/objects/pack/*")
	_, want := r.gitFiles("--all")
	tips, noticed := r.tips(), 0
	for path := range strings.FieldsSeq(r.sh("ls $PWD/.git/objects/pack/*.idx $PWD/.git/objects/pack/*.pack")) {
		data, err := os.ReadFile(path)
		fixture.Must(t, err)
		for range 150 {
			damaged := bytes.Clone(data)
			damaged[random.IntN(len(data))] ^= 1 << random.IntN(8)
			fixture.Write(t, path, string(damaged))
			opened := Open(r.layout)
			if files, unsure := opened.Added(nil, tips, all); len(unsure) == 0 {
				sameSet(t, "files", files, want)
			} else {
				noticed++
			}
			opened.Close()
		}
		fixture.Write(t, path, string(data))
	}
	if noticed == 0 || noticed == 300 {
		t.Errorf("%d of 300 faults were noticed", noticed)
	}
}

func FuzzPack(f *testing.F) {
	r := newRepo(f)
	id := r.open().BlobID([]byte("a"))
	f.Add("\x31"+deflate("a"), "")
	f.Add("\x61\x00"+deflate("\x01\x01\x01a"), "\xfftOc\x00\x00\x00\x02\xff\xff\xff\xff")
	f.Fuzz(func(t *testing.T, content, index string) {
		r := repo{t, "", at(t, t.TempDir()).layout}
		r.plantPack(id, 12, content)
		fixture.Write(t, r.layout.Common+"/objects/pack/q.idx", index)
		fixture.Write(t, r.layout.Common+"/objects/pack/q.pack", content)
		fixture.Write(t, r.loosePath(id), content)
		if o, err := r.open().read(id); err == nil && o != (object{"blob", "a"}) {
			t.Errorf("read %q", o)
		}
	})
}

func FuzzObjects(f *testing.F) {
	id := strings.Repeat("ab", 20)
	f.Add("tree " + id + "\nparent " + id + "\nauthor a\ncommitter a <a> 1 +0000\n")
	f.Add("100644 a\x00" + id[:20])
	f.Add("\x28\x05\x91\x02\x04\x01x")
	f.Fuzz(func(t *testing.T, data string) {
		if result, err := applyDelta(id, data); err == nil && len(result) > maxObjectSize {
			t.Errorf("a delta gave %d bytes", len(result))
		}
		if c, err := parseCommit("", data); err == nil && !strings.HasPrefix(strings.ToLower(data), "tree "+string(c.tree)) {
			t.Errorf("the tree is %q", c.tree)
		}
		_ = parseTree(data, 20, func(e entry) {
			if strings.ContainsAny(e.name, "/\x00") || len(e.raw) != 20 {
				t.Errorf("an entry is %v", e)
			}
		})
	})
}
