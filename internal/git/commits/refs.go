package commits

import (
	"cmp"
	"encoding/hex"
	"slices"
	"strings"
)

// ref is an id, the name of another ref, or with neither a deletion.
type ref struct {
	id     ID
	target string
}

type refName struct {
	gitDir   string
	reftable bool
	name     string
}

// refs are the live values in a Tips.
type refs struct {
	values  map[refName]ref
	size    int
	partial bool
}

// Partial reports whether some refs could not be read.
func (t Tips) Partial() bool { return t.partial || t.parse().partial }

// IDs returns the distinct live values: this checkout's HEAD first, then branches, the stash, remotes and the rest.
func (t Tips) IDs() []ID {
	values := t.parse().values
	ranks := map[ID]int{}
	for key, value := range values {
		rank := 1 + slices.IndexFunc([]string{"refs/heads/", "refs/stash", "refs/remotes/", ""}, func(prefix string) bool {
			return strings.HasPrefix(key.name, prefix)
		})
		ranks[value.id] = min(rank, cmp.Or(ranks[value.id], rank))
	}
	ranks[t.head(values)] = 0
	var ids []ID
	for id := range ranks {
		if id != "" {
			ids = append(ids, id)
		}
	}
	slices.SortFunc(ids, func(a, b ID) int { return cmp.Or(ranks[a]-ranks[b], cmp.Compare(a, b)) })
	return ids
}

// Head returns this checkout's commit, if it has one.
func (t Tips) Head() ID { return t.head(t.parse().values) }

func (t Tips) head(values map[refName]ref) (id ID) {
	for _, reftable := range []bool{false, true} {
		head := values[refName{t.dir, reftable, "HEAD"}]
		for range 5 {
			if head.target != "" {
				head = cmp.Or(values[refName{t.dir, reftable, head.target}], values[refName{t.common, reftable, head.target}])
			}
		}
		id = cmp.Or(head.id, id)
	}
	return id
}

// Local returns the values of the HEADs, the branches and the stash: what a fetch does not move.
func (t Tips) Local() (ids []ID) {
	for key, value := range t.parse().values {
		if value.id != "" && (key.name == "HEAD" || key.name == "refs/stash" || strings.HasPrefix(key.name, "refs/heads/")) {
			ids = append(ids, value.id)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

func (t Tips) parse() refs {
	all := refs{values: map[refName]ref{}}
	for _, file := range t.files {
		ok := true
		switch {
		case file.name == "reftable/tables.list":
		case file.name == "refs/heads" && strings.HasPrefix(file.data, "this repository uses "):
			// The stub that keeps an old git out of a reftable repository.
		case strings.HasPrefix(file.name, "reftable/"):
			ok = parseReftable(file.data, func(name string, value ref) bool { return all.set(refName{file.gitDir, true, name}, value) })
		case file.name == "packed-refs":
			ok = all.addPacked(file)
		default:
			value := parseLoose(file.data)
			ok = all.set(refName{file.gitDir, false, file.name}, value) && value != ref{}
		}
		all.partial = all.partial || !ok
	}
	return all
}

func (r *refs) set(key refName, value ref) bool {
	// Git would follow it to a file that was not read, such as ORIG_HEAD.
	if value.target != "" && value.target != "HEAD" && !strings.HasPrefix(value.target, "refs/") {
		r.partial = true
	}
	// A reftable's names share prefixes, so they can outgrow the file.
	r.size += len(key.name) + 64
	if r.size > 2*maxRefBytes {
		return false
	}
	r.values[key] = value
	return true
}

func (r *refs) addPacked(file refFile) bool {
	for line := range strings.Lines(file.data) {
		if line[0] == '#' || line[0] == '^' {
			continue
		}
		text, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		key, id := refName{file.gitDir, false, name}, parseID(text)
		// Git might take either of two lines for one name.
		if _, twice := r.values[key]; twice || id == "" || name == "" || !r.set(key, ref{id: id}) {
			return false
		}
	}
	return true
}

func parseLoose(data string) ref {
	const space = " \t\r\n"
	if target, ok := strings.CutPrefix(data, "ref:"); ok {
		return ref{target: strings.Trim(target, space)}
	}
	if end := strings.IndexAny(data, space); end >= 0 {
		data = data[:end]
	}
	return ref{id: parseID(data)}
}

// parseID returns "" for what is no id.
func parseID(text string) ID {
	raw, err := hex.DecodeString(text)
	if err != nil || len(raw) != 20 && len(raw) != 32 {
		return ""
	}
	return toID(string(raw))
}

func toID(raw string) ID { return ID(hex.EncodeToString([]byte(raw))) }
