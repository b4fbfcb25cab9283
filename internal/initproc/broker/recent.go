package broker

import "sync"

// recent remembers something about the sockets that were used last. Init does not learn when they close.
type recent[T datagram | address] struct {
	mu           sync.Mutex
	young, older map[inode]T
}

func (r *recent[T]) put(id inode, value T) {
	const generation = 8192
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.young == nil || len(r.young) == generation {
		r.older = r.young
		r.young = map[inode]T{}
	}
	r.young[id] = value
}

func (r *recent[T]) get(id inode) (value T, found bool) {
	r.mu.Lock()
	value, found = r.young[id]
	old, isOld := r.older[id]
	r.mu.Unlock()
	if found || !isOld {
		return value, found
	}
	r.put(id, old)
	return old, true
}
