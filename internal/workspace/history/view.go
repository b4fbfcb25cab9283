package history

import "cordon/internal/workspace/tree"

// changesSoFar also looks at a run that is still going on. It writes nothing.
func (r *Run) changesSoFar() ([]tree.Change, error) {
	switch s := (&Session{Run: r}); {
	case r.Ended != 0:
		return r.Changes()
	case r.Kind == Review:
		return s.diffLayers(new(tree.Meter))
	case r.Kind == Checkpoint:
		return s.diffCheckpoint(new(tree.Meter))
	}
	return r.Changes()
}
