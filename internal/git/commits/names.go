package commits

import (
	"maps"
	"slices"
	"strings"

	"cordon/internal/git"
)

// Symbolic is the value of a ref that names another, as HEAD does.
func Symbolic(name string) ID { return ID("ref: " + name) }

// Target returns the ref that a Symbolic value names.
func (id ID) Target() (name string, isSymbolic bool) { return strings.CutPrefix(string(id), "ref: ") }

// Short is for people.
func (id ID) Short() string {
	if name, isSymbolic := id.Target(); isSymbolic {
		return name
	}
	return string(id[:min(len(id), 12)])
}

// In returns the refs that one git directory stores, as they are written: some are Symbolic.
func (t Tips) In(gitDir string) map[string]ID {
	isReftable := slices.ContainsFunc(t.files, func(f refFile) bool { return f.gitDir == gitDir && f.name == tablesList })
	values := map[string]ID{}
	for key, value := range t.parse().values {
		switch {
		case key.gitDir != gitDir || key.reftable != isReftable:
		case value.target != "":
			values[key.name] = Symbolic(value.target)
		case value.id != "":
			values[key.name] = value.id
		}
	}
	return values
}

// Refs returns what this checkout's refs point at, HEAD among them. It leaves out the other symbolic ones.
func (t Tips) Refs() map[string]ID {
	values := t.In(t.common)
	if t.dir != t.common {
		maps.Copy(values, t.In(t.dir))
	}
	values["HEAD"] = t.Head()
	maps.DeleteFunc(values, func(_ string, id ID) bool { return parseID(string(id)) == "" })
	return values
}

// Heads returns the value of HEAD in each checkout's git directory.
func (t Tips) Heads() map[string]ID {
	heads := map[string]ID{}
	for _, file := range t.files {
		if file.name == "HEAD" {
			heads[file.gitDir] = t.In(file.gitDir)["HEAD"]
		}
	}
	return heads
}

// Branches returns the ref that is checked out in each git directory, or "" where HEAD is detached.
func (t Tips) Branches() map[string]string {
	branches := map[string]string{}
	for gitDir, head := range t.Heads() {
		branches[gitDir] = ""
		if name, isSymbolic := head.Target(); isSymbolic {
			branches[gitDir] = name
		}
	}
	return branches
}

// Earlier returns the refs as they were before some files of the repository changed. Files has their
// old content by name, such as "refs/heads/main", and nil for each that was missing.
func (t Tips) Earlier(files map[string]*string) Tips {
	texts := map[string]string{}
	earlier := Tips{dir: t.dir, common: t.common, partial: t.partial}
	for _, file := range t.files {
		if file.gitDir == t.common {
			texts[file.name] = file.data
		} else {
			earlier.files = append(earlier.files, file)
		}
	}
	for name, text := range files {
		delete(texts, name)
		if text != nil {
			texts[name] = *text
		}
	}
	names := []string{"HEAD", "packed-refs"}
	for name := range texts {
		if strings.HasPrefix(name, "refs/") && IsRefName(name) {
			names = append(names, name)
		}
	}
	names = append(names, tablesList)
	for table := range strings.FieldsSeq(texts[tablesList]) {
		names = append(names, "reftable/"+table)
	}
	for _, name := range names {
		if text, found := texts[name]; found {
			earlier.files = append(earlier.files, refFile{t.common, name, text})
		}
	}
	return earlier
}

// IsRefName follows git-check-ref-format, for a full name.
func IsRefName(name string) bool {
	isForbidden := func(r rune) bool { return r <= ' ' || r == 0x7f || strings.ContainsRune(`~^:?*[\`, r) }
	isBadPart := func(part string) bool {
		return part == "" || part[0] == '.' || strings.HasSuffix(part, ".lock") || len(part) > 250
	}
	return strings.HasPrefix(name, "refs/") && !strings.ContainsFunc(name, isForbidden) && !strings.Contains(name, "..") &&
		!strings.Contains(name, "@{") && !strings.HasSuffix(name, ".") && !slices.ContainsFunc(strings.Split(name, "/"), isBadPart)
}

// Alone is the layout of a git directory that is taken by itself, without a checkout.
func Alone(gitDir string) git.Layout { return git.Layout{Dir: gitDir, Common: gitDir} }
