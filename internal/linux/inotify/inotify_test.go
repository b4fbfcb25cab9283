package inotify

import (
	"os"
	"slices"
	"testing"

	"cordon/test/fixture"
)

func TestAWatchFollowsTheDirectoryAndLosesNothingAtClose(t *testing.T) {
	dir := fixture.Dir(t)
	fixture.Sh(t, dir, "mkdir watched")
	var appeared []string
	w, err := New(func(e Event) {
		if e.Has(Appeared) {
			appeared = append(appeared, e.Dir+"/"+e.Name)
		}
	})
	fixture.Must(t, err)
	watched, err := os.Open(dir + "/watched")
	fixture.Must(t, err)
	defer watched.Close()
	for _, want := range []bool{true, false} {
		if added, err := w.Add(int(watched.Fd()), "name"); added != want || err != nil {
			t.Errorf("got %t, %v", added, err)
		}
	}
	fixture.Sh(t, dir, "mv watched moved; mkdir watched; touch watched/decoy moved/a; mv watched/decoy moved/b")
	w.Close()
	if !slices.Equal(appeared, []string{"name/a", "name/b"}) {
		t.Errorf("got %q", appeared)
	}
}
