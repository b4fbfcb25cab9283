package main

import (
	"slices"

	"cordon/jail"
)

// commonIsolation is the boundary that all of some runs have at least.
func commonIsolation(each []string) string {
	if slices.Equal(slices.Compact(each), []string{jail.IsolationGVisor}) {
		return jail.IsolationGVisor
	}
	return jail.Isolation
}
