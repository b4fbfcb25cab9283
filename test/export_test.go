package test

import (
	"encoding/json"
	"os"
	"testing"
)

func TestExportErrsTowardsLessAccess(t *testing.T) {
	w := newRepository(t).withEnv("TOKEN=" + token)
	const export = "cordon export --review --allow a.test --secret TOKEN@a.test --env TOKEN --timeout 1h "
	lost := []string{"there is no network", "secrets are left out", "workspace is read-only", "timeout is NOT applied", "NOT held back"}
	w.bare(export + "bwrap -- true").succeeds().says(lost...).shows("--unshare-net").shows("--ro-bind " + w.project + " ").omits("--bind").omits("TOKEN=")
	w.bare(export + "oci ../bundle -- true && cat ../bundle/config.json").succeeds().says(lost...).says("runsc").shows(`"network"`).omits(token)
	w.bare("cordon export --net host oci ../networked -- true && cat ../networked/config.json").succeeds().omits(`"network"`)

	var profile struct{ DefaultAction string }
	must(t, json.Unmarshal([]byte(w.bare("cordon export seccomp").says("filter alone").stdout), &profile))
	if profile.DefaultAction != "SCMP_ACT_ERRNO" {
		t.Errorf("the default action is %q", profile.DefaultAction)
	}
}

func TestExportRefusals(t *testing.T) {
	w := newWorld(t)
	w.write(w.home+"/full/file", "mine")
	must(t, os.Mkdir(w.home+"/empty", 0o755))
	for args, want := range map[string]string{
		"": "no target", "ocl": `"oci"`, "oci": "no directory", "oci ../b": "no command", "bwrap true": "put --", "oci ../full -- true": "not empty",
		"--write ../empty oci ../empty -- true": "its own bundle", "--no-namespaces bwrap -- true": "--no-namespaces", `oci ../b -- "$(printf '\377')"`: "UTF-8",
	} {
		w.bare("cordon export "+args).exits(125).says(want, "hint: ")
	}
	w.holds(w.home+"/full/file", "mine")
	w.lacks(w.home + "/b")
	must(t, os.WriteFile(w.project+"/profiles.toml", []byte("[profile.default]\nfiles.read = [\"~/.ssh\"]\n"), 0o644))
	w.bare("cordon export bwrap -- true").exits(125).says("cordon trust")
}
