//go:build agent

package test

import "testing"

func TestAgentOnGVisor(t *testing.T) {
	claude := realAgents["claude"]
	a, _ := claude.setUp(t, "echo $CORDON_ISOLATION >>README && ls README && git commit -qam by-agent")
	a.onGVisor().run(append(claude.command, "go")...).shows("all done")
	a.saw(token)
	a.bare("git show HEAD:README").prints("hello\ngvisor")
}
