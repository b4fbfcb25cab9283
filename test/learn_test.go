package test

import (
	"fmt"
	"testing"

	"golang.org/x/sys/unix"
)

func TestLearnTurnsAFailingBuildIntoAProfile(t *testing.T) {
	w := newWorld(t).withNames("registry.test")
	port, connections := w.greeter()
	for _, name := range []string{"sdk/include/a.h", "sdk/include/b.h", "sdk/unused", "settings$1.ini", "out/old"} {
		w.write(w.home+"/"+name, "text\n")
	}
	w.script(w.project+"/build", fmt.Sprintf(`failed=0
		cat ~/sdk/include/a.h ../sdk/include/b.h ~/'settings$1.ini' || failed=1
		test -e ~/not-on-the-host; test -d ~/.config; echo scratch >~/private
		echo built >~/out/result || failed=1
		probe talk registry.test:%s | grep hello || failed=1
		probe syscall %d 0 0 | grep -v EPERM || failed=1
		exit $failed`, port, unix.SYS_IO_URING_SETUP))
	r := w.cordon("learn", "--", "./build").exits(1).says("learn again")
	r.check(r.stdout == `version = 1

[profile.default]

[profile.default.files]
read = ["~/sdk/include", "~/settings$$1.ini"]
write = ["~/out"]

[profile.default.network]
allow = ["registry.test:`+port+`"]

[profile.default.syscalls]
# Each opens more of the kernel to the jail, and many programs try one and do without.
allow = ["io_uring_setup"]
`, "the smallest profile")
	if w.lacks(w.home + "/out/result"); connections.Load() != 0 {
		t.Error("learn granted the host")
	}
	w.cordon("learn", "probe", "syscall", fmt.Sprint(unix.SYS_IO_URING_SETUP), "0", "0").says("EPERM")
	w.write(w.root+"/learned.toml", r.stdout)
	learned := w.withFlags("-f", w.root+"/learned.toml")
	learned.run("./build").succeeds()
	learned.cordon("learn", "./build").succeeds().shows("Nothing was denied")
}

func TestLearnOnlyWarnsOfWhatIsRisky(t *testing.T) {
	w := newRepository(t)
	for _, name := range []string{".aws/config", ".aws/credentials", "notes/a", "notes/b", "notes/.netrc", "a", "b", "project/.env", "odd/\x1b\n\"]"} {
		w.write(w.home+"/"+name, secret)
	}
	w.write(w.root+"/data/a/b/file", "")
	w.symlink(w.root+"/data/a/b", w.home+"/link")
	w.cordon("learn", "probe", "write", w.home+"/link/..").omits(`"~"`)
	w.program(w.project+"/script", "#!"+w.home+"/a\n")
	w.cordon("learn", "sh", "-c", "./script").shows(`read = ["~/a"]`)
	socket := w.listen("unix", w.root+"/daemon.sock")
	r := w.cordon("learn", "sh", "-c", `ln -s ~/.ssh/id_ed25519 innocent; cat innocent ~/.aws/config ~/.aws/credentials ~/notes/a ~/notes/b ~/a ~/b .env
		cat ~/odd/"$(printf '\033\n"]')"; echo x >.git/hooks/pre-commit; probe dial unix `+socket)
	r.shows("\nread = [\"~/a\", \"~/b\", \"~/notes/a\", \"~/notes/b\"]\n").shows("WARNING: this holds credentials").shows(`# read = ["~/.ssh/id_ed25519"]`).
		shows(`# read = ["~/.aws/config"]`).shows("# sockets = ").shows("untracked .env").omits(secret).omits("\nwrite")
	w.write(w.root+"/learned.toml", r.stdout)
	w.withFlags("-f", w.root+"/learned.toml").sh("cat ~/.aws/config " + w.key).fails().omits(secret)
}
