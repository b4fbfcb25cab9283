package commits

import (
	"slices"
	"strings"
)

// StashLog is the file that lists the stashes, unless the refs are in a reftable.
const StashLog = "logs/refs/stash"

// Stashes returns the entries of the stash, newest first. Log is the text of StashLog.
func (t Tips) Stashes(log string) (ids []ID) {
	for _, line := range slices.Backward(slices.Collect(strings.Lines(log))) {
		if fields := strings.Fields(line); len(fields) > 1 {
			ids = append(ids, parseID(fields[1]))
		}
	}
	for m := range t.tableLog(t.common, "refs/stash") {
		ids = append(ids, m.New)
	}
	return slices.DeleteFunc(ids, func(id ID) bool { return nonZero(id) == "" })
}
