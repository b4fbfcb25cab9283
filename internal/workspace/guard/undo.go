package guard

import (
	"fmt"
	"time"

	"cordon/internal/state"
	"cordon/internal/workspace/held"
)

// HeldCopies returns where the store has each file that only jails have, by its path in the workspace.
func HeldCopies(s state.Store, root string) map[string]string {
	copies := map[string]string{}
	store := held.Open(s, root)
	if r, err := store.Read(); err == nil {
		for _, item := range r.Held() {
			copies[item.Path] = store.Files() + item.Path
		}
	}
	return copies
}

// AfterUndo gives jails back the guarded files that a run deleted from their private versions.
// Its other held changes stay, since nothing else has their content. The times are the run's.
func AfterUndo(s state.Store, root string, began, ended int64) (notices []string) {
	// The run's times are from a coarser clock.
	const tick = int64(10 * time.Millisecond)
	store := held.Open(s, root)
	if !store.Exists() {
		return nil
	}
	var left []string
	err := store.Edit(func(r *held.Record) error {
		for _, item := range r.Held() {
			if item.Since >= began && item.Since <= ended+tick && (!item.IsDeleted || r.Drop(item) != nil) {
				left = append(left, item.Path)
			}
		}
		return nil
	})
	if err != nil {
		return []string{fmt.Sprintf("cannot look at the changes that are held: %v", err)}
	} else if len(left) > 0 {
		return []string{"jails still have that run's version of " + listOf(left) + "; to drop it, use cordon restore --drop"}
	}
	return nil
}
