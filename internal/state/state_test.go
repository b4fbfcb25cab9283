package state

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"cordon/internal/fault"
	"cordon/internal/linux"
	"cordon/internal/wire"
	"cordon/test/fixture"
)

type words []string

func (w *words) Fields(c *wire.Codec) { wire.List(c, (*[]string)(w), wire.Text) }

func TestEveryDamagedByteOfADataFileIsNoticed(t *testing.T) {
	path := t.TempDir() + "/data"
	want := words{"a\n", "\xff"}
	fixture.Must(t, WriteData(path, "test", &want))
	var got words
	if err := ReadData(path, "test", &got); err != nil || !slices.Equal(got, want) {
		t.Fatalf("got %q, %v", got, err)
	}
	if err := ReadData(path, "other", &got); !errors.Is(err, ErrDamaged) {
		t.Errorf("another kind gives %v", err)
	}
	whole, err := os.ReadFile(path)
	fixture.Must(t, err)
	for i := range whole {
		for _, damaged := range []string{string(whole[:i]), string(whole[:i]) + "?" + string(whole[i+1:])} {
			fixture.Write(t, path, damaged)
			if err := ReadData(path, "test", &got); !errors.Is(err, ErrDamaged) {
				t.Errorf("%q gives %v", damaged, err)
			}
		}
	}
}

func TestFilesOfANewerCordonAreNeitherReadNorReplaced(t *testing.T) {
	path := t.TempDir() + "/file"
	const newer = "cordon test 3\nanything"
	fixture.Write(t, path, newer)
	_, readErr := Read(path, "test")
	for _, err := range []error{readErr, ReadData(path, "test", new(words)), Update(path, "test", slices.Clone)} {
		if hint, _ := fault.Details(err); hint != "upgrade cordon" {
			t.Errorf("got %v", err)
		}
	}
	if data, _ := os.ReadFile(path); string(data) != newer {
		t.Errorf("it became %q", data)
	}
}

func TestConcurrentUpdatesAreAllKept(t *testing.T) {
	s := Store{t.TempDir()}
	var wg sync.WaitGroup
	for n := range 20 {
		wg.Go(func() {
			if err := s.SetHost("/p", strconv.Itoa(n), true); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	fixture.Must(t, s.SetHost("/p", "3", true))
	fixture.Must(t, s.SetHost("/p", "4", false))
	if hosts, err := s.Hosts("/p"); len(hosts) != 19 || slices.Contains(hosts, "4") || err != nil {
		t.Errorf("got %q, %v", hosts, err)
	}
	if hosts, _ := s.Hosts("/other/p"); hosts != nil {
		t.Errorf("another project gets %q", hosts)
	}
}

func TestStoreDoesNotCreateAMissingHome(t *testing.T) {
	dir := fixture.Dir(t)
	for home, exists := range map[string]bool{dir: true, dir + "/missing": false} {
		err := Open(new(linux.Resolver), linux.User{Home: home}).SetHost("/p", "a", true)
		if _, statErr := os.Stat(home + "/.local/state/cordon"); exists != (err == nil) || exists != (statErr == nil) {
			t.Errorf("%s: %v, %v", home, err, statErr)
		}
	}
}

func TestSlotIsHeldByOneRunAtATime(t *testing.T) {
	project := fixture.Dir(t)
	take := func() (*Slot, string) {
		slot, err := TakeSlot(project)
		fixture.Must(t, err)
		dir, err := slot.Layer("/cache", true)
		fixture.Must(t, err)
		return slot, dir
	}
	first, firstDir := take()
	second, secondDir := take()
	defer second.Release()
	fixture.Sh(t, firstDir, "mkdir -p work/work/incompat/volatile; cd work; chmod 0 work/incompat/volatile work/incompat work")
	first.Release()
	again, againDir := take()
	again.Release()
	if _, err := os.Stat(firstDir + "/work/work/incompat"); firstDir == secondDir || againDir != firstDir || !linux.Missing(err) {
		t.Errorf("got %s, %s and %s; the volatile mark gives %v", firstDir, secondDir, againDir, err)
	}
	var freed []string
	fixture.Must(t, FreeSlots(project, func(dir string) error {
		freed = append(freed, dir)
		return nil
	}))
	if !slices.Equal(freed, []string{firstDir}) {
		t.Errorf("freed %q, while %s is in use", freed, secondDir)
	}
}

func FuzzRow(f *testing.F) {
	f.Add(`"a b" "\xff\n" ""`)
	f.Add("`raw`'c'")
	f.Fuzz(func(t *testing.T, text string) {
		rows := []Row{strings.Split(text, ",")}
		if parsed, err := ParseRow(text); err == nil {
			rows = append(rows, parsed)
		}
		for _, row := range rows {
			line := AppendRow(nil, row)
			if again, err := ParseRow(string(line)); err != nil || !slices.Equal(row, again) || bytes.Count(line, []byte("\n")) != 1 {
				t.Errorf("%q came back as %q, %v", row, again, err)
			}
		}
	})
}

func FuzzStoredFile(f *testing.F) {
	path := f.TempDir() + "/file"
	fixture.Must(f, WriteData(path, "test", &words{"a"}))
	data, err := os.ReadFile(path)
	fixture.Must(f, err)
	f.Add(data)
	f.Add([]byte(version1))
	f.Add(append([]byte("1"), data[len("cordon test 1"):]...))
	f.Fuzz(func(t *testing.T, data []byte) {
		fixture.Write(t, path, string(data))
		_, recordErr := Read(path, "test")
		dataErr := ReadData(path, "test", new(words))
		first, second := bytes.HasPrefix(data, []byte("cordon test 1\n")), bytes.HasPrefix(data, []byte("cordon test 2\n"))
		if recordErr == nil && !first || dataErr == nil && !first && !second {
			t.Errorf("%q is accepted without its header", data)
		}
	})
}
