package test

import (
	"strings"
	"testing"
)

// The tutorial's agent, and the work that it is expected to do.
const (
	tutorialAgent = `claude --dangerously-skip-permissions -p "Fix the typo in greet.sh. Do not commit."`
	tutorialFix   = "sed -i s/Helo/Hello/ greet.sh"
)

func TestTutorial(t *testing.T) {
	transcript := ownExamples(t, "../docs/tutorial.md")
	if strings.Count(transcript, tutorialAgent+"\n") != 2 {
		t.Error("the tutorial's agent command is not the one that the real agent is tested with")
	}
	w := newWorld(t).withNames().withEnv("ANTHROPIC_API_KEY=" + token)
	// The fake works only with a placeholder, which the tutorial says that it gets.
	w.script(w.home+"/bin/claude", `case $ANTHROPIC_API_KEY in '' | '`+token+`') exit 1 ;; esac; `+tutorialFix+`; echo "I fixed the typo."`)
	replay(w.withPath(w.home+"/bin").in(w.home), transcript)
	w.lacks(w.home + "/cordon-demo")
}
