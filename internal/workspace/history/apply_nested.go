package history

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"cordon/internal/git/commits"
	"cordon/internal/linux"
	"cordon/internal/workspace/tree"
)

// staying returns the repositories inside the workspace, such as submodules, that some changes touch and do not remove.
func (p planner) staying(changes []tree.Change) map[string]bool {
	rs, stays := p.Run.repositories(), map[string]bool{}
	for _, c := range changes {
		if !p.Run.InGit(c) {
			continue
		}
		dir, name, inGit := rs.split(c)
		if _, seen := stays[dir]; inGit && !seen {
			stays[dir] = dir != p.Run.common && rs.isRepository(dir)
		}
		if name == "HEAD" && !c.To.Exists() {
			stays[dir] = false
		}
	}
	return stays
}

// spareNestedObjects leaves out what would replace or remove an object of such a repository.
func (p planner) spareNestedObjects(changes []tree.Change) []tree.Change {
	rs, stays := p.Run.repositories(), p.staying(changes)
	return slices.DeleteFunc(changes, func(c tree.Change) bool {
		if !c.From.Exists() || !p.Run.InGit(c) {
			return false
		}
		dir, name, _ := rs.split(c)
		spared := stays[dir] && linux.Within(name, "objects")
		if spared {
			p.settled = append(p.settled, c)
		}
		return spared
	})
}

func (p planner) keepNestedTips() {
	for dir, stays := range p.staying(p.Todo) {
		if !stays {
			continue
		}
		layer := p.Run.layerOver(dir)
		before := readRefs(commits.Alone(dir))
		repository := layer.Open(commits.Alone(dir))
		p.keepTips(repository, dir, before, before.under(layer, dir).tips())
		repository.Close()
	}
}

// spareNestedRepositories leaves those that the run removed, since they may have the only copy of a commit.
func (p planner) spareNestedRepositories(changes []tree.Change) []tree.Change {
	rs := p.Run.repositories()
	var spared []string
	for dir, stays := range p.staying(changes) {
		if !stays && dir != p.Run.common && rs.isRepository(dir) {
			spared = append(spared, dir)
			p.note("the run removed the repository %s, which stays; remove it yourself if you do not need its commits", dir)
		}
	}
	return slices.DeleteFunc(changes, func(c tree.Change) bool {
		path := p.Run.Abs(c)
		isNeeded := slices.ContainsFunc(spared, func(dir string) bool {
			return linux.Within(path, dir) || linux.Within(dir, path) && !c.To.Exists()
		})
		if isNeeded {
			p.settled = append(p.settled, c)
		}
		return isNeeded
	})
}

// bringNestedCommits gives those that the run made in a submodule a branch there. The new branch may name them.
func (p planner) bringNestedCommits(name string, changes []tree.Change) error {
	rs, stays := p.Run.repositories(), p.staying(changes)
	var objects []tree.Change
	for _, c := range changes {
		dir, file, _ := rs.split(c)
		if stays[dir] && (storesRefs(file) || linux.WithinAny(file, "objects", "logs", "index", "COMMIT_EDITMSG", "ORIG_HEAD")) {
			p.settled = append(p.settled, c)
		}
		if stays[dir] && linux.Within(file, "objects") && !c.From.Exists() {
			objects = append(objects, c)
		}
	}
	todo, _, err := check(p.files.lower, objects, tree.Forcing, p.meter)
	p.Todo = append(p.Todo, slices.DeleteFunc(todo, func(c tree.Change) bool { return c.From.Exists() })...)
	for _, dir := range slices.Sorted(maps.Keys(stays)) {
		if stays[dir] {
			p.branchNested(dir, name)
		}
	}
	return err
}

func (p planner) branchNested(dir, name string) {
	layer, host := p.Run.layerOver(dir), readRefs(commits.Alone(dir))
	repository := layer.Open(commits.Alone(dir))
	defer repository.Close()
	after, reached, taken := host.under(layer, dir), host.tips(), host.In(dir)
	for _, id := range ids(slices.Concat([]commits.ID{after.Head()}, after.Local(), after.stashes())) {
		if !repository.Holds(id) || repository.Reaches(reached, id) {
			continue
		}
		m := Move{Repository: dir, Update: commits.Update{Name: branchPrefix + name, New: id}}
		for n := 2; taken[m.Name] != "" || commits.InTheWay(taken, m.Name) != ""; n++ {
			m.Name = fmt.Sprint(branchPrefix, strings.ReplaceAll(name, "/", "-"), "-", n)
		}
		taken[m.Name] = id
		reached = append(reached, id)
		p.Moves = append(p.Moves, m)
		p.note("the run's commit %s is now %s", id.Short(), p.Run.NameOf(m))
	}
}
