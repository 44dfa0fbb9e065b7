// Package replay keeps the replies that real calls got from databases and servers, and varies them for requests
// that no real call made.
package replay

import "sync"

// The limits on what is kept.
const (
	// MaxSize is the size of the largest reply, in bytes.
	MaxSize = 1 << 20
	// maxInGroup stops one statement or path that is asked in a loop from crowding out the others.
	maxInGroup = 256
	maxTotal   = 32 << 20
	// overhead is about what an entry costs beside its reply.
	overhead = 256
)

type entry struct {
	reply any
	sum   uint64
}

var store = struct {
	sync.RWMutex
	entries map[uint64]entry
	groups  map[uint64]int
	size    int
}{entries: map[uint64]entry{}, groups: map[uint64]int{}}

// Key names one reply. Replies to the same statement or path are in one Group.
type Key struct{ Group, Request string }

func (k Key) hash() uint64 { return Hash(k.Group, k.Request) }

// Wants reports whether Keep would take a small reply under this key.
func Wants(key Key) bool {
	store.RLock()
	defer store.RUnlock()
	return hasRoom(key)
}

func hasRoom(key Key) bool {
	_, taken := store.entries[key.hash()]
	return !taken && store.groups[Hash(key.Group)] < maxInGroup && store.size < maxTotal
}

// Keep stores the first reply that it is given for a key. sum is a hash of the reply's content.
func Keep(key Key, reply any, sum uint64, size int) {
	store.Lock()
	defer store.Unlock()
	if size > MaxSize || !hasRoom(key) {
		return
	}
	store.entries[key.hash()] = entry{reply, sum}
	store.groups[Hash(key.Group)]++
	store.size += size + overhead
}

// Find returns the reply that was kept under a key. It must not be changed.
func Find[T any](key Key) (reply T, ok bool) {
	store.RLock()
	defer store.RUnlock()
	reply, ok = store.entries[key.hash()].reply.(T)
	return reply, ok
}

// Flush keeps the replies whose end is only known when nothing more is asked.
var Flush = func() {}

// Sums returns a hash of each reply that was kept, by the hash of its key.
func Sums() map[uint64]uint64 {
	Flush()
	store.RLock()
	defer store.RUnlock()
	sums := make(map[uint64]uint64, len(store.entries))
	for key, e := range store.entries {
		sums[key] = e.sum
	}
	return sums
}

// KeepShared forgets each reply that is not among the Sums of the other version's process. Real replies can differ
// between two runs, by a timestamp for example. Once both processes have called this, they answer every request alike.
func KeepShared(other map[uint64]uint64) {
	store.Lock()
	defer store.Unlock()
	for key, e := range store.entries {
		if sum, ok := other[key]; !ok || sum != e.sum {
			delete(store.entries, key)
		}
	}
}
