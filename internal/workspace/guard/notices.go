package guard

import (
	"fmt"

	"cordon/internal/text"
	"cordon/internal/workspace/held"
)

// describeHeld returns a line for each root, and for the files in one if they are few.
func describeHeld(items []held.Item) (lines []string) {
	const maxApart, maxLines = 3, 20
	for len(items) > 0 {
		n := 1
		for n < len(items) && items[n].Root.Path == items[0].Root.Path {
			n++
		}
		if root := items[0].Root; n > maxApart {
			lines = append(lines, heldLine(root.Path, fmt.Sprintf("%d files in it", n), root))
		} else {
			for _, item := range items[:n] {
				lines = append(lines, heldLine(item.Path, Describe(item), root))
			}
		}
		items = items[n:]
	}
	if len(lines) > maxLines {
		lines = append(lines[:maxLines], fmt.Sprintf("and %d more are held; cordon restore shows them all", len(lines)-maxLines))
	}
	return lines
}

func heldLine(path, what string, root held.Root) string {
	return fmt.Sprintf("held %s, since %s (%s). The host does not have this change; cordon restore shows it, and to accept it run: "+
		"cordon restore %s", path, Why(root), what, text.ShellWord(path))
}

// Why says why a root is guarded.
func Why(root held.Root) string {
	if root.By == byProfile {
		return "files.protect names it"
	}
	return root.By + " would run it on the host"
}

// Describe says in a few words what a jail has done to a file.
func Describe(item held.Item) string {
	what := "changed"
	switch {
	case len(item.Settings) > 0:
		what = listOf(item.Settings)
	case item.IsNew:
		what = "new"
	case item.IsDeleted:
		what = "deleted"
	}
	if item.Conflict {
		what += ", and changed on the host too"
	}
	return what
}
