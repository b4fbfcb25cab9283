package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"cordon/internal/adapters/toolchain"
	"cordon/internal/fault"
	"cordon/internal/plan"
	"cordon/internal/workspace"
	"cordon/jail"
)

// registry is what init has found out about one host.
type registry struct {
	// isOwn is true if the user's own settings name it.
	isOwn bool
	// queries are the paths that take POST.
	queries []string
	// whyOpen is why it cannot be limited to reading, if it cannot.
	whyOpen string
}

// registries are by HOST[:PORT].
type registries map[string]registry

func (rs registries) hosts() []string { return slices.Sorted(maps.Keys(rs)) }

// askRegistries asks each toolchain twice: in the project, and in an empty directory,
// where only the user's own settings speak.
func askRegistries(w workspace.Workspace, names []string) (registries, error) {
	empty, err := os.MkdirTemp("", "cordon-init")
	if err != nil {
		return nil, fault.New("set TMPDIR to a directory of yours", "%w", err)
	}
	defer os.RemoveAll(empty)
	if scratch, s, err := locate(empty); err == nil {
		defer os.RemoveAll(s.Project(scratch.Root))
	}
	found := registries{}
	for _, t := range toolchain.All() {
		if !slices.Contains(names, t.Name) || t.Ask == "" {
			continue
		}
		if err := found.ask(t, w, empty); err != nil {
			return nil, err
		}
	}
	return found, found.dropBeyondCeiling()
}

func (rs registries) ask(t toolchain.Toolchain, w workspace.Workspace, empty string) error {
	answer, err := answerOf(t, t.Ask, w.Dir, w.Root)
	if err != nil {
		return err
	}
	hosts := toolchain.Hosts(answer)
	if len(hosts) == 0 {
		warn(t.Name + " named no registry; if it is installed and uses one, add that to network.allow")
		return nil
	}
	usual, err := answerOf(t, t.Ask, empty, empty)
	if err != nil {
		return err
	}
	var ownTLS string
	if script := t.AskOwnTLS(); script != "" {
		if ownTLS, err = answerOf(t, script, w.Dir, w.Root); err != nil {
			return err
		}
	}
	for _, host := range hosts {
		r := rs[host]
		r.isOwn = r.isOwn || slices.Contains(toolchain.Hosts(usual), host)
		r.queries = append(r.queries, t.Queries()...)
		if slices.Contains(toolchain.Forges(answer), host) {
			r.whyOpen = "git and its API need more than reading"
		} else if ownTLS != "" {
			r.whyOpen = "the settings for " + t.Name + " have their own rules for TLS"
		}
		rs[host] = r
	}
	return nil
}

// answerOf returns what a script prints in the toolchain's jail.
func answerOf(t toolchain.Toolchain, script, dir, root string) (string, error) {
	t.Ask = script
	policy, args, err := plan.RegistryQuery(t, dir, root)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	cmd := jail.CommandContext(ctx, policy, args[0], args[1:]...)
	cmd.Dir, cmd.Workspace = dir, root
	cmd.Ephemeral = true
	out, err := cmd.Output()
	if _, ran := errors.AsType[*jail.ExitError](err); err != nil && !ran {
		return "", err
	}
	return string(out), nil
}

// grantsOwn reports whether a line of what is pending only allows one of the user's own registries.
func (rs registries) grantsOwn(line string) bool {
	for host, r := range rs {
		if r.isOwn && (line == "  + network.allow "+host || strings.HasPrefix(line, "  + http "+host+" ")) {
			return true
		}
	}
	return false
}

// describe says which can be published to.
func (rs registries) describe() (lines []string) {
	var limited []string
	for _, host := range rs.hosts() {
		if why := rs[host].whyOpen; why != "" {
			lines = append(lines, "  not limited to reading: "+host+", since "+why)
		} else {
			limited = append(limited, host)
		}
	}
	if len(limited) > 0 {
		lines = slices.Insert(lines, 0, "  limited to reading: "+strings.Join(limited, ", "))
	}
	return lines
}

// tables are the end of the project's file.
func (rs registries) tables() string {
	var open []string
	var b strings.Builder
	for _, host := range rs.hosts() {
		r := rs[host]
		if r.whyOpen != "" {
			open = append(open, host)
			continue
		}
		if b.Len() == 0 {
			b.WriteString("\n# These registries can be read. To publish to one, add it to registries.publish.")
		}
		fmt.Fprintf(&b, "\n[profile.default.http.%q]\nmethods = [\"GET\", \"HEAD\"]\npaths = [\"/**\"]\n", host)
		if len(r.queries) > 0 {
			fmt.Fprintf(&b, "post_paths = %s\n", tomlList(r.queries))
		}
	}
	return "[profile.default.network]\nallow = " + tomlList(open) + "\n" + b.String()
}

func tomlList(words []string) string {
	return strings.ReplaceAll(fmt.Sprintf("%q", words), `" "`, `", "`)
}
