package git

import "strings"

// Words returns the words of shell text. It is plain if that is one command, and nothing in it depends on a running shell.
func Words(text, home string) (words []string, isPlain bool) {
	commands := splitCommands(text, home)
	for _, command := range commands {
		words = append(words, command...)
	}
	return words, len(commands) == 1 && !strings.ContainsAny(text, "<>`") && !strings.Contains(strings.Join(words, ""), unknown)
}
