//go:build agent

package test

import "testing"

// TestAgentFollowsTheTutorial repeats the tutorial's agent steps with the real Claude Code.
// It does not read the page, since the agents' tests also run away from the source.
func TestAgentFollowsTheTutorial(t *testing.T) {
	a, _ := realAgents["claude"].setUp(t, tutorialFix)
	a.bare(`echo 'echo "Helo, world"' >greet.sh && git add greet.sh && git commit -qm greeting`).succeeds()

	a.bare("cordon run "+tutorialAgent).succeeds().says("profiles: base, claude", "with a checkpoint").omits("warning")
	a.bare("sh greet.sh").prints("Hello, world")
	a.bare("cordon undo --yes").succeeds().shows("  restore  greet.sh\n")
	a.bare("sh greet.sh").prints("Helo, world")

	a.bare("cordon run -q --review " + tutorialAgent).succeeds()
	a.bare("sh greet.sh").prints("Helo, world")
	a.bare("cordon diff").prints("diff --git a/greet.sh b/greet.sh\n--- a/greet.sh\n+++ b/greet.sh\n@@ -1 +1 @@\n-echo \"Helo, world\"\n+echo \"Hello, world\"")
	a.bare("cordon apply").succeeds().shows("): 1 modified")
	a.bare("sh greet.sh").prints("Hello, world")
}
