package patch

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"cordon/internal/text"
	"cordon/internal/workspace/history"
	"cordon/internal/workspace/tree"
)

func isRef(name string) bool {
	isLog := strings.HasPrefix(name, "logs/") || strings.HasSuffix(name, "/logs/HEAD")
	return !isLog && (strings.HasPrefix(name, "refs/") || path.Base(name) == "HEAD")
}

// isWorktreeRecord is true of the two files that link a new worktree. The guard checks where they lead.
func isWorktreeRecord(c tree.Change) bool {
	_, name, inGit := history.SplitGit(c)
	isLink := path.Base(name) == "gitdir" || path.Base(name) == "commondir" && c.To.Size == int64(len("../..\n"))
	return inGit && isLink && !c.From.Exists() && path.Dir(path.Dir(name)) == "worktrees"
}

// isBookkeeping is true of what git writes at every step. Any other file in a git directory
// is shown like the rest.
func isBookkeeping(c tree.Change) bool {
	_, name, inGit := history.SplitGit(c)
	switch base := path.Base(name); {
	case !inGit:
		return false
	case cmp.Or(c.To, c.From).IsDir(), !c.To.Exists(), isRef(name), isWorktreeRecord(c):
		return true
	case strings.Contains("/"+name, "/objects/"):
		return strings.Trim(base, "0123456789abcdef") == "" || strings.HasPrefix(base, "pack-") || base == "packs" ||
			strings.Contains(name, "commit-graph") || strings.HasPrefix(base, "multi-pack-index")
	default:
		return strings.Contains("/"+name, "/logs/") || strings.Contains("/"+name, "/reftable/") ||
			strings.HasPrefix(base, "sharedindex.") || strings.HasSuffix(base, ".sample") || strings.HasSuffix(base, "_HEAD") ||
			name == "info/refs" || slices.Contains([]string{"index", "packed-refs", "COMMIT_EDITMSG", "AUTO_MERGE", "description"}, base)
	}
}

// gitSummary names the refs that move, which is what the rest amounts to.
// It lists at most so many commits.
func (p Printer) gitSummary(changes []tree.Change, most int) {
	if len(changes) > 0 {
		p.line(bold, "git: %d of its own files change", len(changes))
	}
	if p.Run.Kind == history.Review && len(changes)/10 < most {
		p.refFiles(changes)
	}
	for _, m := range p.Run.Moves[:min(len(p.Run.Moves), most)] {
		p.moved(text.Escape(p.Run.NameOf(m)), string(m.Old), string(m.New))
	}
	if made := p.Run.Commits; len(made) > 0 {
		p.line(bold, "%s:", history.Counted(len(made), "commit"))
		for _, c := range made[:min(len(made), most)] {
			p.line(plain, "  %s", c)
		}
	}
}

func (p Printer) refFiles(changes []tree.Change) {
	for _, c := range changes {
		_, name, _ := history.SplitGit(c)
		if name != "packed-refs" && (!isRef(name) || cmp.Or(c.To, c.From).IsDir()) {
			continue
		}
		from, _ := content(c.From, p.Run.Old, c)
		to, _ := content(c.To, p.Run.New, c)
		if isRef(name) {
			p.moved(p.name(c), from, to)
			continue
		}
		old, now := history.ParsePacked(strings.NewReader(from)), history.ParsePacked(strings.NewReader(to))
		all := maps.Clone(old)
		maps.Copy(all, now)
		for _, ref := range slices.Sorted(maps.Keys(all)) {
			if old[ref] != now[ref] {
				p.moved(p.name(c)+", "+ref, old[ref], now[ref])
			}
		}
	}
}

func (p Printer) moved(name, from, to string) {
	short := func(value string) string {
		value, symbolic := strings.CutPrefix(value, "ref: ")
		if !symbolic {
			value = value[:min(len(value), 12)]
		}
		return cmp.Or(strings.TrimSpace(value[:min(len(value), 200)]), "none")
	}
	p.line(plain, "  %s: %s -> %s", name, short(from), short(to))
}
