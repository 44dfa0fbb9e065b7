package mirror

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/traffic"
)

// Pace says when the requests of a replay are due. With neither field, it is as soon as there is room.
type Pace struct {
	Speed float64 // a multiple of the recorded pace
	Rate  float64 // requests a second, whatever the recorded pace
}

// Schedule returns when each request is due, from the start, given the times at which they came.
func (p Pace) Schedule(came []time.Time) []time.Duration {
	due := make([]time.Duration, len(came))
	for first := 0; first < len(came); {
		// An access log has whole seconds, so the requests of one second are spread over it.
		when, same := came[first], 1
		for when.Nanosecond() == 0 && first+same < len(came) && came[first+same].Equal(when) {
			same++
		}
		for i := range same {
			seconds := 0.0
			if p.Rate > 0 {
				seconds = float64(first+i) / p.Rate
			} else if p.Speed > 0 {
				seconds = (when.Sub(came[0]).Seconds() + float64(i)/float64(same)) / p.Speed
			}
			due[first+i] = time.Duration(min(seconds, 1e9) * float64(time.Second))
		}
		first += same
	}
	return due
}

const (
	// hopeless is after how many requests with no reply at all a replay gives up on a server.
	hopeless = 20
	// lateness is how long after its time a request may leave and still count as on time.
	lateness = 100 * time.Millisecond
)

// Replay sends each request that is due once to every build, until stop ends. Requests in flight are waited for
// unless ctx ends. Nothing is dropped: a build that cannot keep up delays the rest.
func (m *Mirror) Replay(ctx, stop context.Context, entry func(i int) traffic.Entry, due []time.Duration) {
	m.start, m.replayed = time.Now(), true
	defer m.end()
	lane := newLane(m.Connections)
	var late atomic.Int64
	for i := range due {
		if wait := due[i] - time.Since(m.start); wait > 0 {
			select {
			case <-time.After(wait):
			case <-stop.Done():
			}
		}
		if stop.Err() != nil || m.old.mute(hopeless) || m.new.mute(hopeless) {
			break
		}
		e := entry(i)
		lane.run(traffic.Safe(e.Method, e.Header), func() {
			m.requests.Add(1)
			if due[i] > 0 && time.Since(m.start)-due[i] > lateness {
				late.Add(1)
			}
			m.replay(ctx, e)
		})
	}
	lane.running.Wait()
	sent := m.requests.Load()
	if late.Load()*20 > sent {
		m.warnings = append(m.warnings, fmt.Sprintf("%s of the requests left over %v late, so the pace was lower than you asked for: raise -c, or slow the replay",
			unit.Percent(float64(late.Load())/float64(sent)), lateness))
	}
	if left := len(due) - int(sent); left > 0 {
		m.warnings = append(m.warnings, "the replay ended with "+unit.Plural(left, "request")+" still to send")
	}
}

func (m *Mirror) replay(ctx context.Context, e traffic.Entry) {
	old := m.old.send(ctx, e)
	earlier := m.repeats.swap(e, old)
	if ctx.Err() != nil {
		m.dropped.Add(1)
	} else if !m.uncompared(e, old) {
		m.compare(ctx, pair{e, old, earlier})
	}
}
