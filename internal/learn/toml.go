package learn

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"cordon/internal/linux"
	"cordon/internal/pattern"
	"cordon/internal/text"
)

// TOML returns a whole profile file, which is safe to print on a terminal.
func (p *Proposal) TOML() string {
	var b strings.Builder
	b.WriteString("version = 1\n\n[profile.default]\n")
	if len(p.read)+len(p.write)+len(p.calls)+len(p.hosts)+len(p.hostPorts)+len(p.comments) == 0 {
		return b.String() + "# Nothing was denied that a profile could allow.\n"
	}
	section := func(name string, lines ...string) {
		lines = slices.DeleteFunc(lines, func(line string) bool { return line == "" })
		if len(lines) > 0 {
			fmt.Fprintf(&b, "\n[profile.default.%s]\n%s\n", name, strings.Join(lines, "\n"))
		}
	}
	read, write := p.spell(p.read), p.spell(p.write)
	section("files", append([]string{list("read", read), list("write", write)}, p.commentLines()...)...)
	section("network", list("allow", quoted(p.hosts)), list("host_ports", slices.Sorted(maps.Keys(p.hostPorts))))
	if len(p.calls) > 0 {
		section("syscalls", "# Each opens more of the kernel to the jail, and many programs try one and do without.",
			list("allow", quoted(p.calls)))
	}
	return b.String()
}

func list(key string, items []string) string {
	const width = 100
	if len(items) == 0 {
		return ""
	} else if line := key + " = [" + strings.Join(items, ", ") + "]"; len(line) <= width {
		return line
	}
	return key + " = [\n  " + strings.Join(items, ",\n  ") + ",\n]"
}

func quoted(set map[string]bool) (items []string) {
	for _, item := range slices.Sorted(maps.Keys(set)) {
		items = append(items, strconv.Quote(item))
	}
	return items
}

func (p *Proposal) spell(paths map[string]bool) (items []string) {
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		if text.Escape(path) != path {
			p.comments[path] = comment{"", "its name cannot be written here; grant it with a flag"}
		} else {
			items = append(items, p.portable(path))
		}
	}
	return items
}

// portable spells a path so that it holds on a colleague's machine too.
func (p *Proposal) portable(path string) string {
	switch {
	case linux.Within(path, p.Workspace):
		relative, _ := filepath.Rel(p.Workspace, path)
		path = "./" + relative
	case linux.Within(path, p.Home):
		path = "~" + path[len(p.Home):]
	}
	return strconv.Quote(pattern.Literal(path))
}

func (p *Proposal) commentLines() (lines []string) {
	const maxComments = 50
	paths := slices.Sorted(maps.Keys(p.comments))
	for _, path := range paths[:min(len(paths), maxComments)] {
		if c := p.comments[path]; c.key == "" {
			lines = append(lines, text.Escape("# "+p.portable(path)+": "+c.why))
		} else {
			lines = append(lines, "# "+c.why, "# "+list(c.key, []string{p.portable(path)}))
		}
	}
	for i, line := range lines {
		lines[i] = strings.ReplaceAll(line, "\n", "\n# ")
	}
	if more := len(paths) - maxComments; more > 0 {
		lines = append(lines, fmt.Sprintf("# And %d more.", more))
	}
	return lines
}
