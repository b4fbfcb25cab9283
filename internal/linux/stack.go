package linux

// GrowStack gives the calling goroutine room for deep calls. The runtime doubles a stack that runs
// out, and each time looks up every frame in tables that a new process has yet to page in. Doing
// that once, while there are few frames, saves a run about half a millisecond.
//
//go:noinline
func GrowStack() {
	if stackIsUsed {
		var room [40 << 10]byte
		use(room[:])
	}
}

// stackIsUsed is never true, so the room is not touched. The compiler cannot know that.
var stackIsUsed bool

//go:noinline
func use([]byte) {}
