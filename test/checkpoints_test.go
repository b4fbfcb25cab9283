package test

import (
	"encoding/binary"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// attributes describes the extended attributes and the hard links of all that is in the project.
func (w *world) attributes() string {
	w.t.Helper()
	var lines []string
	firstName := map[uint64]string{}
	must(w.t, filepath.WalkDir(w.project, func(path string, _ fs.DirEntry, err error) error {
		var stat unix.Stat_t
		must(w.t, err)
		must(w.t, unix.Lstat(path, &stat))
		if firstName[stat.Ino] == "" {
			firstName[stat.Ino] = filepath.Base(path)
		}
		data := make([]byte, 4096)
		size, err := unix.Llistxattr(path, data)
		must(w.t, err)
		line := fmt.Sprintf("%s is %s %o", filepath.Base(path), firstName[stat.Ino], stat.Mode)
		for _, name := range slices.Sorted(strings.FieldsFuncSeq(string(data[:size]), func(r rune) bool { return r == 0 })) {
			size, _ := unix.Lgetxattr(path, name, data)
			line += fmt.Sprintf(" %s=%q", name, data[:max(size, 0)])
		}
		lines = append(lines, line)
		return nil
	}))
	return strings.Join(lines, "\n")
}

func (w *world) hasAttributes(want string) {
	w.t.Helper()
	if got := w.attributes(); got != want {
		w.t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

// withAttributes has files with attributes and with several names.
func withAttributes(t *testing.T) *world {
	w := newWorld(t)
	w.bare("mkdir dir; echo text | tee one tagged shared dir/inner; ln one two; ln one dir/three").succeeds()
	// user::rw-, user:ME:rw-, group::---, mask::rw-, other::---
	acl := []byte("\x02\x00\x00\x00\x01\x00\x06\x00\xff\xff\xff\xff\x02\x00\x06\x00")
	acl = append(binary.LittleEndian.AppendUint32(acl, uint32(os.Getuid())),
		"\x04\x00\x00\x00\xff\xff\xff\xff\x10\x00\x06\x00\xff\xff\xff\xff\x20\x00\x00\x00\xff\xff\xff\xff"...)
	must(t, unix.Setxattr(w.project+"/shared", "system.posix_acl_access", acl, 0))
	must(t, unix.Setxattr(w.project+"/dir", "system.posix_acl_default", acl, 0))
	for _, name := range []string{"one", "tagged", "dir"} {
		must(t, unix.Setxattr(w.project+"/"+name, "user.tag", []byte(name+"\x00\xff"), 0))
	}
	w.bare("chmod 444 tagged").succeeds()
	return w
}

func TestUndoKeepsAttributesAndHardLinks(t *testing.T) {
	for name, script := range map[string]string{
		"all deleted":      "rm -rf ./*",
		"one name deleted": "rm one",
		"two deleted":      "rm -r two dir",
		"edited in place":  "echo more | tee -a two shared",
		"one replaced":     "sed -i s/text/other/ two",
		"link broken":      "cp -a two copy; mv copy two",
		"copy linked":      "cp -a one copy; ln -f copy one; cp -a tagged twin; ln -f twin tagged",
		"new links":        "ln tagged dir/new; echo x >x; ln x y",
		"attribute set":    "cp --attributes-only --preserve=xattr tagged README",
		"made anew":        "mv dir old; mkdir dir; mv old/* dir; rmdir old",
	} {
		t.Run(name, func(t *testing.T) {
			w := withAttributes(t)
			before, content := w.attributes(), w.listing()
			w.checkpointed().sh(script).succeeds()
			after := w.attributes()
			w.do("undo").succeeds().omits("Left alone")
			w.hasAttributes(before)
			w.isAs(content)
			w.do("undo").succeeds().omits("Left alone")
			w.hasAttributes(after)
		})
	}
}

func TestApplyKeepsAttributesAndHardLinks(t *testing.T) {
	w := withAttributes(t)
	before := w.attributes()
	w.reviewed().sh(`chmod u+w tagged; echo more | tee -a tagged shared dir/inner; cp -a tagged copy; ln copy link
		ln README again; cp -a dir other`).succeeds()
	w.do("apply").succeeds()
	got := w.attributes()
	for _, want := range []string{
		`tagged is tagged 100644 user.tag="tagged\x00\xff"`, `link is copy 100644 user.tag="tagged\x00\xff"`, "again is README",
		"shared is shared 100660 system.posix_acl_access=", "other is other 40755 system.posix_acl_default=", "two is three",
		"inner is inner 100644\n",
	} {
		if !strings.Contains(got, want) || strings.Contains(got, "overlay") {
			t.Errorf("want %s, and no mark of the overlay's, in\n%s", want, got)
		}
	}
	w.do("undo").succeeds().omits("Left alone")
	w.hasAttributes(before)

	w.reviewed().sh("echo more >>two").succeeds()
	w.do("apply").succeeds().says("two had other names")
}

func TestAnAttributeSetSinceIsNoConflictAndStays(t *testing.T) {
	w := newWorld(t)
	w.checkpointed().sh("echo jail >README").succeeds()
	must(t, unix.Setxattr(w.project+"/README", "user.tag", []byte("mine"), 0))
	want := w.attributes()
	w.do("undo").succeeds()
	w.holds(w.project+"/README", "hello\n")
	w.hasAttributes(want)
}

// onSmallDisk runs a script in a project that shares 20 MB with the state directory.
func onSmallDisk(t *testing.T, script string) result {
	t.Helper()
	w := newWorld(t)
	disk := w.root + "/small"
	must(t, os.Mkdir(disk, 0o755))
	return w.withHost("tmpfs=" + disk + ",size=20m").withEnv("XDG_STATE_HOME=" + disk + "/state").
		bare("mkdir " + disk + "/p; cd " + disk + "/p; echo old >work.txt; " + script).omits("cordon clean").omits("still going on")
}

func TestUndoOnAFullDisk(t *testing.T) {
	const undo = "; cordon undo >&2; ls; cat work.txt"
	for name, fill := range map[string]string{
		"too large to copy": "yes | head -c 12000000 >big", "to the last byte": "yes >big",
		"with many files": "mkdir many; yes | split -b 20000 -a 4 - many/",
	} {
		t.Run(name, func(t *testing.T) {
			onSmallDisk(t, "cordon run -q --checkpoint sh -c 'rm work.txt; "+fill+"'"+undo).prints("work.txt\nold")
		})
	}
	t.Run("with a commit", func(t *testing.T) {
		const run = "cordon run -q --checkpoint sh -c 'git rm -q work.txt; git commit -qm jail; yes >big; true'; echo status $?"
		onSmallDisk(t, "git init -q; git add -A; git commit -qm first; "+run+undo+"; git log --format=%s").
			prints("status 0\nwork.txt\nold\nfirst").omits("cannot note")
	})
	t.Run("and back", func(t *testing.T) {
		onSmallDisk(t, "yes | head -c 5000000 >../filler; cordon run -q --checkpoint sh -c 'yes | head -c 9000000 >big'"+undo+
			"; cordon undo >&2; rm ../filler; cordon undo >&2; wc -c <big").
			prints("work.txt\nold\n9000000").says("big held (9.0 MB) is kept as", "to bring back is big")
	})
	t.Run("with no room for what was deleted", func(t *testing.T) {
		onSmallDisk(t, "yes | head -c 3000000 >data; cordon run -q --checkpoint sh -c 'rm work.txt data; yes >big'; cordon undo >&2; ls; rm big"+undo).
			prints("big\ndata\nwork.txt\nold").says("nothing was changed", "largest file is", "/p/big")
	})
}

func TestReviewThatFillsTheDisk(t *testing.T) {
	onSmallDisk(t, `cordon run -q --review sh -c 'echo new >work.txt; yes >big'; cordon diff | grep '^+new'
		cordon apply; ls; cordon apply work.txt >&2; cat work.txt; cordon discard >&2`).
		prints("+new\nwork.txt\nnew").says("nothing was changed", "largest file is", "/upper/big")
}

func TestTreeBeyondTheDepthLimit(t *testing.T) {
	w := newWorld(t)
	const deep = "mkdir deep; cd deep; probe deep 600 x"
	w.reviewed().sh("echo new >README; " + deep).succeeds()
	w.do("apply").exits(125).says("deep is more than 512 directories deep")
	w.do("apply", "README").succeeds()
	w.do("discard").succeeds()

	w.checkpointed().sh("rm README; " + deep).succeeds()
	w.do("undo").succeeds().shows("left these out")
	w.holds(w.project+"/README", "new\n")
	w.checkpointed().run("true").succeeds().says("over 512 directories deep: deep/")
}

func TestDamagedSavedHostsAreNamed(t *testing.T) {
	w := newWorld(t)
	w.do("allow", "--save", "one.test").succeeds()
	paths, err := filepath.Glob(w.home + "/.local/state/cordon/v1/projects/*/hosts")
	must(t, err)
	must(t, os.Truncate(paths[0], 40))
	w.refuses("saved hosts", paths[0], "damaged")
	w.do("allow", "--save", "two.test").exits(125).says(paths[0], "damaged")
	must(t, os.Remove(paths[0]))
	w.run("true").succeeds()
}
