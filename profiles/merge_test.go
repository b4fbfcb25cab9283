package profiles

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// restriction is a line of a profile, with its own way of finding it in a policy.
type restriction struct {
	line  string
	holds func(*Policy) bool
}

// randomProfile returns restrictions, and lines that grant the same things or leave the lists empty.
func randomProfile(r *rand.Rand) (lines []string, restrictions []restriction) {
	name := fmt.Sprint("n", r.IntN(4))
	call := []string{"@debug", "uname", "chroot"}[r.IntN(3)]
	listed := func(key, value string, list func(*Policy) List) restriction {
		return restriction{key + " = ['" + value + "']", func(p *Policy) bool { return slices.Contains(list(p).Values(), value) }}
	}
	for _, c := range []struct {
		restriction
		other string
	}{
		{listed("files.hide", name, func(p *Policy) List { return p.Files.Hide }), "files.hide = []\nfiles.read = ['" + name + "']"},
		{listed("files.protect", name, func(p *Policy) List { return p.Files.Protect }), "files.expose = ['" + name + "']"},
		{listed("network.deny", name+".example", func(p *Policy) List { return p.Network.Deny }), "network.allow = ['*.example']"},
		{listed("syscalls.deny", call, func(p *Policy) List { return p.Syscalls.Deny }), "syscalls.deny = []"},
		{listed("secrets.A.methods", "GET", func(p *Policy) List { return p.Secrets["A"].Methods }), "secrets.A.hosts = ['a.example']"},
		{listed("secrets.A.paths", "/"+name, func(p *Policy) List { return p.Secrets["A"].Paths }), "secrets.A.optional = true"},
		// The last scalar wins, so these must outlast only the profiles that do not set them.
		{restriction{"workspace = 'read'", func(p *Policy) bool { return p.Workspace == WorkspaceRead }}, "files.write = ['a']"},
		{restriction{"network.mode = 'none'", func(p *Policy) bool { return p.Network.Mode == NetworkNone }}, "network.publish = [80]"},
		{restriction{"checkpoint = true", func(p *Policy) bool { return p.Checkpoint != nil && *p.Checkpoint }}, "env.pass = ['A']"},
		{restriction{"limits.memory = '1G'", func(p *Policy) bool { return p.Limits.Memory == 1<<30 }}, "limits.cpus = 2"},
		{restriction{"limits.timeout = '1h'", func(p *Policy) bool { return p.Limits.Timeout.Hours() == 1 }}, "limits.tmp = '1G'"},
	} {
		switch r.IntN(6) {
		case 0:
			lines = append(lines, c.line)
			restrictions = append(restrictions, c.restriction)
		case 1, 2:
			lines = append(lines, c.other)
		}
	}
	return lines, restrictions
}

// The profiles reach the policy in every way that there is: as a file's default, by extends, and by -p.
func TestMergingNeverDropsARestriction(t *testing.T) {
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 0))
		var names, texts, flags []string
		restrictions := map[string][]restriction{}
		var applied []restriction
		for file := range 2 + r.IntN(3) {
			var text string
			for _, name := range []string{fmt.Sprint("a", file), fmt.Sprint("b", file), defaultProfile} {
				lines, own := randomProfile(r)
				var parents []string
				for _, parent := range names {
					if r.IntN(3) == 0 {
						parents = append(parents, "'"+parent+"'")
						own = append(own, restrictions[parent]...)
					}
				}
				text += fmt.Sprintf("[profile.%s]\nextends = [%s]\n%s\n", name, strings.Join(parents, ", "), strings.Join(lines, "\n"))
				if name == defaultProfile {
					applied = append(applied, own...)
					continue
				}
				names = append(names, name)
				restrictions[name] = own
				if r.IntN(3) == 0 {
					flags = append(flags, name)
					applied = append(applied, own...)
				}
			}
			texts = append(texts, text)
		}
		r.Shuffle(len(flags), func(i, j int) { flags[i], flags[j] = flags[j], flags[i] })
		policy, err := load(t, texts[0], flags, texts[1:]...)
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		for _, want := range applied {
			if !want.holds(policy) {
				t.Fatalf("seed %d: %s is lost with -p %q in:\n%s", seed, want.line, flags, strings.Join(texts, "---\n"))
			}
		}
	}
}
