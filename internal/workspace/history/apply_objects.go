package history

import (
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/git/commits"
	"cordon/internal/workspace/tree"
)

// newObjects returns the changes that give the repository the jail's objects. They only add, and only
// what it lacks and what is checked against its id. So no object of the user's is lost or hidden, whether
// the jail has run "git gc" or forged one. All else there is a cache of git's, and is left out.
func (g *gitPlanner) newObjects(changes []tree.Change) (todo []tree.Change, err error) {
	host := commits.Open(g.Run.gitLayout())
	var wanted []tree.Change
	var hasPacks, isPromised bool
	for _, c := range changes {
		name := strings.TrimPrefix(g.Run.Abs(c), g.Run.common+"/objects/")
		hasPacks = hasPacks || strings.HasPrefix(name, "pack/") && c.To.IsRegular()
		isPromised = isPromised || strings.HasSuffix(name, ".promisor") && c.To.IsRegular()
		id := commits.ID(strings.Replace(name, "/", "", 1))
		if !c.To.IsRegular() || strings.IndexByte(name, '/') != 2 || strings.Trim(string(id), "0123456789abcdef") != "" || host.Holds(id) {
			continue
		}
		if g.isLoose(c, id) {
			c.From = tree.Entry{}
			wanted = append(wanted, c)
		} else {
			g.refused = append(g.refused, id)
		}
	}
	host.Close()
	if hasPacks {
		pack, err := g.repack(isPromised)
		if err != nil {
			return nil, err
		}
		wanted = append(wanted, pack...)
	}
	if len(g.refused) > 0 {
		g.note("%d of the run's git objects are damaged or too large, and are left out; the first is %s", len(g.refused), g.refused[0])
	}
	slices.SortFunc(wanted, tree.Compare)
	// Forcing makes the directories, which the user's "git gc" may have removed.
	todo, _, err = check(g.files.lower, wanted, tree.Forcing, g.meter)
	found := byPlace(changes)
	for i, c := range todo {
		// In a shared repository, git gives them a mode of its own.
		if made := found[placeOf(c)].To; c.To.IsDir() && made.IsDir() {
			todo[i].To.Mode = made.Mode | unix.S_IRWXU
		}
	}
	if err != nil {
		return nil, err
	}
	shallow, err := g.newBoundaries(changes)
	return append(slices.DeleteFunc(todo, func(c tree.Change) bool { return c.From.Exists() }), shallow...), err
}

// newBoundaries merges the lists of commits that were fetched without their parents.
func (g *gitPlanner) newBoundaries(changes []tree.Change) ([]tree.Change, error) {
	i := slices.IndexFunc(changes, func(c tree.Change) bool { return g.Run.Abs(c) == g.Run.common+"/shallow" })
	if i < 0 {
		return nil, nil
	}
	c := changes[i]
	old, _ := readAll(g.files.lower[c.Tree].Read(c.Path))
	jails, _ := readAll(g.files.New(c))
	text := g.objects.Boundaries(nil, slices.Concat(old, jails))
	if slices.Equal(slices.Sorted(strings.Lines(string(text))), slices.Sorted(strings.Lines(string(old)))) {
		return nil, nil
	}
	c.To = tree.Entry{}
	var err error
	if len(text) > 0 {
		c.To, err = g.files.copies.addData(text)
		c.To.Mode = unix.S_IFREG | 0o644
	}
	if err != nil {
		return nil, err
	}
	todo, _, err := check(g.files.lower, []tree.Change{c}, tree.Forcing, g.meter)
	return todo, err
}

func (g *gitPlanner) isLoose(c tree.Change, id commits.ID) bool {
	file, err := g.files.New(c)
	if file, err = verified(file, c.To, err); err != nil {
		return false
	}
	defer file.Close()
	return g.objects.IsLoose(file, id)
}

// repack marks the pack as a partial clone's, if it isPromised that a remote has what it lacks.
func (g *gitPlanner) repack(isPromised bool) (changes []tree.Change, err error) {
	var made commits.Repacked
	pack, err := g.files.copies.add(func(file *os.File) (err error) {
		if made, err = g.Run.gitLayer().Repack(g.Run.gitLayout(), file); err != nil {
			return err
		}
		// An apply that is finished after a power cut moves refs on the strength of it.
		return file.Sync()
	})
	g.refused = append(g.refused, made.Refused...)
	if err != nil || made.Name == "" {
		return nil, err
	}
	index, err := g.files.copies.add(func(file *os.File) error {
		if _, err := file.Write(made.Index); err != nil {
			return err
		}
		return file.Sync()
	})
	files := map[string]tree.Entry{".pack": pack, ".idx": index}
	if isPromised && err == nil {
		files[".promisor"], err = g.files.copies.addData(nil)
	}
	for suffix, e := range files {
		e.Mode = unix.S_IFREG | 0o444
		n := len(g.Run.Trees) - 1
		path := strings.TrimPrefix(g.Run.common+"/objects/pack/"+made.Name+suffix, g.Run.Trees[n]+"/")
		changes = append(changes, tree.Change{Tree: n, Path: path, To: e})
	}
	return changes, err
}

// isBroken reports whether the history of the tips would lack an object. Git would then fail to
// fetch or to collect garbage for as long as a ref named one of them.
func (g *gitPlanner) isBroken(tips []commits.ID) bool {
	if slices.ContainsFunc(tips, func(id commits.ID) bool { return !g.objects.Holds(id) }) {
		return true
	}
	// Otherwise nothing is known to be gone, and a long history is not read whole.
	if start := g.before.Head(); len(g.refused) == 0 && (start == "" || g.objects.Holds(start)) {
		return false
	}
	files, unsure := g.objects.Added(g.host.IDs(), tips, func(string) bool { return true })
	refused := map[commits.ID]bool{}
	for _, id := range g.refused {
		refused[id] = true
	}
	return len(unsure) > 0 || slices.ContainsFunc(files, func(f commits.File) bool { return refused[f.ID] })
}
