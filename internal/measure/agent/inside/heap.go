//go:build go1.21

package inside

import (
	"runtime"
	"runtime/metrics"
	"sync/atomic"
)

// mostLive is the largest heap that a collection has left, once watchHeap runs.
var mostLive atomic.Uint64

// watchHeap runs again after each collection.
func watchHeap() {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	mostLive.Store(max(mostLive.Load(), live[0].Value.Uint64()))
	runtime.SetFinalizer(new([64]byte), func(*[64]byte) { watchHeap() })
}
