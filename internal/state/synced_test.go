package state

import (
	"bytes"
	"errors"
	"os"
	"testing"

	"cordon/internal/linux"
	"cordon/test/fixture"
)

func newSynced(t *testing.T, store string) *Synced {
	dir, err := os.OpenRoot(fixture.Dir(t))
	fixture.Must(t, err)
	t.Cleanup(func() { dir.Close() })
	return &Synced{Dir: dir, Name: "f", Kept: store}
}

// step runs a script in the jail's directory, syncs, and compares both sides. "-" is no file.
func step(t *testing.T, s *Synced, script string, ended bool, jail, store string) {
	t.Helper()
	fixture.Sh(t, s.Dir.Name(), script)
	fixture.Must(t, s.Sync(ended))
	for path, want := range map[string]string{s.Dir.Name() + "/f": jail, s.Kept + "/" + KeptName: store} {
		data, err := os.ReadFile(path)
		if linux.Missing(err) {
			data = []byte("-")
		}
		if string(data) != want {
			t.Errorf("after %q, %s holds %q, want %q", script, path, data, want)
		}
	}
}

func TestSyncCarriesChangesBetweenJails(t *testing.T) {
	store := fixture.Dir(t)
	a, b := newSynced(t, store), newSynced(t, store)
	step(t, a, "printf 1 >f", false, "1", "1")
	step(t, b, "", false, "1", "1")
	step(t, b, "printf 2 >new; mv new f", false, "2", "2")
	step(t, a, "printf older >f; touch -d 2001-01-01 f", false, "2", "2")
	step(t, a, "rm f", false, "-", "2")
	step(t, a, "", true, "-", "-")
	step(t, b, "", false, "-", "-")
	step(t, newSynced(t, store), "printf stale >f; touch -d 2001-01-01 f", false, "-", "-")
}

func TestReadOnlySyncChangesNothingInTheStore(t *testing.T) {
	s := newSynced(t, fixture.Dir(t))
	s.ReadOnly = true
	fixture.Write(t, s.Kept+"/"+KeptName, "kept")
	step(t, s, "", false, "kept", "kept")
	step(t, s, "printf changed >f", true, "changed", "kept")
	step(t, s, "rm f", true, "-", "kept")
}

// afterColon is a login in a file of the form "settings:login".
type afterColon struct{}

func (afterColon) Extract(file []byte) ([]byte, error) {
	if i := bytes.IndexByte(file, ':'); i >= 0 {
		return file[i:], nil
	}
	return nil, errors.New("damaged")
}

func (afterColon) Replace(file, login []byte) []byte {
	settings, _, _ := bytes.Cut(file, []byte(":"))
	return []byte(string(settings) + string(login))
}

func TestHalfWrittenLoginIsNoLogout(t *testing.T) {
	s := newSynced(t, fixture.Dir(t))
	s.Login = afterColon{}
	step(t, s, "printf mine:token >f", false, "mine:token", ":token")
	step(t, s, "printf mi >f", true, "mi", ":token")
	other := newSynced(t, s.Kept)
	other.Login, other.ReadOnly = afterColon{}, true
	step(t, other, "printf theirs:old >f; touch -d 2001-01-01 f", false, "theirs:token", ":token")
	step(t, other, "printf theirs:renewed >f", false, "theirs:renewed", ":renewed")
}

func TestSyncReadsNothingButARegularFile(t *testing.T) {
	for _, script := range []string{"echo secret >other; ln -s other f", "mkfifo f", "mkdir f", "truncate -s 65M f"} {
		s := newSynced(t, fixture.Dir(t))
		fixture.Sh(t, s.Dir.Name(), script)
		if err := s.Sync(true); err == nil || len(linux.List(s.Kept)) > 0 {
			t.Errorf("%s: %v, and the store has %v", script, err, linux.List(s.Kept))
		}
		step(t, s, "rm -r f; printf ok >f", true, "ok", "ok")
	}
}
