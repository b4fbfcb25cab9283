package commits

import (
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	maxParents  = 100
	maxTagDepth = 16
)

type commit struct {
	id, tree ID
	parents  []ID
	// date is whatever the commit's maker chose.
	date int64
}

// entry is one name in a tree. Its kind is the file type of a mode, and its id is in binary.
type entry struct {
	name, raw string
	kind      uint64
}

// peel follows annotated tags. For a tip that names a tree or a blob, it returns no commit and no error.
func (r *Repository) peel(id ID) (*commit, error) {
	for range maxTagDepth {
		o, err := r.read(id)
		switch {
		case err != nil:
			return nil, err
		case o.kind == "commit":
			return r.commit(id)
		case o.kind != "tag":
			return nil, nil
		}
		id, _ = cutID(o.data, "object ")
	}
	return nil, errLimit
}

func (r *Repository) commit(id ID) (*commit, error) {
	if c, ok := r.commits.values[id]; ok {
		return c, nil
	}
	o, err := r.read(id)
	if err != nil || o.kind != "commit" || !r.spend(len(o.data)) {
		return nil, errDamaged
	}
	c, err := parseCommit(id, o.data)
	if err == nil {
		r.commits.put(id, c, (2+len(c.parents))*len(id))
	}
	return c, err
}

func parseCommit(id ID, data string) (*commit, error) {
	tree, rest := cutID(data, "tree ")
	if tree == "" {
		return nil, errDamaged
	}
	c := &commit{id: id, tree: tree}
	for strings.HasPrefix(rest, "parent ") {
		var parent ID
		parent, rest = cutID(rest, "parent ")
		if parent == "" || len(c.parents) == maxParents {
			return nil, errDamaged
		}
		c.parents = append(c.parents, parent)
	}
	_, rest, _ = strings.Cut(rest, "\ncommitter ")
	_, rest, _ = strings.Cut(rest, "> ")
	date, _, _ := strings.Cut(rest, " ")
	c.date, _ = strconv.ParseInt(date, 10, 64)
	return c, nil
}

// cutID takes the first line, and returns the id that it has after prefix, or "".
func cutID(data, prefix string) (id ID, rest string) {
	line, _, _ := strings.Cut(data[:min(len(data), 80)], "\n")
	text, ok := strings.CutPrefix(line, prefix)
	if !ok {
		return "", ""
	}
	return parseID(text), data[min(len(line)+1, len(data)):]
}

// walkTree visits a tree's entries, and returns its size.
func (r *Repository) walkTree(id ID, visit func(entry)) (int, error) {
	o, err := r.read(id)
	// Git knows the empty tree without storing it.
	if err != nil && id == r.sum(object{kind: "tree"}) {
		return 0, nil
	}
	if err != nil || o.kind != "tree" || !r.spend(callWork+len(o.data)) {
		return 0, errDamaged
	}
	return len(o.data), parseTree(o.data, r.rawSize(), visit)
}

func parseTree(data string, idSize int, visit func(entry)) error {
	for data != "" {
		text, rest, _ := strings.Cut(data, " ")
		name, rest, _ := strings.Cut(rest, "\x00")
		mode, err := strconv.ParseUint(text, 8, 32)
		if err != nil || len(rest) < idSize || name == "" || name == "." || name == ".." || strings.Contains(name, "/") {
			return errDamaged
		}
		visit(entry{name, rest[:idSize], mode & unix.S_IFMT})
		data = rest[idSize:]
	}
	return nil
}
