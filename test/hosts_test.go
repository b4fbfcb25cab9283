package test

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

func TestHomeReachedThroughALink(t *testing.T) {
	w := newRepository(t)
	alias := w.root + "/alias"
	w.symlink("home", alias)
	for _, home := range []string{alias, w.home} {
		linked := w.withEnv("HOME=" + home).in(alias + "/project")
		linked.sh("pwd; echo $HOME").prints(alias + "/project\n" + home)
		for _, spelling := range []string{alias, w.home} {
			linked.sh("cd " + spelling + "/project && git commit -q --allow-empty -m x").succeeds()
			linked.probe("stat", spelling+"/.ssh/id_ed25519").prints("ENOENT")
		}
	}
}

func TestUnusualHomes(t *testing.T) {
	w := newWorld(t)
	w = w.withEnv("XDG_STATE_HOME=" + w.root + "/state")
	for _, home := range []string{"/", "/nonexistent", "/dev/null", "/usr", "/usr/no/such", "/tmp"} {
		w.withEnv("HOME=" + home).sh("touch ~/file && ls /usr/bin/env").prints("/usr/bin/env")
	}
	// A home inside a system directory stays private.
	w.withHost("bind=" + w.root + "=/opt").withEnv("HOME=/opt/home").
		sh("probe stat /opt/home/.ssh; probe create /opt/home/file; probe stat /opt").prints("ENOENT\nok\nok")
}

func TestToolBehindLinksIntoAStore(t *testing.T) {
	w := newWorld(t)
	store := w.root + "/nix/store"
	w.write(store+"/aaa-data/greeting", "from the store")
	w.script(store+"/bbb-tool/bin/tool", "cat "+store+"/aaa-data/greeting")
	w.symlink(store+"/bbb-tool/bin/tool", store+"/ccc-env/bin/tool")
	w.symlink(store+"/ccc-env", w.root+"/nix/var/profile-1")
	w.symlink(w.root+"/nix/var/profile-1", w.home+"/.nix-profile")
	w.write(w.root+"/nix/var/private", secret)
	nix := w.withPath(w.home + "/.nix-profile/bin")
	nix.run("tool").prints("from the store")
	nix.sh("probe write " + store + "/bbb-tool/bin/tool; probe stat " + w.root + "/nix/var/private").prints("EROFS\nENOENT")
}

func TestNothingAssumesBin(t *testing.T) {
	w := newWorld(t)
	if raceDetector {
		t.Skip("the race detector's build needs /usr/lib")
	}
	w.withHost("tmpfs=/usr").withEnv("PATH=" + binDir).probe("args").prints("[]\nok")
}

func TestVersionManagersRunWithoutTheirCredentials(t *testing.T) {
	w := newWorld(t)
	at := func(path string) string { return w.home + "/" + path }
	programs := map[string]string{
		".pyenv/shims/py":                            "exec ~/.pyenv/libexec/pyenv",
		".pyenv/libexec/pyenv":                       "exec ~/.pyenv/versions/$(cat ~/.pyenv/version)/bin/py",
		".pyenv/versions/3/bin/py":                   "echo pyenv",
		".nvm/versions/node/v1/bin/js":               "cat ~/.nvm/versions/node/v1/lib/name",
		".local/bin/mise":                            "grep -q 'tool = ' ~/.config/mise/config.toml && exec ~/.local/share/mise/installs/tool/1/bin/tool",
		".local/share/mise/installs/tool/1/bin/tool": "echo mise",
		".cargo/bin/rustup":                          "cat ~/.rustup/name",
		".local/share/pipx/venvs/app/bin/app":        "cat ~/.local/share/pipx/venvs/app/lib/name",
		".local/share/agent/versions/2.0":            "echo agent",
		".npm-global/lib/node_modules/cli/x":         "cat ~/.npm-global/lib/node_modules/dep/name",
		"other/bin/linked":                           "echo linked",
		"dotfiles/script":                            "echo dotfiles",
	}
	for path, body := range programs {
		w.script(at(path), body)
	}
	for path, content := range map[string]string{
		".pyenv/version": "3", ".nvm/versions/node/v1/lib/name": "nvm\n", ".rustup/name": "rustup\n",
		".local/share/pipx/venvs/app/lib/name": "pipx\n", ".npm-global/lib/node_modules/dep/name": "npm\n",
		".config/mise/config.toml": "[tools]\ntool = \"1\"\n[env]\nTOKEN = \"" + secret + "\"\n",
	} {
		w.write(at(path), content)
	}
	for path, target := range map[string]string{
		".local/share/mise/shims/tool": ".local/bin/mise", ".local/bin/app": ".local/share/pipx/venvs/app/bin/app",
		".local/bin/agent": ".local/share/agent/versions/2.0", ".local/bin/cli": ".npm-global/lib/node_modules/cli/x",
		".local/bin/script": "dotfiles/script", ".local/bin/linked": "other/bin/linked", ".local/bin/key": ".ssh/id_ed25519", ".local/bin/dangling": "nowhere",
	} {
		w.symlink(at(target), at(path))
	}
	for _, path := range []string{
		".cargo/credentials.toml", ".nvm/.npmrc", ".nvm/versions/node/v1/etc/npmrc", ".pyenv/versions/3/pip.conf",
		".local/share/keyrings/login", ".local/bin/.env", "dotfiles/token", "share/notes", "other/VERSION", "other/src/.env", "bin/.netrc",
	} {
		w.write(at(path), secret)
	}
	tools := w.withEnv("PYENV_ROOT="+at(".pyenv"), "JAVA_HOME="+at("absent")).withPath(at(".pyenv/shims"),
		at(".nvm/versions/node/v1/bin"), at(".local/share/mise/shims"), at(".cargo/bin"), at(".local/bin"), at("bin"),
		w.home, w.root, at(".local"), "/", "relative")
	tools.sh("py && js && tool && rustup && app && agent && cli && linked && script").prints("pyenv\nnvm\nmise\nrustup\npipx\nagent\nnpm\nlinked\ndotfiles")
	tools.sh("echo $PYENV_ROOT $JAVA_HOME").prints(at(".pyenv"))
	tools.probe("write", at(".pyenv/versions/3/bin/py")).prints("EROFS")
	const search = "grep -Rs canary ~ | wc -l"
	w.bare(search).prints("14")
	tools.sh(search).prints("0")
}

func TestResolvConfIsALink(t *testing.T) {
	w := newWorld(t)
	for _, dir := range []string{"/run", "/mnt"} {
		etc := w.root + "/etc" + dir
		w.symlink(dir+"/resolv.conf", etc+"/resolv.conf")
		host := w.withHost("bind="+etc+"=/etc", "tmpfs="+dir, "file="+dir+"/resolv.conf=nameserver 127.0.0.77\n",
			"file="+dir+"/beside=x", "dns=127.0.0.77:53").withFlags("--net", "host")
		host.probe("resolve", "service.test").prints("[192.0.2.7]\nok")
		host.probe("stat", dir+"/beside").prints("ENOENT")
	}
}

func TestStalledMountIsNotTouched(t *testing.T) {
	if unix.Access("/dev/fuse", unix.R_OK|unix.W_OK) != nil && (os.Getuid() != 0 || os.Getenv("CI") == "") {
		t.Skip("this user cannot open /dev/fuse")
	}
	w := newWorld(t)
	stalled := w.home + "/nfs"
	must(t, os.Mkdir(stalled, 0o755))
	host := w.withHost("stall="+stalled).withEnv("JAVA_HOME="+stalled+"/jdk", "OLDPWD="+stalled+"/x")
	host.bare("timeout -s KILL 0.3 stat " + stalled + "/x; echo $?").prints("137")
	host.run("echo", "started").prints("started")
}

func TestHostThatLacksALayerGetsItsHint(t *testing.T) {
	w := newWorld(t)
	w.failing(unix.ENOSYS, unix.SYS_LANDLOCK_CREATE_RULESET).refuses("check Landlock", "CONFIG_SECURITY_LANDLOCK")
	w.failing(unix.EOPNOTSUPP, unix.SYS_LANDLOCK_CREATE_RULESET).refuses("disabled", "lsm=")
	w.failing(unix.EINVAL, unix.SYS_SECCOMP).refuses("apply seccomp", "CONFIG_SECCOMP_FILTER")
	w.withHost("file=/proc/sys/user/max_user_namespaces=0").refuses("create namespaces", "max_user_namespaces")
	// Docker masks this file, among others.
	w.withHost("bind=/dev/null=/proc/uptime").refuses("mount a fresh /proc", "systempaths=unconfined")
	w.run("cordon", "run", "true").exits(125).says("do not nest")

	// AppArmor lets the namespace be made, and denies the first step in it.
	denied := w.failing(unix.EACCES, unix.SYS_FSOPEN)
	denied.withHost("tmpfs=/proc/sys/kernel").refuses("create the jail's root", "security policy")
	denied.withHost("tmpfs=/proc/sys/kernel", "file=/proc/sys/kernel/apparmor_restrict_unprivileged_userns=1").
		refuses("create the jail's root", "AppArmor", "docs/hosts.md")
}
