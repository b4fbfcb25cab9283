package held

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/git"
	"cordon/internal/linux"
	"cordon/internal/state"
)

func (s *Store) configCopy(path string) string { return s.Configs() + "/" + state.Name(path) }

func textContent(text []byte, mode fs.FileMode) content {
	return content{Reader: bytes.NewReader(text), mode: mode}
}

func textVersion(text []byte) version {
	sum := sha256.Sum256(text)
	return versionOf(0, sum[:])
}

// damaged is held in place of the settings of a configuration that git cannot read.
const damaged = "text that cannot be parsed"

// syncConfigPatiently waits for git's lock, which the supervisors of a repository's other checkouts
// take too. During a run there is no need, since the lock's removal brings another sync.
func (r *Record) syncConfigPatiently(root *Root, rules Rules) error {
	const pause, patience = 5 * time.Millisecond, 2 * time.Second
	isRunning := rules.Carries != nil && !rules.Ended
	for deadline := time.Now().Add(patience); ; time.Sleep(pause) {
		err := r.syncConfig(root, rules.Ended)
		if !errors.Is(err, git.ErrLocked) || isRunning || time.Now().After(deadline) {
			return err
		}
	}
}

// syncConfig merges the two sides. It takes git's lock only on a side that it has to write.
func (r *Record) syncConfig(root *Root, ended bool) error {
	f := r.file(root.Path)
	host, err := r.readHostConfig(root.Path)
	if linux.Missing(err) {
		f.settings = nil
		return nil
	} else if err != nil {
		return err
	}
	private, err := linux.ReadFile(r.configCopy(root.Path))
	if err != nil {
		return r.resetConfig(root.Path, host)
	}
	if private, err = r.undoProbe(root.Path, private, host, ended); err != nil {
		return err
	}
	// Until the end, the host's core.worktree is what a new config.worktree is judged by.
	isLast := ended && isSubmodules(root.Path)
	isUnchanged := textVersion(host) == f.host.version && textVersion(private) == f.private.version
	if isUnchanged && (!isLast || len(f.settings) == 0) {
		return nil
	}
	if _, whole := HarmlessPart(root.Path, host); root.Suspect && !whole {
		return nil // That is for Take.
	}
	// Without a record, nothing says which side has changed. Then nothing is carried.
	if f.base == absent {
		r.noteConfig(root.Path, host, private, differences(host, private))
		return nil
	}
	merged, err := git.MergeConfig([]byte(f.baseText), private, host, func(name string) bool {
		return slices.ContainsFunc(r.remotes, func(added Remote) bool { return added.Config == root.Path && added.Name == name })
	})
	if err != nil {
		if textVersion(private) == f.private.version && len(f.settings) == 0 {
			return r.resetConfig(root.Path, host)
		}
		base := f.baseText
		r.noteConfig(root.Path, host, private, []string{damaged})
		f.baseText = base
		return nil
	}
	if isLast {
		merged = merged.WithoutWorkTree()
	}
	if err := replaceConfig(r.configCopy(root.Path), private, merged.Private); err != nil {
		return err
	}
	if err := r.writeHostConfig(root.Path, host, merged.Host); err != nil {
		return err
	}
	for _, remote := range merged.Remotes {
		r.remotes = slices.DeleteFunc(r.remotes, func(old Remote) bool { return old.Config == root.Path && old.Name == remote.Name })
		r.remotes = append(r.remotes, Remote{root.Path, remote.Name, remote.URL, time.Now().UnixNano()})
	}
	r.forgetRemotes(root.Path, merged.Host)
	r.noteConfig(root.Path, merged.Host, merged.Private, merged.Held)
	f.baseText = string(merged.Base)
	return nil
}

func isSubmodules(config string) bool {
	_, inGitDir, _ := strings.Cut(config, "/.git/")
	return strings.Contains("/"+inGitDir, "/modules/")
}

// undoProbe corrects what "git init" concludes in a repository that exists. It flips a bit in the mode of the
// config, finds the link's mode unchanged, and turns core.filemode off. The copy's mode tells of that.
func (r *Record) undoProbe(path string, private, host []byte, ended bool) ([]byte, error) {
	const probed = 0o777 &^ unix.S_IXUSR
	var stat unix.Stat_t
	if unix.Lstat(r.configCopy(path), &stat) != nil || stat.Mode&0o777 != probed {
		return private, nil
	}
	corrected := git.WithFileModeOf(private, host)
	if bytes.Equal(corrected, private) && !ended {
		return private, nil
	}
	if err := replaceConfig(r.configCopy(path), private, corrected); err != nil {
		return nil, err
	}
	fd, err := linux.Open(r.configCopy(path), unix.O_RDONLY|unix.O_NONBLOCK)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	return corrected, unix.Fchmod(fd, 0o644)
}

// HarmlessPart returns what the host may have of a configuration that a jail has made, and whether that is all of it.
func HarmlessPart(path string, text []byte) (harmless []byte, whole bool) {
	if filepath.Base(path) != "config.worktree" {
		return git.HarmlessPart(text, git.OwnTreeOf(filepath.Dir(path)))
	}
	shared, err := git.ReadConfig(filepath.Dir(path) + "/config")
	if err != nil {
		shared, _ = git.ReadConfig(filepath.Clean(path + "/../../../config"))
	}
	return git.HarmlessWorktreePart(text, shared)
}

// differences names the settings that only one of two texts has.
func differences(a, b []byte) (names []string) {
	x, xErr := git.ParseConfig(a)
	y, yErr := git.ParseConfig(b)
	if xErr != nil || yErr != nil {
		return []string{damaged}
	}
	count := map[git.Setting]int{}
	for _, e := range x {
		count[e]++
	}
	for _, e := range y {
		count[e]--
	}
	for e, n := range count {
		if n != 0 {
			names = append(names, e.Name())
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// forgetRemotes takes a remote for the user's once it has gone, or leads somewhere else.
func (r *Record) forgetRemotes(path string, host []byte) {
	settings, _ := git.ParseConfig(host)
	r.remotes = slices.DeleteFunc(r.remotes, func(added Remote) bool {
		return added.Config == path && settings.Get("remote."+added.Name+".url") != added.URL
	})
}

func replaceConfig(path string, from, to []byte) error {
	if bytes.Equal(from, to) {
		return nil
	}
	return git.UpdateConfig(path, func(now []byte) ([]byte, error) {
		if !bytes.Equal(now, from) {
			return nil, git.ErrLocked
		}
		return to, nil
	})
}

func (r *Record) noteConfig(path string, host, private []byte, held []string) {
	f := r.file(path)
	if len(held) > 0 && (textVersion(private) != f.private.version || len(f.settings) == 0) {
		f.since = time.Now().UnixNano()
	}
	f.agree(textVersion(host))
	f.baseText = string(host)
	f.private.version = textVersion(private)
	f.settings = held
}

func (r *Record) resetConfig(path string, host []byte) error {
	if _, err := write(r.configCopy(path), textContent(host, 0o644)); err != nil {
		return err
	}
	r.noteConfig(path, host, host, nil)
	return nil
}

// takeConfig leaves the host the harmless part, so that the repository goes on working there.
func (r *Record) takeConfig(root *Root, isNew bool, m *Mounter) (took bool, err error) {
	if err := r.makeCopy(root); err != nil {
		return false, err
	}
	written, err := linux.ReadFile(root.Path)
	if err != nil {
		return false, err
	}
	harmless, _ := HarmlessPart(root.Path, written)
	keep := func() error {
		// Git may have replaced it again. The next sync carries what is harmless in that.
		if now, _ := linux.ReadFile(root.Path); !bytes.Equal(now, written) && m != nil {
			written = now
		}
		return r.keepConfig(root.Path, written, harmless, isNew)
	}
	if m != nil {
		return true, swap(root.Path, append([]byte{}, harmless...), m, keep)
	}
	if err := keep(); err != nil {
		return false, err
	}
	if err := remove(root.Path, root.Path); err != nil {
		return false, err
	}
	_, err = write(root.Path, textContent(harmless, 0o644))
	return true, err
}

// keepConfig puts into the copy what a jail has written on the host's side.
func (r *Record) keepConfig(path string, written, host []byte, isNew bool) error {
	if !isNew {
		written = r.withHeld(path, written)
	}
	if _, err := write(r.configCopy(path), textContent(written, 0o644)); err != nil {
		return err
	}
	r.noteConfig(path, host, written, differences(host, written))
	// So that the next sync looks at it.
	r.file(path).host.version = absent
	return nil
}

// withHeld adds the settings that are held already to a text that a jail has made from the host's.
func (r *Record) withHeld(path string, text []byte) []byte {
	private, err := linux.ReadFile(r.configCopy(path))
	if err != nil {
		return text
	}
	merged, err := git.MergeConfig([]byte(r.file(path).baseText), private, text, func(string) bool { return false })
	if err != nil {
		return text
	}
	return merged.Private
}

func (r *Record) acceptConfig(c Change) error {
	if !c.Private.Exists || c.Private.TooLarge {
		return errors.New("the jail's version cannot be read")
	}
	if err := r.writeHostConfig(c.Path, c.Host.Data, c.Private.Data); err != nil {
		return err
	}
	r.noteConfig(c.Path, c.Private.Data, c.Private.Data, nil)
	return nil
}
