package test

import (
	"os"
	"testing"
)

func TestGuarantee36NoWorkspaceOrGrantGetsUnderAPattern(t *testing.T) {
	w := under(t, `protect = ["deploy/"]`+"\n"+`hide = ["secrets/", "**/config/key"]`)
	for _, path := range []string{"project/deploy/sub/script", "other/secrets/key", "other/config/key", "other/config/open"} {
		w.write(w.home+"/"+path, secret)
	}
	inside := w.in(w.project+"/deploy/sub").withFlags("--workspace", ".")
	inside.isBounded("lies in a protected directory", "ceiling.protect")
	inside.withFlags("--review").refuses(exceeds, "ceiling.protect")
	w.withFlags("--write", "deploy/sub").isBounded("ceiling.protect")
	w.withFlags("--read", "deploy").run("true").succeeds()
	w.withFlags("--read", "../other/secrets/key").isBounded("ceiling.hide")
	w.withFlags("--write", "../other").sh("cat ../other/secrets/key ../other/config/key; touch ../other/new").succeeds().omits(secret)

	config := w.in(w.home+"/other/config").withFlags("--workspace", ".")
	config.sh("cat key; wc -c <open").prints("11").omits(secret)
	must(t, os.Remove(w.root+ceilingFile))
	config.run("cat", "key").shows(secret)
}

func TestGuarantee36RequiredGVisorIsNamed(t *testing.T) {
	w := under(t, `runtime = "gvisor"`).withoutRunsc()
	w.refuses("needs runsc", ceilingFile+":3")
	w = w.withBrokenRunsc()
	w.withFlags("--no-namespaces").refuses("without namespaces", exceeds, ceilingFile+":3")
	w.withProfile(`files.devices = ["/dev/zero"]`).isBounded("cannot be enforced on gVisor")
	w.do("learn", "true").exits(125).says(exceeds).omits("--runtime native")
	w.do("show").shows("Not enforced on gVisor").omits("Landlock ABI")
	w.do("doctor", "--json").shows(`"isolation": "gvisor"`)
}

func TestShowMarksAHostThatTheCeilingLeavesOut(t *testing.T) {
	const remark = "your settings for claude; exceeds the ceiling"
	w := under(t, companyCeiling)
	w.withEnv("ANTHROPIC_BASE_URL=https://other.example").do("show", "claude").shows(remark)
	w.withEnv("ANTHROPIC_BASE_URL=https://llm.corp.example").do("show", "claude").shows("llm.corp.example").omits(remark)
}
