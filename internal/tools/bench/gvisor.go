package main

import (
	"fmt"
	"syscall"
)

// gvisor measures that runtime beside the default: a start, and work that is mostly on files.
func (f *fixture) gvisor(empty string, rounds int) {
	const files = 2000
	tree := f.newProject("gvisor", teamFiles, files, "int x;\n")
	syscall.Sync()
	for _, work := range []struct {
		name, dir string
		command   []string
	}{
		{"a start", empty, []string{"true"}},
		{fmt.Sprintf("grep -r over %d files", files), tree, []string{"sh", "-c", "grep -rc x pkg* >/dev/null"}},
		{fmt.Sprintf("copying and removing %d files", files), tree, []string{"sh", "-c", "mkdir copy && cp -r pkg* copy && rm -r copy"}},
	} {
		fmt.Println(work.name)
		f.compare(rounds,
			subject{name: "cordon", dir: work.dir, args: f.jailed(work.command...)},
			subject{name: "cordon, --runtime gvisor", dir: work.dir, args: append(f.jailed("--runtime", "gvisor"), work.command...)})
	}
}
