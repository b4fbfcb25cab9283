package export

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"cordon/internal/text"
	"cordon/seccomp"
)

// bwrap is a command line that is being written.
type bwrap struct {
	*Layout
	lines []string
	// inputs are commands whose output bwrap reads, from descriptors 4 and up.
	inputs []string
}

// Bwrap returns a shell command that runs bubblewrap, and what that lacks. It holds no
// value of the host's variables, and reads them when it runs.
func Bwrap(l Layout) (command string, lost []string, err error) {
	filter, err := seccomp.New(l.Syscalls)
	if err != nil {
		return "", nil, err
	}
	b := &bwrap{Layout: l.plain()}
	b.addStart()
	b.option("--seccomp", b.input("echo "+base64.StdEncoding.EncodeToString(filter)+" | base64 -d"))
	b.option("--proc", "/proc")
	for _, path := range b.ProcSealed {
		// Each of these shows the reader's own namespaces, so the host's copy will do.
		b.option("--ro-bind-try", path, path)
	}
	for _, path := range b.ProcHidden {
		b.hide(path, isDir(path))
	}
	b.option("--dev", "/dev")
	isShort := b.lacksDescriptors()
	for _, e := range b.Entries {
		if e.BlanksEnv && isShort {
			e.Kind = Hidden
			b.lose("%s cannot be opened, where cordon would show it without its values", e.Path)
		}
		b.add(e)
	}
	b.option("--remount-ro", "/")
	b.option("--chdir", b.Dir)
	b.option(append([]string{"--"}, b.Args...)...)
	b.noteLosses()
	return b.script(), b.Lost, nil
}

// addStart keeps the profile's variables from bwrap itself, which runs outside, and the
// host's other variables from its first process, which the command can read.
func (b *bwrap) addStart() {
	start := "env -i"
	for _, name := range b.Passed {
		start += fmt.Sprintf(` ${%[1]s+"%[1]s=$%[1]s"}`, name)
	}
	b.lines = []string{start + " bwrap"}
	b.option("--unshare-user", "--unshare-ipc", "--unshare-pid", "--unshare-uts", "--unshare-cgroup",
		"--cap-drop", "ALL", "--new-session", "--die-with-parent")
	if !b.HostNetwork {
		b.option("--unshare-net")
	}
	for _, pair := range b.Env {
		if name, value, _ := strings.Cut(pair, "="); !slices.Contains(b.Passed, name) {
			b.option("--setenv", name, value)
		}
	}
}

func (b *bwrap) add(e Entry) {
	mode := fmt.Sprintf("%04o", e.Mode)
	switch e.Kind {
	case Directory:
		b.option("--perms", mode, "--dir", e.Path)
	case Link:
		b.option("--symlink", e.Data, e.Path)
	case File:
		option := "--file"
		if b.around(e.Path).Kind >= Read {
			option = "--ro-bind-data"
		}
		b.option("--perms", mode, option, b.input("printf %s "+text.ShellWord(e.Data)), e.Path)
	case Private, Kept:
		if b.Limits.Tmp > 0 {
			b.option("--size", strconv.FormatInt(b.Limits.Tmp, 10))
		}
		b.option("--perms", mode, "--tmpfs", e.Path)
	case Hidden:
		b.hide(e.Path, e.Dir)
	case Write:
		b.option("--bind", e.Path, e.Path)
	case Device:
		b.option("--dev-bind", e.Path, e.Path)
	default:
		b.option("--ro-bind", e.Path, e.Path)
	}
}

func (b *bwrap) hide(path string, dir bool) {
	if dir {
		b.option("--perms", "0000", "--tmpfs", path, "--remount-ro", path)
	} else {
		// Such a mount allows no devices, so opening it fails.
		b.option("--ro-bind", "/dev/null", path)
	}
}

func (b *bwrap) option(words ...string) {
	for i, word := range words {
		words[i] = text.ShellWord(word)
	}
	b.lines = append(b.lines, strings.Join(words, " "))
}

// A POSIX shell has no descriptors above lastInput.
const firstInput, lastInput = 4, 9

// lacksDescriptors reports whether the files that are yet to be added need more than a POSIX shell has.
func (b *bwrap) lacksDescriptors() bool {
	last := firstInput + len(b.inputs) - 1
	for _, e := range b.Entries {
		if e.Kind == File {
			last++
		}
	}
	return last > lastInput
}

func (b *bwrap) input(command string) (fd string) {
	b.inputs = append(b.inputs, command)
	return strconv.Itoa(firstInput + len(b.inputs) - 1)
}

// script feeds each input through a pipe, which is all that a POSIX shell has. Descriptor 3
// carries stdin past them.
func (b *bwrap) script() string {
	head, tail := "{\n", " <&3 3<&-\n"
	for i, command := range b.inputs {
		head += command + " | {\n"
		tail += fmt.Sprintf("} %d<&0; ", firstInput+len(b.inputs)-1-i)
	}
	return head + strings.Join(b.lines, " \\\n  ") + tail + "} 3<&0\n"
}

func (b *bwrap) noteLosses() {
	b.lose("the command has a session of its own, so there is no job control, and /dev/tty does not open")
	b.lose("descriptors above 2 that you leave open are inherited")
	if b.has(Kept) {
		b.lose("caches and state start empty, and are not kept")
	}
	if b.Limits.Memory > 0 || b.Limits.CPUs > 0 || b.Limits.Processes > 0 {
		b.lose("limits on memory, CPU and processes are NOT applied")
	}
	if firstInput+len(b.inputs)-1 > lastInput {
		b.lose("the command uses descriptors above 9, so run it with bash")
	}
}
