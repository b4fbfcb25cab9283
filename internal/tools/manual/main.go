// Manual writes the man page and the shells' completions from what a cordon binary says
// under --help, so that they cannot disagree with it.
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"cordon/internal/doctor"
)

type command struct {
	name, summary, usage, description string
	flags                             []flag
}

type flag struct{ short, long, value, help string }

// runsCommand reports whether flags end at a command of the user's.
func (c command) runsCommand() bool { return strings.Contains(c.usage, "[--] ") }

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: manual CORDON SHARE-DIRECTORY")
	}
	commands, err := read(os.Args[1])
	for path, content := range map[string]string{
		"man/man1/cordon.1": manPage(commands), "bash-completion/completions/cordon": bash(commands),
		"zsh/site-functions/_cordon": zsh(commands), "fish/vendor_completions.d/cordon.fish": fish(commands),
		"cordon/apparmor": doctor.AppArmor("/usr/bin/cordon"),
	} {
		path = filepath.Join(os.Args[2], path)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644))
	}
	if err != nil {
		log.Fatal(err)
	}
}

func read(cordon string) (commands []command, err error) {
	commandLine := regexp.MustCompile(`(?m)^  (\w+) +(.+)$`)
	flagLine := regexp.MustCompile(`(?m)^  (?:-(\w), |    )--([\w-]+)(?:\[\S+\])?(?: (\S+))?  +(.+)$`)
	top, err := exec.Command(cordon, "--help").Output()
	for _, m := range commandLine.FindAllStringSubmatch(string(top), -1) {
		help, helpErr := exec.Command(cordon, m[1], "--help").Output()
		parts := append(strings.Split(string(help), "\n\n"), "")
		// Each description ends with the same line about the kernel.
		description, _, _ := strings.Cut(parts[1], "\nThe jail is kernel-shared")
		c := command{name: m[1], summary: m[2], usage: strings.TrimPrefix(parts[0], "Usage: "), description: description}
		for _, f := range flagLine.FindAllStringSubmatch(string(help), -1) {
			c.flags = append(c.flags, flag{f[1], f[2], f[3], f[4]})
		}
		commands, err = append(commands, c), errors.Join(err, helpErr)
	}
	if err == nil && len(commands) == 0 {
		err = fmt.Errorf("%s --help lists no commands", cordon)
	}
	return commands, err
}
