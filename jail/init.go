package jail

import (
	"sync/atomic"

	"cordon/internal/gvisor"
	"cordon/internal/initproc"
	"cordon/internal/linux"
)

// initCalled guards against a program that would start itself without end.
var initCalled atomic.Bool

// Init must be called first in main, or in TestMain. A jail's first process is
// this same binary started again; in that process Init does not return. Package
// initialisers run there too, before the jail is built.
func Init() {
	initCalled.Store(true)
	linux.GrowStack()
	initproc.Main()
	gvisor.Main()
}
