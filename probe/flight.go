package probe

import (
	"bytes"
	"runtime/trace"
	"sync"
	"sync/atomic"
	"time"
)

// A FlightRecorder keeps the last seconds of an execution trace in memory.
type FlightRecorder struct {
	settings
	window   time.Duration
	recorder *trace.FlightRecorder

	mu     sync.Mutex
	saved  time.Time
	latest atomic.Pointer[[]byte]
}

// largestTrace is about the most memory that a flight recorder holds.
const largestTrace = 32 << 20

// StartFlightRecorder starts to record. A process can have only one at a time.
func StartFlightRecorder(window time.Duration, options ...Option) (*FlightRecorder, error) {
	f := &FlightRecorder{settings: configure(options), window: window}
	f.recorder = trace.NewFlightRecorder(trace.FlightRecorderConfig{MinAge: window, MaxBytes: largestTrace})
	if err := f.recorder.Start(); err != nil {
		return nil, err
	}
	return f, nil
}

// Save writes the recorded trace as a run, and returns its folder. Slow requests come in crowds,
// so it saves at most once in each window, and otherwise returns [ErrTooSoon] at once.
func (f *FlightRecorder) Save() (path string, err error) {
	if !f.mu.TryLock() {
		return "", ErrTooSoon
	}
	defer f.mu.Unlock()
	if !f.saved.IsZero() && time.Since(f.saved) < f.window {
		return "", ErrTooSoon
	}
	f.saved = time.Now()
	var b bytes.Buffer
	if _, err := f.recorder.WriteTo(&b); err != nil {
		return "", err
	}
	r := newRun(f.dir, f.window)
	r.add("trace", b.Bytes(), nil)
	stored := r.files["profiles/trace.out"]
	f.latest.Store(&stored)
	r.gap("this run", "holds only an execution trace", "`whet trace` reads it")
	return r.write()
}

// Stop ends the recording.
func (f *FlightRecorder) Stop() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.recorder.Stop()
}
