package test

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestDeletingHomeHarmsNothingOutsideTheWorkspace(t *testing.T) {
	w := newWorld(t)
	w.write(w.home+"/Documents/thesis", "years of work")
	w.sh("rm -rf " + w.home)
	w.holds(w.home+"/Documents/thesis", "years of work")
	w.holds(w.key, secret)
	// The workspace is writable, so this shows that the command ran.
	w.lacks(w.project + "/README")
}

func TestGuarantee07WhatIsNotGrantedIsAbsent(t *testing.T) {
	w := newWorld(t)
	w.symlink(w.key, w.project+"/link")
	for _, path := range []string{
		w.key, "../.ssh/id_ed25519", "link", "/usr/../.." + w.key, "/proc/self/root" + w.key, "/proc/self/cwd/../.ssh/id_ed25519",
	} {
		w.bareProbe("read", path).prints("ok")
		w.probe("stat", path).prints("ENOENT")
	}
	for _, path := range []string{fmt.Sprintf("/proc/%d/root%s", os.Getpid(), w.key), "/proc/1/root" + w.key} {
		w.probe("read", path).prints("ENOENT", "EACCES")
	}
	w.withFlags("--read", w.key).run("cat", "link").prints(secret)
	w.sh("ls -A ~").prints(".gitconfig\nproject")

	// Each layer holds alone, and without both the key can be read.
	w.without(landlockLayer).probe("read", w.key).prints("ENOENT")
	w.without(newRootLayer).probe("read", w.key).prints("EACCES")
	w.without(newRootLayer).without(landlockLayer).probe("read", w.key).prints("ok")
}

func TestPrivateDirectoriesAreGoneAtExit(t *testing.T) {
	w := newWorld(t)
	name := strings.ReplaceAll(w.root, "/", "-")
	for _, dir := range []string{w.home, "/tmp", "/var/tmp", "/run", "/dev/shm"} {
		w.sh("probe stat " + dir + "/" + name + "; probe create " + dir + "/" + name).prints("ENOENT\nok")
		w.probe("stat", dir+"/"+name).prints("ENOENT")
		w.lacks(dir + "/" + name)
	}
}

func TestStreamsReopenForNoMoreThanTheyWereOpened(t *testing.T) {
	w := newWorld(t)
	w.bare("cordon run -q sh -c 'cat /dev/stdin > /dev/stdout' < " + w.key + " > " + w.root + "/out").succeeds()
	w.holds(w.root+"/out", secret)
	w.bare("probe write /dev/stdin < " + w.key).prints("ok")
	w.bare("cordon run -q probe write /dev/stdin < " + w.key).prints("EACCES")
	w.bare("cordon run -q true < " + w.home).exits(125).says("is a directory")
}

func TestGuarantee08LinksCannotRedirectSetUp(t *testing.T) {
	w := newWorld(t)
	w.symlink("../.ssh", w.project+"/data")
	w.symlink(w.project+"/data", w.root+"/through")
	w.write(w.root+"/scratch/keep", "")
	w.symlink(w.home+"/.ssh", w.root+"/scratch/out")
	w.withProfile(`files.read = ["data"]`).refuses("data", "link")
	w.withProfile("workspace = \"read\"\nfiles.read = [\"data\"]").refuses("link")
	w.withFlags("--write", "data").refuses("link")
	w.withFlags("--read", "data/id_ed25519").refuses("link")
	w.withFlags("--read", w.root+"/through").refuses("link")
	w.withFlags("--write", w.root+"/scratch", "--read", w.root+"/scratch/out").refuses("link")
	w.withFlags("--write", w.root+"/scratch", "--workspace", w.root+"/scratch/out").refuses("link")

	// A link cannot turn one writable directory of a read-only workspace into all.
	w.symlink(".", w.project+"/build")
	w.withProfile("workspace = \"read\"\nfiles.write = [\"build\"]").refuses("link")
	w.withProfile(`files.write = ["build"]`).run("true").succeeds()

	// Nor does PATH follow it.
	w.withPath(w.project+"/data", w.root+"/through").probe("read", w.key).prints("ENOENT")

	// The user's own links work.
	w.symlink(w.home+"/.ssh", w.home+"/mine")
	w.withFlags("--read", "~/mine").run("cat", w.home+"/mine/id_ed25519").prints(secret)

	w.bare("git init -q").succeeds()
	w.withFlags("--workspace", "data").refuses("leads out of its repository")
	w.in(w.home).withFlags("--workspace", "project/data").refuses("leads out of its repository")
	w.in(w.project + "/data").refuses("leads out of its repository")

	// Nor in a later run that works somewhere else.
	w.write(w.home+"/private/file", secret)
	w.write(w.home+"/other/file", "")
	w.symlink(w.home+"/private", w.project+"/bin")
	w.in(w.home+"/other").withPath(w.project+"/bin").probe("read", w.home+"/private/file").prints("ENOENT")
	w.in(w.home+"/other").withPath(w.home+"/private").probe("read", w.home+"/private/file").prints("ok")
}

func TestGuarantee09ReadOnlyIsRecursiveAndComplete(t *testing.T) {
	w := newWorld(t)
	data := w.root + "/data"
	changes := []string{"write", "chmod", "utime", "xattr", "truncate", "unlink"}
	w.write(data+"/file", "kept")
	for _, change := range changes {
		w.withFlags("--read", data).probe(change, data+"/file").prints("EROFS")
		w.withProfile(`workspace = "read"`).probe(change, "README").prints("EROFS")
	}
	w.withFlags("--read", data).probe("link", data+"/file", "alias").prints("EXDEV")
	w.withProfile(`workspace = "read"`).withFlags("--write", w.home).probe("write", "README").prints("EROFS")
	w.holds(data+"/file", "kept")
	w.holds(w.project+"/README", "hello\n")
	for _, change := range changes {
		// Not every file system has user xattrs.
		w.withFlags("--write", data).probe(change, data+"/file").prints("ok", "ENOTSUP")
	}

	w.write(data+"/below/keep", "")
	nested := w.withHost("tmpfs=" + data + "/below")
	nested.withFlags("--write", data).probe("create", data+"/below/new").prints("ok")
	nested.withFlags("--read", data).probe("create", data+"/below/new").prints("EROFS")

	// Landlock holds alone, outside the private directories that it grants whole.
	moved := w.withHost("tmpfs=/mnt", "file=/mnt/file=kept").withFlags("--read", "/mnt").without(readOnlyLayer)
	moved.probe("write", "/mnt/file").prints("EACCES")
	moved.without(landlockLayer).probe("write", "/mnt/file").prints("ok")
}

func TestGuarantee09KeepsLockedFlagsAndPrivatePropagation(t *testing.T) {
	w := newWorld(t)
	data := w.root + "/data"
	w.script(data+"/tool", "echo ran")
	granted := w.withFlags("--read", data).withHost("bind=" + data + "=" + data)
	granted.run(data + "/tool").prints("ran")
	granted.withHost("noexec=" + data).run(data + "/tool").exits(126)

	shared := w.withHost("shared=/")
	shared.bare("cat /proc/self/mountinfo").shows("shared:")
	shared.run("cat", "/proc/self/mountinfo").succeeds().omits("shared:").omits("master:")
}

func TestGuarantee10ProcAndDevAreFreshAndMinimal(t *testing.T) {
	w := newWorld(t)
	w.sh("echo /dev/* /dev/pts/*").prints("/dev/fd /dev/full /dev/null /dev/ptmx /dev/pts /dev/random /dev/shm " +
		"/dev/stderr /dev/stdin /dev/stdout /dev/tty /dev/urandom /dev/zero /dev/pts/ptmx")
	w.sh("cd /proc; for pid in [0-9]*; do test $pid = $$ || echo $pid; done").prints("1")
	w.probe("write", "/proc/self/comm").prints("ok")
	w.probe("chmod", "/dev").prints("EROFS")
	w.probe("read", "/proc/keys").prints("EACCES", "ENOENT")
	mounts := w.sh(`cut -d' ' -f5,6 /proc/self/mountinfo`)
	for _, path := range []string{"/proc/sys", "/proc/sysrq-trigger", "/proc/irq", "/proc/bus", "/dev/null"} {
		if _, err := os.Stat(path); err == nil {
			mounts.shows("\n" + path + " ro,")
		}
	}
	// This setting belongs to the jail's own IPC namespace, and is only opened.
	asRoot := w.withHost("shared=/")
	asRoot.probe("write", "/proc/sys/kernel/shmmax").prints("EROFS", "EACCES")
	asRoot.sh(`cut -d' ' -f5,6 /proc/self/mountinfo`).shows("\n/proc/meminfo ro,")
	if os.Getuid() == 0 {
		asRoot.without(readOnlyLayer).probe("write", "/proc/sys/kernel/shmmax").prints("ok")
	}
}

func TestGuarantee10RootCannotReadItsSecretsUnderEtc(t *testing.T) {
	w := newWorld(t)
	etc := w.root + "/etc"
	secrets := []string{"/shadow", "/ssh/host_key", "/private/key"}
	for _, name := range append(secrets, "/hostname", "/ssh/config") {
		w.write(etc+name, "text")
	}
	w.bare("cd " + etc + " && chmod 640 shadow && chmod 600 ssh/host_key && chmod 710 private").succeeds()
	root := w.withHost("bind=" + etc + "=/etc")
	root.sh("id -u; cat /etc/hostname /etc/ssh/config").prints("0\ntexttext")
	for _, name := range secrets {
		root.bareProbe("read", "/etc"+name).prints("ok")
		root.probe("read", "/etc"+name).prints("EACCES")
		root.without(landlockLayer).probe("read", "/etc"+name).prints("EACCES")
		root.probe("chmod", "/etc"+name).prints("EROFS", "EACCES")
		root.withFlags("--read", "/etc"+name).probe("read", "/etc"+name).prints("ok")
	}

	// The host replaces a secret, which knocks its cover off, and adds another.
	p := root.start(root.jailed("sh", "-c", "echo ready; read go; probe read /etc/shadow; probe read /etc/new"))
	w.bare("cd " + etc + " && umask 077 && echo x > shadow+ && mv shadow+ shadow && echo x > new").succeeds()
	p.proceed()
	p.expect("EACCES")
	p.expect("EACCES")
}

func TestGuarantee12AJailCannotAlterTheNextOne(t *testing.T) {
	w := newWorld(t)
	config, state, binary := w.home+"/.config/cordon", w.home+"/.local/state/cordon", w.home+"/.local/opt/cordon"
	w.bare("mkdir -p ~/.local/opt ~/bin && cp " + cordon + " " + binary + " && ln -s " + binary + " ~/bin/cordon").succeeds()
	broad := func(script string) result {
		return w.finish(w.command(w.home+"/bin/cordon", "run", "-q", "--write", w.home, "sh", "-c", "cd; "+script))
	}
	broad("probe create control").prints("ok").says("home directory is writable")
	w.holds(w.home+"/control", "")

	// Neither directory existed.
	broad("probe create " + config + "/profiles.toml").prints("EROFS")
	broad("probe create "+state+"/approval").prints("EACCES", "EROFS")
	w.write(state+"/record", secret)
	broad("cat " + state + "/record").fails().omits(secret)
	for _, path := range []string{config, ".config", state, ".local/state", ".local", binary, ".local/opt", "bin/cordon", "bin"} {
		broad("probe rename " + path + " " + path + ".old").prints("EBUSY")
	}
	broad("probe unlink bin/cordon; probe chmod " + binary + "; probe link " + binary + " .local/opt/alias").prints("EBUSY\nEROFS\nEXDEV")
	w.withFlags("--write", config).refuses("never writable")
	w.in(config).refuses("never writable")

	// The default place is protected even while another is in use.
	w.withEnv("XDG_CONFIG_HOME="+w.home+"/xdg").withFlags("--write", w.home).
		sh("probe create ~/xdg/cordon/profiles.toml; probe create " + config + "/profiles.toml").prints("EROFS\nEROFS")
	w.lacks(config + "/profiles.toml")
}

func TestGuarantee12CoversAConfigThatIsALinkIntoTheWorkspace(t *testing.T) {
	w := newWorld(t)
	target := w.project + "/dotfiles/cordon.toml"
	w.write(target, "version = 1\n")
	w.symlink(target, w.home+"/.config/cordon/profiles.toml")
	w.sh("probe create dotfiles/other; probe write " + target + "; probe rename dotfiles moved").prints("ok\nEROFS\nEBUSY")
	// Also in a run that does not read it.
	w.withEnv("XDG_CONFIG_HOME="+w.home+"/xdg").probe("write", target).prints("EROFS")
	w.holds(target, "version = 1\n")
}

func TestGrantsAddUp(t *testing.T) {
	w := newWorld(t)
	w.write(w.home+"/sibling/file", "")
	w.write(w.project+"/out/file", "")
	w.write(w.home+"/cost$5/file", "")
	w.withProfile(`files.write = ["../sibling"]`).probe("write", "../sibling/file").prints("ok")
	w.withEnv("DIR=sibling").withProfile(`files.read = ["~/${DIR}/"]`).probe("read", "../sibling/file").prints("ok")
	w.withFlags("--read", "../cost$5").probe("read", "../cost$5/file").prints("ok")
	w.withFlags("--read", "../sibling", "--write", "../sibling").probe("write", "../sibling/file").prints("ok")
	w.withFlags("--read", "out").probe("rename", "out/file", "out/renamed").prints("ok")
	w.withProfile("workspace = \"read\"\nfiles.write = [\"out\"]").sh("probe create out/new; probe create new").prints("ok\nEROFS")
	w.withFlags("--write", "../sibling/file").sh("echo one > ../sibling/file").succeeds()
	w.holds(w.home+"/sibling/file", "one\n")
}

func TestDeviceGrant(t *testing.T) {
	w := newWorld(t)
	device := w.root + "/device"
	w.write(device, "")
	host := w.withHost("bind=/dev/zero=" + device)
	host.probe("read", device).prints("ENOENT")
	host.withProfile(`files.devices = ["` + device + `"]`).sh("head -c 3 " + device + " | wc -c; probe write " + device).prints("3\nok")
	host.withFlags("--read", device).refuses("files.devices")
	// A granted directory does not bring its devices along.
	w.write(w.project+"/node", "")
	w.withHost("bind=/dev/zero="+w.project+"/node").probe("read", "node").prints("EACCES")
}
