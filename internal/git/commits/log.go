package commits

import (
	"cmp"
	"slices"
	"strings"
)

// Commit is one for people to read. Its subject is the jail's text.
type Commit struct {
	ID      ID
	Subject string
}

func (c Commit) String() string { return c.ID.Short() + " " + c.Subject }

// Log returns the commits that now reaches and old does not, newest first, and at most 5,000. False
// dates can make it list an old one too.
func (r *Repository) Log(old, now []ID) (list []Commit) {
	const maxSubject = 100
	r.work = maxWork
	s := search{r: r, old: r.historyOf(old), visited: map[ID]bool{}, children: map[ID][]ID{}}
	for _, id := range now {
		s.visitTip(id)
	}
	// Children were visited before their parents, which settles equal dates.
	slices.SortStableFunc(s.commits, func(a, b *commit) int { return cmp.Compare(b.date, a.date) })
	for _, c := range s.commits {
		if o, err := r.read(c.id); err == nil && !s.old.reached[c.id] {
			_, message, _ := strings.Cut(o.data, "\n\n")
			subject, _, _ := strings.Cut(message, "\n")
			if len(subject) > maxSubject {
				subject = strings.ToValidUTF8(subject[:maxSubject], "") + "..."
			}
			list = append(list, Commit{c.id, strings.Clone(subject)})
		}
	}
	return list
}

// Reaches reports whether a commit is certainly in the history of one of the tips, or is one itself.
func (r *Repository) Reaches(tips []ID, id ID) bool {
	if slices.Contains(tips, id) {
		return true
	}
	r.work = maxWork
	c, err := r.commit(id)
	return err == nil && r.historyOf(tips).reaches(c)
}

// Descends reports whether a commit certainly has another in its history, or is that one.
func (r *Repository) Descends(id, ancestor ID) bool { return r.Reaches([]ID{id}, ancestor) }

// Boundaries takes two texts of git's list of shallow commits. It returns the first, with those of the
// second whose parents are missing. Any other would only hide history.
func (r *Repository) Boundaries(old, wanted []byte) []byte {
	text, listed := string(old), map[ID]bool{}
	for line := range strings.FieldsSeq(text) {
		listed[ID(line)] = true
	}
	var more strings.Builder
	for line := range strings.FieldsSeq(string(wanted)) {
		c, err := r.commit(parseID(line))
		if err == nil && !listed[c.id] && slices.ContainsFunc(c.parents, func(id ID) bool { return !r.exists(id) }) {
			listed[c.id] = true
			more.WriteString(string(c.id) + "\n")
		}
	}
	return []byte(text + more.String())
}
