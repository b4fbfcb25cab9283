package test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
)

var (
	treeFiles = []string{
		"project/a/f", "project/a/b/f.pem", "project/c/f", "project/.env", "project/.envrc", "project/.git/config",
		"x/f", "x/b/f", "x/b/k.pem", "y/f", "alias/f", "project/out/f", "../outside/f",
	}
	treeDirs  = []string{".", "a", "a/b", "c", "~/x", "../x/b", "~/y", "~/alias", "~", "../../outside"}
	treeGlobs = []string{"*.pem", "b/", "/a", "f", "c/*", "~/x/b", "../y", ".env*", "/.git/config", "/a/b/f.pem"}
)

func newTree(t *testing.T) *world {
	w := newRepository(t)
	w.symlink("y", w.home+"/alias")
	w.symlink("../x/b", w.project+"/out")
	w.write(w.home+"/x/b/f", "")
	w.write(w.home+"/y/f", "")
	for _, name := range treeFiles {
		if !strings.Contains(name, ".git") {
			w.write(w.home+"/"+name, "# host\n")
		}
	}
	w.bare("echo '# host' >> .git/config").succeeds()
	return w
}

// choices are what a random profile is made of.
var choices = []struct {
	key    string
	values []string
}{
	{"files.read", treeDirs}, {"files.write", treeDirs},
	{"files.hide", treeGlobs}, {"files.protect", treeGlobs}, {"files.expose", treeGlobs},
	{"files.cache", []string{"~/x", "~/y", "c"}}, {"files.state", []string{"~/x/b", "~/y", "c"}},
	{"env.pass", []string{"A", "A*", "AB"}},
	{"workspace", []string{"read", "write"}}, {"network.mode", []string{"none", "allowlist", "host"}},
}

// draft is a profile as its keys' values.
type draft map[string][]string

// mutate adds or drops one value.
func (d draft) mutate(random *rand.Rand) draft {
	next := maps.Clone(d)
	c := choices[random.IntN(len(choices))]
	if old := d[c.key]; len(old) > 0 && random.IntN(3) > 0 {
		next[c.key] = old[1:]
	} else {
		next[c.key] = append(slices.Clone(old), c.values[random.IntN(len(c.values))])
	}
	return next
}

func randomDraft(random *rand.Rand) draft {
	d := draft{}
	for range 8 {
		d = d.mutate(random)
	}
	return d
}

func (d draft) String() string {
	var b strings.Builder
	for _, c := range choices {
		switch values := d[c.key]; {
		case len(values) == 0:
		case c.key == "workspace" || c.key == "network.mode":
			fmt.Fprintf(&b, "%s = %q\n", c.key, values[len(values)-1])
		default:
			fmt.Fprintf(&b, "%s = [\"%s\"]\n", c.key, strings.Join(values, `", "`))
		}
	}
	return b.String()
}

// observe returns what a jail can really reach: "read FILE" and "write FILE" for the
// host's files, the variables, and the host's network.
func (w *world) observe(mark int) (map[string]bool, result) {
	w.t.Helper()
	hostNet, err := os.Readlink("/proc/self/ns/net")
	must(w.t, err)
	r := w.withEnv("A=1", "AB=1").sh(fmt.Sprintf(`cd %s; files="%s"
		for f in $files; do grep -qs '# host' $f && echo read $f; done
		for f in $files; do (echo "# %d $f." >> $f) 2>/dev/null; done
		env | grep ^A; test $(readlink /proc/self/ns/net) != '%s' || echo network`, w.home, strings.Join(treeFiles, " "), mark, hostNet))
	reached := map[string]bool{}
	for line := range strings.Lines(r.stdout) {
		reached[strings.TrimSpace(line)] = true
	}
	for _, name := range treeFiles {
		if data, _ := os.ReadFile(w.home + "/" + name); strings.Contains(string(data), fmt.Sprintf("# %d %s.", mark, name)) {
			reached["write "+name] = true
		}
	}
	return reached, r
}

var seedCount = flag.Uint64("seeds", 10, "cases for each property test")

func eachSeed(t *testing.T, test func(t *testing.T, w *world, random *rand.Rand)) {
	for seed := range *seedCount {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { test(t, newTree(t), rand.New(rand.NewPCG(seed, 0))) })
	}
}

func TestPropertyWhyAgreesWithTheJail(t *testing.T) {
	eachSeed(t, func(t *testing.T, w *world, random *rand.Rand) {
		d := randomDraft(random)
		w = w.withProfile(d.String())
		reached, r := w.observe(0)
		r.succeeds()
		for _, name := range treeFiles {
			answer := w.cordon("why", w.home+"/"+name).succeeds().stdout
			read := strings.HasPrefix(answer, "read ") || strings.HasPrefix(answer, "write ") || strings.HasPrefix(answer, "private cache ") ||
				strings.HasPrefix(answer, "private guarded ")
			if read != reached["read "+name] || strings.HasPrefix(answer, "write ") != reached["write "+name] {
				t.Errorf("%s: the jail can read: %t, write: %t\n%s%s", name, reached["read "+name], reached["write "+name], answer, d)
			}
		}
	})
}

// withoutLinks drops the second names of files, in place.
func withoutLinks(reached map[string]bool) map[string]bool {
	maps.DeleteFunc(reached, func(what string, _ bool) bool {
		return strings.Contains(what, "alias/") || strings.Contains(what, "out/")
	})
	return reached
}

func TestPropertyWhatRunsUnaskedReachesNothingNew(t *testing.T) {
	eachSeed(t, func(t *testing.T, w *world, random *rand.Rand) {
		d := randomDraft(random)
		w.checkIn(d.String())
		w.trust()
		approved, r := w.observe(0)
		r.succeeds()
		last, accepted := approved, 0
		for step := 1; step <= 12; step++ {
			next := d.mutate(random)
			w.checkIn(next.String())
			reached, r := w.observe(step)
			if r.status != 0 {
				r.exits(125).says("cordon trust")
				continue
			}
			for what := range withoutLinks(reached) {
				if !last[what] && !maps.Equal(reached, withoutLinks(approved)) {
					t.Errorf("gained %q unasked, from\n%sto\n%s", what, d, next)
				}
			}
			d, last, accepted = next, reached, accepted+1
		}
		if accepted == 0 {
			t.Error("nothing ran unasked, so nothing was checked")
		}
	})
}

func TestPropertyMergingNeverDropsARestriction(t *testing.T) {
	eachSeed(t, func(t *testing.T, w *world, random *rand.Rand) {
		restriction := draft{"files.hide": {treeGlobs[random.IntN(len(treeGlobs))]}, "files.protect": {treeGlobs[random.IntN(len(treeGlobs))]}}
		everything := draft{"files.write": {"~", "../../outside"}, "files.expose": {"*"}}
		open, _ := w.withProfile(everything.String()).observe(0)
		most, _ := w.withProfile(everything.String()).withProfile(restriction.String()).observe(1)
		if len(most) >= len(open) {
			t.Errorf("this restricts nothing:\n%s", restriction)
		}
		layers := []draft{randomDraft(random), restriction, randomDraft(random)}
		random.Shuffle(len(layers), func(i, j int) { layers[i], layers[j] = layers[j], layers[i] })
		merged := w
		for _, d := range layers {
			merged = merged.withProfile(d.String())
		}
		reached, r := merged.observe(2)
		r.succeeds()
		for what := range reached {
			if open[what] && !most[what] {
				t.Errorf("%q in spite of\n%sin %q", what, restriction, layers)
			}
		}
	})
}
