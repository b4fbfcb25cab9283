package test

import "testing"

func TestNoNamespacesByTheUsersConfig(t *testing.T) {
	w := newRepository(t)
	forbidden := w.withHost("file=/proc/sys/user/max_user_namespaces=0")
	forbidden.refuses("--no-namespaces", "namespaces = false")
	config := w.home + "/.config/cordon/profiles.toml"

	w.write(config, "\ufeffnamespaces = false\r\n[profile.default]\r\n")
	for _, host := range []*world{w, forbidden} {
		host.bare("cordon run probe read "+w.key).prints("EACCES").says("no namespaces, so weaker still", "mode, times")
	}
	forbidden.withFlags("--net", "host").probe("read", w.key).prints("EACCES")
	forbidden.withFlags("--worktree", "side").run("git", "branch", "--show-current").prints("side")
	forbidden.withHost("internet=1").bare("cordon doctor | tr -s ' '; cordon doctor >/dev/null").succeeds().shows("missing namespaces").shows("ok its network")
	w.bare("cordon show --json").shows(`"namespaces": false`)
	w.bare("cordon export bwrap -- true").succeeds()
	w.withFlags("--review").refuses("a review", "namespaces = false", "--namespaces")

	for _, flag := range []string{"--namespaces", "--no-namespaces=false"} {
		w.bare("cordon run " + flag + " probe read " + w.key).prints("ENOENT").omits("no namespaces")
		forbidden.withFlags(flag).refuses("create namespaces")
	}
	w.withFlags("--namespaces", "--no-namespaces").refuses("contradict")

	w.write(config, "namespaces = true\n")
	w.probe("read", w.key).prints("ENOENT")
	w.withFlags("--no-namespaces").probe("read", w.key).prints("EACCES")
	w.write(config, "namespaces = 'false'\n")
	w.refuses("profiles.toml:1", "true or false")
	w.write(config, "[profile.default]\nnamespaces = false\n")
	w.refuses("profiles.toml:2", "above the first [table]")
}

func TestNoNamespacesIsNotAProjectsChoice(t *testing.T) {
	w := newRepository(t)
	w.write(w.root+"/other.toml", "namespaces = false\n[profile.default]\n")
	w.withFlags("-f", w.root+"/other.toml").refuses("other.toml:1", "only your own config")
	for text, want := range map[string]string{
		"namespaces = false\n": "only your own config", "[profile.default]\nnamespaces = false\n": "no setting of a profile",
	} {
		w.write(w.project+"/profiles.toml", "version = 1\n"+text)
		w.bare("cordon trust --yes").exits(125).says(want)
		w.refuses(want)
	}
}
