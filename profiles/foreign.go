package profiles

import (
	"errors"
	"fmt"
	"slices"

	"cordon/internal/text"
)

// ErrForeign means that a file is TOML, but holds nothing of cordon's.
var ErrForeign = errors.New("this looks like another tool's file, not cordon's profiles")

// isForeign is true if no key is even a misspelling of one of ours.
func isForeign(top value) bool {
	resembles := func(key string, ours ...string) bool {
		_, near := text.Nearest(key, ours)
		return near
	}
	keys := []string{"description", "extends", "workspace", "checkpoint", "files", "network", "env", "secrets", "syscalls", "limits"}
	// verdicts holds true if a key is ours, and false if one is not.
	verdicts := map[bool]bool{}
	_ = top.each(func(key string, v value) error {
		switch {
		case key == "version":
			verdicts[len(fmt.Sprint(v.raw)) == 1] = true
		case !resembles(key, "profile"):
			verdicts[slices.Contains(keys, key)] = true
		default:
			return v.each(func(_ string, p value) error {
				return p.each(func(key string, _ value) error {
					verdicts[resembles(key, keys...)] = true
					return nil
				})
			})
		}
		return nil
	})
	return verdicts[false] && !verdicts[true]
}
