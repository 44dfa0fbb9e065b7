package mirror

import (
	"crypto/sha256"
	"fmt"
	"sync"

	"whet.example/whet/internal/traffic"
	"whet.example/whet/internal/traffic/replies"
)

// repeats remembers the old build's latest replies. When the traffic holds the same read twice,
// the two replies show what is noise, at no cost to the old build.
type repeats struct {
	mu     sync.Mutex
	latest map[[sha256.Size]byte]*replies.Reply
	bytes  int
}

const (
	mostRemembered  = 10_000
	rememberedBytes = 16 << 20
)

// swap remembers a reply, and returns the one before it to the same request, or nil. A request
// that changes state makes it forget all, since later replies may rightly differ.
func (r *repeats) swap(e traffic.Entry, reply *replies.Reply) *replies.Reply {
	safe := traffic.Safe(e.Method, e.Header)
	var request [sha256.Size]byte
	if safe {
		request = sha256.Sum256(fmt.Appendf(nil, "%s %s %q %q", e.Method, e.URI, e.Header, e.Body))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if !safe || len(r.latest) >= mostRemembered || r.bytes >= rememberedBytes {
		r.latest, r.bytes = nil, 0
	}
	if !safe || reply.Err != nil {
		return nil
	}
	if r.latest == nil {
		r.latest = map[[sha256.Size]byte]*replies.Reply{}
	}
	earlier := r.latest[request]
	if earlier != nil {
		r.bytes -= earlier.Body.Kept()
	}
	r.latest[request], r.bytes = reply, r.bytes+reply.Body.Kept()
	return earlier
}
