package load

import (
	"time"

	"whet.example/whet/internal/formats/result"
)

// Meter measures requests that something else sends. It is safe for concurrent use.
type Meter struct{ recorder *recorder }

// NewMeter counts latencies up to each of some times, which must be in order.
func NewMeter(buckets []time.Duration) Meter { return Meter{newRecorder(buckets)} }

// Add counts one request, which has a status or an error.
func (m Meter) Add(status int, err error, sent, received int, latency time.Duration) {
	m.recorder.stripes[0].add(reply{status: status, err: err, sent: int64(sent), received: int64(received)}, latency)
}

// Result describes the requests, once the last has been added.
func (m Meter) Result(elapsed time.Duration) *result.Load { return m.recorder.result(elapsed) }

// ErrorKind names the way in which a request failed, such as Timeout.
func ErrorKind(err error) string { return kindOf(err) }
